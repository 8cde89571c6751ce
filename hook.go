package weir

import (
	"context"
	"time"
)

// Hook sees every call, with its context and on its goroutine, as tracing needs.
// The call waits for it, so it must be quick, and safe for concurrent use. Either
// function may be nil. If one panics, the call is ended and the panic goes on.
type Hook struct {
	// OnDecision runs once for each call, before [Guard.Entry] returns.
	OnDecision func(ctx context.Context, d Decision)
	// OnExit runs once for each admitted call, when it ends.
	OnExit func(ctx context.Context, r Result)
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

// tellAdmitted ends the call if a hook panics, as the caller never gets the entry.
func (e Entry) tellAdmitted(ctx context.Context) {
	told := false
	defer func() {
		if !told {
			e.End(Ignored)
		}
	}()
	e.call.guard.tellDecision(ctx, e.call.decision(nil))
	told = true
}

func (c *call) tellResult(outcome Outcome) {
	for _, h := range c.guard.hooks {
		if h.OnExit != nil {
			c.ReadEnd()
			h.OnExit(c.ctx, Result{c.Resource, outcome, time.Duration(c.Latency())})
		}
	}
}
