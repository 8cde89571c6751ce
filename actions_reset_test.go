package weir_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/audit"
)

func TestAMisspeltResourceIsAMistake(t *testing.T) {
	for name, rule := range map[string]weir.HotspotBuilder{
		"a pattern": weir.Hotspot("api/*", "user"), "every resource": weir.Hotspot("*", "user"),
	} {
		t.Run(name, func(t *testing.T) {
			eachPlace(t, rule.SlidingLog(3, time.Hour).Named("quota"), func(s shift, _ bool) {
				s.a.passes(3, "api/orders", user("ann"))
				about := keyed("quota", "user", "ann")
				about.Resource = "api/ordres"
				_, err := s.desk.Look(s.Context(), about)
				assert.ErrorContains(s, err, "api/orders")
				_, err = s.desk.Take(s.Context(), audit.Signature{}, action.Order{Kind: action.Reset, Subject: about})
				assert.ErrorAs(s, err, new(action.Mistake))
				assert.ErrorContains(s, err, "api/orders")
				state, err := s.desk.State(s.Context())
				require.NoError(s, err)
				assert.Empty(s, state.History)

				about.Resource = "api/orders"
				s.take(action.Order{Kind: action.Reset, Subject: about})
				s.take(action.Order{Kind: action.Reset, Subject: about}) // with nothing used
				assert.Equal(s, 3, s.a.passes(5, "api/orders", user("ann")))
			})
		})
	}
}

func TestASharedRuleIsNotResetForAResourceThatItLacks(t *testing.T) {
	eachPlace(t, weir.Hotspot("api/*", "user").SlidingLog(3, time.Hour).Shared().Named("quota"), func(s shift, _ bool) {
		s.a.passes(3, "api/orders", user("ann"))
		about := keyed("quota", "user", "ann")
		about.Resource = "aip/orders"
		_, err := s.desk.Take(s.Context(), audit.Signature{}, action.Order{Kind: action.Reset, Subject: about})
		assert.ErrorContains(s, err, "api/orders")
		assert.Zero(s, s.a.passes(1, "api/orders", user("ann")))
	})
}

// cable is one instance's way to the actions, which can be cut.
type cable struct {
	cluster.ActionStore
	cut atomic.Bool
}

type listCable struct {
	cluster.RuleStore
	cut *atomic.Bool
}

func (c *cable) Actions() cluster.RuleStore { return listCable{c.ActionStore.Actions(), &c.cut} }

func (c listCable) RulesVersion(ctx context.Context) (cluster.Version, error) {
	if c.cut.Load() {
		return cluster.Version{}, errDown
	}
	return c.RuleStore.RulesVersion(ctx)
}

func (c *cable) Post(ctx context.Context, m driver.Message) error {
	if c.cut.Load() {
		return errDown
	}
	return c.ActionStore.Post(ctx, m)
}

func (c *cable) Messages(ctx context.Context, mailbox string) ([]driver.Message, error) {
	if c.cut.Load() {
		return nil, errDown
	}
	return c.ActionStore.Messages(ctx, mailbox)
}

func TestAnInstanceThatWasCutOffMakesTheResetsThatItMissed(t *testing.T) {
	onShift(t, func(s shift) {
		link := &cable{ActionStore: s.store.(cluster.ActionStore)}
		away := newSubject(s.T, weir.WithStore(s.store, cluster.WithID("away")), weir.WithActionStore(link), weir.WithRules(s.rules...))
		spend := func(g subject) [4]int {
			return [...]int{g.passes(5, "keyed", user("ann")), g.passes(5, "keyed", user("bob")), g.passes(5, "plain"), g.passes(5, "fleet")}
		}
		spend(away)
		spend(s.a)
		link.cut.Store(true)
		time.Sleep(10 * time.Second)
		for _, about := range []action.Subject{keyed("keyed", "user", "ann"), {Rule: "plain"}, {Rule: "fleet"}} {
			problems := s.take(action.Order{Kind: action.Reset, Subject: about}).Problems
			require.Len(s, problems, 1)
			assert.Equal(s, "away", problems[0].Instance)
		}
		assert.Equal(s, [...]int{3, 0, 3, 3}, spend(s.a))

		time.Sleep(time.Minute)
		link.cut.Store(false)
		time.Sleep(2 * time.Second)
		assert.Equal(s, [...]int{3, 0, 3, 0}, spend(away))
		require.NoError(s, s.b.Close())
		assert.Empty(s, s.take(action.Order{Kind: action.Block, Subject: keyed("keyed", "user", "eve")}).Problems)
		assert.Zero(s, spend(away), "a reset is made once")
		assert.Zero(s, spend(s.a))
	}, weir.Hotspot("keyed", "user").SlidingLog(3, time.Hour).Named("keyed"), weir.Flow("plain").SlidingLog(3, time.Hour).Named("plain"),
		weir.Flow("fleet").SlidingLog(3, time.Hour).Cluster(cluster.Exact).Named("fleet"))
}

func TestAMissedResetFindsAKeyOfSeveralParams(t *testing.T) {
	onShift(t, func(s shift) {
		link := &cable{ActionStore: s.store.(cluster.ActionStore)}
		away := newSubject(s.T, weir.WithActionStore(link), weir.WithRules(s.rules...))
		ip := weir.Param("ip", "2001:db8::1")
		away.passes(5, "login", ip, user("ann"))
		link.cut.Store(true)
		time.Sleep(10 * time.Second)
		s.take(action.Order{Kind: action.Reset, Subject: action.Subject{Rule: "tries", Params: map[string]string{"ip": "2001:db8::2", "user": "ann"}}})
		link.cut.Store(false)
		time.Sleep(2 * time.Second)
		assert.Equal(s, 3, away.passes(5, "login", ip, user("ann")))
	}, weir.Hotspot("login", "ip", "user").SlidingLog(3, time.Hour).BanFor(day).Named("tries"))
}
