package weirgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirgrpc"
)

func retryDelay(s *status.Status) time.Duration {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.RetryDelay.AsDuration()
		}
	}
	return 0
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		rule     weir.Rule
		code     codes.Code
		delay    time.Duration
		pushback string
	}{
		"flow":    {weir.Flow("*").TokenBucket(1, 1500*time.Microsecond), codes.ResourceExhausted, 1500 * time.Microsecond, "2"},
		"hotspot": {weir.Hotspot("*", "ip").SlidingLog(1, 720*time.Hour), codes.ResourceExhausted, 720 * time.Hour, "2147483647"},
		"never":   {weir.Flow("*").TokenBucket(0, time.Second), codes.ResourceExhausted, 0, "-1"},
		"breaker": {weir.Breaker("*").ConsecutiveErrors(1).OpenFor(5 * time.Second), codes.Unavailable, 5 * time.Second, "5000"},
		"access":  {weir.Access("*", "ip").Allow("10.0.0.0/8"), codes.PermissionDenied, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, method string) {
				conn := connect(t, func(context.Context) error { return errors.New("down") }, guardServer(newGuard(t, c.rule)))
				require.Error(t, call(t.Context(), conn, method))
				var trailer metadata.MD
				s := status.Convert(call(t.Context(), conn, method, grpc.Trailer(&trailer)))
				assert.Equal(t, c.code, s.Code())
				assert.Equal(t, c.delay, retryDelay(s))
				assert.Equal(t, c.pushback, strings.Join(trailer.Get("grpc-retry-pushback-ms"), ","))
			})
		})
	}
}

func TestOverloadNeverInvitesAnInstantRetry(t *testing.T) {
	s := weirgrpc.Status(&weir.BlockError{Reason: weir.ReasonOverload})
	assert.Equal(t, codes.Unavailable, s.Code())
	assert.Equal(t, time.Second, retryDelay(s))
}

func TestRetryPolicyObeysPushback(t *testing.T) {
	const policy = `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2, "initialBackoff": "0.001s",
		"maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}`
	bothKinds(t, func(t *testing.T, method string) {
		guard := newGuard(t, weir.Flow("/*").TokenBucket(1, 7*time.Second))
		// The outer interceptor sees the inner one's refusal, and must not add a second pushback.
		stages := slices.Concat(guardServer(guard, weirgrpc.WithPrefix("edge:")), guardServer(guard))
		conn := connect(t, succeed, stages, grpc.WithDefaultServiceConfig(policy))
		start := time.Now()
		require.NoError(t, call(t.Context(), conn, method))
		require.NoError(t, call(t.Context(), conn, method))
		assert.Equal(t, 7*time.Second, time.Since(start))
		assert.EqualValues(t, 1, guard.Snapshot().Resource("edge:"+method).Ignored)
	})
}

func TestOnlyServerFaultsAreFailures(t *testing.T) {
	faults := []codes.Code{codes.Unknown, codes.DeadlineExceeded, codes.Internal, codes.Unavailable, codes.DataLoss}
	for code := codes.OK; code <= codes.Unauthenticated; code++ {
		want := weir.Success
		if slices.Contains(faults, code) {
			want = weir.Failure
		} else if code == codes.Canceled {
			want = weir.Ignored
		}
		t.Run(code.String(), func(t *testing.T) {
			bothKinds(t, func(t *testing.T, method string) {
				server, client := newGuard(t), newGuard(t)
				conn := connect(t, func(context.Context) error { return status.Error(code, "") }, guardServer(server), guardClient(client)...)
				assert.Equal(t, code, status.Code(call(t.Context(), conn, method)))
				assertEndedOnce(t, server, method, want)
				assertEndedOnce(t, client, method, want)
			})
		})
	}
}

func TestTheClientsDeadlineIsAFailureOnlyToTheClient(t *testing.T) {
	bothKinds(t, func(t *testing.T, method string) {
		server, client := newGuard(t), newGuard(t)
		conn := connect(t, func(ctx context.Context) error {
			return status.Errorf(codes.Internal, "query: %v", hang(ctx))
		}, guardServer(server), guardClient(client)...)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Error(t, call(ctx, conn, method))
		assertEndedOnce(t, server, method, weir.Ignored)
		assertEndedOnce(t, client, method, weir.Failure)
	})
}

func TestAnInheritedDeadlineCannotOpenAnOutboundBreaker(t *testing.T) {
	bothKinds(t, func(t *testing.T, method string) {
		exempt := weirgrpc.WithExempt(func(string) bool { return true })
		for _, server := range [][]grpc.ServerOption{guardServer(newGuard(t)), guardServer(newGuard(t), exempt), nil} {
			guard := newGuard(t, weir.Breaker("*").ErrorCount(1))
			backend := connect(t, hang, nil, guardClient(guard)...)
			conn := connect(t, func(ctx context.Context) error {
				go func() {
					_, _ = weir.Do(ctx, guard, "db", func(ctx context.Context) (int, error) { return 0, errors.New(hang(ctx).Error()) })
				}()
				return call(ctx, backend, method)
			}, server)
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			require.Error(t, call(ctx, conn, method))
			cancel()
			assertEndedOnce(t, guard, method, weir.Ignored)
			if server != nil {
				assertEndedOnce(t, guard, "db", weir.Ignored)
			}
		}
	})
}

func TestARefusedOutboundCallIsAnsweredAsARefusal(t *testing.T) {
	bothKinds(t, func(t *testing.T, method string) {
		backend := connect(t, succeed, nil, guardClient(newGuard(t, weir.Flow("*").Concurrency(0).Named("secret")))...)
		conn := connect(t, func(ctx context.Context) error { return fmt.Errorf("load: %w", call(ctx, backend, unary)) }, guardServer(newGuard(t)))
		var trailer metadata.MD
		assert.Equal(t, "limit exceeded", status.Convert(call(t.Context(), conn, method, grpc.Trailer(&trailer))).Message())
		assert.Equal(t, []string{"-1"}, trailer.Get("grpc-retry-pushback-ms"))
	})
}

func TestTheServersOwnDeadlineIsAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timeout := grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return handler(ctx, request)
		})
		guard := newGuard(t)
		conn := connect(t, hang, append([]grpc.ServerOption{timeout}, guardServer(guard)...))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.Equal(t, codes.DeadlineExceeded, status.Code(call(ctx, conn, unary)))
		assertEndedOnce(t, guard, unary, weir.Failure)
	})
}

func TestAMalformedMessageIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := newGuard(t)
		conn := connect(t, succeed, guardServer(guard))
		stream, err := pb.NewTestServiceClient(conn).StreamingInputCall(t.Context())
		require.NoError(t, err)
		require.NoError(t, stream.SendMsg(wrapperspb.Bytes([]byte{0xff})))
		_, err = stream.CloseAndRecv()
		assert.Equal(t, codes.Internal, status.Code(err))
		assertEndedOnce(t, guard, upload, weir.Ignored)
	})
}

func TestAHandlersOwnRefusalGetsAStatus(t *testing.T) {
	bothKinds(t, func(t *testing.T, method string) {
		guard := newGuard(t, weir.Flow("db").Concurrency(0))
		conn := connect(t, func(ctx context.Context) error {
			_, err := guard.Entry(ctx, "db")
			return fmt.Errorf("load order: %w", err)
		}, guardServer(guard))
		assert.Equal(t, codes.ResourceExhausted, status.Code(call(t.Context(), conn, method)))
		assertEndedOnce(t, guard, method, weir.Ignored)
	})
}

func TestTheGuardsClassifierIsAsked(t *testing.T) {
	bothKinds(t, func(t *testing.T, method string) {
		guard, err := weir.New(weir.WithClassifier(func(string, error) weir.Outcome { return weir.Success }))
		require.NoError(t, err)
		defer guard.Close()
		conn := connect(t, func(context.Context) error { return errors.New("declined") }, guardServer(guard))
		require.Error(t, call(t.Context(), conn, method))
		assertEndedOnce(t, guard, method, weir.Success)
	})
}

func TestAPanicIsAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := newGuard(t)
		assert.PanicsWithValue(t, "bug", func() {
			_, _ = weirgrpc.UnaryServerInterceptor(guard)(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: unary},
				func(context.Context, any) (any, error) { panic("bug") })
		})
		assertEndedOnce(t, guard, unary, weir.Failure)
		assert.PanicsWithValue(t, "bug", func() {
			_, _ = weirgrpc.StreamClientInterceptor(guard)(t.Context(), &grpc.StreamDesc{}, nil, duplex,
				func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
					panic("bug")
				})
		})
		assertEndedOnce(t, guard, duplex, weir.Failure)
	})
}

func TestHealthChecksAreExemptByDefault(t *testing.T) {
	guard := newGuard(t, weir.Flow("*").Concurrency(0))
	client := grpc_health_v1.NewHealthClient(connect(t, succeed, guardServer(guard), guardClient(guard)...))
	_, err := client.Check(t.Context(), nil)
	require.NoError(t, err)
	watch, err := client.Watch(t.Context(), nil)
	require.NoError(t, err)
	_, err = watch.Recv()
	require.NoError(t, err)

	client = grpc_health_v1.NewHealthClient(connect(t, succeed, guardServer(guard, weirgrpc.WithExempt(nil))))
	_, err = client.Check(t.Context(), nil)
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
}

func TestMetadataGivesParams(t *testing.T) {
	bothKinds(t, func(t *testing.T, method string) {
		perKey := weir.Hotspot("*", "header:X-Api-Key").TokenBucket(1, time.Hour)
		for _, conn := range []*grpc.ClientConn{
			connect(t, succeed, guardServer(newGuard(t, perKey))),
			connect(t, succeed, nil, guardClient(newGuard(t, perKey))...),
		} {
			as := func(keys ...string) codes.Code {
				return status.Code(call(metadata.NewOutgoingContext(t.Context(), metadata.MD{"x-api-key": keys}), conn, method))
			}
			assert.Equal(t, []codes.Code{codes.OK, codes.OK, codes.ResourceExhausted}, []codes.Code{as("a"), as("b"), as("a")})
			assert.Equal(t, codes.ResourceExhausted, as("c", "a"))
		}
	})
}

func TestThePeerGivesTheIP(t *testing.T) {
	guard := newGuard(t, weir.Access("*", "ip").Allow("127.0.0.1", "2001:db8::/32"))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, call(t.Context(), connectOn(t, listener, succeed, guardServer(guard)), unary))

	intercept := weirgrpc.UnaryServerInterceptor(guard) // one, as most of these share a port
	for addr, want := range map[net.Addr]codes.Code{
		&net.TCPAddr{IP: net.ParseIP("::ffff:127.0.0.1")}:       codes.OK,
		&net.TCPAddr{IP: net.ParseIP("2001:db8::1"), Zone: "z"}: codes.OK,
		&net.UDPAddr{IP: net.ParseIP("127.0.0.1"), Port: 1}:     codes.OK,
		&net.TCPAddr{IP: net.ParseIP("192.0.2.1")}:              codes.PermissionDenied,
		&net.UnixAddr{Name: "@"}:                                codes.PermissionDenied,
		nil:                                                     codes.PermissionDenied,
	} {
		_, err := intercept(peer.NewContext(t.Context(), &peer.Peer{Addr: addr}), nil,
			&grpc.UnaryServerInfo{FullMethod: unary}, func(context.Context, any) (any, error) { return nil, nil })
		assert.Equal(t, want, status.Code(err), addr)
	}
}

func TestOptionsAndSettle(t *testing.T) {
	guard := newGuard(t, weir.Hotspot("chat", "tenant").SlidingLog(10, time.Hour).Named("tokens"))
	var during weir.Quota
	conn := connect(t, func(ctx context.Context) error {
		during, _ = weir.EntryFrom(ctx).Quota()
		weir.EntryFrom(ctx).Settle(8)
		return nil
	}, guardServer(guard,
		weirgrpc.WithResource(func(context.Context, weirgrpc.Call) string { return "chat" }),
		weirgrpc.WithParam("tenant", func(context.Context, weirgrpc.Call) string { return "acme" }),
		weirgrpc.WithPriority(func(context.Context, weirgrpc.Call) weir.Priority { return weir.High }),
		weirgrpc.WithCost(func(_ context.Context, c weirgrpc.Call) int {
			if request, ok := c.Request.(*pb.SimpleRequest); ok {
				return int(request.ResponseSize)
			}
			return -1
		}),
	))
	require.NoError(t, call(t.Context(), conn, unary))
	assert.Equal(t, 7, during.Remaining)
	after, err := guard.Usage(t.Context(), "tokens", "", weir.Param("tenant", "acme"))
	require.NoError(t, err)
	assert.Equal(t, 2, after.Remaining)
	assert.Equal(t, codes.InvalidArgument, status.Code(call(t.Context(), conn, duplex)))
}
