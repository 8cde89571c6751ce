package weir_test

import (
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
	"github.com/weir-go/weir/rule"
)

func TestBadRulesNameRuleFieldAndRange(t *testing.T) {
	bucket := weir.Flow("r").TokenBucket(1, time.Second)
	for want, r := range map[string]weir.Rule{
		`rule "flow::token-bucket:1s": resource is "", want 1 to 1024 bytes`: weir.Flow("").TokenBucket(1, time.Second),
		`algorithm is missing, want one of`:                                  weir.Flow("r"),
		`algorithm is both token-bucket:1s and concurrency`:                  bucket.Concurrency(3),
		`per is 0s, want 1µs to 3660d`:                                       weir.Flow("r").SlidingLog(1, 0),
		`rule "n": burst is 0, want 1 to`:                                    bucket.Burst(0).Named("n"),
		`burst is set, want it only with token-bucket`:                       weir.Flow("r").FixedWindow(1, day).Burst(2),
		`max_wait is -1ns, want 0s to 366d`:                                  bucket.MaxWait(-1),
		`on_store_failure is set, want it only with cluster`:                 bucket.OnStoreFailure(rule.Admit),
		`only token-bucket and fixed-window can be leased`:                   weir.Flow("r").SlidingLog(1, day).Cluster(rule.Leased),
		`cluster is split, want exact`:                                       weir.Hotspot("r", "p").Concurrency(1).Cluster(rule.Split),
		`overrides is -2, want 0 to`:                                         weir.Hotspot("r", "p").Concurrency(1).Override("v", -2),
		`max_keys is 0, want 1 to`:                                           weir.Hotspot("r", "p").Concurrency(1).MaxKeys(0),
		`want at least one of error_ratio`:                                   weir.Breaker("r"),
		`error_ratio is NaN, want above 0 and at most 1`:                     weir.Breaker("r").ErrorRatio(math.NaN()),
		`max_open_for is 1s, want 5s to`:                                     fragile.MaxOpenFor(time.Second),
		`deny has "10.0.0.0/33", want an address or a CIDR range`:            weir.Access("r", "ip").Deny("10.0.0.0/33"),
		`allow is empty, want at least one value`:                            weir.Access("r", "ip").Allow().Deny("::1"),
		`max_cpu is 80, want above 0 and at most 1`:                          weir.Adaptive("*").MaxCPU(80),
	} {
		_, err := weir.New(weir.WithRules(r))
		require.ErrorContains(t, err, want)
		faults, _ := errors.AsType[rule.Faults](err)
		assert.Len(t, faults, 1, want)
	}
}

func TestAllFaultsAtOnceAndTheOldRulesStay(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		roomy := weir.Flow("r").TokenBucket(100, day)
		err := g.SetRules(roomy, roomy, weir.Breaker("b").ErrorRatio(2).Probes(0))
		faults, _ := errors.AsType[rule.Faults](err)
		assert.Len(t, faults, 3)
		assert.Error(t, g.SetRules(nil))
		assert.Equal(t, 1, g.passes(5, "r"))
	}, weir.Flow("r").TokenBucket(1, day))
}

func TestBuildersAreSafeToReuse(t *testing.T) {
	base := weir.Hotspot("*", "user").TokenBucket(1, day).Override("a", 2).Except("x", "y", "z")
	first, second := base.Override("b", 3).Except("1").Named("first"), base.Override("a", 4).Except("2").Named("second")
	rules, err := weir.Collect(base, first, second)
	require.NoError(t, err)
	for i, want := range []map[string]int{{"a": 2}, {"a": 2, "b": 3}, {"a": 4}} {
		assert.Equal(t, want, rules.Hotspot[i].Overrides)
	}
	assert.Equal(t, []string{"x", "y", "z", "1"}, rules.Hotspot[1].Except)
}

func TestGuardKeepsItsOwnCopy(t *testing.T) {
	rules, err := weir.Collect(weir.Flow("r").TokenBucket(5, day).Burst(1))
	require.NoError(t, err)
	guarded(t, func(t *testing.T, g subject) {
		*rules.Flow[0].Burst = 3
		*g.Source(weir.CodeSource).Rules().Flow[0].Burst = 4
		assert.Equal(t, 1, g.passes(5, "r"))
		g.set(rules)
		assert.Equal(t, 2, g.passes(5, "r"))
	}, rules)
}

func TestChangeKeepsWhatWasUsed(t *testing.T) {
	other := weir.Flow("r").TokenBucket(1e6, time.Second)
	eachLimit(t, func(t *testing.T, algorithm string, rule limitRule) {
		if algorithm == "leaky bucket" || algorithm == "concurrency" {
			return
		}
		guarded(t, func(t *testing.T, g subject) {
			handle := g.Resource("r")
			g.passes(8, "r")
			g.set(other, rule(10, day, 0))
			assert.Equal(t, 2, g.passes(5, "r"))
			_, err := handle.Entry(t.Context())
			require.Error(t, err)
			g.set(rule(1000, day, 0))
			_, err = handle.Entry(t.Context())
			require.NoError(t, err)
			assert.Equal(t, 989, g.passes(2000, "r"))
		}, rule(10, day, 0), other)
	})
}

func TestShadowAndDisabledKeepStateAndCounts(t *testing.T) {
	r := weir.Flow("r").TokenBucket(3, day).Named("n")
	guarded(t, func(t *testing.T, g subject) {
		g.passes(2, "r")
		g.set(r.Disabled())
		assert.Equal(t, 10, g.passes(10, "r"))
		g.set(r)
		assert.Equal(t, 1, g.passes(3, "r"))
		assert.Equal(t, weir.Decisions{Passed: 3, Refused: 2}, g.Snapshot().Rule("n").Decisions)
		g.set()
		g.set(r)
		assert.Equal(t, 3, g.passes(5, "r"), "a rule that was removed starts afresh")
	}, r.Shadow())
}

func TestNoCallSlipsBetweenTwoStrictSets(t *testing.T) {
	a, b := weir.Flow("*").Named("a"), weir.Hotspot("*", "user").Named("b")
	sets := [][]weir.Rule{
		{a.TokenBucket(0, day), b.TokenBucket(1e6, day)},
		{a.TokenBucket(1e6, day), b.TokenBucket(0, day)},
		{weir.Access("*", "user").Allow("nobody")},
	}
	guarded(t, func(t *testing.T, g subject) {
		var done atomic.Bool
		var wg sync.WaitGroup
		for _, resource := range []string{"x", "y"} {
			wg.Go(func() {
				for !done.Load() {
					assert.Zero(t, g.passes(10, resource))
				}
			})
		}
		for i := range 600 {
			g.set(sets[i%3]...)
		}
		done.Store(true)
		wg.Wait()
	}, sets[0]...)
}

func TestSourcesReplaceOnlyTheirOwn(t *testing.T) {
	code := weir.Flow("code").TokenBucket(0, day)
	guarded(t, func(t *testing.T, g subject) {
		var events []weir.Event
		g.Subscribe(func(e weir.Event) { events = append(events, e) }, weir.EventRules)
		file := g.Source("file")
		require.NoError(t, file.Set("v1", weir.Flow("file").TokenBucket(0, day)))
		assert.ErrorContains(t, file.Set("v2", code), `is also used in source "code"`)
		g.set()
		assert.Equal(t, []int{1, 0}, []int{g.passes(1, "code"), g.passes(1, "file")})

		status := g.Snapshot().Sources[1]
		assert.Equal(t, "v1", status.Version)
		synctest.Wait()
		require.Len(t, events, 3)
		assert.Equal(t, status.Error, events[1].Error)

		require.NoError(t, g.Close())
		assert.ErrorIs(t, g.SetRules(), weir.ErrClosed)
		assert.Zero(t, g.passes(1, "file"))
	}, code)
}
