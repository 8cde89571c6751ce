package weirhttp

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/readahead"
)

// served is the context of an admitted request, and gives its params to the calls
// under it. Those may run on other goroutines while the handler edits the request,
// or after it has returned, so the params that they are known to want are read ahead.
type served struct {
	context.Context
	config  *config
	request *http.Request // as it reached the middleware
	route   string
	address string // the param "ip", which is too common to allocate for
	read    *memo  // nil if it is empty
	passes  int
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

// readAhead takes the handler's copy of the request, which has the body.
func (s *served) readAhead(r *http.Request, read memo) {
	for _, names := range [...][]string{s.config.guard.NestedParams(), s.config.asked.list()} {
		for _, name := range names {
			_, known := read.Get(name)
			switch {
			case known:
			case (name == field.MethodParam || name == field.ParentParam) && s.config.params[name] == nil: // no handler edits these
			case name == clientaddr.Param && s.config.params[name] == nil:
				s.address = s.config.clientIP(r)
			default:
				read.Add(name, s.config.param(r, s.route, name))
			}
		}
	}
	if len(read) > 0 {
		s.read = new(read)
	}
}

// Param implements [weir.ParamSource].
func (s *served) Param(name string, running bool) weir.CallOption {
	if s.read != nil {
		if o, ok := s.read.Get(name); ok {
			return o
		}
	}
	if name == clientaddr.Param && s.address != "" {
		return weir.Param(name, s.address)
	}
	r := s.request
	switch {
	case s.config.params[name] == nil:
		s.config.asked.add(name)
	case running:
		r = r.Clone(s.Context) // the function may parse a form
		r.Body = http.NoBody
	default:
		return weir.CallOption{} // it may read a router's context, which has been reused
	}
	return s.config.param(r, s.route, name)
}

// askedParams lists the params that calls under a request have wanted unforeseen, as
// on another guard. The zero value is empty, and it is safe for concurrent use.
type askedParams struct {
	names atomic.Pointer[[]string] // replaced, and never changed
}

const maxAskedParams = 32

func (a *askedParams) list() []string {
	if names := a.names.Load(); names != nil {
		return *names
	}
	return nil
}

// add may lose a name to another call, and then gets it the next time.
func (a *askedParams) add(name string) {
	if names := a.list(); len(names) < maxAskedParams && !slices.Contains(names, name) {
		a.names.Store(new(append(slices.Clip(names), name)))
	}
}
