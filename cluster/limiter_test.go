package cluster_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

// pair returns one limiter on each of two members.
func pair(t *testing.T, store cluster.Store, s flow.Spec) (a, b *cluster.Limiter) {
	var limiters [2]*cluster.Limiter
	for i := range limiters {
		member, err := cluster.Join(store)
		require.NoError(t, err)
		t.Cleanup(func() { member.Close() })
		limiters[i], err = member.NewLimiter("r", s)
		require.NoError(t, err)
	}
	return limiters[0], limiters[1]
}

func TestLimiterSharesARate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, ctx := fleettest.NewStore(), t.Context()
		a, b := pair(t, store, flow.Spec{Limit: 2, Per: 2 * time.Second})
		require.NoError(t, a.Take(ctx, "ann", 2))
		assert.Equal(t, &flow.LimitError{RetryAfter: time.Second}, b.Take(ctx, "ann", 1))
		assert.Equal(t, &flow.LimitError{Never: true}, b.Wait(ctx, "ann", 3))
		require.NoError(t, b.Take(ctx, "bob", 1))

		began := time.Now()
		require.NoError(t, b.Wait(ctx, "ann", 1))
		assert.Equal(t, time.Second, time.Since(began))
		brief, cancel := context.WithCancel(ctx)
		time.AfterFunc(time.Second, cancel)
		require.ErrorIs(t, b.Wait(brief, "ann", 2), context.Canceled)
		usage, err := a.Usage(ctx, "ann")
		require.NoError(t, err)
		assert.Equal(t, 1, usage.Remaining, "the wait that was given up is refunded")

		require.NoError(t, a.Reset(ctx, "ann"))
		require.NoError(t, b.Take(ctx, "ann", 2))
		store.Fail(errors.New("down"))
		require.NoError(t, a.Take(ctx, "cy", 1), "the share decides")
		require.ErrorIs(t, a.Reset(ctx, "cy"), cluster.ErrUnavailable)
	})
}

func TestLimiterSharesSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair(t, fleettest.NewStore(), flow.Spec{Algorithm: flow.Concurrency, Limit: 1})
		require.NoError(t, a.Take(t.Context(), "ann", 1))
		b.Release("ann")
		assert.Equal(t, &flow.LimitError{}, b.Take(t.Context(), "ann", 1))
		time.AfterFunc(time.Minute, func() { a.Release("ann") })
		began := time.Now()
		require.NoError(t, b.Wait(t.Context(), "ann", 1))
		assert.InDelta(t, time.Minute, time.Since(began), float64(time.Second))
	})
}

func TestLimiterNamesBadInput(t *testing.T) {
	_, err := cluster.Join(nil)
	require.ErrorIs(t, err, cluster.ErrInvalid)
	member, err := cluster.Join(fleettest.NewStore())
	require.NoError(t, err)
	defer member.Close()
	_, err = member.NewLimiter("r", flow.Spec{Limit: 1})
	require.ErrorContains(t, err, "per is")
	split, err := member.NewLimiter("r", flow.Spec{Limit: 1, Per: time.Second, Cluster: cluster.Split})
	require.NoError(t, err)
	require.ErrorContains(t, split.Take(t.Context(), "ann", 1), "has no keys")
	require.NoError(t, split.Take(t.Context(), "", 1))
}
