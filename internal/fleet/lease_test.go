package fleet_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

// leased returns rules of so many calls a second.
func leased(limit int) map[string]weir.Rule {
	f := weir.Flow("r").Cluster(cluster.Leased)
	return map[string]weir.Rule{
		"bucket":       f.TokenBucket(limit, time.Second).Burst(limit / 10),
		"small burst":  f.TokenBucket(limit, time.Second).Burst(10),
		"window":       f.FixedWindow(limit, time.Second),
		"short window": f.FixedWindow(limit/10, time.Second/10),
	}
}

func TestLeasedAdmitsTheLimit(t *testing.T) {
	const limit = 1000
	for name, r := range leased(limit) {
		for _, first := range []float64{0.125, 0.9} {
			bubble(t, fmt.Sprint(name, first), func(t *testing.T, store *fleettest.Store) {
				guards := joined(t, 8, store, r)
				store.Slow(time.Millisecond)
				tally := fleettest.OfferEach(guards, "r", fleettest.Skewed(8, 2*limit, first), 10*time.Second)
				between(t, 0.97, 1.02, float64(tally.Total())/float64(10*limit))
				assert.Positive(t, slices.Min(tally.Passed), "no instance starves")
			})
		}
	}
}

func TestLeasedRefusesNothingAtHalfTheLimit(t *testing.T) {
	const limit = 1000
	for name, r := range leased(limit) {
		for _, first := range []float64{0.125, 0.9} {
			bubble(t, fmt.Sprint(name, first), func(t *testing.T, store *fleettest.Store) {
				guards := joined(t, 8, store, r)
				store.Slow(time.Millisecond)
				tally := fleettest.OfferEach(guards, "r", fleettest.Skewed(8, limit/2, first), 10*time.Second)
				if name == "small burst" { // one instance's lease is a debt that the others meet
					assert.LessOrEqual(t, tally.Refused, tally.Total()/25)
				} else {
					assert.LessOrEqual(t, tally.Refused, tally.Total()/1000)
				}
			})
		}
	}
}

func TestLeasedNeverExceedsAWindow(t *testing.T) {
	bubble(t, "", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 4, store, leased(1000)["window"])
		store.Slow(20 * time.Millisecond)
		for _, rate := range []float64{900, 3000, 500, 1100, 3000} {
			time.Sleep(time.Until(time.Now().Add(time.Second - 1).Truncate(time.Second)))
			assert.LessOrEqual(t, fleettest.Offer(guards, "r", rate, 980*time.Millisecond).Total(), 1000)
		}
	})
}

func TestUnspentLeasesGoBack(t *testing.T) {
	f := weir.Flow("r").Cluster(cluster.Leased)
	for name, r := range map[string]weir.Rule{"bucket": f.TokenBucket(1000, 24*time.Hour), "window": f.FixedWindow(1000, 24*time.Hour)} {
		for _, how := range []string{"idle", "closed"} {
			bubble(t, name+"/"+how, func(t *testing.T, store *fleettest.Store) {
				guards := joined(t, 2, store, r)
				require.Equal(t, 300, enter(guards[0], 300))
				if synctest.Wait(); how == "idle" {
					time.Sleep(time.Second)
				} else {
					require.NoError(t, guards[0].Close())
				}
				assert.Equal(t, 700, enter(guards[1], 1000))
				assert.Less(t, store.Batches.Load(), int64(60))
			})
		}
	}
}

func TestLeasedServesLargeCosts(t *testing.T) {
	for _, cost := range []int{5, 20, 100, 400} {
		bubble(t, fmt.Sprint(cost), func(t *testing.T, store *fleettest.Store) {
			guards := joined(t, 8, store, weir.Flow("r").TokenBucket(1000, time.Second).Cluster(cluster.Leased))
			fleettest.Offer(guards, "r", 800, 2*time.Second, weir.Cost(cost))
			between(t, 0.95, 1.05, float64(cost*fleettest.Offer(guards, "r", 800, 10*time.Second, weir.Cost(cost)).Total())/10_000)
		})
	}
}

func TestLeasedCallsTheStoreRarely(t *testing.T) {
	for _, name := range []string{"bucket", "window"} {
		bubble(t, name, func(t *testing.T, store *fleettest.Store) {
			guards := joined(t, 8, store, leased(5000)[name])
			fleettest.Offer(guards, "r", 10_000, time.Second)
			before := store.Batches.Load() + store.Beats.Load()
			fleettest.Offer(guards, "r", 10_000, 2*time.Second)
			assert.LessOrEqual(t, store.Batches.Load()+store.Beats.Load()-before, int64(20_000/100))
		})
	}
}

func TestLeasedAdmitsAllOfSimultaneousCalls(t *testing.T) {
	f := weir.Flow("r").Cluster(cluster.Leased)
	for name, r := range map[string]weir.Rule{"bucket": f.TokenBucket(1000, 24*time.Hour), "window": f.FixedWindow(1000, 24*time.Hour)} {
		for round := range 24 {
			bubble(t, fmt.Sprint(name, round), func(t *testing.T, store *fleettest.Store) {
				g, callers := joined(t, 1, store, r)[0], []int{8, 50, 200, 1000}[round%4]
				store.Slow(time.Duration(round%3) * time.Millisecond)
				var wg sync.WaitGroup
				for range callers {
					wg.Go(func() { enter(g, 1000/callers) })
				}
				wg.Wait()
				assert.EqualValues(t, 1000, g.Snapshot().Resource("r").Passed)
				assert.Zero(t, enter(g, 1))
			})
		}
	}
}
