package weir_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/testkit/fleettest"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

func quotaOf(n int) weir.CallOption { return weir.Param("quota", strconv.Itoa(n)) }

// passedModel is a count for each tenant, as nothing recovers while the test runs.
func passedModel(t *testing.T, r weir.HotspotBuilder, a, b subject) {
	random, used := rand.New(rand.NewPCG(1, uint64(len(t.Name())))), map[string]int{}
	for step := range 600 {
		s, tenant := []subject{a, b}[random.IntN(2)], []string{"a", "b", "c", "vip"}[random.IntN(4)]
		opts, limit := []weir.CallOption{user(tenant)}, 10
		if random.IntN(3) == 0 {
			opts, limit = append(opts, weir.Param("plan", "pro")), 20
		}
		if random.IntN(4) == 0 {
			opts = append(opts, weir.Param("quota", []string{"", "-1", "+5", "1e3", " 7", "2.5", "x", "99999999999999999999"}[random.IntN(8)]))
		} else {
			limit = random.IntN(40)
			opts = append(opts, quotaOf(limit))
		}
		if tenant == "vip" {
			limit = 30
		}
		switch random.IntN(60) {
		case 0:
			require.NoError(t, s.Reset(t.Context(), "n", "", user(tenant)))
			used[tenant] = 0
		case 1:
			s.set(r.MaxKeys(1000 + step))
		}
		entry, err := s.Entry(t.Context(), "r", opts...)
		quota, _ := entry.Quota()
		entry.Exit(nil)
		require.Equal(t, used[tenant] < limit, err == nil, "step %d", step)
		require.Equal(t, limit, quota.Limit, "step %d", step)
		if err == nil {
			used[tenant]++
			usage, err := s.Usage(t.Context(), "n", "", user(tenant))
			require.NoError(t, err)
			require.Equal(t, []int{limit, used[tenant]}, []int{usage.Limit, usage.Used}, "step %d", step)
		}
	}
}

func passedRules() map[string]weir.HotspotBuilder {
	const long = 3650 * day
	r := weir.Hotspot("r", "user").Named("n").LimitFrom("quota").LimitBy("plan", map[string]int{"pro": 20}).Override("vip", 30)
	return map[string]weir.HotspotBuilder{
		"bucket": r.TokenBucket(10, long), "log": r.SlidingLog(10, long), "window": r.SlidingWindow(10, long), "calendar": r.Calendar(10, weir.Year),
	}
}

func TestPassedLimitsAgreeWithAModel(t *testing.T) {
	for name, r := range passedRules() {
		t.Run(name, func(t *testing.T) {
			guarded(t, func(t *testing.T, s subject) { passedModel(t, r, s, s) }, r)
			r = r.Cluster(cluster.Exact)
			inFleet(t, "exact", 2, fleetRules(r), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
				passedModel(t, r, subject{guards[0], t}, subject{guards[1], t})
			})
		})
	}
}

func TestPassedLimitsOnRedis(t *testing.T) {
	t.Parallel()
	client, r := redistest.Start(t).Client(), passedRules()["log"].Cluster(cluster.Exact)
	join := func() subject {
		return newSubject(t, weir.WithRules(r), weir.WithStore(redisstore.New(client, "n"), cluster.WithTimeout(time.Minute)))
	}
	passedModel(t, r, join(), join())
}

func TestManyTenantsWithTheirOwnLimits(t *testing.T) {
	const tenants = 20_000
	guarded(t, func(t *testing.T, s subject) {
		for i := range tenants {
			require.Equal(t, 1, s.passes(2, "r", user(fmt.Sprint(i)), quotaOf(i+1), weir.Cost(i+1)))
		}
		for i := range tenants {
			require.Equal(t, 1, s.passes(2, "r", user(fmt.Sprint(i)), quotaOf(i+2)))
		}
	}, weir.Hotspot("r", "user").TokenBucket(1, day).LimitFrom("quota"))
}

func TestPassedLimitOfAFlowRule(t *testing.T) {
	f := weir.Flow("tenant:*").Named("n").LimitFrom("quota")
	for _, r := range []weir.FlowBuilder{f.FixedWindow(2, day), f.Concurrency(2), f.FixedWindow(2, day).Cluster(cluster.Exact), f.Concurrency(2).Cluster(cluster.Exact)} {
		synctest.Test(t, func(t *testing.T) {
			s := newSubject(t, weir.WithRules(r), weir.WithStore(memstore.New()))
			for range 5 {
				defer s.hold("tenant:a", quotaOf(5)).Exit(nil)
			}
			refusal := s.refusal("tenant:a", weir.ParamValues("quota", []string{"900", "x", "5"}))
			quota, _ := refusal.Quota()
			assert.Equal(t, 5, quota.Limit)
			assert.Equal(t, weir.ReasonFlow, refusal.Reason)
			assert.Equal(t, 1, s.passes(1, "tenant:b"))
			usage, err := s.Usage(t.Context(), "n", "tenant:a", quotaOf(8))
			require.NoError(t, err)
			assert.Equal(t, 3, usage.Remaining)
			assert.Nil(t, s.Snapshot().Rule("n").Hotspot)
		})
	}
}

func TestPassedLimitThroughAnOutage(t *testing.T) {
	r := weir.Hotspot("r", "user").Calendar(2, weir.Day).LimitFrom("quota").Cluster(cluster.Exact)
	inFleet(t, "exact", 2, fleetRules(r), func(t *testing.T, store *fleettest.Store, guards []*weir.Guard) {
		require.Equal(t, 20, fleetPasses(t, guards, 20, "r", user("a"), quotaOf(100)))
		store.Fail(errDown)
		assert.InDelta(t, 80, fleetPasses(t, guards, 200, "r", user("a"), quotaOf(100)), 1)
		assert.Equal(t, 20, fleetPasses(t, guards, 200, "r", user("a"), quotaOf(120)))
		store.Mend()
		time.Sleep(3 * time.Second)
		assert.Equal(t, 30, fleetPasses(t, guards, 200, "r", user("a"), quotaOf(150)))
	})
}

func TestLimitersTakeAPassedLimit(t *testing.T) {
	made, err := weir.NewLimiter(weir.Hotspot("r", "user").TokenBucket(10, day).Burst(2).LimitFrom("quota"))
	require.NoError(t, err)
	spec := flow.Spec{Limit: 10, Per: day, Burst: new(2), LimitFrom: "quota"}
	keyed, err := hotspot.NewLimiter(hotspot.Rule{Spec: spec})
	require.NoError(t, err)
	for i := range 8 {
		assert.Equal(t, i < 6, made.Allow(user("a"), quotaOf(30)), "the burst scales")
		assert.Equal(t, i < 6, keyed.Allow(hotspot.Key{Value: "a", Limit: "30"}, 1))
	}
	slots, err := weir.NewLimiter(weir.Flow("r").Concurrency(1).LimitFrom("quota"))
	require.NoError(t, err)
	assert.Equal(t, []bool{true, true, false}, []bool{slots.Allow(quotaOf(2)), slots.Allow(quotaOf(2)), slots.Allow(quotaOf(2))})
	slots.Release()
	assert.True(t, slots.Allow(quotaOf(2)))
	_, err = flow.NewLimiter(spec)
	assert.ErrorContains(t, err, "limit_from is set")
	_, err = weir.Collect(weir.Flow("r").TokenBucket(1, day).LimitFrom("quota").Cluster(cluster.Leased))
	assert.ErrorContains(t, err, "want exact with limit_from")
}

func TestLimitFromInShadow(t *testing.T) {
	for name, r := range passedRules() {
		for mode, r := range map[string]weir.HotspotBuilder{"local": r, "exact": r.Cluster(cluster.Exact)} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := newSubject(t, weir.WithRules(r.Shadow()), weir.WithStore(memstore.New()))
					assert.Equal(t, 5, s.passes(5, "r", user("small"), quotaOf(3)))
					assert.EqualValues(t, 2, s.Snapshot().Rule("n").Shadowed)
					assert.Equal(t, 15, s.passes(15, "r", user("large"), quotaOf(15)))
					assert.EqualValues(t, 2, s.Snapshot().Rule("n").Shadowed, "over only the base limit")
					s.set(r)
					assert.Equal(t, 1, s.passes(5, "r", user("small"), quotaOf(4)), "what was used in shadow counts")
				})
			})
		}
	}
}
