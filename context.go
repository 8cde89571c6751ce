package weir

import (
	"context"
	"errors"
	"slices"
	"time"
)

type contextKey struct{}

// carrier is a context that holds call options, or an admitted call.
type carrier struct {
	context.Context
	// Servers make one for each request, so it is kept small.
	params         ParamSource
	opts           *[]CallOption
	call           *call
	generation     uint64
	priority       optionalPriority
	served         bool   // it is a ServerContext
	unlisted       bool   // EntryFrom passes it by
	attempt        bool   // it is that of one attempt of a Do or a Wrap
	gaveUp         uint32 // atomic; no atomic.Bool, as a ServerContext is copied
	clientDeadline func(context.Context) (time.Time, bool)
}

func (c *carrier) options() []CallOption {
	if c == nil || c.opts == nil {
		return nil
	}
	return *c.opts
}

func (c *carrier) entry() Entry {
	return Entry{call: c.call, generation: c.generation, traits: traits{priority: c.priority}}
}

func (c *carrier) Value(key any) any {
	if key == (contextKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// carrierOf returns the innermost carrier, or nil.
func carrierOf(ctx context.Context) *carrier {
	c, _ := ctx.Value(contextKey{}).(*carrier)
	return c
}

// ContextWithParams carries [Param] and [AtPriority] options, such as a tenant
// from auth code, to every call made with the context. They apply when a rule
// wants one that the call lacks. A [Cost] and several [ParamValues] belong to one
// call, and are not carried.
func ContextWithParams(ctx context.Context, opts ...CallOption) context.Context {
	c := &struct {
		carrier
		list []CallOption
	}{list: slices.Clone(opts)}
	c.Context, c.opts = ctx, &c.list
	return &c.carrier
}

// Context marks ctx as that of this call. While the call is in flight, calls
// made with the context inherit its priority. If it passed an adaptive rule, they
// are not shed again for the load on the process, which would waste the work done.
// It has the deadline of a [Timeout] rule.
func (e Entry) Context(ctx context.Context) context.Context {
	if e.call == nil {
		return ctx
	}
	return &carrier{Context: e.Bound(ctx), call: e.call, generation: e.generation, priority: e.priority}
}

// EntryFrom returns the innermost call marked by [Entry.Context] or by a server
// adapter, so that a handler can settle it or read its quota. Without one it
// returns the zero Entry. [Do] and [Wrap] mark none, so inside them it finds the
// call around them.
func EntryFrom(ctx context.Context) Entry {
	for c := carrierOf(ctx); c != nil; c = carrierOf(c.Context) {
		if c.call != nil && !c.unlisted {
			return c.entry()
		}
	}
	return Entry{}
}

// paramOf returns a param's value from the call, or else from its context.
func paramOf(ctx context.Context, opts []CallOption, name string) string {
	if value := ownParam(opts, name); value != "" {
		return value
	}
	return carriedParam(ctx, name)
}

func ownParam(opts []CallOption, name string) string {
	value, _ := findParam(opts, name)
	return value
}

func carriedParam(ctx context.Context, name string) string {
	for c := carrierOf(ctx); c != nil; c = carrierOf(c.Context) {
		if value, ok := findParam(c.options(), name); ok {
			return value
		}
	}
	return ""
}

// PriorityFrom returns the priority that a handler's request has, or that
// [ContextWithParams] or [Entry.Context] gave to ctx. Without one it is Normal.
func PriorityFrom(ctx context.Context) Priority { return findPriority(ctx, false) }

// carriedPriority also finds that of a [Do] around the call, which is there under overload.
func carriedPriority(ctx context.Context) Priority { return findPriority(ctx, true) }

// findPriority returns the innermost priority that was set.
func findPriority(ctx context.Context, evenUnlisted bool) Priority {
	for c := carrierOf(ctx); c != nil; c = carrierOf(c.Context) {
		if c.priority.set && (evenUnlisted || !c.unlisted) {
			return c.priority.value
		}
		if p, ok := findNumber(c.options(), optionPriority); ok {
			return Priority(p)
		}
	}
	return Normal
}

// WithClientDeadline is [context.WithDeadline] for a deadline that a remote client chose.
// A call that fails because it passed counts as [Ignored] for breakers.
func WithClientDeadline(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	return &carrier{Context: ctx, clientDeadline: func(context.Context) (time.Time, bool) { return deadline, true }}, cancel
}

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
		Context: e.Bound(ctx), call: e.call, generation: e.generation, priority: e.priority,
		served: true, clientDeadline: clientDeadline,
	}}
}

// ParamSource gives the params of a request to the calls that are made under it.
type ParamSource interface {
	// Param returns the zero option for a name that it does not know. It may be called
	// from any goroutine, and after the request's call has stopped running.
	Param(name string, running bool) CallOption
}

// SetParams makes a request's params reach every call under the context that lacks
// them. Call it before the context is shared.
func (c *ServerContext) SetParams(source ParamSource) { c.params = source }

// NestedParams lists the params of the rules that are not on routes, which a call
// under any request may want. An adapter reads ahead those that it cannot read once
// the request has ended. The caller must not change the slice.
func (g *Guard) NestedParams() []string { return g.rules.Load().nestedParams }

// Params lists the params of all enabled rules and their conditions, for an adapter that
// keeps what they are read from. The caller must not change the slice.
func (g *Guard) Params() []string { return g.rules.Load().params }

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
