package weirgrpc

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weir-go/weir"
)

// Status returns the status for a refusal: ResourceExhausted for a quota,
// Unavailable for overload and an open breaker, and PermissionDenied for access.
// It has a RetryInfo unless waiting cannot help, and names no rule.
func Status(refusal *weir.BlockError) *status.Status {
	code, message := codes.Unavailable, "unavailable: "+refusal.Reason.String()
	switch refusal.Class() {
	case weir.ClassQuota:
		code, message = codes.ResourceExhausted, "limit exceeded"
	case weir.ClassDenied:
		code, message = codes.PermissionDenied, "access denied"
	}
	s := status.New(code, message)
	if !refusal.Never {
		// It fails only for the code OK.
		s, _ = s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(retryDelay(refusal))})
	}
	return s
}

// retryDelay is a second when the wait is not known, as 0 would tell a client to
// retry at once.
func retryDelay(refusal *weir.BlockError) time.Duration {
	return cmp.Or(refusal.RetryAfter, time.Second)
}

// pushback is the trailer that a client's retry policy obeys. It is rounded up,
// fits 32 bits for clients in other languages, and is negative to forbid a retry.
//
// A denial has none. No policy retries its code, and a negative one would count
// against the retry throttle of the client's whole channel (gRFC A6).
func pushback(refusal *weir.BlockError) metadata.MD {
	if refusal.Class() == weir.ClassDenied {
		return nil
	}
	if refusal.Never {
		return doNotRetry()
	}
	ms := min((retryDelay(refusal)-1).Milliseconds()+1, math.MaxInt32)
	return metadata.MD{pushbackKey: {strconv.FormatInt(ms, 10)}}
}

const pushbackKey = "grpc-retry-pushback-ms"

func doNotRetry() metadata.MD { return metadata.MD{pushbackKey: {"-1"}} }

// answer is what a server sends for a refusal. It is immutable.
type answer struct {
	status  *status.Status
	trailer metadata.MD
}

func answerTo(refusal *weir.BlockError) answer { return answer{Status(refusal), pushback(refusal)} }

// refuse answers a server's call with an error from [weir.Guard.Entry].
func (i *interceptor) refuse(ctx context.Context, err error) error {
	refusal, ok := errors.AsType[*weir.BlockError](err)
	if !ok {
		return statusError(err)
	}
	a := i.overloaded
	if refusal.Reason != weir.ReasonOverload || refusal.RetryAfter != 0 {
		a = answerTo(refusal)
	}
	if a.trailer != nil && weir.GaveUp(ctx) {
		a.trailer = doNotRetry()
	}
	_ = grpc.SetTrailer(ctx, a.trailer) // it fails when no one is left to tell
	return &refusedError{refusal, a.status}
}

// needsAnswer reports whether a handler's error is a refusal that has neither been
// answered, as a second pushback forbids the retry, nor given a status by the handler.
func needsAnswer(err error) bool {
	if _, ok := errors.AsType[*weir.BlockError](err); !ok {
		return false
	}
	outermost, hasStatus := errors.AsType[interface {
		error
		GRPCStatus() *status.Status
	}](err)
	ours, isOurs := outermost.(*refusedError)
	return !hasStatus || isOurs && ours.answered == nil
}

// refusedError is both a status and a [weir.BlockError].
type refusedError struct {
	refusal  *weir.BlockError
	answered *status.Status // nil on a client
}

func (e *refusedError) Error() string { return e.refusal.Error() }
func (e *refusedError) Unwrap() error { return e.refusal }

func (e *refusedError) GRPCStatus() *status.Status {
	if e.answered != nil {
		return e.answered
	}
	return Status(e.refusal)
}

// statusError gives a status to an error from [weir.Guard.Entry].
func statusError(err error) error {
	if refusal, ok := errors.AsType[*weir.BlockError](err); ok {
		return &refusedError{refusal: refusal}
	}
	if errors.Is(err, weir.ErrNegativeCost) {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return status.FromContextError(err).Err()
}
