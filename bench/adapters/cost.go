package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/weirgrpc"
	"github.com/weir-go/weir/weirhttp"
)

const (
	clients = 1024
	rounds  = 21
	calls   = 32 * clients // in a round
)

func clientAddr(i int) *net.TCPAddr {
	return &net.TCPAddr{IP: net.IPv4(10, 1, byte(i>>8), byte(i)), Port: 32768 + rand.N(28000)}
}

// compare times both in turn, so that a noisy machine slows them alike.
func compare(name, note string, bare, guarded func(client int)) {
	round := func(call func(int)) (ns, allocs float64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		start := time.Now()
		for i := range calls {
			call(i % clients)
		}
		elapsed := time.Since(start)
		runtime.ReadMemStats(&after)
		return float64(elapsed) / calls, float64(after.Mallocs-before.Mallocs) / calls
	}
	var base, added, addedAllocs []float64
	for range rounds {
		bareNs, bareAllocs := round(bare)
		ns, allocs := round(guarded)
		base, added, addedAllocs = append(base, bareNs), append(added, ns-bareNs), append(addedAllocs, allocs-bareAllocs)
	}
	fmt.Printf("  %-28s bare %4.0f ns, adds %4.0f ns and %.1f allocations  %s\n", name, measure.Median(base), measure.Median(added), measure.Median(addedAllocs), note)
}

// compareGuarded also checks that every rule gave every call the same answer.
func compareGuarded(name, note string, set ruleSet, bare func(int), guarded func(*weir.Guard) func(int)) {
	guard := measure.Must(weir.New(weir.WithRules(set.rules...)))
	defer guard.Close()
	compare(name, note, bare, guarded(guard))
	for _, r := range guard.Snapshot().Rules {
		// A rule that refuses has first admitted one call for each key.
		if set.refuses && r.Refused < rounds*calls-clients || !set.refuses && r.Passed != rounds*calls {
			log.Fatalf("%s: rule %s passed %d and refused %d of %d calls", name, r.Name, r.Passed, r.Refused, rounds*calls)
		}
	}
}

// discard is a ResponseWriter that costs nothing, to leave the middleware's cost.
type discard http.Header

func (d discard) Header() http.Header             { return http.Header(d) }
func (discard) WriteString(s string) (int, error) { return len(s), nil } //nolint:unparam // it is an io.StringWriter, as the server's is
func (discard) Write(p []byte) (int, error)       { return len(p), nil }
func (discard) WriteHeader(int)                   {}

func httpCost() {
	ctx, cancel := context.WithCancel(context.Background()) // as a server's are
	defer cancel()
	ok := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	routes := func(h http.Handler) *http.ServeMux {
		mux := http.NewServeMux()
		for _, pattern := range []string{"GET /users", "POST /users", "GET /users/{id}", "GET /orders/{id}", "GET /healthz"} {
			mux.Handle(pattern, h)
		}
		return mux
	}
	serve := func(h http.Handler, path string) func(int) {
		requests := make([]*http.Request, clients)
		for i := range requests {
			requests[i] = httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil)
			requests[i].RemoteAddr = clientAddr(i).String()
		}
		w := discard{}
		return func(i int) {
			requests[i].Pattern = ""
			clear(w) // a server gives each response an empty header
			h.ServeHTTP(w, requests[i])
		}
	}
	const target = "target 600 ns, 4"
	for _, path := range []string{"/users", "/users/42"} {
		compareGuarded("around a mux, "+path, target, fourRules(), serve(routes(ok), path), func(guard *weir.Guard) func(int) {
			return serve(weirhttp.Middleware(guard)(routes(ok)), path)
		})
		compareGuarded("on a route, "+path, target, fourRules(), serve(routes(ok), path), func(guard *weir.Guard) func(int) {
			return serve(routes(weirhttp.Middleware(guard)(ok)), path)
		})
	}
	for _, set := range singleRules() {
		compareGuarded(set.name, "around a mux, /users", set, serve(routes(ok), "/users"), func(guard *weir.Guard) func(int) {
			return serve(weirhttp.Middleware(guard)(routes(ok)), "/users")
		})
	}
	type key struct{}
	mux := routes(ok)
	compare("one context value", "not Weir, for scale", serve(mux, "/users"), serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), key{}, r)))
	}), "/users"))
}

// noStream takes a refusal's trailer at no cost.
type noStream struct{ grpc.ServerTransportStream }

func (noStream) SetTrailer(metadata.MD) error { return nil }

func grpcCost() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	contexts := make([]context.Context, clients)
	for i := range contexts {
		inbound := metadata.NewIncomingContext(peer.NewContext(ctx, &peer.Peer{Addr: clientAddr(i)}), metadata.Pairs("user-agent", "bench"))
		contexts[i] = grpc.NewContextWithServerTransportStream(inbound, noStream{})
	}
	info := &grpc.UnaryServerInfo{FullMethod: "/shop.Orders/Create"}
	handler := func(_ context.Context, request any) (any, error) { return request, nil }
	for _, set := range append([]ruleSet{fourRules()}, singleRules()...) {
		note := ""
		if len(set.rules) > 1 {
			note = "target 400 ns"
		}
		compareGuarded(set.name, note, set, func(i int) { measure.Must(handler(contexts[i], info)) }, func(guard *weir.Guard) func(int) {
			intercept := weirgrpc.UnaryServerInterceptor(guard)
			return func(i int) { _, _ = intercept(contexts[i], info, info, handler) } // the rules count the answers
		})
	}
}
