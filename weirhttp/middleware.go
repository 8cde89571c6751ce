// Package weirhttp guards net/http servers and clients.
//
// On a server a rule holds against the request's method and path, and against its
// route's name, such as the [http.ServeMux] pattern "GET /users/{id}". Rules may
// name these params, which also reach every call made under the request:
//
//	ip            the peer's address, or the client's behind trusted proxies
//	host          in lower case, without a port
//	method        in upper case
//	header:NAME   query:NAME   cookie:NAME   path:NAME
//
// A request that repeats a name is held to the rules under each of its values.
package weirhttp

import (
	"context"
	"errors"
	"net/http"

	"github.com/weir-go/weir"
)

// Middleware guards each request with one call to the guard. It may wrap a
// ServeMux, one route of it, or other middleware: see [WithMux] for the last.
//
// A quota refusal is 429, overload and an open breaker 503, and access 403. A
// 5xx or a panic is a failure, unless the client had already gone. The handler
// finds its call with [weir.EntryFrom].
func Middleware(guard *weir.Guard, opts ...Option) func(http.Handler) http.Handler {
	cfg := newConfig(config{guard: guard, refuse: writeRefusal}, opts)
	probe := new(muxProbe)
	router := guard.Router(weir.RouterOptions{Prefix: cfg.prefix, IgnoreCase: cfg.ignoreCase, Serves: probe.serves})
	return func(next http.Handler) http.Handler {
		m := &middleware{config: cfg, router: router, probe: probe, next: next, mux: cfg.mux}
		if mux, ok := next.(*http.ServeMux); ok && (m.mux == nil || m.mux == mux) {
			m.mux, m.wrapsMux = mux, true
		}
		if cfg.resource == nil && !cfg.ignoreCase {
			probe.wrap(m.mux)
		}
		return m
	}
}

type middleware struct {
	*config
	router   *weir.Router
	probe    *muxProbe
	next     http.Handler
	mux      *http.ServeMux
	wrapsMux bool // next is the mux
}

// exchange holds all that a guarded request needs on the heap, in one
// allocation.
type exchange struct {
	writer
	served  served
	request http.Request
}

// admitted is a request that the guard has let in.
type admitted struct {
	weir.Request
	entry weir.Entry
	ctx   context.Context // the request's, with any deadline that its client sent
	// direct is the route's handler, if the mux need not route the request again.
	direct http.Handler
	read   memo
}

func (m *middleware) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var a admitted
	a.direct = m.describe(r, &a.Request)
	param := func(name string) weir.CallOption {
		o := m.param(r, a.Route, name)
		if len(m.params) > 0 && m.params[name] != nil {
			a.read.Add(name, o) // so that the program's function runs once
		}
		return o
	}
	var buf [3]weir.CallOption
	var err error
	body := watchBody(r)
	opts := m.appendOptions(buf[:0], r)
	a.ctx = r.Context()
	if m.propagates {
		var cancel context.CancelFunc
		a.ctx, cancel = propagatedDeadline(r)
		defer cancel()
		opts = append(opts, propagatedPriority(r))
	}
	a.entry, err = m.router.Entry(body.whileQueued(a.ctx), &a.Request, param, opts...)
	if err != nil {
		if !errors.Is(err, weir.ErrBlocked) {
			m.shareError(w, r, errorStatus(err))
		}
		refuse(w, r, err, m.refuse)
		return
	}
	m.serve(w, r, &a, body)
}

// serve is apart so that a refusal needs none of its stack.
func (m *middleware) serve(w http.ResponseWriter, r *http.Request, a *admitted, body *requestBody) {
	x, entry := new(exchange), a.entry
	x.ctx = entry.ServerContext(a.ctx, nil)
	x.ctx.SetParams(&x.served)
	x.served = served{Context: &x.ctx, config: m.config, route: a.Route, read: a.read, passes: a.Passes + 1}
	x.served.keep(r, m.headersToKeep())
	x.request = *r.WithContext(&x.served)
	x.begin(w, &x.request, body)
	x.countsStatuses = entry.CountsStatuses()

	returned := false
	defer func() {
		if x.countsStatuses {
			x.answerAtEnd(entry, returned)
		}
		entry.End(x.outcome(r, returned))
		x.served.passBack(&x.request)
	}()
	x.served.readAhead(&x.request)
	if m.quotaHeaders {
		x.sendQuotas(entry)
	}
	next := m.next
	if a.direct != nil {
		next, x.request.Pattern = a.direct, a.Route
	}
	next.ServeHTTP(&x.writer, &x.request)
	if entry.Timed() && x.status == 0 && errors.Is(x.ctx.Err(), context.DeadlineExceeded) {
		// The server would send an empty 200 for a handler that gave up.
		m.shareError(&x.writer, r, http.StatusServiceUnavailable)
		http.Error(&x.writer, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
	}
	returned = true
}
