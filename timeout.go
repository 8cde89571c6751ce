package weir

import (
	"context"
	"time"

	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/timeout"
)

// Timeout starts a rule that ends the context of each attempt d after its admission. A
// call that takes so long counts as a failure. [Do], [Wrap] and the adapters pass that
// context on, and after [Guard.Entry] it comes from [Entry.Context].
func Timeout(resource string, d time.Duration) TimeoutBuilder {
	return TimeoutBuilder{timeout.Rule{Scope: rule.Scope{Resource: resource}, After: d}}
}

// TimeoutBuilder builds a [timeout.Rule]. It is an immutable value. Make one with
// [Timeout].
type TimeoutBuilder struct {
	rule timeout.Rule
}

func (b TimeoutBuilder) addTo(r *Rules, _ *rule.Faults) { r.Timeout = append(r.Timeout, b.rule) }

// Named sets the rule's identity, which keys its state, statistics and metrics.
func (b TimeoutBuilder) Named(id string) TimeoutBuilder { b.rule.Name = id; return b }

// Except leaves the resources that match these patterns alone.
func (b TimeoutBuilder) Except(patterns ...string) TimeoutBuilder {
	except(&b.rule.Scope, patterns)
	return b
}

// Shadow counts the calls that would have timed out, and ends none.
func (b TimeoutBuilder) Shadow() TimeoutBuilder { b.rule.Shadow = true; return b }

// Disabled keeps the rule listed, but applies it to no call.
func (b TimeoutBuilder) Disabled() TimeoutBuilder { b.rule.Disabled = true; return b }

// Timed reports whether the call has a [Timeout] rule.
func (e Entry) Timed() bool { return e.has&hasTimeout != 0 }

// Bound returns ctx with the deadline of the call's [Timeout] rule, and otherwise ctx
// itself. That context also ends with the call. A stream has no deadline.
func (e Entry) Bound(ctx context.Context) context.Context {
	if !e.Timed() || !e.borrow() {
		return ctx
	}
	defer e.giveBack()
	c := e.call
	if c.LongLived {
		return ctx
	}
	ctx, cancel := context.WithDeadline(ctx, c.guard.clock.Time(c.Start+c.Timeout))
	c.cancels, c.bound = append(c.cancels, cancel), true
	return ctx
}

// judgeTimeout makes a failure of a success that came too late.
func (c *call) judgeTimeout(outcome Outcome) Outcome {
	c.ReadEnd()
	if c.Latency() < c.Timeout {
		return outcome
	}
	if !c.bound {
		c.guard.Warn(Warning{
			Code: "timeout-unused", Problem: "a call outlasted its timeout rule, and nothing ended it",
			Fix: "do the work with the context from Entry.Context, or use weir.Do",
		})
	}
	if outcome == Success {
		return Failure
	}
	return outcome
}

// endContexts ends the contexts that were made for the call.
func (c *call) endContexts() {
	for _, cancel := range c.cancels {
		cancel()
	}
	clear(c.cancels)
	c.cancels = c.cancels[:0]
}
