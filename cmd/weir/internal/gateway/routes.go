package gateway

import (
	"encoding/binary"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/weir-go/weir/internal/pattern"
)

const (
	// maxCombinations bounds the sets of patterns whose names are remembered.
	maxCombinations = 100_000
	// wildcards finds *, {name}, {name...} and {$}.
	wildcards = `\{(\w+(\.\.\.)?|\$)\}|\*`
)

// routes names requests. A gateway has no routes of its own, and a path will not
// do for a name: a client could get a fresh limit by changing it. So requests
// that match the same patterns are one resource, named after those patterns.
//
// It is immutable, but for its cache.
type routes struct {
	version uint64
	all     []route
	// byRequest finds the routes of a request, and byName those that the guard
	// finds for a resource. They differ on templates.
	byRequest, byName pattern.Index
	names             *xsync.Map[string, string]
}

// route is one pattern of the rules.
type route struct {
	text string
	// template is set for a pattern with a wildcard of ServeMux, such as {id}.
	template *regexp.Regexp
}

func (r route) exact() bool { return r.template == nil && !strings.Contains(r.text, "*") }

func newRoutes(version uint64, patterns []string) *routes {
	t := &routes{version: version, names: xsync.NewMap[string, string]()}
	wildcard := regexp.MustCompile(wildcards)
	for _, text := range patterns {
		r, glob := route{text: text}, wildcard.ReplaceAllString(text, "*")
		if glob != text {
			r.template = compileTemplate(wildcard.Split(text, -1), wildcard.FindAllString(text, -1))
		}
		t.all = append(t.all, r)
		t.byRequest.Add(pattern.Compile(glob))
		t.byName.Add(pattern.Compile(text))
	}
	return t
}

// compileTemplate returns an expression for "METHOD /path".
func compileTemplate(literals, holes []string) *regexp.Regexp {
	expression := `(?s)^`
	if strings.HasPrefix(literals[0], "/") {
		expression += `\S+ `
	}
	for i, wildcard := range holes {
		expression += regexp.QuoteMeta(literals[i])
		if wildcard == "*" || strings.HasSuffix(wildcard, "...}") {
			expression += `.*`
		} else if wildcard != "{$}" {
			expression += `[^/]+`
		}
	}
	return regexp.MustCompile(expression + regexp.QuoteMeta(literals[len(holes)]) + `$`)
}

// resources returns the names under which to guard a request: one, unless a
// final slash gives it two readings with different routes.
func (t *routes) resources(method, asked string) []string {
	var buf [8]int
	matched, path := t.matchSlash(buf[:], method, asked)
	// Many servers route HEAD as GET.
	if method == http.MethodHead {
		every := func(route) bool { return true }
		other, otherPath := t.matchSlash(nil, http.MethodGet, asked)
		if t.prefer(other, matched, every) || path != asked && slices.Equal(other, matched) && t.prefer(t.match(nil, http.MethodGet, asked), t.match(nil, method, asked), every) {
			method, path, matched = http.MethodGet, otherPath, other
		}
	}
	name := t.cachedName(matched, method, path)
	// Taking "/admin/" for "/admin" must not free it from "/admin/*".
	if path != asked {
		if own := t.match(nil, method, asked); !subset(own, matched) {
			return []string{name, t.cachedName(own, method, asked)}
		}
	}
	return []string{name}
}

func (t *routes) cachedName(matched []int, method, path string) string {
	var keyBuf [32]byte
	key := keyBuf[:0]
	for _, i := range matched {
		key = binary.AppendUvarint(key, uint64(i))
	}
	name, ok := t.names.Load(string(key))
	if !ok {
		if t.names.Size() >= maxCombinations {
			t.names.Clear()
		}
		name, _ = t.names.LoadOrStore(string(key), t.name(slices.Clone(matched), method, path))
	}
	return name
}

// matchSlash drops a final slash if that meets more routes, as many servers take
// "/login/" for "/login".
func (t *routes) matchSlash(buf []int, method, path string) ([]int, string) {
	matched := t.match(buf, method, path)
	if bare, ok := strings.CutSuffix(path, "/"); ok && bare != "" {
		if other := t.match(nil, method, bare); t.prefer(other, matched, route.exact) {
			return other, bare
		}
	}
	return matched, path
}

func (t *routes) match(buf []int, method, path string) []int {
	return slices.DeleteFunc(t.byRequest.Match(buf, pattern.Request(method, path)), func(i int) bool {
		return t.all[i].template != nil && !t.all[i].template.MatchString(method+" "+path)
	})
}

// prefer reports whether the other reading of a request meets a route that the
// plain one misses, while the plain one has no route of its own that counts.
func (t *routes) prefer(other, plain []int, counts func(route) bool) bool {
	return !subset(other, plain) && !slices.ContainsFunc(plain, func(i int) bool {
		return counts(t.all[i]) && !slices.Contains(other, i)
	})
}

func subset(part, whole []int) bool {
	return !slices.ContainsFunc(part, func(i int) bool { return !slices.Contains(whole, i) })
}
