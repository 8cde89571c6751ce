package weirgrpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/readahead"
)

// UnaryServerInterceptor guards a server's unary calls. The handler finds its
// call with [weir.EntryFrom].
//
// A refusal is answered with [Status] and the trailer grpc-retry-pushback-ms,
// and so is a refusal that the handler returns from a call of its own. Clients
// retry only a response with no headers, so put this interceptor before any that
// sets one.
func UnaryServerInterceptor(guard *weir.Guard, opts ...Option) grpc.UnaryServerInterceptor {
	i := newServerInterceptor(guard, opts)
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		call := Call{info.FullMethod, request}
		if i.exempts(info.FullMethod) {
			return handler(i.handlerContext(ctx, weir.Entry{}, call, nil), request)
		}
		var memo readahead.Memo[string]
		entry, resource, err := i.enter(ctx, call, &memo)
		if err != nil {
			return nil, i.refuse(ctx, err)
		}
		outcome := weir.Failure
		defer func() { entry.End(outcome) }()
		ctx = i.handlerContext(ctx, entry, call, memo)
		response, err := handler(ctx, request)
		outcome, err = i.served(ctx, entry, resource, err)
		return response, err
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. Rules apply
// when a stream opens, and not to its messages.
func StreamServerInterceptor(guard *weir.Guard, opts ...Option) grpc.StreamServerInterceptor {
	i := newServerInterceptor(guard, opts)
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		ctx, call := stream.Context(), Call{Method: info.FullMethod}
		if i.exempts(info.FullMethod) {
			return handler(server, &serverStream{stream, i.handlerContext(ctx, weir.Entry{}, call, nil)})
		}
		var memo readahead.Memo[string]
		entry, resource, err := i.enter(ctx, call, &memo)
		if err != nil {
			return i.refuse(ctx, err)
		}
		entry.LongLived()
		outcome := weir.Failure
		defer func() { entry.End(outcome) }()
		ctx = i.handlerContext(ctx, entry, call, memo)
		outcome, err = i.served(ctx, entry, resource, handler(server, &serverStream{stream, ctx}))
		return err
	}
}

type serverStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *serverStream) Context() context.Context { return s.ctx }

func newServerInterceptor(guard *weir.Guard, opts []Option) *interceptor {
	i := newInterceptor(guard, opts)
	i.addAddressParams()
	i.overloaded = answerTo(&weir.BlockError{Reason: weir.ReasonOverload})
	return i
}

// served returns what a handler's error means, and the error to send for it.
func (i *interceptor) served(ctx context.Context, entry weir.Entry, resource *weir.Resource, err error) (_ weir.Outcome, sent error) {
	if entry.CountsStatuses() {
		defer func() { tellStatus(clientContext(ctx), entry, sent) }()
	}
	if err == nil {
		return weir.Success, nil
	}
	outcome := i.classify(resource, err)
	if outcome == weir.Failure && clientLeft(ctx) {
		outcome = weir.Ignored // or any client could open a breaker for all
	}
	switch {
	case needsAnswer(err):
		err = i.refuse(ctx, err)
	case (outcome == weir.Failure || status.Code(err) == codes.ResourceExhausted) && weir.GaveUp(ctx):
		_ = grpc.SetTrailer(ctx, doNotRetry()) // it fails when no one is left to tell
	}
	return outcome, err
}

// clientContext returns the transport's context, which lacks any deadline that the
// server added.
func clientContext(ctx context.Context) context.Context {
	if stream, ok := grpc.ServerTransportStreamFromContext(ctx).(interface{ Context() context.Context }); ok {
		return stream.Context()
	}
	return ctx
}

func clientDeadline(ctx context.Context) (time.Time, bool) { return clientContext(ctx).Deadline() }

// clientLeft reports whether the client hung up or ran out of its own time.
func clientLeft(ctx context.Context) bool { return isOver(clientContext(ctx)) }
