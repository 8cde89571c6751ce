package flow_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/rule"
)

func newLimiter(t *testing.T, s flow.Spec) *flow.Limiter {
	l, err := flow.NewLimiter(s)
	require.NoError(t, err)
	return l
}

func TestWaitForARate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := newLimiter(t, flow.Spec{Limit: 2, Per: 2 * time.Second}), time.Now()
		require.NoError(t, l.Wait(t.Context(), 2))
		require.NoError(t, l.Wait(t.Context(), 1))
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, &flow.LimitError{Never: true}, l.Wait(t.Context(), 3))

		short, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		assert.Equal(t, &flow.LimitError{RetryAfter: time.Second}, l.Wait(short, 1))

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		require.ErrorIs(t, l.Wait(ctx, 2), context.Canceled)
		l.Release()
		assert.Equal(t, 1, l.Usage().Remaining, "only the wait that was given up is refunded")
		require.ErrorIs(t, l.Wait(ctx, 1), context.Canceled)
		l.Reset()
		assert.True(t, l.Allow(2))
	})
}

func TestWaitForASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := newLimiter(t, flow.Spec{Algorithm: flow.Concurrency, Limit: 1, MaxWait: new(time.Minute)}), time.Now()
		require.True(t, l.Allow(1))
		assert.Equal(t, &flow.LimitError{}, l.Wait(t.Context(), 1))
		assert.Equal(t, time.Minute, time.Since(began))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, l.Wait(ctx, 1), context.DeadlineExceeded)
		time.AfterFunc(time.Second, l.Release)
		require.NoError(t, l.Wait(t.Context(), 1))
		assert.False(t, l.Allow(1))
	})
}

func TestUpdate(t *testing.T) {
	l := newLimiter(t, flow.Spec{Limit: 5, Per: time.Hour})
	require.True(t, l.Allow(4))
	require.NoError(t, l.Update(flow.Spec{Limit: 10, Per: time.Hour, PerCall: true}))
	assert.True(t, l.Allow(100))
	assert.Equal(t, 5, l.Usage().Remaining)
	require.ErrorContains(t, l.Update(flow.Spec{Algorithm: flow.Concurrency, Limit: 1}), "between concurrency and a rate")
	require.ErrorContains(t, l.Update(flow.Spec{Limit: 1}), "per is")
}

func TestInvalidSpec(t *testing.T) {
	_, err := flow.NewLimiter(flow.Spec{Limit: -1, Per: time.Second, Cluster: rule.Exact})
	require.ErrorContains(t, err, "limit is -1")
	require.ErrorContains(t, err, "cluster is set")
}
