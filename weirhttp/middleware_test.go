package weirhttp_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

var hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })

func serverGuard(t *testing.T, rules ...weir.Rule) *weir.Guard {
	guard, err := weir.New(weir.WithRules(rules...))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, guard.Close()) })
	return guard
}

func muxOf(h http.Handler, patterns ...string) *http.ServeMux {
	mux := http.NewServeMux()
	for _, pattern := range patterns {
		mux.Handle(pattern, h)
	}
	return mux
}

func serve(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func statuses(h http.Handler, targets ...string) (codes []int) {
	for _, target := range targets {
		codes = append(codes, serve(h, httptest.NewRequest(http.MethodGet, target, nil)).Code)
	}
	return codes
}

// opaque hides a handler, and copies the request as most middleware does.
func opaque(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(w, r.WithContext(r.Context())) })
}

func ExampleMiddleware() {
	guard, _ := weir.New(weir.WithRules(weir.Hotspot("GET /users/{id}", "ip").TokenBucket(1, time.Minute)))
	defer guard.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /users/{id}", func(http.ResponseWriter, *http.Request) {})
	handler := weirhttp.Middleware(guard)(mux)

	for range 2 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/users/7", nil))
		fmt.Printf("%d %q\n", w.Code, w.Header().Get("Retry-After"))
	}
	// Output:
	// 200 ""
	// 429 "60"
}

func TestRouteIsTheResourceWhereverTheMiddlewareStands(t *testing.T) {
	const route = "GET /users/{id}"
	for name, build := range map[string]func(*weir.Guard) http.Handler{
		"around the mux": func(g *weir.Guard) http.Handler { return weirhttp.Middleware(g)(muxOf(hello, route)) },
		"around a route": func(g *weir.Guard) http.Handler { return muxOf(weirhttp.Middleware(g)(hello), route) },
		"around a stack": func(g *weir.Guard) http.Handler { return weirhttp.Middleware(g)(opaque(muxOf(hello, route))) },
		"a mounted mux":  func(g *weir.Guard) http.Handler { return muxOf(weirhttp.Middleware(g)(muxOf(hello, route)), "/") },
		"told of the mux": func(g *weir.Guard) http.Handler {
			mux := muxOf(hello, route)
			return weirhttp.Middleware(g, weirhttp.WithMux(mux))(opaque(mux))
		},
	} {
		for _, pattern := range []string{route, "/users/{id}"} {
			t.Run(name, func(t *testing.T) {
				h := build(serverGuard(t, weir.Hotspot(pattern, "path:id").TokenBucket(1, time.Hour)))
				assert.Equal(t, []int{200, 200, 429, 429, 404}, statuses(h, "/users/1", "/users/2", "/users/1", "/users/%31", "/other"))
			})
		}
	}
}

func TestRulesHoldOnAMountedMuxThatIsHidden(t *testing.T) {
	guard := serverGuard(t, weir.Flow("GET /users/{id}").TokenBucket(1, time.Hour), weir.Flow("/files/").TokenBucket(1, time.Hour), weir.Flow("/files/a").Concurrency(9))
	guarded := weirhttp.Middleware(guard)
	h := muxOf(guarded(opaque(muxOf(hello, "GET /users/{id}"))), "/")
	h.Handle("/files/", guarded(hello))
	assert.Equal(t, []int{200, 429, 200, 429}, statuses(h, "/users/1", "/users/2", "/files/a", "/files/a"))
}

func TestEachValueOfARepeatedNameCounts(t *testing.T) {
	for param, request := range map[string]func(a, b string) *http.Request{
		"query:k":  func(a, b string) *http.Request { return httptest.NewRequest(http.MethodGet, "/?k="+a+"&k="+b, nil) },
		"header:k": func(a, b string) *http.Request { return withHeader(http.Header{"K": {a, b}}) },
		"cookie:k": func(a, b string) *http.Request { return withHeader(http.Header{"Cookie": {"k=" + a + "; k=" + b}}) },
	} {
		h := weirhttp.Middleware(serverGuard(t, weir.Access("*", param).Deny("banned"), weir.Hotspot("*", param).TokenBucket(1, time.Hour)))(hello)
		assert.Equal(t, 403, serve(h, request("a", "banned")).Code, param)
		assert.Equal(t, 200, serve(h, request("a", "b")).Code, param)
		assert.Equal(t, 429, serve(h, request("c", "b")).Code, param)
	}
}

func withHeader(h http.Header) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header = h
	return r
}

func TestUnmatchedRequestsShareOneName(t *testing.T) {
	guard := serverGuard(t)
	h := weirhttp.Middleware(guard)(muxOf(hello, "/tree/{x}/"))
	statuses(h, "/a", "/b")
	serve(h, httptest.NewRequest(http.MethodConnect, "/tree/1", nil))
	resources := guard.Snapshot().Resources
	require.Len(t, resources, 1)
	assert.Equal(t, weirhttp.Unmatched, resources[0].Name)
}

func TestCatchAllRouteCannotHideAnAccessRule(t *testing.T) {
	h := weirhttp.Middleware(serverGuard(t, weir.Access("/admin/*", "ip").Allow("10.0.0.0/8")))(muxOf(hello, "/"))
	assert.Equal(t, []int{403, 403, 403, 403, 200}, statuses(h, "/admin/users", "/%61dmin/users", "/admin%2fusers", "/x/%2e%2e/admin/", "/"))
	insider := httptest.NewRequest(http.MethodGet, "/admin/users", nil)
	insider.RemoteAddr = "[::ffff:10.0.0.1]:5000"
	assert.Equal(t, 200, serve(h, insider).Code)
}

func TestParams(t *testing.T) {
	for param, value := range map[string]string{
		"ip": "192.0.2.1", "host": "example.com", "header:x-api-key": "k", "header:Host": "example.com", "query:q": "a b",
		"cookie:sid": "s", "path:id": "a/b", "path:rest": "c/d", "own": "GET",
	} {
		guard := serverGuard(t, weir.Access("*", param).Deny(value))
		h := weirhttp.Middleware(guard, weirhttp.WithParam("own", func(r *http.Request) string { return r.Method }))(muxOf(hello, "/u/{id}/{rest...}"))
		r := httptest.NewRequest(http.MethodGet, "http://Example.COM.:8080/u/a%2Fb/c/d?q=a+b", nil)
		r.Header = http.Header{"X-Api-Key": {"k"}, "Cookie": {"other=1; sid=s"}}
		assert.Equal(t, 403, serve(h, r).Code, param)
	}
}

// seenIP returns the param "ip" of a request, as an event reports it.
func seenIP(t *testing.T, peer string, header http.Header, opts ...weirhttp.Option) string {
	guard := serverGuard(t, weir.Hotspot("*", "ip").Concurrency(0))
	key := make(chan string, 1)
	guard.Subscribe(func(e weir.Event) { key <- e.Key })
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr, r.Header = peer, header
	serve(weirhttp.Middleware(guard, opts...)(hello), r)
	return <-key
}

var ownProxies = weirhttp.WithTrustedProxies(netip.MustParsePrefix("10.0.0.0/8"))

func TestClientAddress(t *testing.T) {
	xff := func(lines ...string) http.Header { return http.Header{"X-Forwarded-For": lines} }
	assert.Equal(t, "10.0.0.1", seenIP(t, "10.0.0.1:1", xff("192.0.2.1")), "no proxy is trusted by default")
	for _, c := range []struct {
		peer   string
		header http.Header
		want   string
	}{
		{"192.0.2.9:1", xff("192.0.2.1"), "192.0.2.9"},
		{"10.0.0.1:1", xff("10.6.6.6, 192.0.2.1", "10.0.0.2,"), "192.0.2.1"},
		{"[::ffff:10.0.0.1]:1", xff("[2001:DB8::1]:99"), "2001:db8::1"},
		{"@", xff("192.0.2.1"), "192.0.2.1"},
		{"10.0.0.1:1", xff("10.0.0.3, 10.0.0.2"), "10.0.0.3"},
		{"10.0.0.1:1", xff("192.0.2.1, unknown"), ""},
		{"10.0.0.1:1", http.Header{"Forwarded": {"for=192.0.2.1"}}, "10.0.0.1"},
	} {
		assert.Equal(t, c.want, seenIP(t, c.peer, c.header, ownProxies), c)
	}
	forwarded := http.Header{"Forwarded": {`for=192.0.2.6, proto=https;For="[2001:db8::7]", for=10.0.0.2`}}
	assert.Equal(t, "2001:db8::7", seenIP(t, "10.0.0.1:1", forwarded, ownProxies, weirhttp.WithForwardedHeader("forwarded")))
}

// Nothing that a client sends can change the address that our proxy appended.
func FuzzForwardedAddress(f *testing.F) {
	f.Add(`for="10.0.0.1`, true)
	f.Add("10.0.0.1,,[", false)
	f.Fuzz(func(t *testing.T, claim string, rfc7239 bool) {
		name, hop := "X-Forwarded-For", "192.0.2.1"
		if rfc7239 {
			name, hop = "Forwarded", "for=192.0.2.1"
		}
		seen := func(line string) string {
			return seenIP(t, "10.0.0.1:1", http.Header{name: {line}}, ownProxies, weirhttp.WithForwardedHeader(name))
		}
		require.Equal(t, "192.0.2.1", seen(claim+", "+hop))
		if ip := seen(claim); ip != "" {
			require.Equal(t, ip, netip.MustParseAddr(ip).Unmap().String())
		}
	})
}

func TestRefusalsAndHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := serverGuard(t,
			weir.Flow("/q").TokenBucket(2, 3*time.Second).Named(`a"b é`), weir.Flow("/q").Concurrency(5).Named("slots"),
			weir.Breaker("/b").ErrorCount(1))
		mux := muxOf(hello, "/q")
		mux.HandleFunc("/b", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
		h := weirhttp.Middleware(guard, weirhttp.WithQuotaHeaders())(mux)
		get := func(target string) []any {
			w := serve(h, httptest.NewRequest(http.MethodGet, target, nil))
			return []any{w.Code, w.Header().Get("Retry-After"), w.Header().Get("RateLimit"), w.Header().Get("RateLimit-Policy")}
		}
		assert.Equal(t, []any{200, "", `"a\"b ?";r=1;t=2, "slots";r=4`, `"a\"b ?";q=2;w=3, "slots";q=5;qu="concurrent-requests"`}, get("/q"))
		get("/q")
		assert.Equal(t, []any{429, "2", `"a\"b ?";r=0;t=2`, `"a\"b ?";q=2;w=3`}, get("/q"))
		get("/b")
		assert.Equal(t, []any{503, "5", "", ""}, get("/b"))

		h = weirhttp.Middleware(guard, weirhttp.WithRefusal(func(w http.ResponseWriter, _ *http.Request, refusal *weir.BlockError) {
			w.WriteHeader(weirhttp.Status(refusal) + 1)
		}))(mux)
		assert.Equal(t, []any{504, "5", "", ""}, get("/b"))
	})
}

func TestOutcomes(t *testing.T) {
	for name, c := range map[string]struct {
		handle func(w http.ResponseWriter, r *http.Request, hangUp func())
		want   weir.Outcome
	}{
		"4xx": {func(w http.ResponseWriter, _ *http.Request, _ func()) { w.WriteHeader(404) }, weir.Success},
		"5xx after a hint": {func(w http.ResponseWriter, _ *http.Request, _ func()) {
			w.WriteHeader(103)
			w.WriteHeader(500)
		}, weir.Failure},
		"panic":           {func(http.ResponseWriter, *http.Request, func()) { panic("boom") }, weir.Failure},
		"client has gone": {func(_ http.ResponseWriter, _ *http.Request, hangUp func()) { hangUp(); panic(http.ErrAbortHandler) }, weir.Ignored},
		"nested refusal": {func(w http.ResponseWriter, r *http.Request, _ func()) {
			weirhttp.Refuse(w, r, &weir.BlockError{Reason: weir.ReasonBreaker})
		}, weir.Ignored},
	} {
		guard := serverGuard(t)
		ctx, hangUp := context.WithCancel(t.Context())
		func() {
			defer func() { _ = recover() }()
			h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.handle(w, r, hangUp) })
			serve(weirhttp.Middleware(guard)(h), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		}()
		hangUp()
		r := guard.Snapshot().Resources[0]
		assert.EqualValues(t, 1, []uint64{r.Succeeded, r.Failed, r.Ignored}[c.want], name)
	}
}

func TestOptionalInterfacesKeepWorking(t *testing.T) {
	proceed := make(chan struct{})
	mux := http.NewServeMux()
	mux.HandleFunc("/stream", func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)))
		_, _ = io.Copy(w, io.LimitReader(strings.NewReader("first\n"), 6))
		w.(http.Flusher).Flush()
		<-proceed
	})
	mux.HandleFunc("/hijack", func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := w.(http.Hijacker).Hijack(); assert.NoError(t, err) {
			_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\nraw\n")
			conn.Close()
		}
	})
	server := httptest.NewServer(weirhttp.Middleware(serverGuard(t))(mux))
	defer server.Close()
	defer close(proceed)
	for path, want := range map[string]string{"/stream": "first\n", "/hijack": "raw\n"} {
		resp, err := server.Client().Get(server.URL + path)
		require.NoError(t, err)
		line, _ := bufio.NewReader(resp.Body).ReadString('\n')
		assert.Equal(t, want, line)
		resp.Body.Close()
	}
}

func TestAnOverloadRefusalIsAsShortAsCanBe(t *testing.T) {
	answer := func(reason weir.Reason) []any {
		w := httptest.NewRecorder()
		w.Header().Set("Content-Length", "99")
		weirhttp.Refuse(w, httptest.NewRequest(http.MethodGet, "/", nil), &weir.BlockError{Reason: reason})
		return []any{w.Code, w.Header(), w.Body.String()}
	}
	assert.Equal(t, []any{503, http.Header{"Retry-After": {"1"}}, ""}, answer(weir.ReasonOverload))
	assert.Equal(t, []any{503, http.Header{"Retry-After": {"1"}, "Content-Type": {"text/plain"}}, "Service Unavailable\n"}, answer(weir.ReasonBreaker))
}

func TestPrefixedRulesHoldOnAHiddenMux(t *testing.T) {
	guard := serverGuard(t, weir.Flow("edge:GET /login").TokenBucket(1, time.Hour))
	h := weirhttp.Middleware(guard, weirhttp.WithPrefix("edge:"))(opaque(muxOf(hello, "GET /login")))
	assert.Equal(t, []int{200, 429}, statuses(h, "/login", "/login"))
}
