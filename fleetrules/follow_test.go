package fleetrules_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/fleetrules"
)

// flaky is a store that can go down, hang and lose its data, and takes no edits.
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

func (*flaky) PutRules(context.Context, cluster.Edit) (cluster.Version, error) {
	return cluster.Version{}, errors.New("forbidden")
}

func isReady(follower *fleetrules.Follower) bool {
	select {
	case <-follower.Ready():
		return true
	default:
		return false
	}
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
		follower, err := fleetrules.Follow(guard, store)
		require.ErrorContains(t, err, "store is down")
		defer follower.Close()
		expect(0, "down")
		store.down.Store(false)
		expect(0, "")
		assert.False(t, isReady(follower), "the store may have lost its rules while it was down")
		first := put(t, store.data.Load(), limited(1))
		expect(1, "")
		assert.True(t, isReady(follower))

		store.hung.Store(true)
		time.Sleep(3 * time.Second)
		expect(1, "deadline")
		store.hung.Store(false)
		time.Sleep(3 * time.Second)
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

func TestFollowSaysWhyItHasNoRules(t *testing.T) {
	for failure, prepare := range map[string]func(*testing.T, *flaky){
		"gave none in 2s": func(_ *testing.T, store *flaky) { store.hung.Store(true) },
		"also used": func(t *testing.T, store *flaky) {
			put(t, store.data.Load(), weir.Flow("a").Concurrency(3).Named("taken"))
		},
		"revision 1: line 1": func(t *testing.T, store *flaky) {
			_, err := store.data.Load().PutRules(t.Context(), cluster.Edit{Data: []byte(`{"version": 2}`)})
			require.NoError(t, err)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			guard, err := weir.New(weir.WithRules(weir.Adaptive("x").Named("taken").Disabled()))
			require.NoError(t, err)
			defer guard.Close()
			store := new(flaky)
			store.data.Store(memstore.New())
			prepare(t, store)
			follower, err := fleetrules.Follow(guard, store)
			require.ErrorContains(t, err, failure)
			defer follower.Close()
			assert.False(t, isReady(follower))

			store.hung.Store(false)
			put(t, store.data.Load(), limited(1))
			<-follower.Ready()
			assert.Equal(t, 1, follower.Applied().Rules.Flow[0].Limit)
		})
	}
}
