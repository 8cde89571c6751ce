package redisstore_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime/pprof"
	"strings"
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

// These tests run on the real clock, and must pass on a loaded machine. So they
// count against limits that do not refill, and are patient wherever they do not
// test the timeout. bench/cluster measures how prompt the defaults are.
const (
	year     = 365 * 24 * time.Hour
	patience = 30 * time.Second
)

func patient() cluster.Option { return cluster.WithTimeout(3 * time.Second) }

func hundred() weir.Rule {
	return weir.Hotspot("r", "user").TokenBucket(100, year).Cluster(cluster.Exact)
}

// join returns guards that have found each other.
func join(t *testing.T, n int, client redis.UniversalClient, r weir.Rule, opts ...cluster.Option) []*weir.Guard {
	guards := fleettest.Guards(t, n, redisstore.New(client, "test"), []weir.Rule{r}, opts...)
	await(t, guards, func(s *weir.StoreStatus) bool { return s.Up && s.Instances == n })
	return guards
}

func await(t *testing.T, guards []*weir.Guard, want func(*weir.StoreStatus) bool) {
	t.Helper()
	for _, g := range guards {
		require.Eventually(t, func() bool { return want(g.Snapshot().Store) }, patience, 5*time.Millisecond)
	}
}

func up(s *weir.StoreStatus) bool   { return s.Up }
func down(s *weir.StoreStatus) bool { return !s.Up }

// passes makes so many calls on each guard.
func passes(guards []*weir.Guard, calls int, user string) (n int) {
	for _, g := range guards {
		for range calls {
			entry, err := g.Entry(context.Background(), "r", weir.Param("user", user))
			if entry.Exit(nil); err == nil {
				n++
			}
		}
	}
	return n
}

func fallbacks(guards []*weir.Guard) (n uint64) {
	for _, g := range guards {
		n += g.Snapshot().Store.Fallbacks
	}
	return n
}

// onRedis waits until one guard can take a whole limit, which no share would allow.
func onRedis(t *testing.T, guards []*weir.Guard) {
	t.Helper()
	await(t, guards, up)
	require.Eventually(t, func() bool {
		user := time.Now().String()
		return passes(guards[:1], 101, user) == 100 && passes(guards, 1, user) == 0
	}, patience, 10*time.Millisecond)
}

func TestKilledAndRestartedEmpty(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	guards := join(t, 4, server.Client(), hundred(), patient())
	require.Equal(t, 60, passes(guards, 15, "ann"))
	server.Kill()
	assert.Equal(t, 10, passes(guards[3:], 100, "ann"), "its share of what remained")
	for i := range guards {
		assert.Equal(t, 25, passes(guards[i:i+1], 100, "bob"))
	}
	server.Restart()
	onRedis(t, guards)
}

func TestScriptFlush(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	guards := join(t, 2, client, hundred(), patient())
	total := 0
	for range 6 {
		require.NoError(t, client.ScriptFlush(t.Context()).Err())
		total += passes(guards, 10, "ann")
	}
	assert.Equal(t, 100, total)
	assert.Zero(t, fallbacks(guards))
}

// It is not parallel, so that it can count goroutines.
func TestFrozen(t *testing.T) {
	server := redistest.Start(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: time.Hour})
	defer client.Close()
	guards := join(t, 4, client, hundred())
	server.Freeze()
	began := time.Now()
	assert.Equal(t, 100, passes(guards, 50, "ann"))
	assert.Less(t, time.Since(began), 4*time.Second, "one timeout for each guard, and then none")
	server.Thaw()
	onRedis(t, guards)

	server.Freeze()
	passes(guards, 1, "bob")
	for _, g := range guards {
		require.NoError(t, g.Close())
	}
	server.Thaw()
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		var stacks strings.Builder
		assert.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		assert.NotContains(t, stacks.String(), "weir/internal/fleet.")
	}, patience, 10*time.Millisecond)
}

func TestStartWhileDown(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Kill()
	guards := fleettest.Guards(t, 2, redisstore.New(server.Client(), "test"), []weir.Rule{hundred()}, cluster.WithFleetSize(4))
	assert.Equal(t, 50, passes(guards, 100, "ann"))
	server.Restart()
	onRedis(t, guards)
	await(t, guards, func(s *weir.StoreStatus) bool { return s.Instances == 2 })
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	guards := join(t, 2, client, hundred(), patient())
	require.NoError(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	assert.Equal(t, 100, passes(guards, 100, "ann"))
	await(t, guards, down)
	assert.Contains(t, guards[0].Snapshot().Store.Error, "OOM")
	require.NoError(t, client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	onRedis(t, guards)
}

func TestFailover(t *testing.T) {
	t.Parallel()
	master, replica, client := redistest.StartFailover(t)
	guards := join(t, 2, client, hundred(), patient())
	require.Equal(t, 70, passes(guards[:1], 70, "ann"))
	require.NoError(t, master.Client().Set(t.Context(), "last", "replicated", 0).Err())
	replica.Await("replicated", "get", "last")
	master.Kill()
	assert.LessOrEqual(t, passes(guards, 100, "bob"), 150, "shares, and perhaps the new master")
	replica.Await("role:master", "info", "replication")
	onRedis(t, guards)
	assert.Equal(t, 30, passes(guards, 100, "ann"), "use survives")
}

func TestSlotMoves(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	servers, client := redistest.StartCluster(t, 3)
	guards := join(t, 2, client, hundred(), patient())
	total := passes(guards, 10, "ann")

	var from, to *redistest.Server
	var key string
	for i, s := range servers {
		for _, k := range s.Client().Keys(ctx, "weir:test:v1:b:*").Val() {
			if !strings.Contains(k, "probe") {
				from, to, key = s, servers[(i+1)%3], k
			}
		}
	}
	source, target := from.Client(), to.Client()
	slot, host := source.ClusterKeySlot(ctx, key).Val(), strings.Split(to.Addr, ":")
	sourceID, targetID := source.Do(ctx, "cluster", "myid").Val(), target.Do(ctx, "cluster", "myid").Val()
	for _, step := range []struct {
		on      *redis.Client
		command []any
	}{
		{target, []any{"cluster", "setslot", slot, "importing", sourceID}},
		{source, []any{"cluster", "setslot", slot, "migrating", targetID}},
		{source, []any{"migrate", host[0], host[1], key, 0, 10_000}},
		{target, []any{"script", "flush"}},
		{target, []any{"cluster", "setslot", slot, "node", targetID}},
		{source, []any{"cluster", "setslot", slot, "node", targetID}},
	} {
		require.NoError(t, step.on.Do(ctx, step.command...).Err())
		total += passes(guards, 5, "ann")
	}
	assert.Equal(t, 80, total)
	assert.Equal(t, 20, passes(guards[:1], 100, "ann"))
	assert.Zero(t, fallbacks(guards))
}

func TestClusterMasterFrozen(t *testing.T) {
	t.Parallel()
	servers, client := redistest.StartCluster(t, 3)
	guards := join(t, 2, client, hundred())
	servers[1].Freeze()
	began := time.Now()
	for user := range 200 {
		assert.Equal(t, 2, passes(guards, 1, fmt.Sprint(user)))
	}
	assert.Less(t, time.Since(began), 4*time.Second)
	await(t, guards, down)
	servers[1].Thaw()
	onRedis(t, guards)
}

// deaf is a connection that can lose the reply to a script.
type deaf struct {
	net.Conn
	lose *atomic.Bool
	sent bool
}

func (c *deaf) Write(p []byte) (int, error) {
	c.sent = strings.Contains(string(p), "evalsha")
	return c.Conn.Write(p)
}

func (c *deaf) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.sent && c.lose.CompareAndSwap(true, false) {
		c.Close()
		return 0, io.EOF
	}
	return n, err
}

func TestLostReplyIsChargedOnce(t *testing.T) {
	t.Parallel()
	var lose atomic.Bool
	dial := func(_ context.Context, network, addr string) (net.Conn, error) {
		conn, err := net.Dial(network, addr)
		return &deaf{Conn: conn, lose: &lose}, err
	}
	servers, _ := redistest.StartCluster(t, 1)
	for name, client := range map[string]redis.UniversalClient{
		"single":  redis.NewClient(&redis.Options{Addr: redistest.Start(t).Addr, Dialer: dial}),
		"cluster": redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{servers[0].Addr}, Dialer: dial}),
		"ring":    redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"only": redistest.Start(t).Addr}, Dialer: dial}),
	} {
		defer client.Close()
		var ops []driver.Op
		// The second algorithm makes it a pipeline.
		for _, algorithm := range []flow.Algorithm{flow.TokenBucket, flow.SlidingLog} {
			limit := driver.LimitOf(flow.Spec{Algorithm: algorithm, Limit: 10, Per: year})
			ops = append(ops, driver.Op{Verb: driver.Take, Key: string(algorithm), Limit: limit, Cost: 1})
			store := redisstore.New(client, string(algorithm))
			_, err := store.Do(t.Context(), ops)
			require.NoError(t, err, name)
			lose.Store(true)
			_, err = store.Do(t.Context(), ops)
			require.Error(t, err, name)
			results, err := store.Do(t.Context(), ops)
			require.NoError(t, err, name)
			assert.Equal(t, 3, results[0].Usage.Used, name)
		}
	}
}

func TestRatesOnRedisTime(t *testing.T) {
	t.Parallel()
	f := weir.Flow("r").Cluster(cluster.Exact)
	for name, c := range map[string]struct {
		rule        weir.Rule
		rate, burst float64
	}{
		"small burst": {f.TokenBucket(100, time.Second).Burst(10).MaxWait(time.Minute), 100, 10},
		"leaky":       {f.LeakyBucket(3, time.Second).MaxWait(time.Minute), 3, 1},
	} {
		guards := join(t, 2, redistest.Start(t).Client(), c.rule, patient())
		began, calls := time.Now(), 0
		for float64(calls) < c.burst+c.rate {
			calls += passes(guards, 1, "")
		}
		assert.GreaterOrEqual(t, time.Since(began), 999*time.Millisecond, name)
		assert.Zero(t, fallbacks(guards), name)
	}
}

// The rights are read from the manual, so that it stays true.
func TestKeysAndRights(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/cluster.md")
	require.NoError(t, err)
	_, text, _ := strings.Cut(string(manual), "ACL SETUSER")
	text, _, _ = strings.Cut(text, "```")
	command := []any{"acl", "setuser"}
	for _, word := range strings.Fields(strings.ReplaceAll(text, "weir:shop:", "weir:*")) {
		command = append(command, word)
	}
	server := redistest.Start(t)
	admin := server.Client()
	require.NoError(t, admin.Do(t.Context(), command...).Err())
	conform(t, dial(t, redis.Options{Addr: server.Addr, Username: "weir", Password: "secret"}))
	ring := redis.NewRing(&redis.RingOptions{
		Addrs: map[string]string{"only": server.Addr}, DB: 1, Username: "weir", Password: "secret", HeartbeatFrequency: 10 * time.Millisecond,
	})
	defer ring.Close()
	assert.NoError(t, ring.Ping(t.Context()).Err())
	guards := join(t, 1, ring, hundred(), patient())
	assert.Equal(t, 100, passes(guards, 101, "ann"))
	assert.Zero(t, fallbacks(guards))
	for _, denied := range admin.ACLLog(t.Context(), 100).Val() {
		assert.Regexp(t, `^client\b`, denied.Object, "only go-redis's greeting is denied")
	}

	keys := admin.Keys(t.Context(), "*").Val()
	require.NotEmpty(t, keys)
	for _, key := range keys {
		assert.Regexp(t, `^weir:[^:{}]+:v1:([bwcp]:|report:|mail:|fleet$|rules$|actions$)`, key)
		assert.Equal(t, strings.HasSuffix(key, ":rules") || strings.HasSuffix(key, ":actions"), admin.TTL(t.Context(), key).Val() == -1, "only the rules and actions have no TTL: %s", key)
	}
}
