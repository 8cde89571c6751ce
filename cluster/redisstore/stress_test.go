package redisstore_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/testkit/fleettest"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

func perUser() weir.HotspotBuilder { return weir.Hotspot("r", "user").Cluster(cluster.Exact) }

func dial(t *testing.T, opts redis.Options) *redis.Client {
	client := redis.NewClient(&opts)
	t.Cleanup(func() { client.Close() })
	return client
}

// instances returns guards that have a client each, as processes would.
func instances(t *testing.T, n int, addr string, rules []weir.Rule, opts ...cluster.Option) (guards []*weir.Guard) {
	for range n {
		guards = append(guards, fleettest.Guards(t, 1, redisstore.New(dial(t, redis.Options{Addr: addr}), "test"), rules, opts...)...)
	}
	return guards
}

func TestNewInstanceOfAFarRedisKnowsASpentQuota(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	require.Equal(t, 100, passes(join(t, 1, server.Client(), hundred(), patient()), 100, "ann"))
	guards := instances(t, 1, redistest.StartProxy(t, server.Addr, 40*time.Millisecond).Addr, []weir.Rule{hundred()})
	assert.Zero(t, passes(guards, 5, "ann"))
}

func TestFarRedisRefusesNoGoodCall(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr, 120*time.Millisecond)
	guards := instances(t, 1, proxy.Addr, []weir.Rule{
		perUser().TokenBucket(100, year).OnStoreFailure(cluster.Refuse),
		weir.Flow("r").SlidingLog(1000, year).Cluster(cluster.Exact).OnStoreFailure(cluster.Refuse),
	})
	var wg sync.WaitGroup
	for i := range 8 { // so that the client opens more connections
		wg.Go(func() {
			time.Sleep(time.Duration(i) * 10 * time.Millisecond)
			assert.Equal(t, 3, passes(guards, 3, "ann"))
		})
	}
	wg.Wait()
}

func TestShortStallKeepsASmallLimitExact(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr, 0)
	guards := instances(t, 10, proxy.Addr, []weir.Rule{perUser().SlidingLog(5, year)})
	await(t, guards, func(s *weir.StoreStatus) bool { return s.Up && s.Instances == 10 })
	require.Equal(t, 5, passes(guards[:1], 5, "locked"))
	proxy.Stall(150 * time.Millisecond)
	var wg sync.WaitGroup
	for i := range guards {
		wg.Go(func() { assert.Zero(t, passes(guards[i:i+1], 2, "locked")) })
		wg.Go(func() { assert.Equal(t, 3, passes(guards[i:i+1], 3, fmt.Sprint("good", i))) })
	}
	wg.Wait()
}

func retryAfter(t *testing.T, g *weir.Guard, user string) time.Duration {
	t.Helper()
	var refusal *weir.BlockError
	_, err := g.Entry(t.Context(), "r", weir.Param("user", user))
	require.ErrorAs(t, err, &refusal)
	return refusal.RetryAfter
}

func TestOutageLocksNoOneOutLongerThanTheRule(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Kill()
	store := redisstore.New(server.Client(), "test")
	daily := fleettest.Guards(t, 1, store, []weir.Rule{perUser().TokenBucket(3, 24*time.Hour)}, cluster.WithFleetSize(10))
	require.Equal(t, 1, passes(daily, 1, "ann"))
	assert.Equal(t, 8*time.Hour, retryAfter(t, daily[0], "ann"))

	guards := fleettest.Guards(t, 3, store, []weir.Rule{perUser().TokenBucket(100, 100*time.Hour)}, patient())
	require.Equal(t, 300, passes(guards, 100, "ann"), "each takes itself for the whole fleet")
	server.Restart()
	await(t, guards, up)
	assert.InDelta(t, time.Hour, retryAfter(t, guards[0], "ann"), float64(time.Minute))
}

// evict fills Redis with other data until it has evicted the limits' keys.
func evict(t *testing.T, client *redis.Client, round int) {
	filler := strings.Repeat("x", 16<<10)
	for i := 0; len(client.Keys(t.Context(), "weir:test:v1:[bw]:*").Val()) > 0; i++ {
		require.Less(t, i, 100_000)
		require.NoError(t, client.Set(t.Context(), fmt.Sprint("cache:", round, ":", i), filler, 10*year).Err())
	}
}

func TestEvictionKeepsLimits(t *testing.T) {
	t.Parallel()
	for policy, r := range map[string]weir.Rule{
		"volatile-ttl": perUser().TokenBucket(5, year), "allkeys-random": perUser().SlidingLog(5, year),
	} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t, "--maxmemory", "4mb", "--maxmemory-policy", policy)
			admin, guards := server.Client(), join(t, 1, server.Client(), r, patient())
			total := 0
			for round := range 10 {
				total += passes(guards, 2, "ann")
				evict(t, admin, round)
			}
			assert.Equal(t, 5, total)
			status := guards[0].Snapshot().Store
			assert.Positive(t, status.Outages, "it is reported")
			assert.Positive(t, status.LostKeys)
		})
	}
}

func TestRestartFromAnOldSnapshot(t *testing.T) {
	t.Parallel()
	for name, r := range map[string]weir.Rule{"bucket": hundred(), "window": perUser().SlidingWindow(100, year)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			guards := join(t, 1, server.Client(), r, patient())
			require.Equal(t, 10, passes(guards, 10, "ann"))
			require.NoError(t, server.Client().Save(t.Context()).Err())
			require.Equal(t, 190, passes(guards, 90, "ann")+passes(guards, 100, "bob"))
			server.Restart()
			onRedis(t, guards)
			assert.Zero(t, passes(guards, 3, "ann"), "her key is older")
			assert.Zero(t, passes(guards, 3, "bob"), "his key is gone")

			fresh := instances(t, 1, server.Addr, []weir.Rule{r}, patient())
			for _, user := range []string{"ann", "bob"} {
				assert.Eventually(t, func() bool { return passes(guards, 1, user)+passes(fresh, 1, user) == 0 }, patience, time.Millisecond)
			}
			assert.Less(t, fresh[0].Snapshot().Resource("r").Passed, uint64(10), "the keys are put back for others")
		})
	}
}

func TestFailoverBehindOneName(t *testing.T) {
	t.Parallel()
	old, next := redistest.Start(t), redistest.Start(t)
	proxy := redistest.StartProxy(t, old.Addr, 0)
	client := dial(t, redis.Options{Addr: proxy.Addr, PoolSize: 30})
	var wg sync.WaitGroup
	for range 30 {
		wg.Go(func() { client.BLPop(t.Context(), time.Second, "fills the pool") })
	}
	wg.Wait()
	host, port, err := net.SplitHostPort(next.Addr)
	require.NoError(t, err)
	store := redisstore.New(client, "test")
	var ops []driver.Op
	for _, algorithm := range []flow.Algorithm{flow.FixedWindow, flow.TokenBucket} {
		ops = append(ops, driver.Op{Verb: driver.Take, Key: "k", Cost: 1, Limit: driver.LimitOf(flow.Spec{Algorithm: algorithm, Limit: 9, Per: year})})
	}
	_, err = store.Do(t.Context(), ops)
	require.NoError(t, err)

	require.NoError(t, old.Client().Do(t.Context(), "replicaof", host, port).Err())
	proxy.Redirect(next.Addr)
	results, err := store.Do(t.Context(), ops)
	require.NoError(t, err, "the same request finds the new master")
	for _, r := range results {
		assert.Equal(t, 1, r.Usage.Used, r.Err)
	}
}

func TestSplitAmongHolders(t *testing.T) {
	t.Parallel()
	store := redisstore.New(redistest.Start(t).Client(), "test")
	names := []string{"mail", "sms", "push", "push"}
	var limiters []*cluster.Limiter
	for _, name := range names {
		member, err := cluster.Join(store, patient(), cluster.WithHeartbeat(time.Minute))
		require.NoError(t, err)
		defer member.Close()
		l, err := member.NewLimiter(name, flow.Spec{Limit: 100, Per: year, Cluster: cluster.Split})
		require.NoError(t, err)
		limiters = append(limiters, l)
	}
	var got []int
	for _, l := range limiters {
		n := 0
		for l.Take(t.Context(), "", 1) == nil {
			n++
		}
		got = append(got, n)
	}
	assert.Equal(t, []int{100, 100, 50, 50}, got)
}

// gated holds back slot renewals until its gate opens, and counts them.
type gated struct {
	cluster.Store
	gate          chan struct{}
	begun, passed atomic.Int64
}

func (s *gated) Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	if ops[0].Verb == driver.Charge {
		s.begun.Add(1)
		<-s.gate
		s.passed.Add(int64(len(ops)))
	}
	return s.Store.Do(ctx, ops)
}

func TestRenewalsHoldUpNoCall(t *testing.T) {
	t.Parallel()
	const callers, held = 100, 3000 // more than all senders can have in flight
	store := &gated{Store: redisstore.New(redistest.Start(t).Client(), "test"), gate: make(chan struct{})}
	guards := fleettest.Guards(t, 1, store, []weir.Rule{perUser().Concurrency(1)}, patient())
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for i := range held / callers {
				_, err := guards[0].Entry(context.Background(), "r", weir.Param("user", fmt.Sprint(caller, "/", i)))
				assert.NoError(t, err)
			}
		})
	}
	wg.Wait()
	require.Eventually(t, func() bool { return store.begun.Load() > 0 }, patience, time.Millisecond)
	assert.Equal(t, 3, passes(guards, 3, "ann"))
	assert.Zero(t, fallbacks(guards))
	close(store.gate)
	require.Eventually(t, func() bool { return store.passed.Load() >= 2*held }, patience, time.Millisecond)
}
