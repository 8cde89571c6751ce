package weirhttp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

func admits(ctx context.Context, guard *weir.Guard, resource string) bool {
	entry, err := guard.Entry(ctx, resource)
	entry.Exit(nil)
	return err == nil
}

// caller returns a request in which every param is the nth.
func caller(n int) *http.Request {
	id := strconv.Itoa(n)
	r := httptest.NewRequest(http.MethodGet, "http://h"+id+".test/users/"+id+"?q="+id, nil)
	r.RemoteAddr, r.Header = "192.0.2."+id+":1", http.Header{"X-Key": {id}, "Cookie": {"sid=" + id}}
	return r
}

var ownParam = weirhttp.WithParam("own", func(r *http.Request) string { return r.Header.Get("X-Key") })

func TestARequestsParamsReachTheCallsUnderIt(t *testing.T) {
	for _, param := range []string{"ip", "host", "header:X-Key", "query:q", "cookie:sid", "path:id", "own"} {
		for _, sameGuard := range []bool{true, false} {
			guard := serverGuard(t, weir.Hotspot("login", param).TokenBucket(1, time.Hour))
			outer := guard
			if !sameGuard {
				outer = serverGuard(t)
			}
			var got []bool
			h := weirhttp.Middleware(outer, ownParam)(muxOf(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				got = append(got, admits(r.Context(), guard, "login"))
			}), "/users/{id}"))
			for _, n := range []int{1, 2, 1} {
				serve(h, caller(n))
			}
			assert.Equal(t, []bool{true, true, false}, got, param)
		}
	}
}

func TestACallThatOutlivesTheHandlerHasItsParams(t *testing.T) {
	for param, value := range map[string]string{
		"ip": "192.0.2.1", "host": "h1.test", "header:X-Key": "1", "query:q": "1", "cookie:sid": "1", "path:id": "1", "own": "1",
	} {
		guard := serverGuard(t, weir.Access("job", param).Allow(value))
		var jobs sync.WaitGroup
		ended := make(chan struct{})
		h := weirhttp.Middleware(guard, ownParam)(muxOf(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			ctx := context.WithoutCancel(r.Context())
			jobs.Go(func() {
				assert.True(t, admits(ctx, guard, "job"), param)
				<-ended
				assert.True(t, admits(ctx, guard, "job"), param)
			})
			clear(r.Header)
			r.RemoteAddr, r.Host, r.URL.Path, r.URL.RawQuery = "", "", "", ""
		}), "/users/{id}"))
		serve(h, caller(1))
		close(ended)
		jobs.Wait()
	}
}

func TestAParamOfAPathRuleIsReadAsTheRequestArrived(t *testing.T) {
	proxies := weirhttp.WithTrustedProxies(netip.MustParsePrefix("192.0.2.0/24"))
	for param, value := range map[string]string{
		"ip": "203.0.113.9", "header:X-Key": "1", "query:q": "1", "cookie:sid": "1", "path:id": "1",
	} {
		own, other := serverGuard(t, weir.Access("/job", param).Allow(value)), serverGuard(t, weir.Access("job", param).Allow(value))
		h := weirhttp.Middleware(own, proxies)(muxOf(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			r.Header["X-Key"][0] = "edited"
			var jobs sync.WaitGroup
			jobs.Go(func() { assert.True(t, admits(r.Context(), other, "job"), param) })
			jobs.Go(func() { assert.True(t, admits(r.Context(), own, "/job"), param) })
			clear(r.Header)
			r.URL.Path, r.URL.RawQuery = "", ""
			jobs.Wait()
		}), "/users/{id}"))
		r := caller(1)
		r.Header.Set("X-Forwarded-For", "203.0.113.9")
		assert.Equal(t, http.StatusOK, serve(h, r).Code)
	}
}

func TestAHeaderThatAnotherGuardWantsIsKeptOnceItHasAsked(t *testing.T) {
	other := serverGuard(t, weir.Access("job", "header:x-key").Allow("1"))
	edits := false
	h := weirhttp.Middleware(serverGuard(t))(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if edits {
			clear(r.Header)
		}
		assert.True(t, admits(r.Context(), other, "job"))
	}))
	serve(h, caller(1))
	edits = true
	serve(h, caller(1))
}

func TestACallUnderARequestIsHeldToEachValueOfAHeader(t *testing.T) {
	guard := serverGuard(t, weir.Access("job", "header:K").Deny("bad"))
	h := weirhttp.Middleware(guard)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.False(t, admits(r.Context(), guard, "job"))
	}))
	assert.Equal(t, 200, serve(h, withHeader(http.Header{"K": {"good", "bad"}})).Code)
}

func TestAnOutboundRequestBorrowsTheClientsAddressAndNoHeader(t *testing.T) {
	upstream := httptest.NewServer(hello)
	defer upstream.Close()
	for param, borrowed := range map[string]bool{"header:X-Key": false, "query:q": false, "cookie:sid": false, "path:id": false, "ip": true, "own": true} {
		inbound := "1"
		if param == "ip" {
			inbound = "192.0.2.1"
		}
		guard := serverGuard(t, weir.Access("out:*", param).Deny(inbound))
		client := &http.Client{Transport: weirhttp.Transport(guard, upstream.Client().Transport, weirhttp.WithPrefix("out:"))}
		h := weirhttp.Middleware(guard, ownParam)(muxOf(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			out, err := http.NewRequestWithContext(r.Context(), http.MethodGet, upstream.URL, nil)
			require.NoError(t, err)
			resp, err := client.Do(out)
			if err != nil {
				weirhttp.Refuse(w, r, err)
				return
			}
			resp.Body.Close()
		}), "/users/{id}"))
		assert.Equal(t, borrowed, serve(h, caller(1)).Code == http.StatusForbidden, param)
	}
}

func TestAParamOfYourOwnIsNotReadForAnotherRoutesRule(t *testing.T) {
	reads := 0
	guard := serverGuard(t, weir.Hotspot("POST /login", "account").TokenBucket(1, time.Hour))
	h := weirhttp.Middleware(guard, weirhttp.WithParam("account", func(*http.Request) string { reads++; return "a" }))(hello)
	ask(h, "POST /upload", "POST /login")
	assert.Equal(t, 1, reads)
}

func TestPreflightsAreKeyedByAddress(t *testing.T) {
	preflight := func(n int, target string) *http.Request {
		r := httptest.NewRequest(http.MethodOptions, target, nil)
		r.RemoteAddr, r.Header = "192.0.2."+strconv.Itoa(n)+":1", http.Header{"Origin": {"https://app.test"}, "Access-Control-Request-Method": {"PUT"}}
		return r
	}
	guard := serverGuard(t, weir.Hotspot("*", "header:X-Key").TokenBucket(1, time.Hour).Shared(), weir.Access("/admin", "header:X-Key").Allow("root"))
	h := weirhttp.Middleware(guard)(hello)
	assert.Equal(t, 200, serve(h, withHeader(http.Header{"X-Key": {"192.0.2.1"}})).Code, "a key that spells an address is another")
	for n := range 200 {
		require.Equal(t, 200, serve(h, preflight(n, "/")).Code)
	}
	assert.Equal(t, 429, serve(h, preflight(1, "/")).Code)
	assert.Equal(t, 403, serve(h, preflight(201, "/admin")).Code)
	assert.Equal(t, []int{200, 429}, ask(h, "OPTIONS /", "OPTIONS /"), "any other request with no key shares one")
}

func TestTheAuthorizationSchemeHasNoCase(t *testing.T) {
	const param = "header:authorization"
	guard := serverGuard(t, weir.Access("*", param).Deny("Bearer one", "bearer two"),
		weir.Hotspot("*", param).Named("n").TokenBucket(1, time.Hour).Override("BEARER big", 2).Shared())
	h := weirhttp.Middleware(guard)(hello)
	var got []int
	for _, value := range []string{"bearer one", "BEARER  one", "Bearer two", "Bearer tok", "bearer tok", "Bearer TOK", "Bearer big", "bearer big"} {
		got = append(got, serve(h, withHeader(http.Header{"Authorization": {value}})).Code)
	}
	assert.Equal(t, []int{403, 403, 403, 200, 429, 200, 200, 200}, got)
	require.NoError(t, guard.Reset(t.Context(), "n", "", weir.Param(param, "bearer tok")))
	assert.Equal(t, 200, serve(h, withHeader(http.Header{"Authorization": {"Bearer tok"}})).Code)
}

func TestAParamThatNoRequestHasIsReported(t *testing.T) {
	for param, requests := range map[string]int{"client_ip": 10, "path:uid": 10, "header:X-Kye": 100} {
		guard := serverGuard(t, weir.Hotspot("*", param).TokenBucket(1, time.Hour))
		h := weirhttp.Middleware(guard)(muxOf(hello, "/users/{id}"))
		for n := range requests {
			require.Empty(t, warningCodes(guard))
			serve(h, caller(n))
		}
		assert.Equal(t, []string{"missing-param"}, warningCodes(guard), param)
	}
}
