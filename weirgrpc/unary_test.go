package weirgrpc_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirgrpc"
)

func TestOnlyTheHopNextToAFailureRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reached := 0
		handle := func(context.Context) error {
			reached++
			return status.Error(codes.Unavailable, "down")
		}
		for range 3 {
			next := connect(t, handle, guardServer(newGuard(t, weir.Retry("*"))), guardClient(newGuard(t, weir.Retry("*")))...)
			handle = func(ctx context.Context) error { return call(ctx, next, unary) }
		}
		assert.Equal(t, codes.Unavailable, status.Code(handle(t.Context())))
		assert.Equal(t, 3, reached)
	})
}

func TestRetriesOfAQuotaErrorDoNotMultiply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reached := 0
		handle := func(context.Context) error {
			reached++
			return &weir.BlockError{Reason: weir.ReasonFlow, RetryAfter: time.Second}
		}
		for range 2 {
			next := connect(t, handle, guardServer(newGuard(t)), guardClient(newGuard(t, weir.Retry("*")))...)
			handle = func(ctx context.Context) error { return call(ctx, next, unary) }
		}
		assert.Equal(t, codes.ResourceExhausted, status.Code(handle(t.Context())))
		assert.Equal(t, 3, reached)
	})
}

func TestClientWaitsForPushbackAndPausesItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := guardServer(newGuard(t, weir.Flow(unary).TokenBucket(1, 10*time.Second)))
		client := newGuard(t, weir.Retry(unary).Backoff(0, 0), weir.Flow(unary).TokenBucket(100, time.Second))
		conn, began := connect(t, succeed, server, guardClient(client)...), time.Now()
		require.NoError(t, call(t.Context(), conn, unary))
		go func() {
			time.Sleep(time.Second)
			assert.ErrorIs(t, call(t.Context(), conn, unary), weir.ErrBlocked)
		}()
		require.NoError(t, call(t.Context(), conn, unary))
		assert.Equal(t, 10*time.Second, time.Since(began))
	})
}

func TestTimeoutRuleBoundsUnaryCallsAndNotStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(context.Context) error { time.Sleep(2 * time.Second); return nil }
		guard := newGuard(t, weir.Timeout("*", time.Second))
		conn := connect(t, slow, nil, guardClient(guard)...)
		assert.Equal(t, codes.DeadlineExceeded, status.Code(call(t.Context(), conn, unary)))
		assertEndedOnce(t, guard, unary, weir.Failure)
		assert.NoError(t, call(t.Context(), conn, duplex))
		assertEndedOnce(t, guard, duplex, weir.Success)
	})
}

func TestHedgeGivesTheCallerTheWinnersHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const warmUp = 32
		var served atomic.Int32
		conn := connect(t, func(ctx context.Context) error {
			n := int(served.Add(1))
			if n == warmUp+1 {
				return hang(ctx)
			}
			time.Sleep(time.Second)
			return grpc.SetHeader(ctx, metadata.Pairs("n", strconv.Itoa(n)))
		}, nil, guardClient(newGuard(t, weir.Retry(unary).Hedge()))...)
		var header metadata.MD
		for range warmUp + 1 {
			require.NoError(t, call(t.Context(), conn, unary, grpc.Header(&header)))
		}
		synctest.Wait()
		assert.Equal(t, []string{strconv.Itoa(warmUp + 2)}, header.Get("n"))
	})
}

func TestPriorityCrossesOnlyToAServerThatOptsIn(t *testing.T) {
	bothKinds(t, func(t *testing.T, method string) {
		guard, both := newGuard(t), weirgrpc.WithPropagation()
		for want, opts := range map[weir.Priority][]weirgrpc.Option{weir.High: {both}, weir.Normal: nil} {
			conn := connect(t, func(ctx context.Context) error {
				assert.Equal(t, want, weir.PriorityFrom(ctx))
				return nil
			}, guardServer(guard, opts...),
				grpc.WithChainUnaryInterceptor(weirgrpc.UnaryClientInterceptor(guard, both)),
				grpc.WithChainStreamInterceptor(weirgrpc.StreamClientInterceptor(guard, both)))
			assert.NoError(t, call(weir.ContextWithParams(t.Context(), weir.AtPriority(weir.High)), conn, method))
		}
	})
}
