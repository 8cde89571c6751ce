//go:build !race

package weir_test

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
)

func TestAdmittedCallAllocatesNothing(t *testing.T) {
	eachLimit(t, func(t *testing.T, algorithm string, rule limitRule) {
		cost := 1
		if algorithm == "leaky bucket" {
			cost = 0
		}
		g := newSubject(t, weir.WithRules(rule(1e9, time.Second, 0), fragile,
			weir.Access("r", "ip").Deny("10.0.0.0/8"), weir.Hotspot("r", "ip").TokenBucket(1e9, time.Second)))
		ctx, ip := t.Context(), weir.Param("ip", "2001:db8::1")
		wrapped := weir.Wrap(g.Guard, "r", func(context.Context, int) (int, error) { return 0, nil }).With(weir.Cost)
		assert.Zero(t, testing.AllocsPerRun(1000, func() {
			g.passes(1, "r", user("a"), ip, weir.Cost(cost))
			_, _ = weir.Do(ctx, g.Guard, "r", func(context.Context) (int, error) { return 0, nil }, ip, weir.Cost(cost))
			_, _ = wrapped.Call(ctx, cost)
		}))
		assert.EqualValues(t, 3003, g.Snapshot().Resource("r").Succeeded)
	})
}

func TestConditionsAndJoinedKeysAllocateNothing(t *testing.T) {
	for _, c := range conditionCosts() {
		assert.Zero(t, testing.AllocsPerRun(1000, c.call(t)), c.name)
	}
	g := newSubject(t, weir.WithRules(weir.Hotspot("r", "ip", "user").TokenBucket(1e9, time.Second).When("plan", "free")))
	ctx := weir.ContextWithParams(t.Context(), user("a,b"), onPlan("free"))
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		entry, _ := g.Entry(ctx, "r", fromIP("2001:db8::1"))
		entry.Exit(nil)
	}))
}

func TestAKeyAddsNoAllocationUnderExact(t *testing.T) {
	allocations := func(ip string, params ...string) float64 {
		r := weir.Hotspot("r", "ip", params...).TokenBucket(1e9, time.Second).Cluster(cluster.Exact)
		g := newSubject(t, weir.WithStore(memstore.New(), cluster.WithTimeout(time.Minute)), weir.WithRules(r))
		return testing.AllocsPerRun(1000, func() { g.passes(1, "r", fromIP(ip), user("user-123456")) })
	}
	plain := allocations("203.0.113.77")
	assert.Equal(t, plain, allocations("203.0.113.77", "user"))
	assert.Equal(t, plain, allocations("2001:db8::1"))
}

func TestRefusalAllocatesAtMostOnce(t *testing.T) {
	g := newSubject(t, weir.WithRules(weir.Flow("r").TokenBucket(0, day)))
	assert.LessOrEqual(t, testing.AllocsPerRun(1000, func() { _, _ = g.Entry(t.Context(), "r") }), 1.0)
}

func heapGrowth(fill func()) float64 {
	live := func() float64 {
		runtime.GC()
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	before := live()
	fill()
	return live() - before
}

func TestMemoryForEachKey(t *testing.T) {
	for _, keys := range []int{10_000, 77_000, 300_000} {
		g, padding := newSubject(t, weir.WithRules(weir.Hotspot("r", "user").TokenBucket(2, day))), strings.Repeat("x", 500)
		grown := heapGrowth(func() {
			for i := range keys {
				g.passes(1, "r", user(padding+strconv.Itoa(i)))
			}
		})
		assert.LessOrEqual(t, grown/float64(keys), 64.0, "%d keys", keys)
	}
}

func TestMemoryIsBoundedUnderAFloodOfNames(t *testing.T) {
	g := newSubject(t, weir.WithRules(weir.Flow("/user/*").TokenBucket(1, day), weir.Breaker("*").ErrorCount(5)))
	assert.Less(t, heapGrowth(func() {
		for i := range 200_000 {
			g.passes(1, "/user/"+strconv.Itoa(i))
		}
	}), 40e6)
	g.set(weir.Flow("new").TokenBucket(2, day))
	assert.Equal(t, 2, g.passes(5, "new"))
}

func TestChecksAndHooksAllocateNothing(t *testing.T) {
	s := newSubject(t, weir.WithChecks(weir.Check("r", "a", refuseUser("bob", weir.Verdict{Refuse: weir.ClassDenied}))),
		weir.WithHook(weir.Hook{OnDecision: func(context.Context, weir.Decision) {}, OnExit: func(context.Context, weir.Result) {}}))
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		entry, _ := s.Entry(context.Background(), "r", user("alice"))
		entry.Exit(nil)
	}))
}

func TestFirstAttemptThatSucceedsAllocatesNothing(t *testing.T) {
	s := newSubject(t, weir.WithRules(weir.Retry("r"), weir.Breaker("r").Adaptive(), weir.Hotspot("r", "user").TokenBucket(1e9, time.Second)))
	wrapped := weir.Wrap(s.Guard, "r", func(context.Context, string) (int, error) { return 0, nil }).With(user)
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		_, _ = weir.Do(t.Context(), s.Guard, "r", func(context.Context) (int, error) { return 0, nil }, user("a"))
		_, _ = wrapped.Call(t.Context(), "a")
	}))
}

func TestQuotasAndBansAllocateNothing(t *testing.T) {
	h := weir.Hotspot("r", "user").LimitFrom("quota").BanFor(time.Hour)
	g := newSubject(t, weir.WithRules(h.TokenBucket(1e6, time.Second).Burst(1e6), h.Calendar(1e9, weir.Month)))
	assert.Equal(t, 1, g.passes(2, "r", user("banned"), weir.Param("quota", "1")))
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		for _, quota := range [...]string{"1000000", "2000000", "none"} {
			g.passes(1, "r", user("a"), weir.Param("quota", quota))
		}
	}))
	assert.EqualValues(t, 3004, g.Snapshot().Resource("r").Succeeded)
}
