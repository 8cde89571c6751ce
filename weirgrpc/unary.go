package weirgrpc

import (
	"context"
	"slices"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/weir-go/weir"
)

// unaryCall is a client's unary call that the guard has admitted.
type unaryCall struct {
	*interceptor
	handle *weir.Resource
	call   Call
	conn   *grpc.ClientConn
	invoke grpc.UnaryInvoker
}

// An attempt's value hands its results to the caller. Two hedged attempts must not write
// to the caller's memory at once.
type attempt = weir.Attempt[func()]

// make makes one attempt.
func (u unaryCall) make(ctx context.Context, entry weir.Entry, reply any, opts []grpc.CallOption) (a attempt) {
	outcome := weir.Failure
	defer func() { entry.End(outcome) }()
	var trailer metadata.MD
	ctx = entry.Bound(ctx)
	a.Err = u.invoke(u.propagate(ctx, u.call), u.call.Method, u.call.Request, reply, u.conn, append(slices.Clip(opts), grpc.Trailer(&trailer))...)
	if entry.CountsStatuses() {
		tellStatus(ctx, entry, a.Err)
	}
	outcome = u.made(ctx, u.handle, a.Err)
	if a.Err == nil {
		return a
	}
	s, class := status.Convert(a.Err), weir.ClassUnavailable
	var told bool
	a.RetryAfter, told = readPushback(s, trailer)
	a.Failed, a.Permanent = outcome == weir.Failure, a.RetryAfter < 0
	// The code also means a message that is too large, which comes with no pushback.
	if s.Code() == codes.ResourceExhausted && told {
		a.OverQuota, class = true, weir.ClassQuota
	}
	entry.PushBack(class, a.RetryAfter)
	return a
}

// readPushback returns a negative wait if the server forbids a retry, as gRFC A6 has it
// do with a value that is negative or cannot be read.
func readPushback(s *status.Status, trailer metadata.MD) (wait time.Duration, told bool) {
	if values := trailer.Get(pushbackKey); len(values) > 0 {
		ms, err := strconv.ParseInt(values[0], 10, 32)
		if err != nil || len(values) > 1 {
			return -1, true
		}
		return time.Duration(ms) * time.Millisecond, true
	}
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return max(0, info.GetRetryDelay().AsDuration()), true
		}
	}
	return 0, false
}

func (u unaryCall) makeWithRetries(ctx context.Context, first weir.Entry, reply any, opts []grpc.CallOption) error {
	request, isProtoRequest := u.call.Request.(proto.Message)
	message, isProtoReply := reply.(proto.Message)
	hedges := first.Hedges() && isProtoRequest && isProtoReply
	run := func(ctx context.Context, entry weir.Entry) attempt { return u.make(ctx, entry, reply, opts) }
	if hedges {
		// The loser may still be running when the caller takes its messages back.
		u.call.Request = proto.Clone(request)
		replyType, opts := message.ProtoReflect().Type(), slices.Clone(opts)
		run = func(ctx context.Context, entry weir.Entry) attempt {
			own := replyType.New().Interface()
			ownOpts, handOver := withOwnOutputs(opts)
			a := u.make(ctx, entry, own, ownOpts)
			a.Value = func() {
				handOver()
				proto.Reset(message)
				proto.Merge(message, own)
			}
			return a
		}
	}
	last := weir.Attempts[func()]{
		Enter: func(ctx context.Context) (weir.Entry, error) {
			entry, _, err := u.enter(ctx, u.call, nil)
			return entry, err
		},
		Run: run, Sequential: !hedges,
	}.Do(ctx, first)
	if last.Value != nil {
		last.Value()
	}
	return last.Err
}

// withOwnOutputs replaces the options through which gRPC writes to the caller's memory.
func withOwnOutputs(opts []grpc.CallOption) (own []grpc.CallOption, handOver func()) {
	var header, trailer metadata.MD
	var server peer.Peer
	var copies []func()
	own = slices.Clone(opts)
	for i, opt := range opts {
		switch o := opt.(type) {
		case grpc.HeaderCallOption:
			own[i], copies = grpc.Header(&header), append(copies, func() { *o.HeaderAddr = header })
		case grpc.TrailerCallOption:
			own[i], copies = grpc.Trailer(&trailer), append(copies, func() { *o.TrailerAddr = trailer })
		case grpc.PeerCallOption:
			own[i], copies = grpc.Peer(&server), append(copies, func() { *o.PeerAddr = server })
		}
	}
	return own, func() {
		for _, copyOut := range copies {
			copyOut()
		}
	}
}
