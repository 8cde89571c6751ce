package weir_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

// spender makes calls under one rule, which is named "limit".
type spender struct {
	*testing.T
	guard *weir.Guard
}

func (s spender) enter(cost int) weir.Entry {
	entry, err := s.guard.Entry(s.Context(), "r", weir.Param("user", "ann"), weir.Cost(cost))
	require.NoError(s, err)
	return entry
}

func (s spender) remaining() int {
	quota, err := s.guard.Usage(s.Context(), "limit", "r", weir.Param("user", "ann"))
	require.NoError(s, err)
	return quota.Remaining
}

func eachSpender(t *testing.T, rules map[string]weir.Rule, test func(spender)) {
	for name, r := range rules {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(spender{t, fleettest.Guards(t, 1, fleettest.NewStore(), []weir.Rule{r})[0]})
			})
		})
	}
}

// buckets returns rules of eight tokens, which refill one a second.
func buckets() map[string]weir.Rule {
	f := weir.Flow("r").Named("limit").TokenBucket(8, 8*time.Second)
	h := weir.Hotspot("r", "user").Named("limit").TokenBucket(8, 8*time.Second)
	return map[string]weir.Rule{"flow": f, "hotspot": h, "exact": h.Cluster(cluster.Exact), "split": f.Cluster(cluster.Split)}
}

func TestSecondLateSettleReturnsNothingThatHadRefilled(t *testing.T) {
	eachSpender(t, buckets(), func(s spender) {
		first, late := s.enter(4), s.enter(4)
		first.Settle(0)
		time.Sleep(3 * time.Second)
		s.enter(7)
		late.Settle(0)
		assert.Equal(s, 1, s.remaining())
	})
}

func TestSettleAfterResetReturnsNothing(t *testing.T) {
	rules := buckets()
	rules["window"] = weir.Flow("r").Named("limit").FixedWindow(8, time.Hour)
	rules["log"] = weir.Hotspot("r", "user").Named("limit").SlidingLog(8, time.Hour)
	rules["exact window"] = weir.Flow("r").Named("limit").SlidingWindow(8, time.Hour).Cluster(cluster.Exact)
	eachSpender(t, rules, func(s spender) {
		before := s.enter(5)
		require.NoError(s, s.guard.Reset(s.Context(), "limit", "r", weir.Param("user", "ann")))
		after := s.enter(6)
		before.Settle(0)
		assert.Equal(s, 2, s.remaining())
		after.Settle(1)
		assert.Equal(s, 7, s.remaining())
	})
}

func TestRetryAfterIsTheLongestOfTheClusterRules(t *testing.T) {
	for _, mode := range []cluster.Mode{cluster.Exact, cluster.Leased} {
		synctest.Test(t, func(t *testing.T) {
			store := fleettest.NewStore()
			guards := fleettest.Guards(t, 2, store, []weir.Rule{
				weir.Hotspot("r", "user").Named("second").TokenBucket(1, time.Second).Cluster(cluster.Exact),
				weir.Flow("r").TokenBucket(1, time.Hour).Cluster(mode),
				weir.Flow("r").SlidingLog(1, time.Minute).Cluster(cluster.Exact),
			})
			spender{t, guards[0]}.enter(1)
			assert.EqualValues(t, 1, store.Batches.Load(), "an admitted call takes one round trip")
			var refusal *weir.BlockError
			_, err := guards[1].Entry(t.Context(), "r", weir.Param("user", "ann"))
			require.ErrorAs(t, err, &refusal)
			assert.Equal(t, "second", refusal.Rule)
			assert.Equal(t, time.Hour, refusal.RetryAfter)
		})
	}
}
