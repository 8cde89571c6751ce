package fleetrules_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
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

// flaky is a store that can go down, hang and lose its data.
type flaky struct {
	cluster.RuleStore
	data       atomic.Pointer[memstore.Store]
	down, hung atomic.Bool
}

func (f *flaky) RulesVersion(ctx context.Context) (cluster.Version, error) {
	if f.hung.Load() {
		<-ctx.Done()
		return cluster.Version{}, ctx.Err()
	} else if f.down.Load() {
		return cluster.Version{}, errors.New("store is down")
	}
	return f.data.Load().RulesVersion(ctx)
}

func (f *flaky) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	return f.data.Load().Rules(ctx, number)
}

func inForce(guard *weir.Guard) (limit int, failure string) {
	for _, r := range guard.Source(fleetrules.Source).Rules().Flow {
		limit = r.Limit
	}
	for _, source := range guard.Snapshot().Sources {
		failure += source.Error
	}
	return limit, failure
}

func TestFollowerKeepsTheLastGoodRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, err := weir.New(weir.WithRules(weir.Adaptive("x").Named("taken").Disabled()))
		require.NoError(t, err)
		defer guard.Close()
		expect := func(limit int, failure string) {
			t.Helper()
			time.Sleep(time.Second)
			synctest.Wait()
			gotLimit, gotFailure := inForce(guard)
			assert.Equal(t, limit, gotLimit)
			assert.Contains(t, gotFailure, failure)
			assert.Equal(t, failure == "", gotFailure == "", gotFailure)
		}
		store := new(flaky)
		store.data.Store(memstore.New())
		store.down.Store(true)
		follower := fleetrules.Follow(guard, store)
		defer follower.Close()
		expect(0, "down")
		store.down.Store(false)
		expect(0, "")
		first := put(t, store.data.Load(), limited(1))
		expect(1, "")

		store.hung.Store(true)
		expect(1, "deadline")
		store.hung.Store(false)
		expect(1, "")

		store.data.Store(memstore.New())
		expect(1, "lost its rules")
		assert.Equal(t, first, follower.Applied().Version)
		version := put(t, store.data.Load(), limited(2))
		require.Equal(t, first.Number, version.Number, "only the ID tells them apart")
		expect(2, "")

		_, err = store.data.Load().PutRules(t.Context(), cluster.Edit{Base: version, Data: []byte(`{"version": 2}`)})
		require.NoError(t, err)
		expect(2, "revision 2: line 1: version")

		put(t, store.data.Load(), weir.Flow("a").Concurrency(3).Named("taken"))
		expect(2, "also used")
		require.NoError(t, guard.SetRules())
		time.Sleep(5 * time.Second)
		expect(3, "")

		put(t, store.data.Load())
		expect(0, "")
		require.NoError(t, follower.Close())
		put(t, store.data.Load(), limited(4))
		expect(0, "")
	})
}

func TestFollowerOutlivesRedis(t *testing.T) {
	server := redistest.Start(t)
	store := redisstore.New(server.Client(), "test")
	put(t, store, limited(1))
	guard, err := weir.New()
	require.NoError(t, err)
	defer guard.Close()
	defer fleetrules.Follow(guard, store).Close()
	await := func(limit int, failure string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			gotLimit, gotFailure := inForce(guard)
			assert.Equal(c, limit, gotLimit)
			assert.Contains(c, gotFailure, failure)
		}, time.Minute, 10*time.Millisecond)
	}
	await(1, "")
	server.Kill()
	await(1, "fleet rules:")
	server.Restart()
	await(1, "lost its rules")
	put(t, store, limited(2))
	await(2, "")
}

func Example() {
	ctx, store := context.Background(), memstore.New() // or redisstore.New(client, "shop")

	_, err := fleetrules.Update(ctx, store, "Stop exports", func(rules *weir.Rules) (err error) {
		*rules, err = weir.Collect(*rules, weir.Flow("export").Concurrency(0))
		return err
	})
	if err != nil {
		panic(err)
	}

	// In each instance:
	guard, err := weir.New(weir.WithStore(store))
	if err != nil {
		panic(err)
	}
	defer guard.Close()
	follower := fleetrules.Follow(guard, store)
	defer follower.Close()

	_, err = guard.Entry(ctx, "export")
	fmt.Println(follower.Applied().Note, errors.Is(err, weir.ErrBlocked))
	// Output: Stop exports true
}
