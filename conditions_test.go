package weir_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/rule"
)

func onPlan(name string) weir.CallOption { return weir.Param("plan", name) }

func fromIP(address string) weir.CallOption { return weir.Param("ip", address) }

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

// modelMatches is the manual's account of one listed value.
func modelMatches(listed, value string) bool {
	if listed == "" || value == "" {
		return listed == value
	}
	if prefix, err := netip.ParsePrefix(listed); err == nil {
		addr, err := netip.ParseAddr(value)
		return err == nil && prefix.Contains(addr.Unmap())
	}
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(listed), `\*`, ".*") + "$").MatchString(value)
}

func modelApplies(s rule.Scope, call map[string][]string) bool {
	matching := func(param string, listed []string) (n int) {
		for _, value := range call[param] {
			if slices.ContainsFunc(listed, func(l string) bool { return modelMatches(l, value) }) {
				n++
			}
		}
		return n
	}
	for param, listed := range s.When {
		if matching(param, listed) == 0 {
			return false
		}
	}
	for param, listed := range s.Unless {
		if matching(param, listed) == len(call[param]) {
			return false
		}
	}
	return true
}

func TestConditionsAgreeWithAModel(t *testing.T) {
	params := []string{"a", "b", "ip"}
	text := []string{"", "x", "xy", "yx", "xyx", "10.1.2.3"}
	patterns := []string{"", "*", "x", "xy", "x*", "*x", "x*x", "*y*", "10.0.0.0/8"}
	listed := map[string][]string{"a": patterns, "b": patterns, "ip": {"", "*", "10.0.0.0/8", "10.1.0.0/16", "192.0.2.0/24", "2001:db8::/32"}}
	given := map[string][]string{"a": text, "b": text, "ip": {"", "10.1.2.3", "10.200.0.1", "::ffff:192.0.2.1", "2001:db8::1", "8.8.8.8"}}
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		conditions := func() rule.Conditions {
			c := rule.Conditions{}
			for range rng.IntN(3) {
				param := pick(rng, params)
				c[param] = append(c[param], pick(rng, listed[param]))
			}
			return c
		}
		var rules weir.Rules
		for i := range 1 + rng.IntN(8) { // both sides of the bound on cached variants
			scope := rule.Scope{Name: fmt.Sprint(i), Resource: "r", When: conditions(), Unless: conditions(), Shadow: rng.IntN(5) == 0}
			rules.Flow = append(rules.Flow, flow.Rule{Scope: scope, Spec: flow.Spec{Limit: 5 + rng.IntN(40), Per: day, Algorithm: flow.SlidingLog}})
		}
		s, want := newSubject(t, weir.WithRules(rules)), make([]weir.Decisions, len(rules.Flow))
		for range 60 {
			call, ctx := map[string][]string{}, t.Context()
			var opts []weir.CallOption
			for _, param := range params {
				call[param] = []string{pick(rng, given[param])}
				switch rng.IntN(4) {
				case 0:
					ctx = weir.ContextWithParams(ctx, weir.Param(param, call[param][0]))
					continue
				case 1:
					call[param] = append(call[param], pick(rng, given[param]))
				}
				opts = append(opts, weir.ParamValues(param, call[param]))
			}
			admitted := true
			for i, r := range rules.Flow {
				admitted = admitted && (r.Shadow || !modelApplies(r.Scope, call) || int(want[i].Passed) < r.Limit)
			}
			for i, r := range rules.Flow {
				if admitted && modelApplies(r.Scope, call) {
					want[i].Passed++
				}
			}
			entry, err := s.Entry(ctx, "r", opts...)
			entry.Exit(nil)
			require.Equal(t, admitted, err == nil, "seed %d: %v under %+v", seed, call, rules.Flow)
		}
		snapshot := s.Snapshot()
		for i, r := range rules.Flow {
			got := snapshot.Rule(r.Name)
			require.Equal(t, want[i].Passed, got.Passed, "seed %d, rule %d", seed, i)
			require.EqualValues(t, max(0, int(want[i].Passed)-r.Limit), got.Shadowed, "seed %d, rule %d", seed, i)
		}
		require.Zero(t, snapshot.Resource("r").InFlight)
	}
}

func TestEachKindObeysItsConditions(t *testing.T) {
	never := func(context.Context, weir.Call) weir.Verdict { return weir.Verdict{Refuse: weir.ClassDenied} }
	for name, opt := range map[string]weir.Option{
		"flow":    weir.WithRules(weir.Flow("r").TokenBucket(0, day).When("plan", "free")),
		"hotspot": weir.WithRules(weir.Hotspot("r", "user").Concurrency(0).Unless("plan", "pro")),
		"access":  weir.WithRules(weir.Access("r", "user").Allow("root").When("plan", "f*")),
		"check":   weir.WithChecks(weir.Check("r", "never", never).Unless("plan", "pro")),
	} {
		s := newSubject(t, opt)
		assert.Zero(t, s.passes(1, "r", onPlan("free")), name)
		assert.Equal(t, 1, s.passes(1, "r", onPlan("pro")), name)
	}

	guarded(t, func(t *testing.T, s subject) {
		for range 5 {
			require.NoError(t, s.try("r", errDown, onPlan("pro")))
		}
		require.NoError(t, s.try("r", errDown, onPlan("free")), "others' failures count for nothing")
		assert.Equal(t, weir.ReasonBreaker, s.refusal("r", onPlan("free")).Reason)
		assert.Equal(t, 1, s.passes(1, "r", onPlan("pro")))
	}, weir.Breaker("r").ConsecutiveErrors(1).When("plan", "free"))

	guarded(t, func(t *testing.T, s subject) {
		s.passes(3, "r", onPlan("pro"))
		s.passes(2, "r", onPlan("free"))
		assert.EqualValues(t, 2, s.Snapshot().Rule("shed").Passed)
	}, weir.Adaptive("r").Named("shed").Unless("plan", "pro"))

	guarded(t, func(t *testing.T, s subject) {
		call := func(plan string) (attempts int, timed bool) {
			_, _ = weir.Do(t.Context(), s.Guard, "r", func(ctx context.Context) (int, error) {
				attempts++
				_, timed = ctx.Deadline()
				return 0, errDown
			}, onPlan(plan))
			return attempts, timed
		}
		for plan, want := range map[string]string{"pro": "4 false", "free": "2 true", "bulk": "1 false"} {
			assert.Equal(t, want, fmt.Sprint(call(plan)), plan)
		}
	}, weir.Retry("r").Attempts(2).Unless("plan", "bulk").Unless("plan", "pro"), weir.Retry("r").Attempts(4).When("plan", "pro"),
		weir.Timeout("r", time.Second).When("plan", "free"))
}

func TestARetryRuleWithConditionsWinsOverOneWithout(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		attempts := 0
		_, _ = weir.Do(t.Context(), s.Guard, "r", func(context.Context) (int, error) { attempts++; return 0, errDown }, onPlan("bulk"))
		assert.Equal(t, 1, attempts)
	}, weir.Retry("r").Attempts(3), weir.Retry("r").Attempts(1).When("plan", "bulk"))
}

func TestQuotasAndPausesLeaveOutASkippedRule(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		entry := s.hold("r", onPlan("free"))
		quotas := entry.AppendQuotas(nil)
		require.Len(t, quotas, 1)
		assert.Equal(t, "free", quotas[0].Rule)
		entry.PushBack(weir.ClassQuota, time.Minute)
		entry.Exit(nil)
		assert.Equal(t, time.Minute, s.refusal("r", onPlan("free")).RetryAfter)
		assert.Equal(t, 1, s.passes(1, "r", onPlan("pro")))
	}, weir.Flow("r").Named("free").TokenBucket(10, day).When("plan", "free"), weir.Flow("r").Named("pro").TokenBucket(5, day).When("plan", "pro"))
}

func TestParentIsTheResourceOfTheCallAround(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		var under func(ctx context.Context, chain ...string) error
		under = func(ctx context.Context, chain ...string) error {
			_, err := weir.Do(ctx, s.Guard, chain[0], func(ctx context.Context) (int, error) {
				if len(chain) == 1 {
					return 0, nil
				}
				return 0, under(ctx, chain[1:]...)
			})
			return err
		}
		ctx := t.Context()
		require.ErrorIs(t, under(ctx, "report", "db"), weir.ErrBlocked)
		require.ErrorIs(t, under(ctx, "GET /export", "db"), weir.ErrBlocked)
		require.NoError(t, under(ctx, "checkout", "db"))
		require.NoError(t, under(ctx, "report", "cache", "db"))
		require.NoError(t, under(ctx, "db"))
		require.NoError(t, under(weir.ContextWithParams(ctx, weir.Param("parent", "mine")), "report", "db"), "the program's own wins")

		report := s.hold("report")
		marked := report.Context(ctx)
		require.ErrorIs(t, under(marked, "db"), weir.ErrBlocked)
		report.Exit(nil)
		require.NoError(t, under(marked, "db"))
	}, weir.Flow("db").TokenBucket(0, day).When("parent", "report", "/export"))
}

func TestAConditionReadsTheMethodAndTheWildcardsOfAPath(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		for request, passes := range map[string]int{"GET /users/7": 0, "HEAD /users/7": 0, "POST /users/7": 1, "GET /users/me": 1} {
			method, path, _ := strings.Cut(request, " ")
			assert.Equal(t, passes, s.passes(1, "/", weir.AtPath(method, path)), request)
		}
	}, weir.Flow("/users/{id}").TokenBucket(0, day).When("method", "get").Unless("path:id", "me"))
}

func TestDefaultNamesTellConditionsApart(t *testing.T) {
	base := weir.Flow("r").TokenBucket(1, time.Second)
	name := func(r weir.Rule) string {
		rules, err := weir.Collect(r)
		require.NoError(t, err)
		return rules.Flow[0].ID()
	}
	assert.Equal(t, "flow:r:token-bucket:1s", name(base))
	assert.Equal(t, "flow:r:token-bucket:1s:if-81685a685d55", name(base.When("plan", "free")), "a store's keys go by it")
	assert.Equal(t, name(base.When("a", "x", "y").When("b", "z")), name(base.When("b", "z").When("a", "y").When("a", "x")))
	_, err := weir.Collect(base, base.When("a", "x"), base.Unless("a", "x"), base.When("a", "y"), base.When("a", "x", "y"), base.When("a", "x y"), base.When("b", "x"))
	require.NoError(t, err)
}

func TestDefaultNamesHoldNothingOfASecret(t *testing.T) {
	base := weir.Flow("r").TokenBucket(1, time.Second)
	for _, param := range []string{"header:X-Token", "cookie:pass", "query:key"} {
		_, err := weir.Collect(base.Unless(param, "hunter2"), base.Unless(param, "swordfish", "key-*", "10.0.0.1"))
		require.ErrorContains(t, err, "name one of them, as a default name leaves out the values", param)
		_, err = weir.Collect(base.When(param, "hunter2"), base.When(param, ""), base.When(param, "*"), base.When(param, "", "hunter2"))
		require.NoError(t, err, "whether a param is there is no secret")
	}
}

func TestBadConditionsAreFaults(t *testing.T) {
	base := weir.Flow("r").TokenBucket(1, time.Second)
	for want, r := range map[string]weir.Rule{
		`when has no value for "plan"`:            base.When("plan"),
		`unless has "10.*", want an address`:      base.Unless("ip", "10.*"),
		`when has "10.0.0/8", want an address`:    base.When("header:X-Real-Ip", "10.0.0/8"),
		`want "header:X-Plan", with no space`:     base.When("header: X-Plan", "free"),
		`when is "", want 1 to`:                   base.When("", "free"),
		`want at most 1000 patterns`:              base.When("a", slices.Repeat([]string{"x*"}, 1001)...),
		`write unless: {ip: ["10.0.0.0/8"]}`:      base.Except("10.0.0.0/8"),
		`when has the param " plan", want no spa`: base.When(" plan", "free"),
	} {
		_, err := weir.Collect(r)
		assert.ErrorContains(t, err, want)
	}
}

func TestAConditionOnAParamThatNoCallHasIsWarnedOf(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		s.passes(99, "r")
		require.Empty(t, s.Snapshot().Warnings, "the key of a rule that is skipped is not missed")
		s.passes(1, "r")
		require.Len(t, s.Snapshot().Warnings, 1)
		assert.Contains(t, s.Snapshot().Warnings[0].Problem, `none of 100 calls to "r" had the param "plan"`)
		s.passes(1, "r", onPlan("pro"))
		assert.Empty(t, s.Snapshot().Warnings)
	}, weir.Hotspot("r", "user").TokenBucket(1, day).When("plan", "free"))
}

func TestLimitersObeyConditionsOrRefuseThem(t *testing.T) {
	l, err := weir.NewLimiter(weir.Flow("r").TokenBucket(1, day).Unless("plan", "pro"))
	require.NoError(t, err)
	defer l.Close()
	assert.Equal(t, []bool{true, true, false, true}, []bool{l.Allow(onPlan("pro")), l.Allow(), l.Allow(), l.Allow(onPlan("pro"))})

	_, err = weir.NewLimiter(weir.Flow("r").Concurrency(1).When("plan", "free"))
	require.ErrorContains(t, err, "without When or Unless")
	scope := rule.Scope{When: rule.Conditions{"plan": {"free"}}}
	_, err = hotspot.NewLimiter(hotspot.Rule{Scope: scope, Spec: flow.Spec{Limit: 1, Per: day}})
	require.ErrorContains(t, err, "when is set, want none")
	_, err = breaker.New(breaker.Rule{Scope: scope, ErrorCount: new(1)})
	require.ErrorContains(t, err, "when is set, want none")
	_, err = adaptive.New(adaptive.Rule{Scope: scope})
	require.ErrorContains(t, err, "when is set, want none")
}
