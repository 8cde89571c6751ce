package weirhttp

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir"
)

const maxLearnedRoutes = 10_000

// routeGuess names requests when the mux is hidden behind other middleware. It
// routes over the patterns that rules name, so that those hold from the first
// request, and over those that the mux was seen to choose.
type routeGuess struct {
	guard  *weir.Guard
	prefix string

	ruled   atomic.Pointer[ruledRoutes]
	learned http.ServeMux
	known   atomic.Int32 // routes learned

	mu    sync.Mutex
	order map[string]int32 // in which they were learned, from 1
}

// ruledRoutes has the routes that rules name, and "/api/" for a rule on "/api/*".
type ruledRoutes struct {
	version uint64
	// conflicting has those that one mux cannot hold with the first.
	first, conflicting http.ServeMux
	exact              map[string]bool
}

// guess takes the pattern of an outer mux, or "". Of the patterns that match it
// returns the narrowest, so that a catch-all cannot hide a rule.
func (g *routeGuess) guess(r *http.Request, outer string) string {
	t := g.ruled.Load()
	if t == nil || t.version != g.guard.Version() {
		t = g.rebuild()
	}
	if _, path, _ := strings.Cut(outer, "/"); outer != "" && (t.exact[outer] || t.exact["/"+path]) {
		return outer
	}
	_, name := find(&t.first, r)
	if name == "" {
		_, name = find(&t.conflicting, r)
	}
	if g.known.Load() > 0 {
		if _, learned := find(&g.learned, r); learned != "" && (name == "" || within(learned, name)) {
			name = learned
		}
	}
	if outer != "" && (name == "" || !within(name, outer) || within(outer, name)) {
		return outer
	}
	return name
}

func (g *routeGuess) rebuild() *ruledRoutes {
	g.mu.Lock()
	defer g.mu.Unlock()
	version := g.guard.Version()
	if t := g.ruled.Load(); t != nil && t.version == version {
		return t
	}
	t := &ruledRoutes{version: version, exact: map[string]bool{}}
	for _, pattern := range g.guard.Patterns() {
		pattern = strings.TrimPrefix(pattern, g.prefix)
		prefix, rest, wild := strings.Cut(pattern, "*")
		if rest != "" || !strings.Contains(prefix, "/") {
			continue
		}
		t.exact[pattern] = !wild
		if !register(&t.first, prefix) {
			register(&t.conflicting, prefix)
		}
		if wild && !strings.HasSuffix(prefix, "/") {
			register(&t.first, prefix+"/")
		}
	}
	g.ruled.Store(t)
	return t
}

// learn takes a pattern that the mux chose, and reports whether it is not among
// the first so many.
func (g *routeGuess) learn(pattern string, known int32) (isNew bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.order[pattern] == 0 && len(g.order) < maxLearnedRoutes {
		if g.order == nil {
			g.order = map[string]int32{}
		}
		register(&g.learned, pattern)
		g.order[pattern] = g.known.Add(1)
	}
	return g.order[pattern] > known
}

// within reports whether a pattern is as narrow as another, given that one
// request matches both.
func within(inner, outer string) bool {
	innerLead, inner, _ := strings.Cut(inner, "/")
	outerLead, outer, _ := strings.Cut(outer, "/")
	if !strings.Contains(innerLead, outerLead) { // the method and the host
		return false
	}
	for more := true; more && !isRest(outer); {
		if isRest(inner) || strings.HasPrefix(inner, "{") && !strings.HasPrefix(outer, "{") {
			return false
		}
		_, inner, _ = strings.Cut(inner, "/")
		_, outer, more = strings.Cut(outer, "/")
	}
	return true
}

// isRest reports whether the end of a pattern, after a slash, matches any path.
func isRest(end string) bool {
	return end == "" || strings.HasSuffix(end, "...}") && !strings.Contains(end, "/")
}

// register reports false for a name that is not a route, or that conflicts with
// another. ServeMux says so only by panicking.
func register(mux *http.ServeMux, pattern string) (ok bool) {
	defer func() { ok = recover() == nil }()
	mux.Handle(pattern, http.NotFoundHandler())
	return true
}
