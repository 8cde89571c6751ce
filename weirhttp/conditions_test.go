package weirhttp_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

func closed(resource string) weir.FlowBuilder { return weir.Flow(resource).TokenBucket(0, time.Hour) }

func TestAnUntrustedProxyInAnExemptRangeExemptsNoOneBehindIt(t *testing.T) {
	for _, resource := range []string{"/*", "job"} {
		for _, c := range []struct {
			peer, forwarded string
			trusted, exempt bool
		}{
			{"10.0.0.1", "", false, true},
			{"10.0.0.1", "10.0.0.2", false, true},
			{"10.0.0.1", "203.0.113.9", false, false},
			{"10.0.0.1", "203.0.113.9, 10.0.0.2", false, false},
			{"10.0.0.1", "nonsense", false, false},
			{"203.0.113.9", "10.0.0.2", false, false},
			{"192.0.2.1", "10.0.0.2", true, true},
			{"192.0.2.1", "10.0.0.2, 203.0.113.9", true, false},
		} {
			guard, reached := serverGuard(t, closed(resource).Unless("ip", "10.0.0.0/8")), false
			var opts []weirhttp.Option
			if c.trusted {
				opts = append(opts, weirhttp.WithTrustedProxies(netip.MustParsePrefix("192.0.2.0/24")))
			}
			r := httptest.NewRequest(http.MethodGet, "/", nil)
			r.RemoteAddr = c.peer + ":1"
			if c.forwarded != "" {
				r.Header.Set("X-Forwarded-For", c.forwarded)
			}
			serve(weirhttp.Middleware(guard, opts...)(muxOf(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				reached = admits(r.Context(), guard, "job")
			}), "/")), r)
			assert.Equal(t, c.exempt, reached, "%s: %+v", resource, c)
		}
	}
}

func TestCallsUnderARequestHaveItsRouteAsParentAndOutboundOnesTheirOwnMethod(t *testing.T) {
	upstream := httptest.NewServer(http.NotFoundHandler())
	defer upstream.Close()
	guard := serverGuard(t, closed("db").When("parent", "/reports/*").When("method", "POST"), closed("127.0.0.1:*").When("method", "POST"))
	client, got := &http.Client{Transport: weirhttp.Transport(guard, nil)}, map[string]bool{}
	h := weirhttp.Middleware(guard)(muxOf(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got[r.Method+" "+r.URL.Path] = admits(r.Context(), guard, "db")
		for _, method := range []string{"", http.MethodPost} {
			out := httptest.NewRequestWithContext(r.Context(), http.MethodGet, upstream.URL, nil)
			out.Method, out.RequestURI = method, ""
			response, err := client.Do(out)
			if assert.Equal(t, method == "", err == nil, err) && err == nil {
				response.Body.Close()
			}
		}
	}), "POST /reports/{id}", "GET /reports/{id}", "/"))
	for _, request := range [][2]string{{"POST", "/reports/1"}, {"GET", "/reports/1"}, {"POST", "/cart"}} {
		serve(h, httptest.NewRequest(request[0], request[1], nil))
	}
	assert.Equal(t, map[string]bool{"POST /reports/1": false, "GET /reports/1": true, "POST /cart": true}, got)
}

func TestARuleThatSkipsTheFirstPassJudgesTheSecond(t *testing.T) {
	guard := serverGuard(t, weir.Flow("/*").TokenBucket(2, time.Hour).When("plan", "free"), weir.Flow("/*").TokenBucket(3, time.Hour).Unless("plan", "pro"))
	inner := weirhttp.Middleware(guard)(muxOf(http.NotFoundHandler(), "/"))
	h := weirhttp.Middleware(guard)(muxOf(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inner.ServeHTTP(w, r.WithContext(weir.ContextWithParams(r.Context(), weir.Param("plan", "free"))))
	}), "/"))
	assert.Equal(t, []int{404, 404, 429}, statuses(h, "/", "/", "/"))
}

func TestAKeyJoinsAWildcardOfTheRulesOwnPathAndAHeader(t *testing.T) {
	guard := serverGuard(t, weir.Hotspot("/users/{id}", "path:id", "header:X-Key").TokenBucket(1, time.Hour))
	h := weirhttp.Middleware(guard)(muxOf(http.NotFoundHandler(), "/"))
	status := func(id, key string) int {
		r := httptest.NewRequest(http.MethodGet, "/users/"+id, nil)
		r.Header.Set("X-Key", key)
		return serve(h, r).Code
	}
	assert.Equal(t, []int{404, 404, 404, 429, 404, 429}, []int{status("1", "a"), status("2", "a"), status("1", "b"), status("1", "a"), status("1", ""), status("1", "")})
}
