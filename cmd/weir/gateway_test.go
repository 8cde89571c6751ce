package main

import (
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// startGateway puts one in front of an upstream that answers 404.
func startGateway(t *testing.T, args ...string) serving {
	t.Helper()
	upstream := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(upstream.Close)
	return startCommand(t, append([]string{"gateway", "--upstream", upstream.URL}, args...)...)
}

func TestGatewayNeedsValidRules(t *testing.T) {
	status, out, errOut := runToEnd(t, "", "gateway", "--listen", "127.0.0.1:0", "--upstream", "http://127.0.0.1:1", "--rules", fileWith(t, "\nflows: []"))
	assert.Equal(t, exitFailure, status)
	assert.Empty(t, out)
	assert.Contains(t, errOut, "line 2: flows is unknown")
}

func TestGatewayFollowsItsFileAndRefusesClusterRulesWithoutRedis(t *testing.T) {
	path := fileWith(t, "flow: [{resource: /a, limit: 0, per: 1s}]")
	g := startGateway(t, "--rules", path)
	assert.Equal(t, 429, g.status("/a"))
	assert.Equal(t, 404, g.status("/b"))

	require.NoError(t, os.WriteFile(path, []byte("flow: [{resource: /b, limit: 0, per: 1s}]"), 0o600))
	g.await(t, "/b", 429)

	require.NoError(t, os.WriteFile(path, []byte("flow: [{resource: /c, limit: 0, per: 1s, cluster: exact}]"), 0o600))
	g.awaitLog(t, "--redis")
	assert.Equal(t, 429, g.status("/b"))
}

func TestGatewaysShareLimitsAndFleetRules(t *testing.T) {
	t.Run("one Redis", func(t *testing.T) {
		server := redistest.Start(t)
		gatewaysShare(t, server.Client(), "--redis", "redis://"+server.Addr)
	})
	t.Run("Redis Cluster", func(t *testing.T) {
		servers, client := redistest.StartCluster(t, 3)
		gatewaysShare(t, client, "--redis-cluster", "--redis", "redis://"+servers[0].Addr)
	})
}

func gatewaysShare(t *testing.T, client redis.UniversalClient, args ...string) {
	args = append(args, "--namespace", "shop", "--redis-timeout", "10s",
		"--rules", fileWith(t, "flow: [{resource: /api/*, limit: 5, per: 1d, cluster: exact}]"))
	gateways := []serving{startGateway(t, args...), startGateway(t, args...)}
	statuses := map[int]int{}
	for i := range 12 {
		statuses[gateways[i%2].status(fmt.Sprint("/api/", i))]++
	}
	assert.Equal(t, map[int]int{404: 5, 429: 7}, statuses)

	_, err := fleetrules.Write(t.Context(), redisstore.New(client, "shop"), cluster.Version{}, "", weir.Access("/b", "ip").Deny("127.0.0.1"))
	require.NoError(t, err)
	for _, g := range gateways {
		g.await(t, "/b", 403)
	}
}

func TestGatewayChecksAnHTTPSUpstream(t *testing.T) {
	upstream := httptest.NewUnstartedServer(http.NotFoundHandler())
	upstream.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelWarn)
	upstream.StartTLS()
	t.Cleanup(upstream.Close)
	args := []string{"--upstream", upstream.URL, "--rules", fileWith(t, "flow: []")}
	authority := fileWith(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw})))
	assert.Equal(t, 404, startGateway(t, append(args, "--upstream-ca", authority)...).status("/"))

	stranger := startGateway(t, args...)
	assert.Equal(t, 502, stranger.status("/"))
	stranger.awaitLog(t, "certificate")
}
