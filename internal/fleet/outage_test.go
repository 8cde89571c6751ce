package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

var errDown = errors.New("down")

func up(g *weir.Guard) bool { return g.Snapshot().Store.Up }

func TestOutageKeepsTheLimit(t *testing.T) {
	f := weir.Flow("r")
	rules := map[string]weir.Rule{
		"hotspot":       weir.Hotspot("r", "user").TokenBucket(100, time.Second).Cluster(cluster.Exact),
		"leased bucket": f.TokenBucket(100, time.Second).Cluster(cluster.Leased),
		"leased window": f.FixedWindow(100, time.Second).Cluster(cluster.Leased),
	}
	for name, r := range map[string]weir.FlowBuilder{
		"bucket": f.TokenBucket(100, time.Second), "burst": f.TokenBucket(100, time.Second).Burst(10),
		"leaky": f.LeakyBucket(100, time.Second), "fixed": f.FixedWindow(100, time.Second),
		"sliding": f.SlidingWindow(100, time.Second), "log": f.SlidingLog(100, time.Second),
	} {
		rules["exact "+name], rules["split "+name] = r.Cluster(cluster.Exact), r.Cluster(cluster.Split)
	}
	for name, r := range rules {
		for _, size := range []int{4, 7} {
			bubble(t, fmt.Sprint(name, size), func(t *testing.T, store *fleettest.Store) {
				guards := joined(t, size, store, r)
				fleettest.Offer(guards, "r", 400, 3*time.Second)
				store.Fail(errDown)
				between(t, 0.85, 1.1, float64(fleettest.Offer(guards, "r", 400, 3*time.Second).Total())/300)
			})
		}
	}
}

func TestOutageStartsFromWhatRemained(t *testing.T) {
	const day = 24 * time.Hour
	h := weir.Hotspot("r", "user").Cluster(cluster.Exact)
	for name, r := range map[string]weir.Rule{
		"bucket": h.TokenBucket(100, day), "log": h.SlidingLog(100, day), "fixed": h.FixedWindow(100, day),
	} {
		bubble(t, name, func(t *testing.T, store *fleettest.Store) {
			guards, ann := joined(t, 4, store, r), weir.Param("user", "ann")
			require.Equal(t, 60, enter(guards[0], 60, ann))
			store.Fail(errDown)
			between(t, 9, 10, float64(enter(guards[0], 100, ann)))
			assert.Equal(t, 25, enter(guards[0], 100, weir.Param("user", "bob")))
		})
	}
	bubble(t, "leased", func(t *testing.T, store *fleettest.Store) {
		g := joined(t, 1, store, weir.Flow("r").FixedWindow(100, day).Cluster(cluster.Leased))[0]
		require.Equal(t, 60, enter(g, 60))
		synctest.Wait()
		store.Fail(errDown)
		assert.Equal(t, 40, enter(g, 100))
	})
}

func TestPolicies(t *testing.T) {
	for _, mode := range []cluster.Mode{cluster.Exact, cluster.Leased, cluster.Split} {
		for policy, want := range map[cluster.Policy]int{cluster.Share: 5, cluster.Admit: 50, cluster.Refuse: 0} {
			bubble(t, fmt.Sprint(mode, "/", policy), func(t *testing.T, store *fleettest.Store) {
				store.Fail(errDown)
				r := weir.Flow("r").TokenBucket(20, time.Hour).Cluster(mode).OnStoreFailure(policy)
				g := joined(t, 1, store, r, cluster.WithFleetSize(4))[0]
				assert.Equal(t, want, enter(g, 50), "it started during the outage")
				assert.Zero(t, enter(g, 1, weir.Cost(21)), "what can never fit does not fit now")

				store.Mend()
				time.Sleep(time.Second)
				assert.True(t, up(g))
				assert.Equal(t, 1, g.Snapshot().Store.Instances)
			})
		}
	}
}

func TestFrozenStoreStallsNoCallPastTheTimeout(t *testing.T) {
	f := weir.Flow("r")
	rules := weir.Rules{}
	for _, r := range []weir.Rule{
		f.TokenBucket(1e6, time.Second).Cluster(cluster.Leased), f.SlidingLog(1e6, time.Second).Cluster(cluster.Exact),
		f.FixedWindow(1e6, time.Second).Cluster(cluster.Exact), f.Concurrency(100).Cluster(cluster.Exact),
	} {
		var err error
		rules, err = weir.Collect(rules, r)
		require.NoError(t, err)
	}
	bubble(t, "frozen", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 2, store, rules)
		fleettest.Offer(guards, "r", 1000, time.Second)
		store.Freeze()
		assert.Equal(t, cluster.DefaultTimeout, fleettest.Offer(guards, "r", 1000, time.Second).Slowest)
		before := store.Batches.Load()
		tally := fleettest.Offer(guards, "r", 100, time.Minute)
		assert.Zero(t, tally.Slowest, "later calls do not wait at all")
		assert.Zero(t, tally.Refused)
		assert.Less(t, store.Batches.Load()-before, int64(32), "probes do not pile up")

		began := time.Now()
		require.NoError(t, guards[1].Close())
		assert.LessOrEqual(t, time.Since(began), 3*cluster.DefaultTimeout)
		store.Mend()
		time.Sleep(time.Second)
		assert.True(t, up(guards[0]))
	})
	bubble(t, "slow", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 1, store, rules, cluster.WithTimeout(cluster.DefaultTimeout))
		store.Slow(60 * time.Millisecond)
		tally := fleettest.Offer(guards, "r", 5, 5*time.Second)
		assert.LessOrEqual(t, tally.Slowest, cluster.DefaultTimeout, "rules share one timeout")
		assert.Zero(t, tally.Refused)
		store.Slow(0)
		time.Sleep(time.Second)
	})
	bubble(t, "at the start", func(t *testing.T, store *fleettest.Store) {
		store.Freeze()
		began := time.Now()
		g := fleettest.Guards(t, 1, store, []weir.Rule{rules})[0]
		assert.Equal(t, 1, enter(g, 1))
		assert.Equal(t, 2*time.Second, time.Since(began), "connecting has a timeout of its own, and the call does not wait")
	})
}

func TestCancelledCallIsNoOutage(t *testing.T) {
	f := weir.Flow("r").Cluster(cluster.Exact)
	for name, r := range map[string]weir.Rule{"rate": f.TokenBucket(5, time.Hour), "slots": f.Concurrency(5)} {
		bubble(t, name, func(t *testing.T, store *fleettest.Store) {
			g := joined(t, 1, store, r)[0]
			store.Slow(10 * time.Millisecond)
			for range 20 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
				_, err := g.Entry(ctx, "r")
				cancel()
				require.ErrorIs(t, err, context.DeadlineExceeded)
			}
			time.Sleep(100 * time.Millisecond)
			store.Slow(0)
			assert.Zero(t, g.Snapshot().Store.Outages)
			assert.Equal(t, 5, enter(g, 9), "and it costs nothing")
		})
	}
}

func TestEmptyStoreDoesNotInflateShares(t *testing.T) {
	bubble(t, "", func(t *testing.T, store *fleettest.Store) {
		var guards []*weir.Guard
		for range 4 {
			time.Sleep(230 * time.Millisecond)
			guards = append(guards, joined(t, 1, store, weir.Flow("r").TokenBucket(100, time.Second).Cluster(cluster.Split))...)
		}
		store.Wipe()
		for range 100 {
			time.Sleep(50 * time.Millisecond)
			for _, g := range guards {
				require.Equal(t, 0.25, g.Snapshot().Store.Share)
			}
		}
	})
}

func TestSlotsOutlastAnOutage(t *testing.T) {
	r := weir.Flow("r").Concurrency(4).Cluster(cluster.Exact)
	bubble(t, "taken meanwhile", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 2, store, r)
		require.Equal(t, 1, enter(guards[0], 1))
		store.Fail(errDown)
		assert.Equal(t, 1, enter(guards[0], 4), "the share counts the slot from before")
		store.Wipe()
		store.Mend()
		time.Sleep(time.Second / 2)
		assert.Equal(t, 2, enter(guards[1], 4), "and the store is told of both")
	})
	bubble(t, "released meanwhile", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 2, store, r)
		entry, err := guards[0].Entry(t.Context(), "r")
		require.NoError(t, err)
		store.Fail(errDown)
		entry.Exit(nil)
		store.Mend()
		time.Sleep(time.Second * 3 / 2)
		assert.Equal(t, 4, enter(guards[1], 9))
	})
}

func TestStoreLearnsWhatSharesAdmitted(t *testing.T) {
	f := weir.Flow("r").Cluster(cluster.Exact)
	for name, r := range map[string]weir.Rule{"log": f.SlidingLog(100, 24*time.Hour), "bucket": f.TokenBucket(100, 24*time.Hour)} {
		bubble(t, name, func(t *testing.T, store *fleettest.Store) {
			guards := joined(t, 2, store, r)
			require.Equal(t, 10, enterEach(guards, 5))
			store.Freeze()
			require.Equal(t, 40, enterEach(guards, 20))
			entry, err := guards[0].Entry(t.Context(), "r")
			require.NoError(t, err)
			entry.Settle(10)
			store.Mend()
			time.Sleep(2 * time.Second)
			assert.Equal(t, 40, enterEach(guards, 100))
		})
		bubble(t, name+"/late grant", func(t *testing.T, store *fleettest.Store) {
			g := joined(t, 1, store, r.(weir.FlowBuilder).OnStoreFailure(cluster.Refuse))[0]
			store.Freeze()
			require.Zero(t, enter(g, 1, weir.Cost(90)))
			store.Mend()
			time.Sleep(2 * time.Second)
			assert.Equal(t, 100, enter(g, 101), "the refused call is not charged")
		})
	}
}

func TestBurstIsNoOutage(t *testing.T) {
	bubble(t, "", func(t *testing.T, store *fleettest.Store) {
		g := joined(t, 1, store, weir.Flow("r").SlidingLog(4000, time.Hour).Cluster(cluster.Exact))[0]
		store.Slow(20 * time.Millisecond)
		for range 7000 {
			go enter(g, 1)
		}
		time.Sleep(time.Second)
		store.Slow(0)
		time.Sleep(time.Second / 10)
		assert.Zero(t, g.Snapshot().Store.Fallbacks)
		assert.EqualValues(t, 4000, g.Snapshot().Resource("r").Passed)
	})
}

func TestSlotsHoldWhileTheFleetReturns(t *testing.T) {
	bubble(t, "", func(t *testing.T, store *fleettest.Store) {
		r, link := weir.Flow("r").Concurrency(4).Cluster(cluster.Exact), store.Link()
		guards := append(joined(t, 1, link, r), joined(t, 1, store, r)...)
		require.Equal(t, 4, enterEach(guards, 2))
		store.Fail(errDown)
		link.Fail(errDown)
		require.Zero(t, enterEach(guards, 1))
		store.Wipe()
		store.Mend()
		time.Sleep(time.Second / 2)
		require.True(t, up(guards[1]))
		assert.Zero(t, enter(guards[1], 4))
	})
}

func TestOutageCountsTheSlotsOfOthers(t *testing.T) {
	r := weir.Flow("r").Concurrency(12).Cluster(cluster.Exact)
	for held, want := range map[int]int{12: 0, 9: 2, 3: 6, 0: 8} {
		bubble(t, fmt.Sprint(held), func(t *testing.T, store *fleettest.Store) {
			guards := joined(t, 3, store, r)
			require.Equal(t, held, enter(guards[0], held))
			time.Sleep(1100 * time.Millisecond)
			store.Fail(errDown)
			time.Sleep(20 * time.Second)
			assert.Equal(t, want, enterEach(guards[1:], 12))
			time.Sleep(time.Minute)
			assert.Equal(t, 8-want, enterEach(guards[1:], 12), "by now those calls have likely ended")
		})
	}
	bubble(t, "by key", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 2, store, weir.Hotspot("r", "user").Concurrency(4).Cluster(cluster.Exact))
		ann, bob := weir.Param("user", "ann"), weir.Param("user", "bob")
		require.Equal(t, 4, enter(guards[0], 4, bob))
		require.Zero(t, enter(guards[1], 1, bob))
		time.Sleep(5 * time.Second)
		require.Equal(t, 3, enter(guards[0], 3, ann))
		require.Equal(t, 1, enter(guards[1], 1, ann))
		store.Fail(errDown)
		assert.Zero(t, enter(guards[1], 4, ann))
		assert.Equal(t, 2, enter(guards[1], 4, bob), "what it saw long ago does not count")
	})
	bubble(t, "released", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 3, store, r)
		var entries []weir.Entry
		for range 12 {
			entry, err := guards[0].Entry(t.Context(), "r")
			require.NoError(t, err)
			entries = append(entries, entry)
		}
		require.Zero(t, enterEach(guards, 1))
		for _, entry := range entries {
			entry.Exit(nil)
		}
		time.Sleep(1100 * time.Millisecond)
		store.Fail(errDown)
		assert.Equal(t, 12, enterEach(guards, 12))
	})
}
