package weirhttp

import (
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/weir-go/weir/internal/pattern"
)

// muxProbe asks a ServeMux whether it serves a rule's path, so that the guard can
// warn of a rule that it does not. The zero value has no mux, and it is safe for
// concurrent use.
type muxProbe struct {
	mux atomic.Pointer[http.ServeMux]
	// unsure is set if there are routes that it cannot ask about: those of another
	// handler, or of a host.
	unsure atomic.Bool
}

// wrap hears of each handler that the middleware is put around, by its mux or nil.
func (p *muxProbe) wrap(mux *http.ServeMux) {
	p.mux.CompareAndSwap(nil, mux)
	if (mux == nil || p.mux.Load() != mux) && !p.unsure.Load() {
		p.unsure.Store(true)
	}
}

// see hears of a route that the mux chose.
func (p *muxProbe) see(route string) {
	if slash := strings.IndexByte(route, '/'); slash > 0 && route[slash-1] > ' ' && !p.unsure.Load() {
		p.unsure.Store(true)
	}
}

// serves also tries each end of the path, as the mux may stand behind a StripPrefix.
func (p *muxProbe) serves(method, host, path string) (served, known bool) {
	mux := p.mux.Load()
	if mux == nil || p.unsure.Load() {
		return false, false
	}
	methods := []string{method}
	if method == "" {
		methods = pattern.Methods()
	}
	for more := true; more; {
		for _, method := range methods {
			if _, route := mux.Handler(&http.Request{Method: method, Host: host, URL: &url.URL{Path: path}}); route != "" {
				return true, !strings.HasSuffix(route, "/") // a subtree may hold a router of its own
			}
		}
		_, path, more = strings.Cut(path[1:], "/")
		path = "/" + path
	}
	return false, true
}
