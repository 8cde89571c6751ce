package weir

import (
	"context"
	"errors"
	"time"
)

// ServerContext is the context that a server adapter gives its handler: a
// pointer to one is a [context.Context]. It is a value so that it can be part of
// whatever the adapter allocates for the request. Get one from
// [Entry.ServerContext].
type ServerContext struct{ carrier }

// ServerContext is [Entry.Context] for a call that a remote client made. A call
// below it that has a breaker, and fails because that client hung up or the
// client's own deadline passed, counts as [Ignored]. Otherwise any client could
// open the breaker for all.
//
// If the protocol lets a client set a deadline, clientDeadline finds it in ctx.
// It may be nil, and runs only after a failure. The Entry may be the zero one.
func (e Entry) ServerContext(ctx context.Context, clientDeadline func(context.Context) (time.Time, bool)) ServerContext {
	return ServerContext{carrier{
		Context: ctx, call: e.call, generation: e.generation, priority: e.priority,
		served: true, clientDeadline: clientDeadline,
	}}
}

// endedByClient reports whether a client is the reason why ctx is over.
func endedByClient(ctx context.Context) bool {
	cancelled := errors.Is(ctx.Err(), context.Canceled)
	// A socket may time out on the deadline before the context's timer has run.
	deadline, timed := ctx.Deadline()
	expired := timed && time.Until(deadline) <= 0
	if !cancelled && !expired {
		return false
	}
	for c := carrierOf(ctx); c != nil; c = carrierOf(c.Context) {
		if cancelled && c.served && errors.Is(c.Err(), context.Canceled) {
			return true
		}
		if expired && c.clientDeadline != nil {
			if theirs, ok := c.clientDeadline(c.Context); ok && theirs.Equal(deadline) {
				return true
			}
		}
	}
	return false
}
