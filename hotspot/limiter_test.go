package hotspot_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/rule"
)

func Example() {
	limiter, err := hotspot.NewLimiter(hotspot.Rule{Spec: flow.Spec{Limit: 1, Per: time.Minute}})
	if err != nil {
		log.Fatal(err)
	}
	for _, user := range []string{"a", "a", "b"} {
		fmt.Println(user, limiter.Allow(hotspot.Key{Value: user}, 1))
	}
	// Output:
	// a true
	// a false
	// b true
}

var a, b = hotspot.Key{Value: "a"}, hotspot.Key{Value: "b"}

func newLimiter(t *testing.T, r hotspot.Rule) *hotspot.Limiter {
	t.Helper()
	l, err := hotspot.NewLimiter(r)
	require.NoError(t, err)
	return l
}

func TestEachKeyWaitsForItsOwnTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := newLimiter(t, hotspot.Rule{Spec: flow.Spec{Limit: 1, Per: time.Second}}), time.Now()
		for _, k := range []hotspot.Key{a, b, a, b} {
			require.NoError(t, l.Wait(t.Context(), k, 1))
		}
		assert.Equal(t, time.Second, time.Since(start))

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		assert.Equal(t, &flow.LimitError{RetryAfter: time.Second}, l.Wait(ctx, a, 1))
		assert.Equal(t, &flow.LimitError{Never: true}, l.Wait(ctx, a, 2))

		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		require.ErrorIs(t, l.Wait(ctx, a, 1), context.Canceled)
		assert.Equal(t, 1, l.Usage(a).Used, "the cancelled call stayed charged")
	})
}

func TestReleaseHandsASlotToTheKeysWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := newLimiter(t, hotspot.Rule{Spec: flow.Spec{Algorithm: flow.Concurrency, Limit: 1}}), time.Now()
		require.True(t, l.Allow(a, 1))
		time.AfterFunc(time.Second, func() { l.Release(b) })
		time.AfterFunc(2*time.Second, func() { l.Release(a) })
		require.NoError(t, l.Wait(t.Context(), a, 1))
		assert.Equal(t, 2*time.Second, time.Since(start))
		assert.False(t, l.Allow(a, 1))
	})
}

func TestUpdateKeepsWhatKeysUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := hotspot.Rule{Spec: flow.Spec{Limit: 2, Per: time.Hour}, SkipMissing: true}
		l := newLimiter(t, r)
		assert.True(t, l.Allow(hotspot.Key{}, 100))
		require.True(t, l.Allow(a, 2))
		r.LimitBy, r.Limits = "plan", map[string]int{"pro": 5}
		require.NoError(t, l.Update(r))
		assert.Equal(t, 3, l.Usage(hotspot.Key{Value: "a", Plan: "pro"}).Remaining)
		l.Reset(a)
		assert.Zero(t, l.Usage(a).Used)
		assert.Equal(t, []hotspot.Hot{{Value: "a", Calls: 1}}, l.Stats().Hottest)

		r.Param = "ip"
		require.ErrorContains(t, l.Update(r), "cannot change its param")
		r.Cluster = rule.Exact
		assert.ErrorAs(t, l.Update(r), new(rule.Faults))
	})
}

func TestAllowAllocatesNothing(t *testing.T) {
	l := newLimiter(t, hotspot.Rule{Spec: flow.Spec{Limit: 1, Per: time.Hour}})
	assert.Zero(t, testing.AllocsPerRun(100, func() { l.Allow(a, 1) }))
}
