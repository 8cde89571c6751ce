package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

func fiveAMinute() map[string]weir.FlowBuilder {
	f := weir.Flow("r").Cluster(cluster.Exact)
	return map[string]weir.FlowBuilder{
		"bucket": f.TokenBucket(5, time.Minute), "log": f.SlidingLog(5, time.Minute), "fixed": f.FixedWindow(5, time.Minute),
		"refuse": f.SlidingWindow(5, time.Minute).OnStoreFailure(cluster.Refuse),
	}
}

func TestForgetfulStoreKeepsTheLimit(t *testing.T) {
	for name, r := range fiveAMinute() {
		bubble(t, name, func(t *testing.T, store *fleettest.Store) {
			guards, total := joined(t, 5, store, r), 0
			for range 2 * 90 {
				for _, g := range guards {
					total += enter(g, 1)
					time.Sleep(100 * time.Millisecond)
					store.Wipe()
				}
			}
			between(t, 7, 15, float64(total))
			assert.False(t, up(guards[0]))
			assert.Contains(t, guards[0].Snapshot().Store.Error, "losing keys")
			time.Sleep(6 * time.Second)
			assert.True(t, up(guards[0]))
			time.Sleep(time.Minute)
			assert.Equal(t, 5, enter(guards[0], 9), "nothing that was put back outlasts its period")
		})
	}
}

func TestLostUseIsPutBackOnce(t *testing.T) {
	bubble(t, "", func(t *testing.T, store *fleettest.Store) {
		guards := joined(t, 4, store, weir.Flow("r").SlidingLog(100, time.Hour).Cluster(cluster.Exact))
		require.Equal(t, 40, enterEach(guards, 10))
		require.Equal(t, 4, enterEach(guards, 1))
		store.Fail(errDown)
		time.Sleep(5 * time.Second)
		store.Wipe()
		store.Mend()
		time.Sleep(5 * time.Second)
		store.Slow(time.Millisecond)
		for _, g := range guards {
			go enter(g, 1)
		}
		time.Sleep(time.Second)
		assert.InDelta(t, 52, enter(guards[0], 100), 3)
		assert.True(t, up(guards[0]), "what a restart lost is no news")
	})
}

func TestResetsAndRefundsAreNoLoss(t *testing.T) {
	for name, r := range fiveAMinute() {
		bubble(t, name, func(t *testing.T, store *fleettest.Store) {
			guards := joined(t, 2, store, r)
			entry, err := guards[1].Entry(t.Context(), "r", weir.Cost(5))
			require.NoError(t, err)
			require.Zero(t, enter(guards[0], 1))
			entry.Settle(0)
			time.Sleep(5 * time.Second)
			require.Equal(t, 5, enter(guards[0], 9))
			require.NoError(t, guards[1].Reset(t.Context(), guards[1].Snapshot().Rules[0].Name, "r"))
			time.Sleep(5 * time.Second)
			assert.Equal(t, 5, enter(guards[0], 9))
			assert.Zero(t, guards[0].Snapshot().Store.LostKeys)
		})
	}
}
