package weirhttp

import (
	"context"
	"net/http"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/readahead"
)

// served is the context of an admitted request, and gives its params to the calls
// under it. Those may run on other goroutines while the handler edits the request,
// or after it has returned, so they get it as it arrived.
type served struct {
	context.Context
	arrival
	config *config
	route  string
	read   memo // the program's own params
	passes int
}

type memo = readahead.Memo[weir.CallOption]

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

// is reports whether r is this request further in, where its path may have been stripped.
func (s *served) is(r *http.Request) bool {
	return r.Method == s.request.Method && r.RequestURI == s.request.RequestURI && strings.HasSuffix(s.request.URL.Path, r.URL.Path)
}

// readAhead runs the program's functions for the params that calls are known to want,
// as those cannot run once the handler has returned. It takes the handler's copy of the
// request, which has the body.
func (s *served) readAhead(r *http.Request) {
	if len(s.config.params) == 0 {
		return
	}
	for _, name := range s.config.guard.NestedParams() {
		if _, known := s.read.Get(name); !known && s.config.params[name] != nil {
			s.read.Add(name, s.config.param(r, s.route, name))
		}
	}
}

// Param implements [weir.ParamSource].
func (s *served) Param(name string, running bool) weir.CallOption {
	if o, ok := s.read.Get(name); ok {
		return o
	}
	r, isOwn := s.request, s.config.params[name] != nil
	switch {
	case isOwn && !running:
		return weir.CallOption{} // it may read a router's context, which has been reused
	case isOwn:
		r = s.withLiveHeaders().Clone(s.Context) // the function may parse a form
	case field.IsPartOfRequest(name), name == clientaddr.Param, name == clientaddr.UnverifiedParam:
		r = s.get()
		if names := s.config.headersOf(name); !containsAll(s.names, names) {
			s.config.learnHeaders(names)
			r = s.withLiveHeaders()
		}
	}
	return s.config.param(r, s.route, name)
}
