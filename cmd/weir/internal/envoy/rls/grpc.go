package rls

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// Method is the service's only one.
const Method = "ShouldRateLimit"

// NewServer returns a gRPC server that answers with decide. It runs no unary
// interceptor for that, and can serve generated services too.
func NewServer(decide func(context.Context, *Request) (*Response, error), opts ...grpc.ServerOption) *grpc.Server {
	handle := func(_ any, ctx context.Context, read func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := new(Request)
		if err := read(request); err != nil {
			return nil, err
		}
		return decide(ctx, request)
	}
	server := grpc.NewServer(append(opts, grpc.ForceServerCodec(codec{}), grpc.MaxRecvMsgSize(MaxRequestBytes))...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "envoy.service.ratelimit.v3.RateLimitService",
		Methods:     []grpc.MethodDesc{{MethodName: Method, Handler: handle}},
	}, nil)
	return server
}

// codec is gRPC's own, and also knows this package's messages.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) ([]byte, error) {
	if response, ok := v.(*Response); ok {
		return response.Marshal()
	}
	return proto.Marshal(v.(proto.Message))
}

func (codec) Unmarshal(data []byte, v any) error {
	if request, ok := v.(*Request); ok {
		return request.Unmarshal(data)
	}
	return proto.Unmarshal(data, v.(proto.Message))
}
