package weir_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
)

func withStore(t *testing.T, test func(*testing.T, subject), rules ...weir.Rule) {
	synctest.Test(t, func(t *testing.T) { test(t, newSubject(t, weir.WithStore(memstore.New()), weir.WithRules(rules...))) })
}

func TestAQuietLeasedRuleNamesItsLimitInARefusal(t *testing.T) {
	withStore(t, func(t *testing.T, s subject) {
		require.Equal(t, 1, s.passes(1, "r"))
		queued := s.waiter(t.Context(), "r")
		quota, ok := new(s.refusal("r")).Quota()
		require.True(t, ok)
		assert.Equal(t, 1, quota.Limit)
		assert.Equal(t, time.Second, quota.Per)
		require.NoError(t, <-queued)
	}, weir.Flow("r").TokenBucket(1, time.Second).MaxWait(1500*time.Millisecond).Cluster(cluster.Leased))
}

func TestTwoValuesOfOneKeyAreChargedOnceInAStore(t *testing.T) {
	withStore(t, func(t *testing.T, s subject) {
		assert.Equal(t, 4, s.passes(9, "r", weir.ParamValues("ip", []string{"2001:db8::1", "2001:db8::2"})))
	}, weir.Hotspot("r", "ip").TokenBucket(4, day).Cluster(cluster.Exact))
}

func TestASharesKeysFollowAChangeOfMaxKeys(t *testing.T) {
	rule := weir.Hotspot("r", "user").TokenBucket(4, day).Cluster(cluster.Exact)
	withStore(t, func(t *testing.T, s subject) {
		s.set(rule.MaxKeys(10_000))
		for i := range 3000 {
			s.passes(1, "r", user(time.Duration(i).String()))
		}
		assert.Equal(t, 3000, s.Snapshot().Rules[0].Hotspot.Keys)
	}, rule.MaxKeys(1000))
}
