package weir_test

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
)

// floodPool offers three times what a pool of 10 calls of 10 ms can answer, for a second, and
// counts the refusals. One call in ten carries Critical in its context.
func floodPool(s subject) (normal, critical int64) {
	slots := make(chan struct{}, 10)
	urgent := weir.ContextWithParams(context.Background(), weir.AtPriority(weir.Critical))
	var refused [2]atomic.Int64
	var wg sync.WaitGroup
	for i := range 3000 {
		time.Sleep(time.Millisecond / 3)
		ctx, count := context.Background(), &refused[0]
		if i%10 == 0 {
			ctx, count = urgent, &refused[1]
		}
		wg.Go(func() {
			_, err := weir.Do(ctx, s.Guard, "pool", func(context.Context) (struct{}, error) {
				slots <- struct{}{}
				time.Sleep(10 * time.Millisecond)
				return <-slots, nil
			})
			if refusal, ok := errors.AsType[*weir.BlockError](err); ok && refusal.Reason == weir.ReasonOverload {
				count.Add(1)
			}
		})
	}
	wg.Wait()
	return refused[0].Load(), refused[1].Load()
}

func TestOverloadIsShedAndReported(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		events := make(chan weir.Event, 10)
		s.Subscribe(func(e weir.Event) { events <- e }, weir.EventOverload)

		// Probes lower the limit on whole seconds of the clock, so the flood ends between two.
		time.Sleep(400 * time.Millisecond)
		normal, critical := floodPool(s)
		assert.InDelta(t, 2000, normal, 100)
		assert.Zero(t, critical)
		assert.Equal(t, 10, s.passes(10, "other"))

		pool := s.Snapshot().Resource("pool")
		assert.EqualValues(t, normal, pool.Refused.Overload)
		gate := pool.Rules[0].Adaptive
		assert.True(t, gate.Shedding)
		assert.InDelta(t, 30, gate.Limit, 10)
		assert.InDelta(t, 10*time.Millisecond, gate.Baseline, float64(3*time.Millisecond))
		assert.Zero(t, gate.InFlight)

		time.Sleep(time.Second)
		require.Len(t, events, 2)
		for _, active := range []bool{true, false} {
			e := <-events
			assert.Equal(t, weir.Event{
				Kind: weir.EventOverload, Time: e.Time, Resource: "pool", Rule: "adaptive:*", Active: active, Cause: "concurrency",
			}, e)
		}
	}, weir.Adaptive("*"))
}

func TestFairByShedsTheLoudTenantAndSaysSo(t *testing.T) {
	const key = "header:X-Api-Key"
	guarded(t, func(t *testing.T, s subject) {
		var began, refusal atomic.Pointer[weir.Event]
		s.Subscribe(func(e weir.Event) { began.CompareAndSwap(nil, &e) }, weir.EventOverload)
		s.Subscribe(func(e weir.Event) { refusal.Store(&e) }, weir.EventRefusal)
		slots := make(chan struct{}, 10)
		var served [3]atomic.Int64
		var wg sync.WaitGroup
		for i := range 12_000 {
			time.Sleep(time.Millisecond / 4)
			tenant := i % 2 // each wants twice the capacity
			if i%101 == 0 {
				tenant = 2
			}
			ctx := weir.ContextWithParams(t.Context(), weir.Param(key, []string{"free-secret", "pro-secret", "quiet"}[tenant]),
				weir.Param("plan", []string{"free", "pro", ""}[tenant]))
			wg.Go(func() {
				_, _ = weir.Do(ctx, s.Guard, []string{"a", "b", "c"}[i%3], func(context.Context) (struct{}, error) {
					slots <- struct{}{}
					time.Sleep(10 * time.Millisecond)
					served[tenant].Add(1)
					return <-slots, nil
				})
			})
		}
		wg.Wait()
		assert.InDelta(t, 3, float64(served[1].Load())/float64(served[0].Load()), 0.6)
		assert.InDelta(t, 119, served[2].Load(), 2)

		bottlenecks := s.Snapshot().Rule("adaptive:*").Adaptive.Bottlenecks
		require.Len(t, bottlenecks, 1)
		assert.Equal(t, []string{"a", "b", "c"}, bottlenecks[0].Resources)
		require.Len(t, bottlenecks[0].Shed, 2)
		masked := []string{bottlenecks[0].Shed[0].Name, bottlenecks[0].Shed[1].Name}
		assert.NotContains(t, masked[0]+masked[1], "secret")
		assert.Contains(t, masked, refusal.Load().Key)
		assert.Regexp(t, `^[abc], [abc]$`, began.Load().SharedWith)
	}, weir.Adaptive("*").FairBy(key).WeightBy("plan", map[string]int{"pro": 3}))
}

func TestOverloadInShadowOnlyCounts(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		normal, critical := floodPool(s)
		assert.Zero(t, normal+critical)
		assert.Greater(t, s.Snapshot().Rule("adaptive:*").Shadowed, uint64(500))
	}, weir.Adaptive("*").Shadow())
}

// A quota this small is exceeded by the test's own work.
func TestOverloadOfTheProcessSparesNestedAndExceptedCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSubject(t, weir.WithCPUQuota(1e-9), weir.WithRules(weir.Adaptive("*").Except("health").MaxCPU(0.5)))
		outer := s.hold("outer")
		ctx := outer.Context(context.Background())
		for s.try("work", nil) == nil {
			time.Sleep(time.Millisecond)
		}
		status := s.Snapshot().Rule("adaptive:*").Adaptive
		assert.EqualValues(t, "cpu", status.Cause)
		assert.InDelta(t, 1e-9, status.CPUQuota, 0)
		assert.Equal(t, 100, s.passes(100, "health"))

		inner, err := s.Entry(ctx, "work")
		require.NoError(t, err)
		inner.Exit(nil)
		outer.Exit(nil)
		_, err = s.Entry(ctx, "work")
		assert.ErrorIs(t, err, weir.ErrBlocked, "the outer call has ended")
	})
}

func TestOnlyACallThatCouldHaveBeenShedSparesThoseUnderIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSubject(t, weir.WithCPUQuota(1e-9), weir.WithRules(weir.Adaptive("/v1/*").Except("/v1/health").MaxCPU(0.5)))
		first := s.hold("/v1/first").Context(t.Context())
		for s.try("/v1/work", nil) == nil {
			time.Sleep(time.Millisecond)
		}
		for name, c := range map[string]struct {
			ctx    context.Context
			spared bool
		}{
			"no rule":             {s.hold("edge").Context(t.Context()), false},
			"excepted":            {s.hold("/v1/health").Context(t.Context()), true},
			"admitted further up": {s.hold("edge").Context(first), true},
		} {
			_, err := s.Entry(c.ctx, "/v1/work")
			assert.Equal(t, c.spared, err == nil, name)
		}
	})
}

func TestOverloadSlotIsGivenBack(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		inFlight := func() int { return s.Snapshot().Resource("r").Rules[0].Adaptive.InFlight }
		stream := s.hold("r")
		assert.Equal(t, weir.ReasonFlow, s.refusal("r").Reason)
		assert.Equal(t, 1, inFlight())
		stream.LongLived()
		assert.Zero(t, inFlight())
		stream.Exit(nil)
		assert.Zero(t, inFlight())
	}, weir.Adaptive("*"), weir.Flow("r").Concurrency(1))
}

func TestCPUQuotaMustBePositive(t *testing.T) {
	for _, cores := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		_, err := weir.New(weir.WithCPUQuota(cores))
		assert.ErrorContains(t, err, "WithCPUQuota")
	}
}

func TestBriefCallsThatTurnSlowAreCounted(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		require.Equal(t, 5000, g.passes(5000, "r"))
		for range 100 {
			g.hold("r")
		}
		// Each record in the pool may let one call go uncounted.
		assert.InDelta(t, 100, g.Snapshot().Resource("r").Rules[0].Adaptive.InFlight, 10)
	}, weir.Adaptive("r"))
}

func TestEventsOfAShadowRuleSaySo(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		events := make(chan weir.Event, 100)
		s.Subscribe(func(e weir.Event) { events <- e }, weir.EventOverload, weir.EventBreaker)
		require.NoError(t, s.try("r", errDown))
		assert.True(t, (<-events).Shadow, "a breaker")
		floodPool(s)
		assert.True(t, (<-events).Shadow, "overload")
	}, weir.Adaptive("*").Shadow(), weir.Breaker("r").ErrorCount(1).Shadow())
}
