package weirhttp

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/readahead"
)

// served is the context of an admitted request, and gives its params to the calls
// under it. Those may run on other goroutines while the handler edits the request,
// or after it has returned, so they read a copy.
type served struct {
	context.Context
	config *config
	outer  *http.Request // only to recognise a second pass
	passes int
	read   readahead.Values

	route, remoteAddr, host, path, rawPath, query string
	header                                        []headerField
	request                                       atomic.Pointer[http.Request] // made of the above, on demand
}

type headerField struct {
	name   string
	values []string
}

type servedKey struct{}

func (s *served) Value(key any) any {
	if key == (servedKey{}) {
		return s
	}
	return s.Context.Value(key)
}

// servedFrom returns the innermost request that a middleware has admitted, or nil.
func servedFrom(ctx context.Context) *served {
	s, _ := ctx.Value(servedKey{}).(*served)
	return s
}

// copyOf leaves the values of each header where they are, as http.Header replaces
// them and never overwrites one.
func (s *served) copyOf(r *http.Request, req *weir.Request) {
	s.outer, s.passes, s.route = r, req.Passes+1, req.Route
	s.remoteAddr, s.host, s.path, s.rawPath, s.query = r.RemoteAddr, r.Host, req.Path, req.RawPath, r.URL.RawQuery
	if len(r.Header) == 0 {
		return
	}
	s.header = make([]headerField, 0, len(r.Header))
	for name, values := range r.Header {
		s.header = append(s.header, headerField{name, values})
	}
}

// is reports whether r is this request further in, where its path may have been stripped.
func (s *served) is(r *http.Request) bool {
	return r.Method == s.outer.Method && r.RequestURI == s.outer.RequestURI && strings.HasSuffix(s.path, r.URL.Path)
}

// Param implements [weir.ParamSource].
func (s *served) Param(name string, running bool) weir.CallOption {
	if value, ok := s.read.Get(name); ok {
		return weir.Param(name, value)
	}
	// The program's function may read a router's context, which is reused afterwards.
	if !running && s.config.params[name] != nil {
		return weir.CallOption{}
	}
	if s.request.Load() == nil {
		s.request.CompareAndSwap(nil, s.rebuild())
	}
	r := s.request.Load()
	if s.config.params[name] != nil {
		r = r.Clone(s.Context) // it may parse a form
	}
	return s.config.param(r, s.route, name)
}

func (s *served) rebuild() *http.Request {
	r := &http.Request{
		Method: s.outer.Method, RemoteAddr: s.remoteAddr, Host: s.host, Body: http.NoBody, TLS: s.outer.TLS,
		URL: &url.URL{Path: s.path, RawPath: s.rawPath, RawQuery: s.query}, Header: make(http.Header, len(s.header)),
	}
	for _, field := range s.header {
		r.Header[field.name] = field.values
	}
	return r
}
