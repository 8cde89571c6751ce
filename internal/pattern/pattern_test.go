package pattern

import (
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/rule"
)

func setOf(patterns ...string) *Set {
	scopes := make([]Scope, len(patterns))
	for i, p := range patterns {
		scopes[i].Resource = p
	}
	return NewSet(scopes)
}

func requestOf(t *testing.T, routing rule.Routing, line string) *Request {
	method, target, _ := strings.Cut(line, " ")
	u, err := url.ParseRequestURI(target)
	require.NoError(t, err)
	return &Request{Routing: routing, Method: method, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
}

func TestNames(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		match, spells bool
	}{
		{"a", "a", true, true}, {"a", "ab", false, false}, {"*", "", true, false},
		{"a*b*c", "abbc", true, false}, {"ab*ba", "aba", false, false},
		{"/x", "GET /x", true, true}, {"/x", "BREW /x", true, false}, {"/x", "get /x", false, false},
		{"GET /x", "POST /x", false, false}, {"GET /x", "/x", false, false},
		{"/admin/*", "DELETE /admin/a/b", true, false}, {"/admin/*", "/admin", false, false}, {"/*", "job", false, false},
		{"edge:/api/*", "edge:PUT /api/x", true, false}, {"edge:/x", "edge:GET /x", true, true}, {"/x", "edge:GET /x", false, false},
		{"export [tenant/{id}]", "export [tenant/{id}]", true, true}, {"export", "export [tenant/{id}]", false, false},
		{"/users/{id}", "/users/7", false, false},
	} {
		s := setOf(c.pattern)
		assert.Equal(t, c.match, len(s.Match(nil, s.Name(c.name))) == 1, c)
		assert.Equal(t, c.spells, Spells(c.pattern, c.name), c)
	}
}

func TestSpellings(t *testing.T) {
	assert.Contains(t, Spellings("/x"), "POST /x")
	assert.Contains(t, Spellings("edge:/x"), "edge:POST /x")
	for _, name := range []string{"job", "db/query", "GET /x"} {
		assert.Equal(t, []string{name}, Spellings(name))
	}
}

func checkNames(t *testing.T, patterns []string, name string) {
	var want []int
	for i, pattern := range patterns {
		expression := regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `$`)
		if expression.MatchString(name) || expression.MatchString(WithoutMethod(name)) {
			want = append(want, i)
		}
	}
	s := setOf(patterns...)
	require.Equal(t, want, s.Match(nil, s.Name(name)), "%q in %q", name, patterns)
}

func FuzzName(f *testing.F) {
	f.Add("/a/*,*b", "GET /a/b")
	f.Add("a*a*a,aaa,**a", "aaa")
	f.Fuzz(func(t *testing.T, patterns, name string) {
		if utf8.ValidString(patterns) && utf8.ValidString(name) && len(patterns) < 500 {
			checkNames(t, strings.Split(patterns, ","), name)
		}
	})
}

func TestTheTrieAgreesWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(parts ...string) (s string) {
		for range 1 + random.IntN(6) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	for range 60 {
		patterns := make([]string, 12)
		for i := range patterns {
			patterns[i] = "/" + text("a", "b", "ab", "/a", "/b", "*", "/{x}", "{x}")
		}
		paths := setOf(patterns...).Paths("", false)
		for range 8 {
			path := "/a" + text("a", "b", "/a", "/b")
			checkNames(t, patterns, path)
			var want, got []int
			for i, pattern := range patterns {
				if regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "{x}", "[^/]+").Replace(pattern) + "$").MatchString(path) {
					want = append(want, i)
				}
			}
			for _, hit := range paths.Match(nil, Name{}, &Request{Routing: rule.Unrouted, Method: "GET", Path: path}) {
				got = append(got, hit.Scope)
			}
			require.Equal(t, want, got, "%q in %q", path, patterns)
		}
	}
}

func TestManyStarsDoNotBacktrack(t *testing.T) {
	s := setOf(strings.Repeat("*a", 20) + "b")
	assert.Empty(t, s.Match(nil, s.Name(strings.Repeat("a", 10_000))))
}

func TestRequests(t *testing.T) {
	for _, c := range []struct {
		pattern, except, route string
		routing                rule.Routing
		line                   string
		want                   bool
	}{
		{pattern: "GET /a", line: "HEAD /a", want: true},
		{pattern: "HEAD /a", line: "GET /a"},
		{pattern: "P* /a", line: "PUT /a", want: true},
		{pattern: "GET *", line: "GET /a", want: true},
		{pattern: "/a", line: "GET /a/", want: true},
		{pattern: "/a/", line: "GET /a", want: true},
		{pattern: "*", except: "/a/", line: "GET /a", want: true},
		{pattern: "/u/:id", line: "GET /u/7", want: true},
		{pattern: "/u/a:cancel", line: "GET /u/a7"},
		{pattern: "/a/{$}", line: "GET /a"},
		{pattern: "/my%20file", line: "GET /my%20file", want: true},
		{pattern: "/f/{name}.json", line: "GET /f/a/b.json"},
		{pattern: "a.test/x", line: "GET http://a.test/x", want: true},
		{pattern: "a.test/x", line: "GET http://b.test/x"},
		{pattern: "db/query", line: "GET http://db/query"},

		{pattern: "/p/{id}", line: "GET /p/a%2Fb", want: true},
		{pattern: "/p/a/b", line: "GET /p/a%2Fb", want: true},
		{pattern: "/p/{id}/x", line: "GET /p;v=1/a%2Fb/x", want: true},
		{pattern: "/admin/*", line: "GET /x/%252e%252e/admin/y", want: true},
		{pattern: "/admin/*", line: "GET /admin/../y", want: true},

		{pattern: "/files/", routing: rule.Hidden, line: "GET /files/a", want: true},
		{pattern: "/files/", routing: rule.Unrouted, line: "GET /files/a"},
		{pattern: "/files/", route: "/files/a", line: "GET /files/a"},
		{pattern: "/files/", route: "/", routing: rule.Mounted, line: "GET /files/a", want: true},
		{pattern: "/files/", route: "/files/big/", routing: rule.Mounted, line: "GET /files/big/a"},
		{pattern: "/", routing: rule.Hidden, line: "GET /a"},

		{pattern: "*", except: "/public/*", line: "GET /public/"},
		{pattern: "*", except: "/public/*", line: "GET /public/%2e%2e/a", route: "/public/{f}", want: true},
		{pattern: "*", except: "/public/*", line: "GET /public%2Fa", want: true},
		{pattern: "*", except: "/login", line: "GET /login/", want: true},
		{pattern: "*", except: "GET /f/:id", route: "GET /f/:id", line: "GET /f/a%2Fb"},
		{pattern: "*", except: "/static/", routing: rule.Hidden, line: "GET /static/a"},
		{pattern: "/u/{id}", except: "/u/me", route: "GET /u/{id}", line: "GET /u/me"},
		{pattern: "/admin/*", except: "/admin/", route: "/admin/", routing: rule.Mounted, line: "GET /admin/"},
		{pattern: "/admin/*", except: "/admin/", route: "/admin/", routing: rule.Mounted, line: "GET /admin/a", want: true},
		{pattern: "/admin/*", except: "/admin/", routing: rule.Hidden, line: "GET /admin/a", want: true},
	} {
		s, name := setOf(c.pattern), Name{}
		if c.except != "" {
			s = NewSet([]Scope{{c.pattern, []string{c.except}}})
		}
		if c.route != "" {
			name = s.Name(c.route)
		}
		assert.Equal(t, c.want, len(s.Paths("", false).Match(nil, name, requestOf(t, c.routing, c.line))) == 1, "%+v", c)
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		pattern, path string
		want          []string
	}{
		{"/u/{id}", "/u/7", []string{"7"}},
		{"/u/:id/x", "/u/7/x", []string{"7"}},
		{"/u/{id}", "/u/7/", []string{"7"}},
		{"/{a}/x/{id}/*", "/u/x/7/y/z", []string{"7"}},
		{"/u/{id...}", "/u/7/8", []string{"7/8"}},
		{"*/{id}.json", "/u/x/7.json", []string{"7"}},
		{"/u/{id}", "/u/a%2Fb", []string{"a/b"}},
		{"/u/{id}", "/u/7;x", []string{"7;x", "7"}},
	} {
		r := requestOf(t, rule.Unrouted, "GET "+c.path)
		hits := setOf(c.pattern).Paths("", false).Match(nil, Name{}, r)
		require.Len(t, hits, 1, c)
		one, several := hits[0].Values("id", r)
		if several == nil {
			several = []string{one}
		}
		assert.Equal(t, c.want, several, c)
	}
}

func TestFlaws(t *testing.T) {
	for _, p := range []string{"*", "*.json", "/a", "GET /a/*", "P* /a", "/100%", "/u/:id", "/.well-known/*", "a?b", "/t/https://*", "/u/{id:[0-9]?}", "db/query", "get user"} {
		assert.Empty(t, Flaw(p), p)
	}
	for _, p := range []string{"get /a/*", "GET:/a/*", "POST/login", "/s?q=*", "/a//b", "/a/../b", "/a ", "GET\u00a0/a", "/a\u200b"} {
		assert.NotEmpty(t, Flaw(p), p)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("/a/{x}.json,*/{x},/a/{x...}", `/a\..;/%252e/b%2F.json`)
	f.Fuzz(func(t *testing.T, patterns, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		r := &Request{Routing: rule.Hidden, Method: "GET", Path: u.Path, RawPath: u.RawPath}
		all := strings.Split(patterns, ",")
		together := map[int]bool{}
		for _, hit := range setOf(all...).Paths("", true).Match(nil, Name{}, r) {
			together[hit.Scope] = true
			hit.Values("x", r)
		}
		for i, p := range all {
			require.Equal(t, len(setOf(p).Paths("", true).Match(nil, Name{}, r)) == 1, together[i], "%q depends on the others", p)
		}
	})
}

func TestRequestsOfOneClassMeetTheSameRules(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	text := func(parts ...string) (s string) {
		for range 1 + random.IntN(3) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	pattern := func() string { return "/" + text("a", "b", "/", "/a", "*", "/{x}", "{x}") }
	classed := 0
	for range 200 {
		scopes := make([]Scope, 4)
		for i := range scopes {
			scopes[i] = Scope{pattern(), []string{pattern()}}
		}
		paths, met := NewSet(scopes).Paths("", false), map[Class][]int{}
		for range 50 {
			r := &Request{Routing: rule.Hidden, Method: "GET", Path: text("/a", "/b", "/ab", "/")}
			if random.IntN(3) == 0 {
				r.Sent = "/b" + r.Path
			}
			var class Class
			if !paths.Classify(r, &class) {
				continue
			}
			var got []int
			for _, hit := range paths.Match(nil, Name{}, r) {
				got = append(got, hit.Scope)
			}
			if want, known := met[class]; known {
				classed++
				require.Equal(t, want, got, "%+v under %v", r, scopes)
			}
			met[class] = got
		}
	}
	assert.Greater(t, classed, 1000)
}
