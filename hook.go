package weir

import (
	"context"
	"time"
)

// Hook sees every call, with its context and on its goroutine, as tracing needs.
// The call waits for it, so it must be quick, and safe for concurrent use. Any
// function may be nil. If one panics, the call is ended and the panic goes on.
type Hook struct {
	// OnDecision runs once for each call, before [Guard.Entry] returns.
	OnDecision func(ctx context.Context, d Decision)
	// OnExit runs once for each admitted call, when it ends.
	OnExit func(ctx context.Context, r Result)
	// OnRetry runs before each attempt that a retry rule adds. To the other two, each
	// attempt is a call.
	OnRetry func(ctx context.Context, r Repeat)
}

// Decision is what the guard made of one call. It is plain data.
type Decision struct {
	Resource string
	// Err is what [Guard.Entry] returns: nil if the call was admitted.
	Err error
	// Waited is the time spent in a queue, on a store or in a check of your own.
	Waited time.Duration
	// Shadowed says that a shadow rule would have refused the call.
	Shadowed bool
}

// Result is how an admitted call ended. It is plain data.
type Result struct {
	Resource string
	Outcome  Outcome
	// Latency is the time since admission, or 0 after [Entry.LongLived].
	Latency time.Duration
}

// Repeat is an attempt after the first. It is plain data.
type Repeat struct {
	Resource string
	// Attempt is 2 for the first retry.
	Attempt int
	// Waited is the backoff, or for a hedge the time that the first attempt had run.
	Waited time.Duration
	Hedge  bool
}

// WithHook adds a hook. Hooks run in the order in which they were added.
func WithHook(h Hook) Option {
	return func(c *config) error {
		c.hooks = append(c.hooks, h)
		return nil
	}
}

func (c *call) decision(err error) Decision {
	return Decision{Resource: c.Resource, Err: err, Waited: time.Duration(c.Now - c.began), Shadowed: c.shadowed}
}

func (g *Guard) tellDecision(ctx context.Context, d Decision) {
	for _, h := range g.hooks {
		if h.OnDecision != nil {
			h.OnDecision(ctx, d)
		}
	}
}

func (e Entry) tellAdmitted(ctx context.Context) {
	e.endOnPanic(func() { e.call.guard.tellDecision(ctx, e.call.decision(nil)) })
}

func (e Entry) tellRepeat(ctx context.Context, r Repeat) {
	for _, h := range e.call.guard.hooks {
		if h.OnRetry != nil {
			e.endOnPanic(func() { h.OnRetry(ctx, r) })
		}
	}
}

// endOnPanic runs a hook before the caller has the entry, and so could end it.
func (e Entry) endOnPanic(hook func()) {
	returned := false
	defer func() {
		if !returned {
			e.End(Ignored)
		}
	}()
	hook()
	returned = true
}

func (c *call) tellResult(outcome Outcome) {
	for _, h := range c.guard.hooks {
		if h.OnExit != nil {
			c.ReadEnd()
			h.OnExit(c.ctx, Result{c.Resource, outcome, time.Duration(c.Latency())})
		}
	}
}
