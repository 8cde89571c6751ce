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

// windows returns rules of 100 a second.
func windows() map[string]weir.FlowBuilder {
	f := weir.Flow("r")
	return map[string]weir.FlowBuilder{
		"fixed": f.FixedWindow(100, time.Second), "sliding": f.SlidingWindow(100, time.Second), "log": f.SlidingLog(100, time.Second),
	}
}

func TestWindowSharesKeepTheRateAtAnyCost(t *testing.T) {
	for name, r := range windows() {
		for _, mode := range []cluster.Mode{cluster.Split, cluster.Exact} {
			for _, cost := range []int{3, 7, 15, 50} {
				bubble(t, fmt.Sprint(name, "/", mode, "/", cost), func(t *testing.T, store *fleettest.Store) {
					guards := joined(t, 10, store, r.Cluster(mode))
					if mode == cluster.Exact {
						store.Fail(errDown)
					}
					admitted := cost * fleettest.Offer(guards, "r", 600, 15*time.Second, weir.Cost(cost)).Total()
					between(t, 0.93, 1.01, float64(admitted)/1500)
				})
			}
		}
	}
}

func TestWindowSharesAddUpInWholeCalls(t *testing.T) {
	for name, r := range windows() {
		bubble(t, name, func(t *testing.T, store *fleettest.Store) {
			guards := joined(t, 7, store, r.Cluster(cluster.Split))
			for cost := 1; cost <= 14; cost++ {
				time.Sleep(2 * time.Second)
				passed := 0
				for _, g := range guards {
					passed += enter(g, 20, weir.Cost(cost))
				}
				assert.Equal(t, 100/cost, passed, "cost %d", cost)
			}
			time.Sleep(2 * time.Second)
			used := 0
			for _, g := range guards {
				for _, cost := range []int{2, 6, 6, 6, 1, 1, 1} {
					used += cost * enter(g, 1, weir.Cost(cost))
				}
			}
			assert.Equal(t, 100, used, "mixed costs keep to the share")
		})
	}
}

func TestCallAboveAWindowShareIsADebt(t *testing.T) {
	for name, r := range windows() {
		bubble(t, name, func(t *testing.T, store *fleettest.Store) {
			g := joined(t, 10, store, r.Cluster(cluster.Split))[0]
			entry, err := g.Entry(t.Context(), "r", weir.Cost(50))
			require.NoError(t, err)
			retryAfter := func() time.Duration {
				var refusal *weir.BlockError
				_, err := g.Entry(t.Context(), "r")
				require.ErrorAs(t, err, &refusal)
				quota, _ := refusal.Quota()
				assert.Equal(t, []int{0, int(refusal.RetryAfter)}, []int{quota.Remaining, int(quota.Reset)})
				return refusal.RetryAfter
			}
			assert.Equal(t, 5*time.Second, retryAfter())
			entry.Settle(30)
			time.Sleep(2 * time.Second)
			assert.Equal(t, time.Second, retryAfter())
			require.NoError(t, g.Reset(t.Context(), g.Snapshot().Rules[0].Name, "r"))
			assert.Equal(t, 10, enter(g, 20))
		})
	}
}
