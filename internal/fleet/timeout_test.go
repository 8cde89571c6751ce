package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

func took(call func()) time.Duration {
	began := time.Now()
	call()
	return time.Since(began)
}

func TestTimeoutFollowsTheDistance(t *testing.T) {
	r := weir.Flow("r").TokenBucket(1000, time.Second).Cluster(cluster.Exact)
	for trip, want := range map[time.Duration]time.Duration{20 * time.Millisecond: 260 * time.Millisecond, 300 * time.Millisecond: time.Second} {
		bubble(t, trip.String(), func(t *testing.T, store *fleettest.Store) {
			store.Slow(trip)
			guards := fleettest.Guards(t, 1, store, []weir.Rule{r})
			assert.Zero(t, fleettest.Offer(guards, "r", 200, 3*time.Second).Refused)
			assert.Zero(t, guards[0].Snapshot().Store.Outages)
			store.Freeze()
			assert.Equal(t, want, took(func() { enter(guards[0], 5) }))
			store.Slow(0)
			store.Mend()
			time.Sleep(time.Second)
		})
	}
	bubble(t, "moved", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 1, store, r)
		store.Slow(200 * time.Millisecond)
		fleettest.Offer(guards, "r", 50, 2*time.Second)
		before := guards[0].Snapshot().Store.Fallbacks
		fleettest.Offer(guards, "r", 50, 5*time.Second)
		assert.Equal(t, before, guards[0].Snapshot().Store.Fallbacks)
		store.Slow(0)
		time.Sleep(time.Second)
	})
}

func TestSmallSharesWaitOutAStall(t *testing.T) {
	rules, err := weir.Collect(
		weir.Flow("r").SlidingLog(5, time.Hour).Cluster(cluster.Exact), weir.Flow("large").TokenBucket(1e6, time.Second).Cluster(cluster.Exact))
	require.NoError(t, err)
	bubble(t, "beside a large one", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 10, store, rules)
		require.Equal(t, 5, enter(guards[0], 5))
		store.Freeze()
		time.AfterFunc(900*time.Millisecond, store.Mend)
		assert.Equal(t, cluster.DefaultTimeout, fleettest.Offer(guards[1:2], "large", 100, 300*time.Millisecond).Slowest)
		require.False(t, up(guards[1]))
		assert.Zero(t, enter(guards[1], 1))
	})
	bubble(t, "only in the first second", func(t *testing.T, store *fleettest.Store) {
		g := joined(t, 1, store, rules)[0]
		store.Freeze()
		assert.Equal(t, time.Second, took(func() { assert.Equal(t, 5, enter(g, 9)) }))
	})
	bubble(t, "not past a chosen timeout", func(t *testing.T, store *fleettest.Store) {
		g := joined(t, 1, store, rules, cluster.WithTimeout(cluster.DefaultTimeout))[0]
		store.Freeze()
		assert.Equal(t, cluster.DefaultTimeout, took(func() { enter(g, 9) }))
	})
}

func TestShareLocksOutNoLongerThanTheRule(t *testing.T) {
	const day = 24 * time.Hour
	f := weir.Flow("r")
	for longest, r := range map[time.Duration]weir.FlowBuilder{
		day / 3: f.TokenBucket(3, day), day: f.SlidingLog(3, day), day - 3*time.Second: f.FixedWindow(3, day),
	} {
		for _, mode := range []cluster.Mode{cluster.Exact, cluster.Split} {
			bubble(t, fmt.Sprint(longest, mode), func(t *testing.T, store *fleettest.Store) {
				g := joined(t, 10, store, r.Cluster(mode))[0]
				store.Fail(errDown)
				require.Equal(t, 1, enter(g, 1))
				var refusal *weir.BlockError
				_, err := g.Entry(t.Context(), "r")
				require.ErrorAs(t, err, &refusal)
				assert.Equal(t, longest, refusal.RetryAfter)
				quota, _ := refusal.Quota()
				assert.Equal(t, day, quota.Per)
				assert.LessOrEqual(t, quota.Reset, day)
			})
		}
	}
}
