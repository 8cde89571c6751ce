package weirgrpc_test

import (
	"context"
	"net"
	"net/netip"
	"slices"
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

func TestBehindAProxy(t *testing.T) {
	codesFor := func(rule weir.Rule, opts []weirgrpc.Option, clients ...string) (got []codes.Code) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		conn := connectOn(t, listener, succeed, guardServer(newGuard(t, rule), opts...))
		for _, client := range clients {
			got = append(got, status.Code(call(metadata.AppendToOutgoingContext(t.Context(), "x-forwarded-for", client), conn, unary)))
		}
		return got
	}
	assert.Equal(t, []codes.Code{codes.PermissionDenied, codes.OK},
		codesFor(weir.Access("*", "ip").Allow("127.0.0.0/8"), nil, "192.0.2.1", "127.0.0.2"))
	// Other rules have the forwarded addresses of only a sample, after the first 1,000 calls.
	outsiders := slices.Repeat([]string{"192.0.2.1"}, 1100)
	assert.NotContains(t, codesFor(weir.Access("*", "ip").Allow("127.0.0.0/8"), nil, outsiders...), codes.OK)
	trusting := []weirgrpc.Option{weirgrpc.WithTrustedProxies(netip.MustParsePrefix("127.0.0.0/8"))}
	assert.Equal(t, []codes.Code{codes.OK, codes.OK, codes.ResourceExhausted},
		codesFor(weir.Hotspot("*", "ip").SlidingLog(1, time.Hour), trusting, "192.0.2.1", "192.0.2.2", "192.0.2.3, 192.0.2.1"))
}

func TestDenialsLeaveTheRetryThrottleAlone(t *testing.T) {
	const config = `{
		"retryThrottling": {"maxTokens": 10, "tokenRatio": 0.1},
		"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2, "initialBackoff": "0.1s", "maxBackoff": "1s",
			"backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		conn := connect(t, func(context.Context) error {
			attempts++
			return status.Error(codes.Unavailable, "not yet")
		}, guardServer(newGuard(t, weir.Access("*", "header:user").Deny("banned"))), grpc.WithDefaultServiceConfig(config))
		for range 6 {
			require.Equal(t, codes.PermissionDenied, status.Code(call(metadata.AppendToOutgoingContext(t.Context(), "user", "banned"), conn, unary)))
		}
		require.Error(t, call(t.Context(), conn, unary))
		assert.Equal(t, 2, attempts)
	})
}
