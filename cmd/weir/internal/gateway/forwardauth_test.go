package gateway

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/rulefile"
)

// FuzzForwardAuth checks that no spelling of a closed path is admitted, and that nginx
// gets only what it understands.
func FuzzForwardAuth(f *testing.F) {
	rules, err := rulefile.Parse([]byte(`access: [{resource: "/admin/*", param: ip, allow: [10.0.0.0/8]}]`))
	require.NoError(f, err)
	guard, err := weir.New(weir.WithRules(rules), weir.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(f, err)
	f.Cleanup(func() { guard.Close() })
	handler := ForwardAuth(Config{Guard: guard, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}, true)
	for _, uri := range []string{"/", "/admin/x", "/a/../admin/x?q", "/a/%2e%2e/admin/x", "http://h/admin/x", "/admin/x#/../..", "*"} {
		f.Add("GET", uri, "shop.test", "10.0.0.1")
	}
	f.Fuzz(func(t *testing.T, method, uri, host, claim string) {
		r, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		r.Header = http.Header{xForwardedMethod: {method}, xForwardedURI: {uri}, xForwardedHost: {host}, "X-Forwarded-For": {claim + ", 203.0.113.1"}}
		handler.ServeHTTP(w, r)
		require.Contains(t, []int{http.StatusOK, http.StatusForbidden}, w.Code)
		require.Zero(t, w.Body.Len())
		if u, err := url.Parse(uri); err == nil && u.Host == "" && strings.HasPrefix(path.Clean(u.Path), "/admin/") {
			require.Equal(t, http.StatusForbidden, w.Code)
		}
	})
}
