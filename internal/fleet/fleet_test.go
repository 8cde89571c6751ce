package fleet_test

import (
	"context"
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

func bubble(t *testing.T, name string, test func(*testing.T, *fleettest.Store)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			store := fleettest.NewStore()
			defer store.Mend()
			test(t, store)
		})
	})
}

// joined returns guards that have found each other.
func joined(t *testing.T, n int, store cluster.Store, r weir.Rule, opts ...cluster.Option) []*weir.Guard {
	guards := fleettest.Guards(t, n, store, []weir.Rule{r}, opts...)
	time.Sleep(3 * time.Second)
	return guards
}

// enter makes calls that never end, and counts those admitted.
func enter(g *weir.Guard, calls int, opts ...weir.CallOption) (n int) {
	for range calls {
		if _, err := g.Entry(context.Background(), "r", opts...); err == nil {
			n++
		}
	}
	return n
}

func enterEach(guards []*weir.Guard, calls int) (n int) {
	for _, g := range guards {
		n += enter(g, calls)
	}
	return n
}

func between(t *testing.T, lo, hi, got float64) {
	t.Helper()
	assert.True(t, got >= lo && got <= hi, "got %.4f, want %v to %v", got, lo, hi)
}

func TestSplitSharesSumToTheLimit(t *testing.T) {
	f := weir.Flow("r")
	for name, r := range map[string]weir.FlowBuilder{
		"bucket": f.TokenBucket(100, time.Hour), "window": f.SlidingWindow(100, time.Hour), "concurrency": f.Concurrency(100),
	} {
		bubble(t, name, func(t *testing.T, store *fleettest.Store) {
			var guards []*weir.Guard
			weights := []int{1, 1, 2, 3}
			for _, weight := range weights {
				guards = append(guards, joined(t, 1, store, r.Cluster(cluster.Split), cluster.WithWeight(weight))...)
			}
			total := 0
			for i, g := range guards {
				passed := enter(g, 100)
				assert.InDelta(t, 100*float64(weights[i])/7, passed, 1)
				total += passed
			}
			assert.Equal(t, 100, total)
			assert.Zero(t, store.Batches.Load(), "no call reaches the store")
		})
	}
}

func TestSharesAreFractional(t *testing.T) {
	bubble(t, "rate", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 20, store, weir.Flow("r").TokenBucket(5, time.Minute).Cluster(cluster.Split), cluster.WithHeartbeat(time.Minute))
		time.Sleep(time.Minute)
		assert.Equal(t, 20, enterEach(guards, 3), "a share always fits one call")
		assert.Equal(t, 40, fleettest.Offer(guards, "r", 20, 9*time.Minute).Total(), "and refills at its fraction of the rate")
	})
	bubble(t, "cost", func(t *testing.T, store *fleettest.Store) {
		g := joined(t, 10, store, weir.Flow("r").TokenBucket(100, time.Second).Cluster(cluster.Split))[0]
		assert.Zero(t, enter(g, 1, weir.Cost(101)))
		assert.Equal(t, 1, enter(g, 2, weir.Cost(50)), "a call may cost more than the share holds")
		time.Sleep(4 * time.Second)
		assert.Zero(t, enter(g, 1), "and the rest is a debt")
		time.Sleep(time.Second)
		assert.Equal(t, 10, enter(g, 20))
	})
}

func TestInstancesLeave(t *testing.T) {
	r := weir.Flow("r").Concurrency(6).Cluster(cluster.Exact)
	size := func(g *weir.Guard) int { return g.Snapshot().Store.Instances }
	bubble(t, "closed", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 3, store, r)
		require.NoError(t, guards[0].Close())
		instances, err := store.Instances(t.Context())
		require.NoError(t, err)
		assert.Len(t, instances, 2)
		assert.Equal(t, 2, enter(guards[0], 6), "a closed guard keeps to its share")
	})
	for phase := time.Duration(0); phase < time.Second; phase += 300 * time.Millisecond {
		bubble(t, fmt.Sprint("killed/", phase), func(t *testing.T, store *fleettest.Store) {
			link := store.Link()
			dies := joined(t, 1, link, r)[0]
			time.Sleep(phase)
			lives := joined(t, 1, store, r)[0]
			require.Equal(t, 6, enter(dies, 6))
			time.Sleep(10*time.Second + phase)
			assert.Zero(t, enter(lives, 1), "slots are renewed")
			assert.Equal(t, 2, size(lives))

			link.Fail(context.DeadlineExceeded)
			time.Sleep(3*time.Second + 1)
			assert.Equal(t, 1, size(lives))
			assert.Equal(t, 6, enter(lives, 9))
		})
	}
}

func TestConcurrentCallsShareARoundTrip(t *testing.T) {
	bubble(t, "", func(t *testing.T, store *fleettest.Store) {
		g := joined(t, 1, store, weir.Flow("r").TokenBucket(1000, time.Second).Cluster(cluster.Exact))[0]
		store.Slow(10 * time.Millisecond)
		began := time.Now()
		assert.Equal(t, 1, enter(g, 1))
		assert.Equal(t, 10*time.Millisecond, time.Since(began), "a lone call waits for no company")

		for range 200 {
			go func() { assert.Equal(t, 1, enter(g, 1)) }()
		}
		time.Sleep(21 * time.Millisecond)
		assert.LessOrEqual(t, store.Batches.Load(), int64(6))
		assert.EqualValues(t, 201, g.Snapshot().Resource("r").Passed)
	})
}

// Instances of different releases must agree on a key.
func TestKeyFormat(t *testing.T) {
	bubble(t, "", func(t *testing.T, store *fleettest.Store) {
		g := joined(t, 1, store, weir.Hotspot("r", "user").TokenBucket(5, time.Minute).Cluster(cluster.Exact))[0]
		enter(g, 1, weir.Param("user", "ann"))
		assert.Equal(t, []string{"ZwKwcj6vTnzU:4m3tH4BAvUuqLrrWy8DiEQ"}, store.Keys())
	})
}

func TestSplitFromAColdStart(t *testing.T) {
	bubble(t, "", func(t *testing.T, store *fleettest.Store) {
		guards := fleettest.Guards(t, 4, store, []weir.Rule{weir.Flow("r").FixedWindow(100, time.Hour).Cluster(cluster.Split)})
		assert.Equal(t, 100, enterEach(guards, 100))
	})
}

func TestWindowSharesBelowOneCall(t *testing.T) {
	bubble(t, "", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 4, store, weir.Flow("r").SlidingLog(2, time.Second).Cluster(cluster.Split))
		assert.Equal(t, 20, fleettest.Offer(guards, "r", 400, 10*time.Second).Total())
	})
}

func TestRefusedCallerCrowdsNoOneOut(t *testing.T) {
	bubble(t, "", func(t *testing.T, store *fleettest.Store) {
		g := fleettest.Guards(t, 1, store, []weir.Rule{
			weir.Flow("r").TokenBucket(5, time.Hour), weir.Hotspot("r", "user").TokenBucket(1, time.Hour).Cluster(cluster.Exact),
		})[0]
		require.Equal(t, 1, enter(g, 1, weir.Param("user", "greedy")))
		store.Slow(10 * time.Millisecond)
		for range 20 {
			go enter(g, 1, weir.Param("user", "greedy"))
		}
		synctest.Wait()
		assert.Equal(t, 1, enter(g, 1, weir.Param("user", "ann")))
		store.Slow(0)
		time.Sleep(time.Second)
	})
}
