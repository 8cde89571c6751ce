package weirgrpc_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

func TestARefusalForWantOfTheStoreIsUnavailable(t *testing.T) {
	server := redistest.Start(t)
	guard, err := weir.New(weir.WithStore(redisstore.New(server.Client(), "shop")),
		weir.WithRules(weir.Flow("*").TokenBucket(100, time.Second).Cluster(cluster.Exact).OnStoreFailure(cluster.Refuse)))
	require.NoError(t, err)
	defer guard.Close()
	server.Kill()

	conn := connect(t, succeed, guardServer(guard))
	for _, method := range []string{unary, duplex} {
		s := status.Convert(call(t.Context(), conn, method))
		assert.Equal(t, codes.Unavailable, s.Code())
		assert.Positive(t, retryDelay(s))
	}
}
