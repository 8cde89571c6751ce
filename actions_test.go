package weir_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/audit"
)

// shift is an operator, and two instances that have the same rules in their code.
type shift struct {
	*testing.T
	store cluster.Store
	desk  *action.Desk
	rules []weir.Rule
	a, b  subject
}

func onShift(t *testing.T, test func(shift), rules ...weir.Rule) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.New()
		s := shift{T: t, store: store, desk: action.NewDesk(store, nil), rules: rules}
		s.a, s.b = s.join("a"), s.join("b")
		test(s)
	})
}

func (s shift) join(id string) subject {
	return newSubject(s.T, weir.WithStore(s.store, cluster.WithID(id)), weir.WithRules(s.rules...))
}

func (s shift) take(o action.Order) action.Outcome {
	s.Helper()
	began := time.Now()
	outcome, err := s.desk.Take(s.Context(), audit.Signature{Author: "ann", Note: "why"}, o)
	require.NoError(s, err)
	assert.Less(s, time.Since(began), time.Second)
	return outcome
}

func (s shift) undo(o action.Outcome) {
	s.Helper()
	_, err := s.desk.Undo(s.Context(), audit.Signature{}, o.Action.ID)
	require.NoError(s, err)
}

func (s shift) look(about action.Subject) action.Finding {
	s.Helper()
	outcome, err := s.desk.Look(s.Context(), about)
	require.NoError(s, err)
	require.Len(s, outcome.Findings, 1)
	return outcome.Findings[0]
}

func keyed(rule, param, value string) action.Subject {
	return action.Subject{Rule: rule, Params: map[string]string{param: value}}
}

func eachPlace(t *testing.T, rule weir.HotspotBuilder, test func(s shift, local bool)) {
	t.Run("local", func(t *testing.T) { onShift(t, func(s shift) { test(s, true) }, rule) })
	t.Run("cluster", func(t *testing.T) { onShift(t, func(s shift) { test(s, false) }, rule.Cluster(cluster.Exact)) })
}

func TestLookUpAndResetAKeyOnEveryResourceAndInstance(t *testing.T) {
	eachPlace(t, weir.Hotspot("api/*", "user").SlidingLog(3, time.Hour).Named("quota"), func(s shift, local bool) {
		s.a.passes(5, "api/x", user("ann"))
		s.b.passes(1, "api/y", user("ann"))
		s.b.passes(3, "api/y", user("bob"))
		found := s.look(keyed("", "user", "ann"))
		require.Len(s, found.Usage, 2)
		want := action.Usage{Resource: "api/x", Local: local, Limit: 3, Per: "1h", Used: 3, Reset: found.Usage[0].Reset}
		if local {
			want.Instance = "a"
		}
		assert.Equal(s, want, found.Usage[0])
		assert.InDelta(s, 3600, want.Reset, 1)
		assert.Equal(s, []action.Refusal{{Time: found.Refusals[0].Time, Resource: "api/x", Calls: 2, Instance: "a"}}, found.Refusals)

		reset := s.take(action.Order{Kind: action.Reset, Subject: keyed("quota", "user", "ann")})
		assert.Equal(s, []action.FieldChange{{Field: "used", From: "4", To: "0"}}, reset.Record.Changes)
		assert.Equal(s, 3, s.a.passes(5, "api/x", user("ann")))
		assert.Equal(s, 3, s.b.passes(5, "api/y", user("ann")))
		assert.Zero(s, s.b.passes(1, "api/y", user("bob")))
	})
}

func TestAKeysOwnLimitKeepsItsUseAndOutlastsARestart(t *testing.T) {
	eachPlace(t, weir.Hotspot("api", "ip").SlidingLog(3, time.Hour).Override("2001:db8::7", 4).Named("quota"), func(s shift, _ bool) {
		ip := weir.Param("ip", "2001:db8::1")
		assert.Equal(s, 4, s.a.passes(9, "api", ip))
		raised := s.take(action.Order{Kind: action.Limit, Subject: keyed("quota", "ip", "2001:db8::2"), Limit: new(6)})
		assert.Equal(s, 2, s.a.passes(9, "api", ip))
		assert.Equal(s, 3, s.a.passes(9, "api", weir.Param("ip", "192.0.2.1")))

		s.take(action.Order{Kind: action.Reset, Subject: keyed("quota", "ip", "2001:db8::/64")})
		assert.Equal(s, 6, s.join("new").passes(9, "api", ip))
		assert.Equal(s, map[string]int{"2001:db8::7": 4}, s.a.Source(weir.CodeSource).Rules().Hotspot[0].Overrides)

		s.undo(raised)
		s.take(action.Order{Kind: action.Reset, Subject: keyed("quota", "ip", "2001:db8::1")})
		assert.Equal(s, 4, s.a.passes(9, "api", ip))
	})
}

func TestBlockAMaskedKeyAndNoOtherWithItsMask(t *testing.T) {
	// These differ only where a mask does not look.
	token := func(middle string) weir.CallOption {
		return weir.Param("header:Key", strings.Repeat("SECRET", 20)+middle+strings.Repeat("SECRET", 20))
	}
	eachPlace(t, weir.Hotspot("api", "header:Key").TokenBucket(100, time.Second).Shadow().Named("quota"), func(s shift, _ bool) {
		s.a.passes(9, "api", token("scraper"))
		s.a.passes(2, "api", token("customer"))
		hot := s.a.Snapshot().Rule("quota").HotKeys
		require.Equal(s, hot[0].Value, hot[1].Value)
		about := action.Subject{Rule: "quota"}
		require.NoError(s, about.Key.UnmarshalText([]byte(hot[0].ID)))

		blocked := s.take(action.Order{Kind: action.Block, Subject: about, For: "1m"})
		assert.Equal(s, 2, blocked.Done)
		s.b.set(weir.Hotspot("api", "header:Key").TokenBucket(50, time.Second).Named("quota"))
		for _, instance := range []subject{s.a, s.b, s.join("new")} {
			assert.Equal(s, 1, instance.passes(1, "api", token("customer")))
			refusal := instance.refusal("api", token("scraper"))
			assert.Equal(s, weir.ClassDenied, refusal.Class())
		}
		assert.Zero(s, s.a.passes(1, "api", weir.ParamValues("header:Key", []string{"decoy", strings.Repeat("SECRET", 20) + "scraper" + strings.Repeat("SECRET", 20)})))
		stored, err := s.a.Actions().Actions().Rules(s.Context(), 0)
		require.NoError(s, err)
		assert.NotContains(s, string(stored.Data), "SECRET")

		time.Sleep(time.Minute)
		assert.Equal(s, 1, s.b.passes(1, "api", token("scraper")))
		assert.Zero(s, s.b.Snapshot().Actions.InForce)
	})
}

func TestForceBreakersAndShadowRules(t *testing.T) {
	onShift(t, func(s shift) {
		force := func(kind action.Kind, resource string) action.Outcome {
			return s.take(action.Order{Kind: kind, Subject: action.Subject{Resource: resource}})
		}
		require.Equal(s, 1, s.a.passes(1, "pay/card"))
		force(action.Open, "pay/card")
		late := newSubject(s.T, weir.WithStore(s.store))
		require.NoError(s, late.Source("file").Set("", s.rules...))
		assert.Zero(s, s.a.passes(1, "pay/card")+s.b.passes(1, "pay/card")+late.passes(1, "pay/card"))
		assert.Equal(s, 1, s.a.passes(1, "pay/bank"))

		closed := force(action.Closed, "pay/card")
		assert.Equal(s, []action.FieldChange{{Field: "breaker", From: "open", To: "closed"}}, closed.Record.Changes)
		for range 3 {
			require.NoError(s, s.a.try("pay/card", errors.New("down")))
		}
		force(action.Auto, "pay/card")
		require.NoError(s, s.a.try("pay/card", errors.New("down")))
		force(action.Auto, "pay/card")
		assert.Zero(s, s.a.passes(1, "pay/card"), "releasing a breaker that is not forced leaves it open")

		assert.Equal(s, 2, s.a.passes(3, "cart"))
		shadow := s.take(action.Order{Kind: action.Shadow, Subject: action.Subject{Rule: "cart"}})
		assert.Equal(s, 3, s.a.passes(3, "cart"))
		assert.True(s, s.a.Snapshot().Rule("cart").ShadowedByAction)
		s.undo(shadow)
		assert.Zero(s, s.a.passes(3, "cart"))
	}, weir.Breaker("pay/*").ErrorCount(1).OpenFor(time.Hour), weir.Flow("cart").SlidingLog(2, time.Hour).Named("cart"))
}

func TestAForceUnderAWildcardIsCheckedAndCanAlwaysBeUndone(t *testing.T) {
	rule := weir.Breaker("pay/*").ErrorCount(1)
	onShift(t, func(s shift) {
		order := func(kind action.Kind, resource string) action.Order {
			return action.Order{Kind: kind, Subject: action.Subject{Resource: resource}}
		}
		require.Equal(s, 1, s.a.passes(1, "pay/card"))
		_, err := s.desk.Take(s.Context(), audit.Signature{}, order(action.Open, "pay/crad"))
		assert.ErrorContains(s, err, `did you mean "pay/card"`)

		opened := s.take(order(action.Open, "pay/*"))
		_, err = s.desk.Take(s.Context(), audit.Signature{}, order(action.Auto, "pay/card"))
		assert.ErrorContains(s, err, "forced under a wider name")

		s.a.set(rule.Disabled())
		s.undo(opened)
		s.a.set(rule)
		assert.Equal(s, 1, s.a.passes(1, "pay/card"))
	}, rule)
}

func TestAnInstanceSaysWhichActionItCannotApply(t *testing.T) {
	onShift(t, func(s shift) {
		s.b.set()
		blocked := s.take(action.Order{Kind: action.Block, Subject: keyed("quota", "user", "ann")})
		assert.Equal(s, []action.Problem{{Instance: "b", Problem: `it has no rule named "quota"`}}, blocked.Problems)

		s.b.set(s.rules...)
		assert.Zero(s, s.b.passes(1, "api", user("ann")))
		s.a.set(weir.Hotspot("api", "tenant").TokenBucket(9, time.Second).Named("quota"))
		assert.Equal(s, 1, s.a.passes(1, "api", weir.Param("tenant", "ann")))
		time.Sleep(2 * time.Second)
		state, err := s.desk.State(s.Context())
		require.NoError(s, err)
		assert.Equal(s, []action.Problem{{Instance: "a", Problem: `the rule "quota" is now by tenant, and not by user`}}, state.Problems(blocked.Action.ID))
	}, weir.Hotspot("api", "user").TokenBucket(9, time.Second).Named("quota"))
}

func TestAWrongOrderSuggestsTheRightOneAndChangesNothing(t *testing.T) {
	onShift(t, func(s shift) {
		login := keyed("login", "ip", "192.0.2.1")
		for want, order := range map[string]action.Order{
			`did you mean "login"`:    {Kind: action.Reset, Subject: keyed("logni", "ip", "192.0.2.1")},
			`did you mean "ip"`:       {Kind: action.Block, Subject: keyed("login", "IP", "192.0.2.1")},
			`did you mean "payments"`: {Kind: action.Open, Subject: action.Subject{Resource: "paymnets"}},
			`did you mean "block"`:    {Kind: "blok", Subject: login},
			"needs ip=VALUE":          {Kind: action.Reset, Subject: action.Subject{Rule: "login"}},
			"add an access rule":      {Kind: action.Block, Subject: keyed("login", "ip", "10.0.0.0/8")},
			"is a mask":               {Kind: action.Block, Subject: keyed("login", "ip", "•••1a2b3c4d")},
			"has not seen this key":   {Kind: action.Block, Subject: action.Subject{Rule: "login", Key: action.KeyID{1}}},
			"counts nothing":          {Kind: action.Reset, Subject: action.Subject{Rule: "breaker:payments"}},
			"has no keys":             {Kind: action.Block, Subject: action.Subject{Rule: "cart"}},
			"want 0 to":               {Kind: action.Limit, Subject: login, Limit: new(-1)},
			"such as 15m":             {Kind: action.Block, Subject: login, For: "10"},
			"in shadow mode":          {Kind: action.Open, Subject: action.Subject{Resource: "trial"}},
		} {
			_, err := s.desk.Take(s.Context(), audit.Signature{}, order)
			assert.ErrorAs(s, err, new(action.Mistake))
			assert.ErrorContains(s, err, want)
		}
		state, err := s.desk.State(s.Context())
		require.NoError(s, err)
		assert.Empty(s, state.History)
	},
		weir.Hotspot("/login", "ip").TokenBucket(5, time.Minute).Named("login"), weir.Flow("cart").Concurrency(1).Named("cart"),
		weir.Breaker("payments").ErrorCount(1), weir.Breaker("trial").ErrorCount(1).Shadow())
}

func TestLoudCallersDoNotPushOutAQuietOnesRefusals(t *testing.T) {
	onShift(t, func(s shift) {
		s.a.passes(2, "api", user("quiet"))
		for i := range 30_000 {
			s.a.passes(1, "api", user(fmt.Sprint("loud", i%1000)))
		}
		assert.EqualValues(s, 1, s.look(keyed("quota", "user", "quiet")).Refused)
	}, weir.Hotspot("api", "user").TokenBucket(1, time.Hour).Named("quota"))
}

// forgetful is a store whose actions can be swapped for an empty list, or for none.
type forgetful struct {
	*memstore.Store
	actions atomic.Pointer[memstore.Store]
}

func (f *forgetful) Actions() cluster.RuleStore { return forgetfulActions{f.Store, f} }

type forgetfulActions struct {
	cluster.RuleStore
	f *forgetful
}

func (a forgetfulActions) RulesVersion(ctx context.Context) (cluster.Version, error) {
	if store := a.f.actions.Load(); store != nil {
		return store.RulesVersion(ctx)
	}
	return cluster.Version{}, errors.New("connection refused")
}

func (a forgetfulActions) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	return a.f.actions.Load().Rules(ctx, number)
}

func (a forgetfulActions) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	return a.f.actions.Load().PutRules(ctx, edit)
}

func TestActionsHoldAndExpireWhileTheStoreIsDownAndComeBackIfItLosesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &forgetful{Store: memstore.New()}
		store.actions.Store(memstore.New())
		s := shift{T: t, store: store, desk: action.NewDesk(store, nil), rules: []weir.Rule{weir.Hotspot("api", "user").TokenBucket(9, time.Second).Named("quota")}}
		first := s.join("first")
		s.take(action.Order{Kind: action.Block, Subject: keyed("quota", "user", "ann")})
		s.take(action.Order{Kind: action.Block, Subject: keyed("quota", "user", "bob"), For: "5s"})

		store.actions.Store(nil)
		time.Sleep(6 * time.Second)
		assert.Zero(t, first.passes(1, "api", user("ann")))
		assert.Equal(t, 1, first.passes(1, "api", user("bob")))
		assert.Contains(t, first.Snapshot().Actions.Error, "connection refused")

		store.actions.Store(memstore.New())
		time.Sleep(2 * time.Second)
		assert.Zero(t, s.join("second").passes(1, "api", user("ann")))
	})
}

func TestHotKeysAreCountedByResource(t *testing.T) {
	eachPlace(t, weir.Hotspot("api/*", "user").TokenBucket(2, time.Hour).Named("quota"), func(s shift, _ bool) {
		s.a.passes(5, "api/x", user("ann"))
		s.a.passes(1, "api/y", user("ann"))
		hot := s.a.Snapshot().Rule("quota").HotKeys
		require.Len(s, hot, 1)
		assert.ElementsMatch(s, []string{"{api/x 5 3}", "{api/y 1 0}"}, []string{fmt.Sprint(hot[0].Resources[0]), fmt.Sprint(hot[0].Resources[1])})
	})
}
