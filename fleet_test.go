package weir_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/internal/report"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

var fleetModes = []cluster.Mode{cluster.Exact, cluster.Leased, cluster.Split}

// inFleet runs a test in a bubble, with guards that share one store.
func inFleet(t *testing.T, name string, size int, rules []weir.Rule, test func(*testing.T, *fleettest.Store, []*weir.Guard)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			store := fleettest.NewStore()
			guards := fleettest.Guards(t, size, store, rules)
			time.Sleep(3 * time.Second)
			test(t, store, guards)
		})
	})
}

func fleetRules(rules ...weir.Rule) []weir.Rule { return rules }

// fleetPasses makes calls on each guard in turn, and counts those admitted.
func fleetPasses(t *testing.T, guards []*weir.Guard, calls int, resource string, opts ...weir.CallOption) (n int) {
	t.Helper()
	for i := range calls {
		entry, err := guards[i%len(guards)].Entry(t.Context(), resource, opts...)
		if entry.Exit(nil); err == nil {
			n++
		} else {
			require.ErrorIs(t, err, weir.ErrBlocked)
		}
	}
	return n
}

func TestFleetAdmitsExactlyTheLimit(t *testing.T) {
	const day = 24 * time.Hour
	f := weir.Flow("r")
	for _, mode := range fleetModes {
		rules := map[string]weir.Rule{"bucket": f.TokenBucket(1000, day).Cluster(mode), "fixed": f.FixedWindow(1000, day).Cluster(mode)}
		if mode != cluster.Leased {
			rules["sliding"], rules["log"] = f.SlidingWindow(1000, day).Cluster(mode), f.SlidingLog(1000, day).Cluster(mode)
			rules["concurrency"] = f.Concurrency(1000).Cluster(mode)
		}
		for name, r := range rules {
			inFleet(t, string(mode)+"/"+name, 3, fleetRules(r), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
				var (
					wg     sync.WaitGroup
					passed atomic.Int64
				)
				for i := range 3300 {
					wg.Go(func() {
						if _, err := guards[i%3].Entry(t.Context(), "r"); err == nil {
							passed.Add(1)
						}
					})
				}
				wg.Wait()
				assert.EqualValues(t, 1000, passed.Load())
			})
		}
	}
}

func TestAClusterRuleNeedsAStore(t *testing.T) {
	for _, mode := range []cluster.Mode{cluster.Exact, cluster.Leased, cluster.Split} {
		r := weir.Flow("r").TokenBucket(20, time.Second).Cluster(mode)
		_, err := weir.New(weir.WithRules(r))
		require.ErrorContains(t, err, "WithStore")
		_, err = weir.NewLimiter(r)
		require.ErrorContains(t, err, "WithStore")

		g, err := weir.New(weir.WithRules(r.Disabled()))
		require.NoError(t, err)
		require.ErrorContains(t, g.SetRules(r), "WithStore")
		assert.Len(t, g.Snapshot().Rules, 1)
		assert.Nil(t, g.Snapshot().Store)
		require.NoError(t, g.Close())
	}
}

func TestFleetLinksNoRedis(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.NotContains(t, string(deps), "redis")
}

func TestFleetBadOptions(t *testing.T) {
	_, err := weir.New(weir.WithStore(nil))
	assert.ErrorContains(t, err, "WithStore")
	_, err = weir.New(weir.WithStore(memstore.New(), cluster.WithWeight(0)))
	assert.ErrorContains(t, err, "WithWeight is 0, want 1 to")
}

func TestFleetCostSettleAndQuota(t *testing.T) {
	for _, mode := range fleetModes {
		// Past the first few calls, a leased rule decides locally.
		for _, warm := range []int{0, 20} {
			r := weir.Flow("r").FixedWindow(100+warm, time.Hour).Cluster(mode).Named("n")
			inFleet(t, fmt.Sprint(mode, warm), 1, fleetRules(r), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
				g := guards[0]
				remains := func(want int) {
					t.Helper()
					synctest.Wait()
					usage, err := g.Usage(t.Context(), "n", "")
					require.NoError(t, err)
					assert.Equal(t, want, usage.Remaining)
				}
				require.Equal(t, warm, fleetPasses(t, guards, warm, "r"))
				entry, err := g.Entry(t.Context(), "r", weir.Cost(60))
				require.NoError(t, err)
				quota, _ := entry.Quota()
				assert.Equal(t, []int{100 + warm, 40}, []int{quota.Limit, quota.Remaining})
				entry.Settle(10)
				quota, _ = entry.Quota()
				assert.Equal(t, 90, quota.Remaining)
				entry.Exit(nil)
				remains(90)

				var refusal *weir.BlockError
				entry, err = g.Entry(t.Context(), "r", weir.Cost(200))
				require.ErrorAs(t, err, &refusal)
				quota, _ = entry.Quota()
				assert.Equal(t, 100+warm, quota.Limit)

				entry, err = g.Entry(t.Context(), "r")
				require.NoError(t, err)
				entry.Settle(95)
				entry.Exit(nil)
				entry, err = g.Entry(t.Context(), "r")
				require.ErrorAs(t, err, &refusal)
				assert.Equal(t, time.Hour-3*time.Second, refusal.RetryAfter)
				quota, _ = entry.Quota()
				assert.Equal(t, []int{100 + warm, 0}, []int{quota.Limit, quota.Remaining})

				require.NoError(t, g.Reset(t.Context(), "n", ""))
				remains(100 + warm)
				assert.Equal(t, 100+warm, fleetPasses(t, guards, 200, "r"))
			})
		}
	}
}

func TestFleetSettleIsPaidInDebt(t *testing.T) {
	for _, mode := range fleetModes {
		r := weir.Flow("r").TokenBucket(1000, time.Hour).Cluster(mode).Named("n")
		inFleet(t, string(mode), 1, fleetRules(r), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
			a, errA := guards[0].Entry(t.Context(), "r", weir.Cost(800))
			b, errB := guards[0].Entry(t.Context(), "r", weir.Cost(200))
			require.NoError(t, errors.Join(errA, errB))
			b.Settle(201)
			a.Settle(100)
			usage, err := guards[0].Usage(t.Context(), "n", "")
			require.NoError(t, err)
			assert.Equal(t, 699, usage.Remaining)
		})
	}
}

func TestFleetRefusedCallCostsNothing(t *testing.T) {
	for _, mode := range fleetModes {
		inFleet(t, string(mode), 2, fleetRules(
			weir.Flow("r").TokenBucket(100, 24*time.Hour).Cluster(mode).Named("day"),
			weir.Flow("r").SlidingLog(10, time.Minute).Cluster(cluster.Exact).Named("minute"),
		), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
			assert.Equal(t, 10, fleetPasses(t, guards, 100, "r"))
			time.Sleep(time.Second)
			usage, err := guards[0].Usage(t.Context(), "day", "")
			require.NoError(t, err)
			assert.Equal(t, usage.Limit*9/10, usage.Remaining, "of the limit, or of a split share")
		})
	}
}

func TestFleetLimitChangeKeepsUse(t *testing.T) {
	for _, mode := range fleetModes {
		daily := func(limit int) weir.Rule { return weir.Flow("r").TokenBucket(limit, 24*time.Hour).Cluster(mode) }
		inFleet(t, string(mode), 2, fleetRules(daily(10)), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
			assert.Equal(t, 10, fleetPasses(t, guards, 40, "r"))
			for _, g := range guards {
				require.NoError(t, g.SetRules(daily(1000)))
			}
			assert.Equal(t, 990, fleetPasses(t, guards, 3000, "r"))
			for _, limit := range []int{0, 1000, 1, 1000} {
				for _, g := range guards {
					require.NoError(t, g.SetRules(daily(limit)))
				}
				assert.Zero(t, fleetPasses(t, guards, 20, "r"), "going down and back mints nothing")
			}
		})
	}
}

func TestFleetHotspot(t *testing.T) {
	r := weir.Hotspot("*", "user").SlidingWindow(2, time.Hour).Override("vip", 7).
		LimitBy("plan", map[string]int{"pro": 5, "banned": 0}).Cluster(cluster.Exact).Named("n")
	user, pro := func(name string) weir.CallOption { return weir.Param("user", name) }, weir.Param("plan", "pro")
	inFleet(t, "plans", 3, fleetRules(r), func(t *testing.T, store *fleettest.Store, guards []*weir.Guard) {
		assert.Equal(t, 2, fleetPasses(t, guards, 9, "a", user("secret-ann")))
		assert.Equal(t, 3, fleetPasses(t, guards, 9, "a", user("secret-ann"), pro), "use follows the key")
		assert.Equal(t, 2, fleetPasses(t, guards, 9, "b", user("secret-ann")), "each resource has its own")
		assert.Equal(t, 7, fleetPasses(t, guards, 9, "a", user("vip"), pro))
		assert.Equal(t, 2, fleetPasses(t, guards, 9, "a"), "calls without the param share a key")
		assert.Zero(t, fleetPasses(t, guards, 9, "a", user("bob"), weir.Param("plan", "banned")))

		usage, err := guards[1].Usage(t.Context(), "n", "a", user("secret-ann"))
		require.NoError(t, err)
		assert.Equal(t, []int{5, 5}, []int{usage.Limit, usage.Used})
		require.NoError(t, guards[2].Reset(t.Context(), "n", "a", user("secret-ann")))
		assert.Equal(t, 2, fleetPasses(t, guards, 9, "a", user("secret-ann")))

		hottest := guards[0].Snapshot().Rule("n").Hotspot.Hottest[0]
		assert.Equal(t, "secret-ann", hottest.Value)
		assert.EqualValues(t, 12, hottest.Calls)
		assert.NotContains(t, fmt.Sprint(store.Keys()), "secret")
	})
	inFleet(t, "shared", 2, fleetRules(r.Shared()), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
		assert.Equal(t, 2, fleetPasses(t, guards, 4, "a", user("ann"))+fleetPasses(t, guards, 4, "b", user("ann")))
	})
	inFleet(t, "shadow", 2, fleetRules(r.Shadow()), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
		assert.Equal(t, 6, fleetPasses(t, guards, 6, "a", user("ann")))
		assert.EqualValues(t, 2, guards[0].Snapshot().Rule("n").Shadowed)
		require.NoError(t, guards[0].SetRules(r))
		assert.Zero(t, fleetPasses(t, guards[:1], 1, "a", user("ann")), "it keeps its use when it leaves shadow mode")
	})
	byIP := weir.Hotspot("r", "ip").TokenBucket(1, time.Hour).Cluster(cluster.Exact)
	inFleet(t, "ipv6", 2, fleetRules(byIP), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
		assert.Equal(t, 1, fleetPasses(t, guards, 1, "r", weir.Param("ip", "2001:db8::1")))
		assert.Zero(t, fleetPasses(t, guards[1:], 1, "r", weir.Param("ip", "2001:db8::2")))
	})
}

func TestFleetWaits(t *testing.T) {
	leaky := weir.Flow("r").LeakyBucket(3, time.Second).MaxWait(time.Minute).Cluster(cluster.Exact)
	inFleet(t, "leaky", 2, fleetRules(leaky), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
		began := time.Now()
		assert.Equal(t, 31, fleetPasses(t, guards, 31, "r"))
		assert.InDelta(t, 10, time.Since(began).Seconds(), 0.001)
	})
	for _, mode := range fleetModes {
		r := weir.Flow("r").TokenBucket(1000, time.Second).Burst(2).MaxWait(time.Minute).Cluster(mode)
		inFleet(t, string(mode), 2, fleetRules(r), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
			began := time.Now()
			var wg sync.WaitGroup
			for i := range 10 {
				wg.Go(func() { assert.Equal(t, 1000, fleetPasses(t, guards[i%2:][:1], 1000, "r")) })
			}
			wg.Wait()
			assert.InDelta(t, 10.15, time.Since(began).Seconds(), 0.16)
		})
	}
	for _, mode := range []cluster.Mode{cluster.Exact, cluster.Split} {
		r := weir.Flow("r").LeakyBucket(1, time.Minute).MaxWait(time.Hour).Cluster(mode).Named("n")
		inFleet(t, "cancelled/"+string(mode), 1, fleetRules(r), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
			fleetPasses(t, guards, 1, "r")
			var cancels []context.CancelFunc
			for range 5 {
				ctx, cancel := context.WithCancel(t.Context())
				cancels = append(cancels, cancel)
				go func() {
					_, err := guards[0].Entry(ctx, "r")
					assert.ErrorIs(t, err, context.Canceled)
				}()
				synctest.Wait()
			}
			for _, cancel := range cancels {
				cancel()
				synctest.Wait()
			}
			usage, err := guards[0].Usage(t.Context(), "n", "")
			require.NoError(t, err)
			assert.Equal(t, 1, usage.Used)
		})
	}
}

func TestFleetWarmUp(t *testing.T) {
	for _, mode := range fleetModes {
		r := weir.Flow("r").TokenBucket(300, time.Second).Burst(6).WarmUp(10 * time.Second).Cluster(mode)
		inFleet(t, string(mode), 2, fleetRules(r), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
			assert.InDelta(t, 110, fleettest.Offer(guards, "r", 1000, time.Second).Total(), 15)
			fleettest.Offer(guards, "r", 1000, 11*time.Second)
			assert.InDelta(t, 1500, fleettest.Offer(guards, "r", 1000, 5*time.Second).Total(), 45)
		})
	}
}

func TestFleetConcurrency(t *testing.T) {
	r := weir.Hotspot("r", "user").Concurrency(2).MaxWait(time.Minute).Cluster(cluster.Exact)
	inFleet(t, "line", 3, fleetRules(r), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
		var (
			mu       sync.Mutex
			wg       sync.WaitGroup
			order    []int
			inFlight atomic.Int64
		)
		for i := range 12 {
			wg.Go(func() {
				entry, err := guards[i/2%3].Entry(t.Context(), "r")
				defer entry.Exit(nil)
				assert.NoError(t, err)
				assert.LessOrEqual(t, inFlight.Add(1), int64(2))
				mu.Lock()
				order = append(order, i)
				mu.Unlock()
				time.Sleep(5 * time.Second) // longer than a slot lasts unless it is renewed
				inFlight.Add(-1)
			})
			time.Sleep(100 * time.Millisecond)
		}
		wg.Wait()
		assert.Equal(t, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, order)
	})
	one := weir.Flow("r").Concurrency(1).MaxWait(time.Second).Cluster(cluster.Exact)
	inFleet(t, "gives up", 2, fleetRules(one), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
		held, err := guards[0].Entry(t.Context(), "r")
		require.NoError(t, err)
		began := time.Now()
		assert.Zero(t, fleetPasses(t, guards[1:], 1, "r"))
		assert.Equal(t, time.Second, time.Since(began))
		synctest.Wait()
		held.Settle(5)
		held.Exit(nil)
		assert.Equal(t, 4, fleetPasses(t, guards, 4, "r"))
		assert.Equal(t, time.Second, time.Since(began), "no place in line is left behind")
	})
}

func TestFleetLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, passed := memstore.New(), 0
		for range 3 {
			l, err := weir.NewLimiter(weir.Flow("r").SlidingLog(4, time.Minute).Cluster(cluster.Exact), weir.WithStore(store))
			require.NoError(t, err)
			defer l.Close()
			for range 2 {
				if l.Allow() {
					passed++
				}
			}
			if passed == 4 && !l.Allow() {
				began := time.Now()
				require.NoError(t, l.Wait(t.Context()))
				assert.Equal(t, time.Minute, time.Since(began))
				return
			}
		}
		t.Fatalf("%d passed", passed)
	})
}

func TestFleetReportsAndEvents(t *testing.T) {
	r := weir.Flow("r").TokenBucket(10, time.Second).Cluster(cluster.Exact).Named("n")
	inFleet(t, "", 2, fleetRules(r), func(t *testing.T, store *fleettest.Store, guards []*weir.Guard) {
		events := make(chan weir.Event, 4)
		guards[0].Subscribe(func(e weir.Event) { events <- e }, weir.EventStore)
		fleetPasses(t, guards, 4, "r")
		time.Sleep(2 * time.Second)
		instances, err := store.Instances(t.Context())
		require.NoError(t, err)
		require.Len(t, instances, 2)
		report, err := report.Parse(instances[0].Report)
		require.NoError(t, err)
		assert.EqualValues(t, 2, report.Resource("r").Passed)

		store.Fail(errors.New("no route"))
		fleetPasses(t, guards, 2, "r")
		e, status := <-events, guards[0].Snapshot().Store
		assert.True(t, e.Active)
		assert.Equal(t, "no route", e.Error)
		assert.False(t, status.Up)
		assert.Equal(t, []uint64{1, 1, 2}, []uint64{status.Outages, status.Fallbacks, uint64(status.Instances)})
		_, err = guards[0].Usage(t.Context(), "n", "")
		assert.ErrorIs(t, err, cluster.ErrUnavailable)

		store.Mend()
		assert.False(t, (<-events).Active)
	})
}
