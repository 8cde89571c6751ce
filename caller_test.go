package weir_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/breaker"
)

// script makes one call whose attempts end with these errors, and then succeed. It
// returns when each attempt began.
func (s subject) script(ctx context.Context, results []error, opts ...weir.CallOption) (starts []time.Duration, err error) {
	began := time.Now()
	_, err = weir.Do(ctx, s.Guard, "r", func(context.Context) (int, error) {
		starts = append(starts, time.Since(began))
		if len(starts) > len(results) {
			return 0, nil
		}
		return 0, results[len(starts)-1]
	}, opts...)
	return starts, err
}

func alwaysDown() []error { return slices.Repeat([]error{errDown}, 100) }

func TestRetryBacksOffAndStopsAtItsAttempts(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		starts, err := s.script(t.Context(), alwaysDown())
		require.Same(t, errDown, err)
		require.Len(t, starts, 4)
		for i, longest := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second} {
			assert.InDelta(t, longest*3/4, starts[i+1]-starts[i], float64(longest/4))
		}
		starts, err = s.script(t.Context(), []error{errDown})
		assert.NoError(t, err)
		assert.Len(t, starts, 2)
		assert.Equal(t, weir.Decisions{Passed: 6, Retried: 4}, s.Snapshot().Rule("retry:r").Decisions)
	}, weir.Retry("r").Attempts(4).Backoff(time.Second, 3*time.Second), weir.Retry("*"))
}

func TestRetryLeavesAloneWhatItCannotCure(t *testing.T) {
	for name, result := range map[string]error{
		"permanent":         weir.Permanent(errDown),
		"cancelled":         context.Canceled,
		"a nested refusal":  &weir.BlockError{Reason: weir.ReasonFlow},
		"a pushback of 1 h": weir.RetryAfter(errDown, time.Hour),
		"past the deadline": weir.RetryAfter(errDown, 20*time.Second),
	} {
		guarded(t, func(t *testing.T, s subject) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			began := time.Now()
			starts, err := s.script(ctx, []error{result})
			assert.ErrorIs(t, err, result, name)
			assert.Len(t, starts, 1, name)
			assert.Zero(t, time.Since(began), name)
		}, weir.Retry("r"))
	}
}

func TestEachAttemptMeetsTheOtherRules(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		starts, err := s.script(t.Context(), alwaysDown(), user("alice"))
		assert.Len(t, starts, 2)
		assert.Same(t, errDown, err, "the caller gets the failure, and not the refusal of its retry")
	}, weir.Retry("r"), weir.Hotspot("r", "user").TokenBucket(2, time.Hour), weir.Flow("r").Concurrency(1))
}

func TestBudgetStopsAStormButNotAFlakyDependencysRetries(t *testing.T) {
	for failing, check := range map[float64]func(load, failed float64){
		1:   func(load, _ float64) { assert.Less(t, load, 1.02) },
		0.2: func(_, failed float64) { assert.Less(t, failed, 0.01) },
	} {
		guarded(t, func(t *testing.T, s subject) {
			const calls = 10_000
			rng := rand.New(rand.NewPCG(1, 1))
			var sent, failed float64
			for range calls {
				_, err := weir.Do(t.Context(), s.Guard, "r", func(context.Context) (int, error) {
					sent++
					return 0, map[bool]error{true: errDown}[rng.Float64() < failing]
				})
				if err != nil {
					failed++
				}
			}
			check(sent/calls, failed/calls)
		}, weir.Retry("r"))
	}
}

func TestRefusalsOfTheDependencyEarnNoRetries(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		sent := 0
		for range 1000 {
			starts, _ := s.script(t.Context(), slices.Repeat([]error{weir.OverQuota(errDown, 0)}, 3))
			sent += len(starts)
		}
		assert.InDelta(t, 1015, sent, 10)
	}, weir.Retry("r"))
}

func TestShadowRetryAndTimeoutOnlyCount(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		runs := 0
		_, err := weir.Do(t.Context(), s.Guard, "r", func(ctx context.Context) (int, error) {
			runs++
			time.Sleep(time.Minute)
			assert.NoError(t, ctx.Err())
			return 0, errDown
		})
		assert.Same(t, errDown, err)
		assert.Equal(t, 1, runs)
		for _, name := range []string{"retry:r", "timeout:r"} {
			assert.Equal(t, weir.Decisions{Passed: 1, Shadowed: 1}, s.Snapshot().Rule(name).Decisions, name)
		}
	}, weir.Retry("r").Shadow(), weir.Timeout("r", time.Second).Shadow())
}

func hangs(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func TestTimeoutBoundsEachAttemptAndIsAFailure(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		began := time.Now()
		_, err := weir.Do(t.Context(), s.Guard, "r", hangs)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 3*time.Second, time.Since(began))
		assert.EqualValues(t, 3, s.Snapshot().Rule("timeout:r").TimedOut)
		assert.Equal(t, weir.ReasonBreaker, s.refusal("r").Reason)
	}, weir.Timeout("r", time.Second), weir.Timeout("*", time.Minute), weir.Retry("r").Backoff(0, 0), weir.Breaker("r").ConsecutiveErrors(3))
}

func TestEntryHasItsTimeoutThroughItsContext(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		entry := s.hold("r")
		ctx := entry.Context(t.Context())
		deadline, _ := ctx.Deadline()
		assert.Equal(t, time.Second, time.Until(deadline))
		entry.Exit(nil)
		assert.Error(t, ctx.Err(), "its timer ends with the call")
		assert.Empty(t, s.Snapshot().Warnings)

		entry = s.hold("r")
		time.Sleep(2 * time.Second)
		entry.Exit(&errDown)
		entry = s.hold("r")
		time.Sleep(2 * time.Second)
		entry.Exit(nil)
		snapshot := s.Snapshot()
		assert.EqualValues(t, 2, snapshot.Resource("r").Failed)
		require.Len(t, snapshot.Warnings, 2)
		assert.ElementsMatch(t, []string{"timeout-unused", "retry-unused"}, []string{snapshot.Warnings[0].Code, snapshot.Warnings[1].Code})
	}, weir.Timeout("r", time.Second), weir.Retry("r"))
}

func TestHedgeCutsTheTailForLittleLoad(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		const calls = 5000
		var mu sync.Mutex
		rng, sent := rand.New(rand.NewPCG(1, 2)), 0
		fn := func(ctx context.Context) (int, error) {
			mu.Lock()
			latency := time.Duration((0.5 + rng.Float64()) * float64(10*time.Millisecond))
			sent++
			if rng.Float64() < 0.02 {
				latency *= 100
			}
			mu.Unlock()
			select {
			case <-time.After(latency):
				return 1, nil
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		}
		var latencies []time.Duration
		for range calls {
			began := time.Now()
			got, err := weir.Do(t.Context(), s.Guard, "r", fn)
			require.NoError(t, err)
			require.Equal(t, 1, got)
			latencies = append(latencies, time.Since(began))
		}
		synctest.Wait()
		slices.Sort(latencies)
		assert.Less(t, latencies[calls*99/100], 4*latencies[calls/2])
		assert.Less(t, sent, calls*105/100)
		stats := s.Snapshot().Resource("r")
		assert.Zero(t, stats.InFlight+int(stats.Failed), "a loser is cancelled, and is no failure")
	}, weir.Retry("r").Hedge(), weir.Breaker("r").Adaptive())
}

func TestHedgeWaitsForItsTwinAndPassesOnAPanic(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		for range 64 {
			_, _ = weir.Do(t.Context(), s.Guard, "r", func(context.Context) (int, error) { time.Sleep(time.Second); return 0, nil })
		}
		var runs atomic.Int32
		got, err := weir.Do(t.Context(), s.Guard, "r", func(context.Context) (int32, error) {
			run := runs.Add(1)
			time.Sleep(2 * time.Second)
			return run, map[int32]error{1: errDown}[run]
		})
		assert.NoError(t, err)
		assert.EqualValues(t, 2, got)
		assert.PanicsWithValue(t, "broken", func() {
			_, _ = weir.Do(t.Context(), s.Guard, "r", func(context.Context) (int, error) { panic("broken") })
		})
		assert.Zero(t, s.Snapshot().Resource("r").InFlight)
	}, weir.Retry("r").Hedge())
}

func TestPushbackHoldsRetriesAndBreakers(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		starts, err := s.script(t.Context(), []error{weir.RetryAfter(errDown, 7*time.Second)})
		require.NoError(t, err)
		assert.InDelta(t, 7*time.Second, starts[1], float64(50*time.Millisecond))
		assert.GreaterOrEqual(t, starts[1], 7*time.Second)

		for asked, want := range map[time.Duration]time.Duration{30 * time.Second: 30 * time.Second, day: weir.MaxPushback} {
			require.NoError(t, s.try("b", weir.RetryAfter(errDown, asked)))
			assert.Equal(t, want, s.refusal("b").RetryAfter)
			time.Sleep(want)
			assert.Equal(t, 2, s.passes(2, "b"))
		}
	}, weir.Retry("r"), weir.Breaker("b").ConsecutiveErrors(1))
}

func TestOverQuotaPausesThatCallsLimitAlone(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		tooMany := weir.OverQuota(errDown, 10*time.Second)
		require.NoError(t, s.try("keyed", tooMany, user("alice")))
		require.NoError(t, s.try("plain", tooMany))
		time.Sleep(time.Second)

		refusal := s.refusal("keyed", user("alice"))
		assert.Equal(t, weir.ReasonHotspot, refusal.Reason)
		assert.Equal(t, 9*time.Second, refusal.RetryAfter)
		assert.Equal(t, 9*time.Second, s.refusal("plain").RetryAfter)
		assert.Equal(t, 2, s.passes(1, "keyed", user("bob"))+s.passes(1, "other"))
		time.Sleep(9 * time.Second)
		assert.Equal(t, 2, s.passes(1, "keyed", user("alice"))+s.passes(1, "plain"))
	}, weir.Flow("*").TokenBucket(100, time.Second).Shared(), weir.Hotspot("keyed", "user").TokenBucket(100, time.Second), weir.Breaker("*").ConsecutiveErrors(1))
}

func TestPauseHoldsCallsThatAreAlreadyQueued(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		began, first := time.Now(), s.hold("r")
		queued := s.waiter(t.Context(), "r")
		first.Exit(new(weir.OverQuota(errDown, 10*time.Second)))
		require.NoError(t, <-queued)
		assert.Equal(t, 10*time.Second, time.Since(began))
	}, weir.Flow("r").LeakyBucket(1, time.Second).MaxWait(time.Minute))
}

func TestWaitOutSlowsAConsumerAndDropsNothing(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		require.NoError(t, s.try("r", errDown))
		began := time.Now()
		assert.Equal(t, 20, s.passes(20, "r", weir.WaitOut()))
		assert.InDelta(t, 23*time.Second, time.Since(began), float64(50*time.Millisecond), "5 s for the breaker, and 18 for the bucket")
		assert.Zero(t, s.Snapshot().Resource("r").Refused)

		assert.True(t, s.refusal("r", weir.WaitOut(), weir.Cost(3)).Never)
		require.NoError(t, s.ForceBreaker("r", breaker.ForcedOpen))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		assert.ErrorIs(t, <-s.waiter(ctx, "r", weir.WaitOut()), context.DeadlineExceeded)
		waiting := s.waiter(t.Context(), "r", weir.WaitOut())
		require.NoError(t, s.ForceBreaker("r", breaker.Closed))
		assert.NoError(t, <-waiting)
	}, weir.Flow("r").TokenBucket(1, time.Second).Burst(2), weir.Breaker("r").ConsecutiveErrors(1))
}

func TestAdaptiveBreakerThrottlesAndSaysSo(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		var states []breaker.State
		s.Subscribe(func(e weir.Event) { states = append(states, e.To) }, weir.EventBreaker)
		offer := func(result error) (sent int) {
			for range 3000 {
				time.Sleep(time.Second / 600)
				if !errors.Is(s.try("r", result), weir.ErrBlocked) {
					sent++
				}
			}
			return sent
		}
		assert.Equal(t, 3000, offer(nil))
		assert.Less(t, offer(errDown), 500)
		status := s.Snapshot().Resource("r").Rules[0].Breaker
		assert.Equal(t, breaker.Throttling, status.State)
		assert.Greater(t, status.Dropping, 0.95)
		assert.Greater(t, offer(nil), 2000)
		assert.Equal(t, 3000, offer(nil))
		synctest.Wait()
		assert.Equal(t, []breaker.State{breaker.Throttling, breaker.Closed}, states)
	}, weir.Breaker("r").Adaptive())
}

func TestAPauseOfSlotsEndsByItself(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		require.NoError(t, s.try("r", weir.OverQuota(errDown, 10*time.Second)))
		assert.Equal(t, 10*time.Second, s.refusal("r").RetryAfter)
		began := time.Now()
		assert.Equal(t, 1, s.passes(1, "r", weir.WaitOut()))
		assert.Equal(t, 10*time.Second, time.Since(began))
	}, weir.Flow("r").Concurrency(1))
}

func TestALimiterWaitsOutOnlyInWait(t *testing.T) {
	for name, opts := range map[string][]weir.Option{"local": nil, "guarded": {weir.WithHook(weir.Hook{OnDecision: func(context.Context, weir.Decision) {}})}} {
		synctest.Test(t, func(t *testing.T) {
			l, err := weir.NewLimiter(weir.Flow("r").TokenBucket(1, time.Minute).MaxWait(time.Second), opts...)
			require.NoError(t, err)
			defer l.Close()
			began := time.Now()
			require.True(t, l.Allow())
			assert.False(t, l.Allow(weir.WaitOut()), name)
			assert.NoError(t, l.Wait(t.Context(), weir.WaitOut()), name)
			assert.Equal(t, time.Minute, time.Since(began), name)
		})
	}
}

func TestAHedgeThatIsRefusedFurtherInDoesNotWin(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		call := func(takes time.Duration) error {
			_, err := weir.Do(t.Context(), s.Guard, "r", func(ctx context.Context) (int, error) {
				return weir.Do(ctx, s.Guard, "slot", func(ctx context.Context) (int, error) { return 0, work(ctx, takes) })
			})
			return err
		}
		for range 64 {
			require.NoError(t, call(time.Second))
		}
		assert.NoError(t, call(time.Minute))
		assert.EqualValues(t, 1, s.Snapshot().Rule("retry:r").Hedged)
	}, weir.Retry("r").Hedge(), weir.Flow("slot").Concurrency(1))
}
