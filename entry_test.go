package weir_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/breaker"
)

func TestSecondExitDoesNothing(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		weir.Entry{}.Exit(&errDown)
		first := g.hold("r")
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() { first.Settle(1); first.Quota(); first.Exit(nil) })
		}
		wg.Wait()
		g.hold("r") // most likely in the same record
		first.Exit(&errDown)
		g.refusal("r")
		stats := g.Snapshot().Resource("r")
		assert.Equal(t, []uint64{1, 0}, []uint64{stats.Succeeded, stats.Failed})
	}, weir.Flow("r").Concurrency(1))
}

func TestPanicAndGoexitAreFailuresAndGoOn(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		assert.PanicsWithValue(t, "boom", func() {
			var err error
			defer g.hold("r").Exit(&err)
			panic("boom")
		})
		for _, leave := range []func(){runtime.Goexit, func() { panic("boom") }} {
			for _, call := range []func(){
				func() {
					_, _ = weir.Do(t.Context(), g.Guard, "r", func(context.Context) (int, error) { leave(); return 0, nil })
				},
				func() {
					_, _ = weir.Wrap(g.Guard, "r", func(context.Context, int) (int, error) { leave(); return 0, nil }).Call(t.Context(), 0)
				},
			} {
				var wg sync.WaitGroup
				wg.Add(1)
				go func() {
					defer wg.Done()
					defer func() { _ = recover() }()
					call()
					t.Error("the call returned")
				}()
				wg.Wait()
			}
		}
		assert.EqualValues(t, 5, g.Snapshot().Resource("r").Failed)
	}, weir.Flow("r").Concurrency(1))
}

func TestWrapFallsBackOnRefusalsOnlyUnlessAsked(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		nested := &weir.BlockError{}
		f := weir.Wrap(g.Guard, "r", func(_ context.Context, name string) (string, error) {
			return "real", map[string]error{"fails": errDown, "nested": nested}[name]
		}).Param("user", func(name string) string { return name }).
			Fallback(func(context.Context, string, error) (string, error) { return "fallback", nil })
		for _, c := range []struct {
			f        *weir.Func[string, string]
			in, want string
			err      error
		}{
			{f, "a", "real", nil}, {f, "a", "real", nil}, {f, "a", "fallback", nil}, {f, "nested", "fallback", nil},
			{f.FallbackOnFailure(), "fails", "fallback", nil}, {f, "fails", "real", errDown},
		} {
			out, err := c.f.Call(t.Context(), c.in)
			assert.Equal(t, c.want, out)
			assert.Equal(t, c.err, err)
		}
		assert.EqualValues(t, 2, g.Snapshot().Resource("r").Failed)
	}, weir.Hotspot("r", "user").TokenBucket(2, day))
}

func TestSettle(t *testing.T) {
	eachLimit(t, func(t *testing.T, algorithm string, rule limitRule) {
		if algorithm == "concurrency" {
			return
		}
		guarded(t, func(t *testing.T, g subject) {
			used := func(entry weir.Entry) []int {
				quotas := entry.AppendQuotas(nil)
				return []int{quotas[0].Used + quotas[1].Used - 1, len(quotas)}
			}
			entry := g.hold("r", weir.Cost(60))
			entry.Settle(-5)
			entry.Settle(20)
			entry.Settle(0)
			assert.Equal(t, []int{20, 2}, used(entry))
			entry.Exit(nil)

			time.Sleep(day)
			entry = g.hold("r", weir.Cost(0))
			entry.Settle(150)
			assert.Equal(t, []int{150, 2}, used(entry))
			assert.False(t, g.refusal("r", weir.Cost(0)).Never)
		}, rule(100, time.Hour, 0), weir.Flow("r").TokenBucket(5, time.Hour).PerCall().Named("calls"))
	})
}

func TestQuotaUsageAndReset(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		ctx := weir.ContextWithParams(weir.ContextWithParams(t.Context(), user("a")), weir.Param("plan", "pro"))
		time.Sleep(time.Hour)
		entry, err := g.Entry(ctx, "GET /x", weir.Cost(2))
		require.NoError(t, err)
		quota, ok := weir.EntryFrom(entry.Context(ctx)).Quota()
		require.True(t, ok)
		assert.Equal(t, []any{"daily", 3, 1, 23 * time.Hour}, []any{quota.Rule, quota.Limit, quota.Remaining, quota.Reset})

		refused, err := g.Entry(ctx, "GET /y", weir.Cost(2))
		require.Error(t, err)
		again, _ := refused.Quota()
		assert.Equal(t, quota, again)
		again, err = g.Usage(t.Context(), "daily", "", user("a"))
		require.NoError(t, err)
		assert.Equal(t, quota, again)

		_, err = g.Entry(ctx, "GET /y", user("b"), weir.Cost(3))
		require.NoError(t, err, "the call's own param wins")
		require.NoError(t, g.Reset(ctx, "daily", ""))
		assert.Equal(t, 1, g.passes(5, "GET /x", user("a")))

		assert.ErrorContains(t, g.Reset(t.Context(), "daily", ""), `needs the param "user"`)
		assert.ErrorContains(t, g.Reset(ctx, "weekly", ""), "no flow or hotspot rule")
		assert.ErrorContains(t, g.Reset(ctx, "routes", ""), "say which")
		assert.ErrorContains(t, g.Reset(ctx, "routes", "job"), "does not cover")
	},
		weir.Hotspot("/*", "user").FixedWindow(1, day).LimitBy("plan", map[string]int{"pro": 3}).Shared().Named("daily"),
		weir.Flow("/*").TokenBucket(100, time.Second).Named("routes"))
}

func TestLongLivedCallIsNotSlow(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		entry := g.hold("r")
		entry.LongLived()
		time.Sleep(time.Hour)
		entry.Exit(nil)
		assert.Zero(t, g.Snapshot().Resource("r").Latency.Count)
		assert.Equal(t, 1, g.passes(1, "r"))
	}, weir.Breaker("r").SlowRatio(0.1, time.Second).MinCalls(1))
}

func TestSettleRefundsBehindADebtOrAQueue(t *testing.T) {
	for _, rule := range []limitRule{algorithmsOf(weir.Flow("r"))["token bucket"], algorithmsOf(weir.Hotspot("r", "user"))["token bucket"]} {
		guarded(t, func(t *testing.T, g subject) {
			large, small := g.hold("r", weir.Cost(800)), g.hold("r", weir.Cost(200))
			small.Settle(201)
			waiter := g.waiter(t.Context(), "r", weir.Cost(9))
			large.Settle(100)
			assert.NoError(t, <-waiter)
			quota, _ := large.Quota()
			assert.Equal(t, 690, quota.Remaining)
		}, rule(1000, time.Hour, time.Hour))
	}
}

func TestOperatorsNameARouteAsRulesDo(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		g.passes(1, "POST /login", user("a"))
		quota, err := g.Usage(t.Context(), "lockout", "", user("a"))
		require.NoError(t, err)
		assert.Zero(t, quota.Remaining)
		require.NoError(t, g.Reset(t.Context(), "lockout", "/login", user("a")))
		assert.Equal(t, 2, g.passes(3, "POST /login", user("a"))+g.passes(3, "GET /login", user("a")))
		_, err = g.Usage(t.Context(), "lockout", "/login", user("a"))
		assert.ErrorContains(t, err, "several methods")
		require.NoError(t, g.ForceBreaker("/login", breaker.ForcedOpen))
		assert.Equal(t, weir.ReasonBreaker, g.refusal("POST /login").Reason)
	}, weir.Hotspot("/login", "user").TokenBucket(1, day).Named("lockout"), weir.Breaker("/login").ErrorCount(1))
}
