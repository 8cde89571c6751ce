// Package weirhttp guards net/http servers and clients.
//
// On a server the resource is the request's [http.ServeMux] pattern, such as
// "GET /users/{id}". Rules may name these params, which are read only when a
// rule asks for them:
//
//	ip            the peer's address, or the client's behind trusted proxies
//	host          in lower case, without a port
//	header:NAME   query:NAME   cookie:NAME   path:NAME
//
// A request that repeats a name is held to the rules under each of its values.
package weirhttp

import (
	"context"
	"net/http"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
)

// Middleware guards each request with one call to the guard. It may wrap a
// ServeMux, one route of it, or other middleware: see [WithMux] for the last.
//
// A quota refusal is 429, overload and an open breaker 503, and access 403. A
// 5xx or a panic is a failure, unless the client had already gone. The handler
// finds its call with [weir.EntryFrom].
func Middleware(guard *weir.Guard, opts ...Option) func(http.Handler) http.Handler {
	cfg := newConfig(config{guard: guard, refuse: writeRefusal}, opts)
	return func(next http.Handler) http.Handler {
		m := &middleware{config: cfg, next: next, mux: cfg.mux}
		if mux, ok := next.(*http.ServeMux); ok && (m.mux == nil || m.mux == mux) {
			m.mux, m.wrapsMux = mux, true
		}
		if m.mux == nil && m.resource == nil {
			m.routes = &routeGuess{guard: guard, prefix: cfg.prefix}
		}
		return m
	}
}

type middleware struct {
	*config
	next     http.Handler
	mux      *http.ServeMux
	wrapsMux bool // next is the mux
	routes   *routeGuess
}

// exchange holds all that a guarded request needs on the heap, in one
// allocation.
type exchange struct {
	writer
	request http.Request
}

func (m *middleware) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var rt route
	m.route(r, &rt)
	var path weir.CallOption
	if m.prefix == "" {
		path = weir.AtPath(r.Method, r.URL.Path)
	}
	body := watchBody(r)
	entry, err := m.enter(body.whileQueued(r.Context()), r, rt.name, path)
	if err != nil {
		refuse(w, r, err, m.refuse)
		return
	}
	m.serve(w, r, &rt, entry, body)
}

// serve is apart so that a refusal needs none of its stack.
func (m *middleware) serve(w http.ResponseWriter, r *http.Request, rt *route, entry weir.Entry, body *requestBody) {
	x := new(exchange)
	x.ctx = entry.ServerContext(r.Context(), nil)
	x.request = *r.WithContext(&x.ctx)
	x.begin(w, &x.request, body)

	returned := false
	defer func() {
		outcome := x.outcome(r, returned)
		if pattern := x.request.Pattern; pattern != r.Pattern {
			if rt.guessed && pattern != rt.name && pattern != "" {
				m.reroute(r, *rt, pattern, entry, outcome)
			}
			r.Pattern = pattern // as the mux would, for logging and tracing further out
		}
		entry.End(outcome)
		// The server removes the temporary files of its own request only.
		if form := x.request.MultipartForm; form != r.MultipartForm {
			r.MultipartForm = form
		}
	}()
	if m.quotaHeaders {
		x.sendQuotas(entry)
	}
	next := m.next
	if rt.handler != nil {
		next, x.request.Pattern = rt.handler, rt.name
	}
	next.ServeHTTP(&x.writer, &x.request)
	returned = true
}

// enter takes the route's name without its prefix.
func (c *config) enter(ctx context.Context, r *http.Request, route string, path weir.CallOption) (weir.Entry, error) {
	resource := c.resources.Get(route)
	var buf [4]weir.CallOption
	opts := append(buf[:0], path)
	for _, name := range resource.Params() {
		opts = append(opts, c.param(r, route, name))
		if name == clientaddr.Param {
			opts = append(opts, weir.Param(clientaddr.UnverifiedParam, c.unverifiedIPs(r)))
		}
	}
	if c.priority != nil {
		opts = append(opts, weir.AtPriority(c.priority(r)))
	}
	if c.cost != nil {
		opts = append(opts, weir.Cost(c.cost(r)))
	}
	return resource.Entry(ctx, opts...)
}
