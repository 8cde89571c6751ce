package weirgrpc

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-go/weir"
)

// UnaryClientInterceptor guards a client's unary calls. A refused call is not sent. Its error has the code of [Status], and
// matches [weir.ErrBlocked].
//
// Under a [weir.Retry] rule it repeats a failure, and ResourceExhausted if the server said
// when. It obeys pushback, as [weir.Entry.PushBack] says. The retries of gRPC's own service
// config are all one attempt to it, so use one or the other.
func UnaryClientInterceptor(guard *weir.Guard, opts ...Option) grpc.UnaryClientInterceptor {
	i := newClientInterceptor(guard, opts)
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, callOpts ...grpc.CallOption) error {
		if i.exempts(method) {
			return invoke(ctx, method, request, reply, conn, callOpts...)
		}
		entry, resource, err := i.enter(ctx, Call{method, request}, nil)
		if err != nil {
			return statusError(err)
		}
		call := unaryCall{i, resource, Call{method, request}, conn, invoke}
		if entry.Retries() {
			return call.makeWithRetries(ctx, entry, reply, callOpts)
		}
		return call.make(ctx, entry, reply, callOpts).Err
	}
}

// StreamClientInterceptor is [UnaryClientInterceptor] for streams. The call ends
// when gRPC frees the stream: it is read to its end, it fails, its context ends,
// or the connection is closed.
func StreamClientInterceptor(guard *weir.Guard, opts ...Option) grpc.StreamClientInterceptor {
	i := newClientInterceptor(guard, opts)
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, callOpts ...grpc.CallOption) (grpc.ClientStream, error) {
		if i.exempts(method) {
			return open(ctx, desc, conn, method, callOpts...)
		}
		entry, resource, err := i.enter(ctx, Call{Method: method}, nil)
		if err != nil {
			return nil, statusError(err)
		}
		entry.LongLived()
		// The first to notice ends the entry. OnFinish alone sees a closed connection,
		// but not a stream that a later interceptor made up.
		unwatch := context.AfterFunc(ctx, func() { entry.End(i.made(ctx, resource, ctx.Err())) })
		end := func(err error) {
			unwatch()
			if entry.CountsStatuses() {
				tellStatus(ctx, entry, err)
			}
			entry.End(i.made(ctx, resource, err))
		}
		err = errPanicked
		defer func() {
			if err != nil {
				end(err)
			}
		}()
		stream, err := open(i.propagate(ctx, Call{Method: method}), desc, conn, method, append(slices.Clip(callOpts), grpc.OnFinish(end))...)
		if err != nil {
			return nil, err
		}
		return &clientStream{stream, end, !desc.ServerStreams}, nil
	}
}

func newClientInterceptor(guard *weir.Guard, opts []Option) *interceptor {
	i := newInterceptor(guard, opts)
	i.outbound = true
	return i
}

// made returns what an outbound call's error means.
func (i *interceptor) made(ctx context.Context, resource *weir.Resource, err error) weir.Outcome {
	outcome := i.classify(resource, err)
	if outcome == weir.Failure && (isUnsendable(err) || outOfInheritedTime(ctx)) {
		return weir.Ignored
	}
	return outcome
}

// isUnsendable reports whether the message or the metadata is invalid or too large,
// which says nothing of the server. grpc-go tells that from other Internal errors
// only by text.
func isUnsendable(err error) bool {
	s := status.Convert(err)
	return s.Code() == codes.Internal && slices.ContainsFunc([]string{
		"grpc: error while marshaling",
		"header key ",
		"there is an empty key in the header",
		"header list size to send violates",
		"stream terminated by RST_STREAM with error code: FRAME_SIZE_ERROR", // from a server that stated no limit
	}, func(start string) bool { return strings.HasPrefix(s.Message(), start) })
}

// outOfInheritedTime serves a handler whose server has no interceptor of ours.
func outOfInheritedTime(ctx context.Context) bool {
	if grpc.ServerTransportStreamFromContext(ctx) == nil {
		return false
	}
	ours, _ := ctx.Deadline()
	theirs, ok := clientDeadline(ctx)
	return ok && theirs.Equal(ours) && time.Until(theirs) <= 0
}

var errPanicked = errors.New("weirgrpc: panic while opening a stream")

type clientStream struct {
	grpc.ClientStream
	end      func(error)
	oneReply bool
}

func (s *clientStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if errors.Is(err, io.EOF) {
		s.end(nil)
	} else if err != nil || s.oneReply {
		s.end(err)
	}
	return err
}
