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

func TestLimitsAreSharedAmongTheirHolders(t *testing.T) {
	r := weir.Flow("r").FixedWindow(100, time.Hour)
	other := weir.Flow("other").FixedWindow(100, time.Hour).Cluster(cluster.Split)
	for _, mode := range []cluster.Mode{cluster.Split, cluster.Exact} {
		bubble(t, string(mode), func(t *testing.T, store *fleettest.Store) {
			fleettest.Guards(t, 2, store, []weir.Rule{other})
			holders := fleettest.Guards(t, 2, store, []weir.Rule{r.Cluster(mode)})
			holders = append(holders, fleettest.Guards(t, 1, store, []weir.Rule{r.Cluster(mode), other})...)
			if mode == cluster.Exact {
				time.Sleep(time.Second)
				store.Fail(errDown)
			}
			assert.Equal(t, 100, enterEach(holders, 100))
		})
	}
	bubble(t, "rolled out", func(t *testing.T, store *fleettest.Store) {
		guards, total := joined(t, 4, store, other), 0
		for _, g := range guards {
			require.NoError(t, g.SetRules(other, r.Cluster(cluster.Split)))
			total += enter(g, 100)
			time.Sleep(500 * time.Millisecond)
		}
		assert.Equal(t, 100, total, "the first to get the rule does not take it all")
	})
}
