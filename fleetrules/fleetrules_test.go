package fleetrules_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/testkit/redistest"
	"github.com/weir-go/weir/rule"
)

func limited(limit int) weir.Rule { return weir.Flow("a").TokenBucket(limit, time.Hour) }

func put(t *testing.T, store cluster.RuleStore, rules ...weir.Rule) cluster.Version {
	t.Helper()
	base, err := store.RulesVersion(t.Context())
	require.NoError(t, err)
	version, err := fleetrules.Write(t.Context(), store, base, "note", rules...)
	require.NoError(t, err)
	return version
}

func TestEditorsLoseNothing(t *testing.T) {
	store := redisstore.New(redistest.Start(t).Client(), "test")
	var editors sync.WaitGroup
	for i := range 16 {
		editors.Go(func() {
			_, err := fleetrules.Update(t.Context(), store, "add", func(rules *weir.Rules) (err error) {
				*rules, err = weir.Collect(*rules, weir.Flow(fmt.Sprint("r", i)).Concurrency(1))
				return err
			})
			assert.NoError(t, err)
		})
	}
	editors.Wait()
	current, err := fleetrules.Read(t.Context(), store, fleetrules.Current)
	require.NoError(t, err)
	assert.Equal(t, 16, current.Rules.Len())
	assert.EqualValues(t, 16, current.Version.Number)
}

func TestBadEditsSaveNothing(t *testing.T) {
	ctx, store := t.Context(), memstore.New()
	stale, current := put(t, store, limited(1)), put(t, store, limited(2))

	_, err := fleetrules.Write(ctx, store, stale, "", limited(3))
	require.ErrorIs(t, err, cluster.ErrConflict)
	_, err = fleetrules.Rollback(ctx, store, stale, 1)
	require.ErrorIs(t, err, cluster.ErrConflict)
	_, err = fleetrules.Write(ctx, store, current, "", limited(-1))
	require.ErrorAs(t, err, new(rule.Faults))
	_, err = fleetrules.Update(ctx, store, "", func(*weir.Rules) error { return assert.AnError })
	require.ErrorIs(t, err, assert.AnError)
	for _, number := range []int64{0, 9} {
		_, err = fleetrules.Rollback(ctx, store, current, number)
		require.ErrorIs(t, err, cluster.ErrNoRules)
	}
	version, err := store.RulesVersion(ctx)
	require.NoError(t, err)
	assert.Equal(t, current, version)
}

func TestRollbackIsANewRevision(t *testing.T) {
	store := memstore.New()
	put(t, store, limited(1))
	version, err := fleetrules.Rollback(t.Context(), store, put(t, store, limited(2)), 1)
	require.NoError(t, err)
	got, err := fleetrules.Read(t.Context(), store, 3)
	require.NoError(t, err)
	assert.Equal(t, version, got.Version)
	assert.Equal(t, "Roll back to revision 1", got.Note)
	assert.Equal(t, 1, got.Rules.Flow[0].Limit)
}
