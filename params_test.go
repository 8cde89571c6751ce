package weir_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

func users(names ...string) weir.CallOption { return weir.ParamValues("user", names) }

func TestEachValueIsCharged(t *testing.T) {
	for algorithm, rule := range algorithmsOf(weir.Hotspot("r", "user")) {
		t.Run(algorithm, func(t *testing.T) {
			guarded(t, func(t *testing.T, s subject) {
				defer s.hold("r", users("b", "a", "b")).Exit(nil)
				for _, name := range []string{"a", "b"} {
					assert.Equal(t, weir.ReasonHotspot, s.refusal("r", user(name)).Reason)
					assert.Equal(t, weir.ReasonHotspot, s.refusal("r", users("0", name, "z")).Reason)
				}
				assert.Equal(t, 1, s.passes(1, "r", users("0", "z")), "a refusal costs nothing")
				assert.Zero(t, s.passes(1, "r", user("c")), "the flow rule was charged once a call")
			}, rule(1, time.Hour, 0), weir.Flow("r").TokenBucket(2, time.Hour), weir.Hotspot("r", "user").Concurrency(0).Shadow().Named("trial"))
		})
	}
}

func TestEachValueMustBeAdmitted(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		assert.Equal(t, 1, s.passes(1, "r", users("a", "b")))
		assert.Zero(t, s.passes(1, "r", users("a", "c"))+s.passes(1, "r", users("a", ""))+s.passes(1, "r", users()))
	}, weir.Access("r", "user").Allow("a", "b"))
}

func TestTooManyValuesAreRefused(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		var names []string
		for i := range 101 {
			names = append(names, strconv.Itoa(i))
		}
		assert.True(t, s.refusal("r", users(names...)).Never)
		assert.Equal(t, 3, s.passes(4, "r", users(names[1:]...), weir.ParamValues("plan", []string{"pro", "free"})))
	}, weir.Hotspot("r", "user").TokenBucket(1, time.Hour).LimitBy("plan", map[string]int{"pro": 3}))
}

func TestSeveralValuesAreOneCall(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		s.passes(2, "r", user("b"))
		entry := s.hold("r", users("a", "b", "c"))
		defer entry.Exit(nil)
		quotas := entry.AppendQuotas(nil)
		require.Len(t, quotas, 1)
		assert.Equal(t, 7, quotas[0].Remaining, "of the value that has the least left")
		assert.EqualValues(t, 3, s.Snapshot().Rule("trial").Shadowed)
	}, weir.Hotspot("r", "user").TokenBucket(10, time.Hour), weir.Hotspot("r", "user").Concurrency(0).Shadow().Named("trial"))
}

func TestALaterParamReplacesSeveralValues(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		assert.Equal(t, 1, s.passes(1, "r", users("a", "b"), user("c")))
		assert.Zero(t, s.passes(1, "r", user("c"), users("a", "b")))
	}, weir.Access("r", "user").Allow("c"))
}

// Each value costs a round trip, and the rules decide without the store once a
// call has waited out its timeout.
func TestManyValuesCannotOutwaitTheStore(t *testing.T) {
	rule := weir.Hotspot("r", "user").TokenBucket(1, time.Hour).Cluster(cluster.Exact).OnStoreFailure(cluster.Admit)
	inFleet(t, "exact", 1, fleetRules(rule), func(t *testing.T, store *fleettest.Store, guards []*weir.Guard) {
		store.Slow(2 * time.Millisecond)
		require.Equal(t, 1, fleetPasses(t, guards, 1, "r", user("spent")))
		var names []string
		for i := range 99 {
			names = append(names, strconv.Itoa(i))
			require.Zero(t, fleetPasses(t, guards, 1, "r", users(append(names, "spent")...)), "behind %d others", i+1)
		}
		assert.Equal(t, 1, fleetPasses(t, guards, 1, "r", users(names[:8]...)))
	})
}

func TestLimiterHoldsACallToEachValue(t *testing.T) {
	limiter, err := weir.NewLimiter(weir.Hotspot("r", "user").Concurrency(1).SkipMissing())
	require.NoError(t, err)
	both := weir.ParamValues("user", []string{"a", "b", "a"})
	require.True(t, limiter.Allow(both))
	assert.False(t, limiter.Allow(both) || limiter.Allow(user("a")) || limiter.Allow(user("b")))
	limiter.Release(both)
	require.NoError(t, limiter.Wait(t.Context(), both))
	limiter.Release(both)
	assert.True(t, limiter.Allow(user("a")) && limiter.Allow(user("b")))
}
