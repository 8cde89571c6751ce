package dashboard_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/dashboard/internal/board"
	"github.com/weir-go/weir/dashboard/internal/rulebook"
	"github.com/weir-go/weir/fleetrules"
)

// frailStore can go down, and can lose its rules.
type frailStore struct {
	cluster.Store
	rules atomic.Pointer[memstore.Store]
	down  atomic.Bool
}

func newFrailStore() *frailStore {
	s := &frailStore{Store: memstore.New()}
	s.rules.Store(memstore.New())
	return s
}

func (s *frailStore) Instances(ctx context.Context) ([]cluster.Instance, error) {
	if s.down.Load() {
		return nil, errors.New("connection refused")
	}
	return s.Store.Instances(ctx)
}

func (s *frailStore) RulesVersion(ctx context.Context) (cluster.Version, error) {
	return s.rules.Load().RulesVersion(ctx)
}

func (s *frailStore) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	return s.rules.Load().Rules(ctx, number)
}

func (s *frailStore) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	return s.rules.Load().PutRules(ctx, edit)
}

func (s *frailStore) RulesHistory(ctx context.Context) ([]cluster.Revision, error) {
	return s.rules.Load().RulesHistory(ctx)
}

// readOnly is a store as an instance's token allows it.
type readOnly struct{ cluster.Store }

func (readOnly) PutRules(context.Context, cluster.Edit) (cluster.Version, error) {
	return cluster.Version{}, errors.New("forbidden")
}

func follow(t *testing.T, guard *weir.Guard, store cluster.Store) {
	follower, err := fleetrules.Follow(guard, store)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, follower.Close()) })
}

func TestFleetShowsEveryGuardThatHasTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFrailStore()
		c := client{t, dashboard.Fleet(t.Context(), store, dashboard.WithEdits())}
		a := newGuard(t, weir.WithStore(store, cluster.WithID("a"), cluster.WithWeight(3)))
		b := newGuard(t, weir.WithStore(store, cluster.WithID("b")), weir.WithRules(weir.Breaker("own").ErrorCount(1)))
		follow(t, a, store)
		c.add("flow", fields{"resource": "r", "limit": 0, "per": "1s"})
		time.Sleep(time.Second / 2)
		for range 10 {
			calls(t, a, 4, "r")
			calls(t, b, 6, "r")
			time.Sleep(time.Second)
		}
		o := c.overview()
		assert.InDelta(t, 4, o.Now.Flow, 0.01)
		assert.InDelta(t, 6, o.Now.Passed, 0.01, "b does not follow the fleet's rules")
		require.Len(t, o.Instances, 2)
		assert.Equal(t, 3, o.Instances[0].Weight)
		assert.Equal(t, "1", o.Instances[0].Sources[1].Version)
		assert.Equal(t, weir.CodeSource, c.rules().Rules[1].Source)
		taken := form{Kind: "breaker", Fields: fields{"resource": "own", "error_count": 5}}
		assert.Contains(t, c.faults(http.MethodPost, "/api/rule", taken)["name"], `source "code"`)

		require.NoError(t, b.Close())
		time.Sleep(2 * time.Second)
		assert.Equal(t, board.Gone, c.overview().Instances[1].Presence)
		store.down.Store(true)
		time.Sleep(2 * time.Second)
		assert.Equal(t, "connection refused", c.overview().Outage)
	})
}

func TestFleetPutsLostRulesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFrailStore()
		follow(t, newGuard(t, weir.WithStore(store)), readOnly{store})
		ctx, stop := context.WithCancel(t.Context())
		c := client{t, dashboard.Fleet(ctx, store, dashboard.WithEdits())}
		c.add("adaptive", fields{"resource": "first", "disabled": true})
		time.Sleep(2 * time.Second)
		stop()
		synctest.Wait()

		store.rules.Store(memstore.New())
		newcomer := client{t, dashboard.Fleet(t.Context(), store, dashboard.WithEdits())}
		time.Sleep(2 * time.Second)
		assert.Contains(t, newcomer.rules().Warning, "lost the rules", "it never saw them, so it can only warn")

		c.add("adaptive", fields{"resource": "second", "disabled": true})
		assert.Equal(t, []string{"Add adaptive:second", "Restore revision 1, which the store lost"}, c.notes())
		time.Sleep(2 * time.Second)
		store.rules.Store(memstore.New())
		time.Sleep(2 * time.Second)
		assert.Len(t, newcomer.rules().Rules, 2, "a poll restores them with no edit")
	})
}

func TestFleetRollsBackFromAnUnreadableRevision(t *testing.T) {
	store := memstore.New()
	c := client{t, dashboard.Fleet(t.Context(), store, dashboard.WithEdits())}
	c.add("adaptive", fields{"resource": "*"})
	_, err := store.PutRules(t.Context(), cluster.Edit{Base: c.rules().History[0].Version, Data: []byte("SECRET: [")})
	require.NoError(t, err)

	assert.Equal(t, "revision 2 is not a valid rules file: roll back to an earlier one", c.rules().Warning)
	assert.Contains(t, c.faults(http.MethodPost, "/api/rule", form{Kind: "adaptive", Fields: fields{"resource": "a"}})[""], "roll back")
	c.rollBack(http.StatusOK, get[rulebook.Preview](c, "/api/rollback?number=1").Base, 1)
	assert.Len(t, c.rules().Rules, 1)
}
