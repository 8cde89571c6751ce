package weirhttp_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/testkit/redistest"
	"github.com/weir-go/weir/weirhttp"
)

func TestARefusalForWantOfTheStoreIsA503(t *testing.T) {
	server := redistest.Start(t)
	guard, err := weir.New(weir.WithStore(redisstore.New(server.Client(), "shop")), weir.WithRules(
		weir.Flow("/exact").TokenBucket(100, time.Second).Cluster(cluster.Exact).OnStoreFailure(cluster.Refuse),
		weir.Flow("/leased").TokenBucket(100, time.Second).Cluster(cluster.Leased).OnStoreFailure(cluster.Refuse),
		weir.Flow("/waiting").LeakyBucket(100, time.Second).Cluster(cluster.Exact).OnStoreFailure(cluster.Refuse),
		weir.Flow("/slots").Concurrency(100).Cluster(cluster.Exact).OnStoreFailure(cluster.Refuse),
		weir.Hotspot("/keyed", "ip").SlidingLog(100, time.Second).Cluster(cluster.Exact).OnStoreFailure(cluster.Refuse),
		weir.Flow("/keyed").TokenBucket(100, time.Second),
	))
	require.NoError(t, err)
	defer guard.Close()
	server.Kill()

	h := weirhttp.Middleware(guard, weirhttp.WithQuotaHeaders())(muxOf(hello, "/"))
	for range 2 { // before and after the outage is known
		for _, path := range []string{"/exact", "/leased", "/waiting", "/slots", "/keyed"} {
			w := serve(h, httptest.NewRequest(http.MethodGet, path, nil))
			assert.Equal(t, http.StatusServiceUnavailable, w.Code, path)
			assert.NotEmpty(t, w.Header().Get("Retry-After"), path)
			assert.Empty(t, w.Header().Get("RateLimit"), path)
		}
	}
}
