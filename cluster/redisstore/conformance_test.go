package redisstore_test

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/cluster/storetest"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

func conform(t *testing.T, client redis.UniversalClient) {
	storetest.Run(t, func(t *testing.T) cluster.Store { return redisstore.New(client, t.Name()) })
}

func TestConformance(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	conform(t, client)
	storetest.RunAtomic(t, func(t *testing.T) cluster.Store { return redisstore.New(client, t.Name()) })
}

func TestConformanceOnCluster(t *testing.T) {
	t.Parallel()
	_, client := redistest.StartCluster(t, 3)
	conform(t, client)
}

// A hosted service can look like one server, and still want a script's keys in
// one slot.
func TestConformanceBehindCrossSlot(t *testing.T) {
	t.Parallel()
	servers, _ := redistest.StartCluster(t, 1)
	conform(t, servers[0].Client())
}

func TestConformanceOnRing(t *testing.T) {
	t.Parallel()
	ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": redistest.Start(t).Addr, "b": redistest.Start(t).Addr}})
	t.Cleanup(func() { ring.Close() })
	conform(t, ring)
}
