package weirhttp

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/rule"
)

// Unmatched is the resource of every request that matches no route.
const Unmatched = weir.UnmatchedResource

// describe fills in what rules see of a request. It returns the route's handler if
// the mux need not route the request a second time.
func (m *middleware) describe(r *http.Request, req *weir.Request) (direct http.Handler) {
	direct = m.route(r, req) // first, as WithResource may run any code
	req.Method, req.Path, req.RawPath = strings.ToUpper(r.Method), r.URL.Path, r.URL.RawPath
	req.Preflight = r.Method == http.MethodOptions && r.Header["Origin"] != nil && r.Header["Access-Control-Request-Method"] != nil
	if m.router.WantsHost() {
		req.Host = hostOf(r)
	}
	outer := servedFrom(r.Context())
	if outer != nil && outer.is(r) {
		req.Passes = outer.passes
	}
	// A handler that makes requests of its own, as for a batch, may copy RequestURI.
	if outer == nil || req.Passes > 0 {
		req.Sent = sentPath(r)
	}
	return direct
}

func (m *middleware) route(r *http.Request, req *weir.Request) (direct http.Handler) {
	switch {
	case m.resource != nil:
		req.Route = m.resource(r)
		if req.Route == "" {
			req.Route, req.Routing = Unmatched, rule.Unrouted
		} else if strings.Contains(req.Route, "/*") {
			req.Routing = rule.Mounted // as chi, gin and echo write a subtree
		}
		return nil
	case m.mux != nil:
		direct, req.Route = m.mux.Handler(r)
		if req.Route == "" || isClientsOwn(r, req.Route) {
			req.Route = Unmatched
			return nil
		}
		m.probe.see(req.Route)
		// Only the mux can set path values, clear an outer mux's, or refuse "*".
		if !m.wrapsMux || r.Pattern != "" || r.RequestURI == "*" || strings.IndexByte(req.Route, '{') >= 0 {
			direct = nil
		}
	case m.noRoutes:
		req.Routing = rule.Unrouted
	case r.Pattern == "":
		req.Routing = rule.Hidden
	default:
		req.Route = r.Pattern
	}
	if strings.HasSuffix(req.Route, "/") {
		req.Routing = rule.Mounted
	}
	return direct
}

// isClientsOwn spots a CONNECT that the mux redirects, for which it gives the
// client's own path as the pattern.
func isClientsOwn(r *http.Request, pattern string) bool {
	return r.Method == http.MethodConnect && pattern == path.Clean("/"+r.URL.Path)+"/"
}

// sentPath returns the escaped path that the client sent, or "" if the URL still has it.
func sentPath(r *http.Request) string {
	sent, _, _ := strings.Cut(r.RequestURI, "?")
	if sent == r.URL.Path || sent == r.URL.RawPath {
		return ""
	}
	if !strings.HasPrefix(sent, "/") {
		target, err := url.ParseRequestURI(sent)
		if err != nil {
			return ""
		}
		sent = target.EscapedPath()
	}
	if sent == r.URL.EscapedPath() {
		return ""
	}
	return sent
}
