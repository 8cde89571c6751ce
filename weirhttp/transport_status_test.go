package weirhttp_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

func TestOneAccountsQuotaDoesNotShutTheHost(t *testing.T) {
	host := upstream(func(r *http.Request) (*http.Response, error) {
		if r.URL.Path == "/spent" {
			return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"60"}}, Body: http.NoBody}, nil
		}
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	})
	for _, breaker := range []weir.Rule{weir.Breaker("*").ErrorRatio(0.5), weir.Breaker("*").Adaptive()} {
		client := &http.Client{Transport: weirhttp.Transport(clientGuard(t, breaker), host)}
		for range 100 {
			require.NoError(t, fetch(t.Context(), client, "http://api.test/spent"))
		}
		require.NoError(t, fetch(t.Context(), client, "http://api.test/other"))
	}
}
