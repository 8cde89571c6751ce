package gateway

import (
	"crypto/x509"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
)

func TestAClientCannotOpenTheBreakerOnAnHTTP2Upstream(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.EnableHTTP2 = true
	server.Config.MaxHeaderBytes = 4096
	server.StartTLS()
	defer server.Close()
	target, err := url.Parse(server.URL)
	require.NoError(t, err)
	guard, err := weir.New(weir.WithRules(weir.Breaker(Upstream).ErrorCount(1)))
	require.NoError(t, err)
	defer guard.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	g, err := New(Config{RootCAs: roots, Guard: guard, Sources: []string{weir.CodeSource}, Upstream: target, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer g.Close()

	status := func(protocol string, cookies ...string) int {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}, "Cookie": cookies}
		g.ServeHTTP(w, r)
		return w.Code
	}
	assert.Equal(t, 200, status("h2c"))
	assert.Equal(t, 502, status("other"))
	assert.Equal(t, 431, status("h2c", strings.Repeat("a", 10_000)))
	assert.Equal(t, 200, status("websocket"))
}
