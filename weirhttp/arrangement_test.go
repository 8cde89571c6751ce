package weirhttp_test

import (
	"net/http"
	"testing"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/testkit/routetest"
	"github.com/weir-go/weir/weirhttp"
)

// flat has each route under its whole path, on a host or on "".
func flat(routes []routetest.Route, host string, h http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	for _, r := range routes {
		mux.Handle(r.Method+" "+host+r.Group+r.Rest, h)
	}
	return mux
}

// stripped has a mux for each group, with wrap between it and its StripPrefix.
func stripped(routes []routetest.Route, wrap func(http.Handler) http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	for _, group := range routetest.Groups() {
		inner := http.NewServeMux()
		for _, r := range routes {
			if r.Group == group {
				inner.Handle(r.Method+" "+r.Rest, hello)
			}
		}
		mux.Handle(group+"/", http.StripPrefix(group, wrap(inner)))
	}
	return mux
}

func TestEveryArrangementMeetsTheSameRules(t *testing.T) {
	type routes = []routetest.Route
	for name, c := range map[string]struct {
		build    func(*weir.Guard, routes) http.Handler
		stripped bool
	}{
		"flat": {build: func(g *weir.Guard, r routes) http.Handler { return weirhttp.Middleware(g)(flat(r, "", hello)) }},
		"hostful": {build: func(g *weir.Guard, r routes) http.Handler {
			return weirhttp.Middleware(g)(flat(r, routetest.Host, hello))
		}},
		"hidden": {build: func(g *weir.Guard, r routes) http.Handler { return weirhttp.Middleware(g)(opaque(flat(r, "", hello))) }},
		"told of the mux": {build: func(g *weir.Guard, r routes) http.Handler {
			mux := flat(r, "", hello)
			return weirhttp.Middleware(g, weirhttp.WithMux(mux))(opaque(mux))
		}},
		"nested": {build: func(g *weir.Guard, r routes) http.Handler {
			return weirhttp.Middleware(g)(muxOf(flat(r, "", hello), "/api/", "/v1/", "/"))
		}},
		"stripped further in": {build: func(g *weir.Guard, r routes) http.Handler { return weirhttp.Middleware(g)(stripped(r, opaque)) }},
		"stripped further out": {stripped: true, build: func(g *weir.Guard, r routes) http.Handler {
			return stripped(r, weirhttp.Middleware(g))
		}},
		"stripped and hidden": {stripped: true, build: func(g *weir.Guard, r routes) http.Handler {
			return stripped(r, func(mux http.Handler) http.Handler { return weirhttp.Middleware(g)(opaque(mux)) })
		}},
		"guarded twice": {build: func(g *weir.Guard, r routes) http.Handler {
			return weirhttp.Middleware(g)(opaque(flat(r, "", weirhttp.Middleware(g)(hello))))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			routetest.Run(t, routetest.Arrangement{
				Stripped: c.stripped,
				Build:    func(_ *testing.T, g *weir.Guard, r routes) http.Handler { return c.build(g, r) },
			})
		})
	}
}
