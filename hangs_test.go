package weir_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

var slowBreaker = weir.Breaker("r").SlowRatio(0.5, time.Second)

func breakerOf(t *testing.T, g *weir.Guard) breaker.Status {
	for _, resource := range g.Snapshot().Resources {
		for _, r := range resource.Rules {
			if r.Breaker != nil {
				return *r.Breaker
			}
		}
	}
	require.Fail(t, "no breaker")
	return breaker.Status{}
}

func startCalls(t *testing.T, g *weir.Guard, n int) []weir.Entry {
	entries := make([]weir.Entry, n)
	for i := range entries {
		var err error
		entries[i], err = g.Entry(t.Context(), "r")
		require.NoError(t, err)
	}
	return entries
}

func TestCallsThatNeverReturnOpenTheBreakerAtTheThreshold(t *testing.T) {
	for _, calls := range []int{20, 5000} {
		synctest.Test(t, func(t *testing.T) {
			g := newSubject(t, weir.WithRules(slowBreaker)).Guard
			startCalls(t, g, calls)
			time.Sleep(time.Second - 100*time.Millisecond)
			startCalls(t, g, 1)
			time.Sleep(100*time.Millisecond + 1)
			_, err := g.Entry(t.Context(), "r")
			require.ErrorIs(t, err, weir.ErrBlocked)
			assert.EqualValues(t, calls, breakerOf(t, g).Slow)
		})
	}
}

func TestClientsThatLeaveOpenTheBreakerOnlyPastTheThreshold(t *testing.T) {
	for leaveAfter, opened := range map[time.Duration]bool{10 * time.Second: true, 900 * time.Millisecond: false} {
		synctest.Test(t, func(t *testing.T) {
			g := newSubject(t, weir.WithRules(slowBreaker)).Guard
			var wg sync.WaitGroup
			for range 40 {
				wg.Go(func() {
					entry, _ := g.Entry(t.Context(), "r")
					time.Sleep(leaveAfter)
					entry.Exit(new(context.Canceled))
				})
				time.Sleep(100 * time.Millisecond)
			}
			assert.Equal(t, opened, breakerOf(t, g).State == breaker.Open)
			wg.Wait()
			assert.Equal(t, opened, breakerOf(t, g).Opened > 0)
		})
	}
}

func TestSlowCallCountsOnceAndItsFailureStillCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newSubject(t, weir.WithRules(slowBreaker)).Guard
		entries := startCalls(t, g, 4)
		entries[3].LongLived()
		time.Sleep(2 * time.Second)
		require.Equal(t, breaker.Status{State: breaker.Closed, Calls: 3, Slow: 3}, breakerOf(t, g))
		entries[0].End(weir.Success)
		entries[1].End(weir.Ignored)
		entries[2].Exit(new(errors.New("broken")))
		assert.Equal(t, breaker.Status{State: breaker.Closed, Calls: 3, Failures: 1, Slow: 3}, breakerOf(t, g))
	})
}

func TestProbeThatHangsReopensAndOldHangsDoNotCountAfterwards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newSubject(t, weir.WithRules(slowBreaker.MinCalls(2))).Guard
		startCalls(t, g, 2)
		time.Sleep(900 * time.Millisecond)
		startCalls(t, g, 5)
		time.Sleep(200 * time.Millisecond)
		require.Equal(t, breaker.Open, breakerOf(t, g).State)

		time.Sleep(breaker.DefaultOpenFor)
		startCalls(t, g, 1)
		time.Sleep(time.Second + 1)
		require.Equal(t, breaker.Open, breakerOf(t, g).State)

		time.Sleep(breaker.DefaultOpenFor)
		startCalls(t, g, 1)[0].End(weir.Success)
		time.Sleep(2 * time.Second)
		assert.Equal(t, breaker.Status{State: breaker.Closed, Opened: 2}, breakerOf(t, g))
	})
}

func TestTimeInTheQueueIsNotSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newSubject(t, weir.WithRules(slowBreaker, weir.Flow("r").Concurrency(1).MaxWait(time.Minute))).Guard
		var wg sync.WaitGroup
		for range 40 {
			wg.Go(func() {
				entry, err := g.Entry(t.Context(), "r")
				assert.NoError(t, err)
				time.Sleep(200 * time.Millisecond)
				entry.End(weir.Success)
			})
		}
		wg.Wait()
		assert.Equal(t, breaker.Status{State: breaker.Closed, Calls: 40}, breakerOf(t, g))
	})
}

func TestTimeAtAFarStoreIsNotSlow(t *testing.T) {
	rules := fleetRules(weir.Breaker("r").SlowRatio(0.5, 20*time.Millisecond).ErrorCount(1), weir.Flow("r").TokenBucket(1e6, time.Second).Cluster(cluster.Exact))
	inFleet(t, "far", 1, rules, func(t *testing.T, store *fleettest.Store, guards []*weir.Guard) {
		store.Slow(40 * time.Millisecond)
		load(time.Second, 10*time.Millisecond, func() { assert.Equal(t, 1, fleetPasses(t, guards, 1, "r")) })
		assert.Equal(t, breaker.Status{State: breaker.Closed, Calls: 100}, breakerOf(t, guards[0]))

		startCalls(t, guards[0], 1)[0].End(weir.Failure)
		time.Sleep(breaker.DefaultOpenFor)
		load(time.Second, 10*time.Millisecond, func() { fleetPasses(t, guards, 1, "r") })
		status := breakerOf(t, guards[0])
		assert.Equal(t, []any{breaker.Closed, uint64(1)}, []any{status.State, status.Opened}, "the probe was slow")
	})
}
