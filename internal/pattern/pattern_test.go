package pattern

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		match, names  bool
	}{
		{"a", "a", true, true}, {"a", "ab", false, false}, {"*", "", true, false},
		{"a*b*c", "abbc", true, false}, {"ab*ba", "aba", false, false},
		{"/x", "GET /x", true, true}, {"/x", "BREW /x", true, false}, {"/x", "get /x", false, false},
		{"GET /x", "POST /x", false, false}, {"GET /x", "/x", false, false},
		{"/admin/*", "DELETE /admin/a/b", true, false}, {"/admin/*", "/admin", false, false}, {"/*", "job", false, false},
	} {
		p, name := Compile(c.pattern), ParseName(c.name)
		assert.Equal(t, c.match, p.Match(name), c)
		assert.Equal(t, c.names, p.Match(name) && p.Names(name), c)
	}
}

func TestRequestNames(t *testing.T) {
	names := func(method, path string) (all []string) {
		for n := range RequestNames(method, path) {
			all = append(all, n.full)
		}
		return all
	}
	assert.Equal(t, []string{"/admin/users", "//x/../admin/./users"}, names("", "//x/../admin/./users"))
	assert.Equal(t, []string{"/admin", "/admin/", "/admin/x/.."}, names("", "/admin/x/.."))
	assert.Equal(t, []string{"HEAD /", "GET /"}, names("HEAD", ""))
}

// The matcher and the index must agree with a regular expression.
func FuzzMatch(f *testing.F) {
	f.Add("/a/*", "*b", "GET /a/b")
	f.Add("a*a*a", "aaa", "aaa")
	f.Add("/x", "GET *", "GET  /x")
	f.Fuzz(func(t *testing.T, first, second, text string) {
		if !utf8.ValidString(first) || !utf8.ValidString(second) || !utf8.ValidString(text) || len(first+second) > 500 {
			return
		}
		var index Index
		var want []int
		for i, pattern := range []string{first, second} {
			expr := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`)
			if strings.HasPrefix(pattern, "/") {
				expr = `([A-Z-]+ [ \t]*)?` + expr
			}
			if regexp.MustCompile(`(?s)\A` + expr + `\z`).MatchString(text) {
				want = append(want, i)
			}
			index.Add(Compile(pattern))
			require.Equal(t, slices.Contains(want, i), Compile(pattern).Match(ParseName(text)))
		}
		require.Equal(t, want, index.Match(nil, ParseName(text)))
	})
}

func TestANameAnswersToItsTemplates(t *testing.T) {
	var index Index
	for _, text := range []string{"/users/me", "/users/{id}", "GET /{kind}/*", "/orders/{id}", "*}]", "list [a]"} {
		index.Add(Compile(text))
	}
	name := WithTemplates("GET /users/me", []string{"/users/{id}", "GET /{kind}/*"})
	assert.Equal(t, []int{0, 1, 2}, index.Match(nil, ParseName(name)))
	assert.Equal(t, []int{4}, index.Match(nil, Request("GET", "/users/me [/users/{id}]")), "a path lists none")
	assert.Equal(t, []int{5}, index.Match(nil, ParseName("list [a]")))
}
