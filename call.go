package weir

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/limit"
)

// call is the record of one call, from Entry to Exit. Records are pooled, so an
// Entry also holds the generation that its record had.
type call struct {
	// generation is even, and odd while an Entry's method borrows the record.
	generation atomic.Uint64
	guard      *Guard
	plan       *plan
	ctx        context.Context
	check.Call

	began  int64
	cost   int64
	actual int64  // the cost, once it is settled
	weight uint64 // of the latency sample; 0 if the call need not be timed
	streak uint64 // calls in a row that began without a pause
	callFlags

	limits  limit.Call
	tickets []check.Ticket       // by plan.checks
	opts    []CallOption         // a copy for the checks, so that the caller's stay on its stack
	asking  *definition          // the check that is being asked
	cancels []context.CancelFunc // of the contexts that end with the call
	recent  recentNodes

	gathered []CallOption // the options, and the params from the context
	loan     *loan
	skipped  []int // the steps whose conditions the call does not meet
	narrowed *plan // without them, if that is not cached
}

// callFlags is the part of a record that each call finds cleared.
type callFlags struct {
	priority                  optionalPriority
	noWait, shadowed, settled bool
	answered                  bool // the rules that count statuses have heard its own
	patient                   bool // it waits out refusals
	bound, repeatable         bool // something obeys its timeout rule, and its retry rule
	several                   bool // a param has several values
	isRequest                 bool // it has headers and the like of its own
}

type optionalPriority struct {
	value Priority
	set   bool
}

// These make a call start over.
var (
	errStale  = errors.New("weir: the resource was evicted, or its rules have changed")
	errAtPath = errors.New("weir: the call has a path")
)

func (g *Guard) newCall() *call {
	c := &call{guard: g, tickets: make([]check.Ticket, fastSteps)}
	c.Clock, c.Request = &g.clock, (*request)(c)
	c.limits = limit.Call{Host: &g.limits, Charges: make([]limit.Charge, 0, fastSteps), BeforeWait: c.cancelStaleChecks}
	return c
}

// enter is the hot path. It takes the resource's handle or a router's plan, or neither.
func (g *Guard) enter(ctx context.Context, handle *Resource, resource string, r *routed, opts []CallOption) (Entry, error) {
	if err := ctx.Err(); err != nil {
		g.tellDecision(ctx, Decision{Resource: resource, Err: err})
		return Entry{}, err
	}
	c := g.calls.Get().(*call)
	var p *plan
	switch {
	case handle != nil:
		p = handle.node.Load().current()
	case r != nil:
		p = r.plan
	default:
		p = c.recent.planFor(g, resource)
	}
	if p == nil {
		p = handle.plan()
	}
	n := p.node
	c.plan, c.ctx, c.Resource = p, ctx, resource
	c.callFlags = callFlags{} // in a tuple it goes through the stack, and stalls
	c.Now = g.clock.Now()
	c.began = c.Now
	c.weight = c.weigh(n)
	c.Begin(c.weight > 0)
	c.isRequest = r != nil
	if p.conditionals != nil {
		p = c.narrow(p, opts)
		c.plan = p
	}
	if p.borrows {
		p = c.borrowStates(p, r)
		c.plan = p
	}

	var err error
	if p.fast.serves {
		err = c.admitFast(ctx, &p.fast, opts)
	} else {
		err = c.admit(ctx, opts)
	}
	if err == nil && g.isEvicted(n) {
		c.limits.Refund()
		err = errStale
	}
	if err != nil {
		return c.reject(ctx, handle, r, opts, err)
	}
	if !p.isOwn {
		c.countDetour(p)
	} else if !n.passed.TryInc(c.Stripe) {
		n.passed.Inc(&c.Stripe)
	}
	n.touch(c.Now)
	c.Start = c.Now
	entry := Entry{call: c, generation: c.generation.Load(), traits: traits{c.priority, p.has}}
	if p.runsUserCode {
		entry.tellAdmitted(ctx)
	}
	return entry, nil
}

// admit is the slow path, which takes the call through every rule.
func (c *call) admit(ctx context.Context, opts []CallOption) error {
	err := c.read(opts)
	if err == nil {
		opts = c.gatherParams(ctx, opts)
		err = c.watchKeys(opts)
	}
	if err == nil {
		err = c.prepareCharges(opts)
	}
	if err == nil {
		err = c.askChecks(opts)
	}
	if err == nil && len(c.plan.limits) > 0 {
		err = c.takeLimits(ctx)
	}
	if err == nil && c.plan.hasBreaker {
		c.startBreakers()
	}
	return err
}

// read takes what it needs from the options.
func (c *call) read(opts []CallOption) error {
	c.cost = 1
	for i := range opts {
		switch o := &opts[i]; o.kind {
		case optionCost:
			c.cost = int64(o.number)
		case optionPriority:
			c.priority = optionalPriority{Priority(o.number), true}
		case optionPath:
			return errAtPath
		case optionOutbound:
			c.isRequest = true
		case optionValues:
			c.several = true
		case optionNoWait:
			c.noWait = true
		case optionWaitOut:
			return errWaitOut
		case optionPatient:
			c.patient, c.began = true, c.Now-int64(o.number)*int64(time.Millisecond)
		}
	}
	if c.cost < 0 {
		return ErrNegativeCost
	}
	return nil
}

// countDetour counts a call that passed under another plan than its resource's own.
func (c *call) countDetour(p *plan) {
	p.node.detoured.Inc(&c.Stripe)
	for i := range p.steps {
		if s := &p.steps[i]; !s.def.Disabled {
			s.passed.Inc(&c.Stripe)
		}
	}
}

// reject ends a call that was not admitted, or starts it over.
func (c *call) reject(ctx context.Context, handle *Resource, r *routed, opts []CallOption, err error) (Entry, error) {
	c.cancelChecks()
	g, decision, couldRetry := c.guard, c.decision(err), r == nil && c.plan.retries.rule != nil
	c.recycle()
	refusal, _ := err.(*BlockError) //nolint:errorlint // it is never wrapped here
	switch {
	case refusal != nil && refusal.deferred:
		return Entry{refusal: refusal}, err
	case refusal != nil:
		if couldRetry {
			giveUp(ctx)
		}
	case errors.Is(err, errWaitOut):
		return g.enterPatiently(ctx, handle, decision.Resource, r, opts)
	case errors.Is(err, errAtPath):
		return g.enterAtPath(ctx, decision.Resource, opts)
	case errors.Is(err, errStale) && r == nil:
		return g.enter(ctx, handle, decision.Resource, nil, opts)
	case errors.Is(err, errStale):
		return Entry{}, err // for the router
	}
	g.tellDecision(ctx, decision)
	return Entry{refusal: refusal}, err
}

// finish records how the call ended, and recycles its record.
func (c *call) finish(outcome Outcome) {
	p := c.plan
	if p.has != 0 {
		outcome = c.finishAttempt(outcome)
	}
	cutShort := p.mayWait && c.noteDuration(outcome)
	if outcome == Failure && p.hasBreaker && (cutShort || endedByClient(c.ctx)) {
		outcome = Ignored
	}
	if c.weight > 0 && !c.LongLived {
		c.ReadEnd()
		p.node.timed(c.End, c.Latency(), c.weight)
	}
	if p.runsUserCode {
		c.finishWithUserCode(outcome)
		return
	}
	c.tellChecks(outcome)
	c.release(outcome)
}

// finishWithUserCode releases the call even if a check or a hook panics.
func (c *call) finishWithUserCode(outcome Outcome) {
	defer func() {
		clear(c.tickets)
		c.release(outcome)
	}()
	c.tellChecks(outcome)
	c.tellResult(outcome)
}

func (c *call) release(outcome Outcome) {
	p := c.plan
	// Count before a waiter gets the slot, or in flight would read over the limit.
	if ended := &p.node.ended[outcome]; !ended.TryInc(c.Stripe) {
		ended.Inc(&c.Stripe)
	}
	if p.hasSlots {
		c.limits.ReleaseSlots()
	}
	c.recycle()
}

func (c *call) recycle() {
	c.ctx = nil
	if len(c.cancels) > 0 {
		c.endContexts()
	}
	if c.plan.borrows {
		c.returnStates()
	}
	c.guard.calls.Put(c)
}
