package weirhttp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

func statusFrom(h http.Handler, peer string, header http.Header) int {
	r := httptest.NewRequest(http.MethodGet, "/admin/users", nil)
	r.RemoteAddr, r.Header = peer, header
	return serve(h, r).Code
}

func TestAnAllowListHoldsBehindAnUntrustedBalancer(t *testing.T) {
	for _, route := range []string{"/admin/users", "/"} {
		guard := serverGuard(t, weir.Access("/admin/*", "ip").Allow("10.0.0.0/8"))
		h := weirhttp.Middleware(guard)(muxOf(hello, route))
		assert.Equal(t, 200, statusFrom(h, "10.0.0.1:1", nil))
		assert.Empty(t, guard.Snapshot().Warnings)
		for _, header := range []http.Header{
			{"X-Forwarded-For": {"192.0.2.1"}}, {"X-Forwarded-For": {"10.6.6.6, 192.0.2.1"}}, {"X-Forwarded-For": {"192.0.2.1", "10.0.0.2"}},
			{"Forwarded": {"for=192.0.2.1"}}, {"X-Real-Ip": {"192.0.2.1"}}, {"X-Forwarded-For": {"unknown"}},
		} {
			assert.Equal(t, 403, statusFrom(h, "10.0.0.1:1", header), header)
		}
		insider := http.Header{"X-Forwarded-For": {"10.0.0.7"}}
		assert.Equal(t, 200, statusFrom(h, "10.0.0.1:1", insider))
		assert.Equal(t, 403, statusFrom(h, "192.0.2.1:1", insider))
		warnings := guard.Snapshot().Warnings
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0].Fix, "WithTrustedProxies")
	}
}

func TestAnUntrustedPeerCannotChooseItsKey(t *testing.T) {
	guard := serverGuard(t, weir.Hotspot("*", "ip").SlidingLog(1, time.Hour))
	h := weirhttp.Middleware(guard)(muxOf(hello, "/"))
	assert.Equal(t, 200, statusFrom(h, "192.0.2.1:1", http.Header{"X-Forwarded-For": {"192.0.2.2"}}))
	assert.Equal(t, 429, statusFrom(h, "192.0.2.1:1", http.Header{"X-Forwarded-For": {"192.0.2.3"}}))
	assert.Equal(t, 200, statusFrom(h, "192.0.2.2:1", nil))
	assert.Len(t, guard.Snapshot().Warnings, 1)
}

func TestClientsBehindNAT64(t *testing.T) {
	h := weirhttp.Middleware(serverGuard(t, weir.Hotspot("*", "ip").SlidingLog(1, time.Hour), weir.Access("*", "ip").Deny("198.51.100.0/24")))(hello)
	for i := range 50 {
		assert.Equal(t, 200, statusFrom(h, fmt.Sprintf("[64:ff9b::192.0.2.%d]:1", i), nil))
		assert.Equal(t, 429, statusFrom(h, fmt.Sprintf("192.0.2.%d:1", i), nil))
	}
	assert.Equal(t, 403, statusFrom(h, "[64:ff9b::198.51.100.1]:1", nil))

	h = weirhttp.Middleware(serverGuard(t, weir.Access("*", "ip").Allow("10.0.0.0/8")))(hello)
	assert.Equal(t, 403, statusFrom(h, "[64:ff9b::10.0.0.1]:1", nil), "another network's private address")
}

func TestClientIP(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr, r.Header = "10.0.0.1:1", http.Header{"X-Forwarded-For": {"10.6.6.6, 192.0.2.1"}}
	assert.Equal(t, "10.0.0.1", weirhttp.ClientIP(r).String())
	assert.Equal(t, "192.0.2.1", weirhttp.ClientIP(r, ownProxies).String())
	h := weirhttp.Middleware(serverGuard(t), ownProxies)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, weirhttp.ClientIP(r))
	}))
	assert.Equal(t, "192.0.2.1", serve(h, r).Body.String())
}
