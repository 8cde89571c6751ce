package weirgrpc_test

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirgrpc"
)

func TestACallsParamsReachTheCallsUnderIt(t *testing.T) {
	for param, value := range map[string]string{"ip": "192.0.2.1", "header:Authorization": "Bearer tok", "tenant": "acme"} {
		guard, err := weir.New(weir.WithRules(weir.Access("job", param).Allow(value), weir.Access("out:*", param).Allow(value)))
		require.NoError(t, err)
		defer guard.Close()
		tenant := weirgrpc.WithParam("tenant", func(_ context.Context, call weirgrpc.Call) string { return *call.Request.(*string) })
		ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("authorization", "bearer tok"))
		ctx = peer.NewContext(ctx, &peer.Peer{Addr: &net.TCPAddr{IP: net.ParseIP("192.0.2.1")}})

		_, err = weirgrpc.UnaryServerInterceptor(guard, tenant)(ctx, new("acme"), &grpc.UnaryServerInfo{FullMethod: "/a.B/C"},
			func(handlers context.Context, message any) (any, error) {
				ctx, *message.(*string) = context.WithoutCancel(handlers), "edited"
				return message, nil
			})
		require.NoError(t, err)

		entry, err := guard.Entry(ctx, "job")
		entry.Exit(nil)
		require.NoError(t, err, "%s, after the handler", param)
		err = weirgrpc.UnaryClientInterceptor(guard, weirgrpc.WithPrefix("out:"))(ctx, "/d.E/F", nil, nil, nil,
			func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil })
		assert.Equal(t, param == "header:Authorization", err != nil, "an outbound call borrows no metadata: %s", param)
	}
}
