package weirhttp

import (
	"context"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/weir-go/weir"
)

// Unmatched is the resource of every request that matches no route.
const Unmatched = "(unmatched)"

type route struct {
	name    string
	guessed bool
	known   int32 // the routes that had been learned by then
	// handler is set when the mux need not route the request a second time.
	handler http.Handler
}

func (m *middleware) route(r *http.Request, rt *route) {
	switch {
	case m.resource != nil:
		rt.name = m.resource(r)
	case m.mux != nil:
		var handler http.Handler
		handler, rt.name = find(m.mux, r)
		// Only the mux can set path values, clear an outer mux's, or refuse "*".
		if m.wrapsMux && rt.name != "" && r.Pattern == "" && r.RequestURI != "*" && strings.IndexByte(rt.name, '{') < 0 {
			rt.handler = handler
		}
	case r.Pattern == "" || strings.HasSuffix(r.Pattern, "/") || strings.HasSuffix(r.Pattern, "...}"):
		// No mux has routed the request, or one sent a whole tree here.
		rt.guessed, rt.known = true, m.routes.known.Load()
		rt.name = m.routes.guess(r, r.Pattern)
	default:
		rt.name = r.Pattern
	}
	if rt.name == "" {
		rt.name = Unmatched
	}
}

func find(mux *http.ServeMux, r *http.Request) (http.Handler, string) {
	handler, pattern := mux.Handler(r)
	if isClientsOwn(r, pattern) {
		return handler, ""
	}
	return handler, pattern
}

// isClientsOwn spots a CONNECT that the mux redirects, for which it gives the
// client's own path as the pattern.
func isClientsOwn(r *http.Request, pattern string) bool {
	return r.Method == http.MethodConnect && pattern == path.Clean("/"+r.URL.Path)+"/"
}

// reroute moves a request's charge to the route that the mux chose, if that has
// only now become known. A route's limit then counts its first requests too.
func (m *middleware) reroute(r *http.Request, rt route, pattern string, guessed weir.Entry, outcome weir.Outcome) {
	if isClientsOwn(r, pattern) || !m.routes.learn(pattern, rt.known) || m.routes.guess(r, r.Pattern) != pattern {
		return
	}
	guessed.Settle(0)
	guessed.End(weir.Ignored)
	// The answer is written, so a rule must not make the call wait for long.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 50*time.Millisecond)
	defer cancel()
	entry, _ := m.enter(ctx, r, pattern, weir.CallOption{}) // it is too late to refuse
	entry.LongLived()                                       // it has no latency to count
	entry.End(outcome)
}
