package gateway

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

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

func TestGRPCPassesWithoutTLS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checks, server := health.NewServer(), grpc.NewServer()
		healthpb.RegisterHealthServer(server, checks)
		b := inBubbleWith(t, SchemeH2C, server.Serve, weir.Flow("/grpc.health.v1.Health/*").Concurrency(1).Shared())
		defer server.Stop()
		conn, err := grpc.NewClient("passthrough:///shop.test", grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return b.front.DialContext(ctx) }))
		require.NoError(t, err)
		defer conn.Close()
		client := healthpb.NewHealthClient(conn)

		_, err = client.Check(t.Context(), &healthpb.HealthCheckRequest{Service: "none"})
		assert.Equal(t, codes.NotFound, status.Code(err))
		synctest.Wait()
		stream, err := client.Watch(t.Context(), &healthpb.HealthCheckRequest{})
		require.NoError(t, err)
		_, err = stream.Recv()
		require.NoError(t, err)
		_, err = client.Check(t.Context(), &healthpb.HealthCheckRequest{})
		assert.Equal(t, codes.Unavailable, status.Code(err), "which is how gRPC reads a 429")

		time.Sleep(10 * time.Minute)
		checks.SetServingStatus("", healthpb.HealthCheckResponse_NOT_SERVING)
		update, err := stream.Recv()
		require.NoError(t, err)
		assert.Equal(t, healthpb.HealthCheckResponse_NOT_SERVING, update.GetStatus())
	})
}
