package weirgrpc_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir-go/weir"
)

func TestAClientRefusalIsAStatusAndABlockError(t *testing.T) {
	bothKinds(t, func(t *testing.T, method string) {
		sent := 0
		conn := connect(t, func(context.Context) error {
			sent++
			return status.Error(codes.Internal, "down")
		}, nil, guardClient(newGuard(t, weir.Breaker("*").ConsecutiveErrors(1)))...)
		require.NotErrorIs(t, call(t.Context(), conn, method), weir.ErrBlocked)

		err := call(t.Context(), conn, method)
		var refusal *weir.BlockError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, method, refusal.Resource)
		assert.Equal(t, codes.Unavailable, status.Code(err))
		assert.Equal(t, 1, sent)

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.Equal(t, codes.Canceled, status.Code(call(ctx, conn, method)))
	})
}

func TestAStreamEndsOnceHoweverItEnds(t *testing.T) {
	type open struct {
		conn   *grpc.ClientConn
		stream grpc.ClientStream
		cancel func()
	}
	for name, c := range map[string]struct {
		end  func(open)
		want weir.Outcome
	}{
		"cancelled and never read": {func(o open) { o.cancel() }, weir.Ignored},
		"connection closed":        {func(o open) { o.conn.Close() }, weir.Ignored},
		"timed out and never read": {func(open) { time.Sleep(time.Hour) }, weir.Failure},
		"send failed":              {func(o open) { _ = o.stream.SendMsg("not a message") }, weir.Ignored},
		"every way at once": {func(o open) {
			go o.cancel()
			go func() { _ = o.stream.RecvMsg(new(pb.Empty)) }()
		}, weir.Ignored},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, client := newGuard(t), newGuard(t, weir.Flow("*").Concurrency(1))
				conn := connect(t, hang, guardServer(server), guardClient(client)...)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				stream, err := pb.NewTestServiceClient(conn).FullDuplexCall(ctx)
				require.NoError(t, err)
				time.Sleep(time.Second)
				require.ErrorIs(t, call(ctx, conn, duplex), weir.ErrBlocked, "an open stream holds its slot")

				c.end(open{conn, stream, cancel})
				assertEndedOnce(t, client, duplex, c.want)
				assertEndedOnce(t, server, duplex, weir.Ignored)
				assert.Zero(t, client.Snapshot().Resource(duplex).Latency.Count)
				assert.Zero(t, server.Snapshot().Resource(duplex).Latency.Count)
			})
		})
	}
}

func TestAnUploadEndsWithItsOneReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := newGuard(t)
		stream, err := pb.NewTestServiceClient(connect(t, succeed, nil, guardClient(guard)...)).StreamingInputCall(t.Context())
		require.NoError(t, err)
		require.NoError(t, stream.Send(&pb.StreamingInputCallRequest{}))
		_, err = stream.CloseAndRecv()
		require.NoError(t, err)
		assertEndedOnce(t, guard, upload, weir.Success)
	})
}

type emptyStream struct{ grpc.ClientStream }

func (emptyStream) RecvMsg(any) error { return io.EOF }

func TestAStreamThatALaterInterceptorAnswers(t *testing.T) {
	for want, answer := range map[weir.Outcome]error{weir.Success: nil, weir.Failure: status.Error(codes.Unavailable, "no token")} {
		synctest.Test(t, func(t *testing.T) {
			guard := newGuard(t)
			later := grpc.WithChainStreamInterceptor(func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, grpc.Streamer, ...grpc.CallOption) (grpc.ClientStream, error) {
				return emptyStream{}, answer
			})
			assert.Equal(t, answer, call(t.Context(), connect(t, succeed, nil, append(guardClient(guard), later)...), duplex))
			assertEndedOnce(t, guard, duplex, want)
		})
	}
}

// A service often passes on what its own clients send.
func TestACallThatCannotBeSentIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := newGuard(t)
		conn := connect(t, succeed, nil, guardClient(guard)...)
		_, err := pb.NewTestServiceClient(conn).UnaryCall(t.Context(), &pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Message: "\xff"}})
		require.Error(t, err)
		assertEndedOnce(t, guard, unary, weir.Ignored)
		require.Error(t, call(metadata.AppendToOutgoingContext(t.Context(), "name", "é"), conn, duplex))
		assertEndedOnce(t, guard, duplex, weir.Ignored)
	})
	for _, pair := range [][2]string{{"name", strings.Repeat("a", 10_000)}, {"", "a"}, {"a b", "c"}} {
		bothKinds(t, func(t *testing.T, method string) {
			guard := newGuard(t)
			conn := connect(t, succeed, []grpc.ServerOption{grpc.MaxHeaderListSize(4096)}, guardClient(guard)...)
			require.Error(t, call(metadata.AppendToOutgoingContext(t.Context(), pair[0], pair[1]), conn, method))
			assertEndedOnce(t, guard, method, weir.Ignored)
		})
	}
}
