package weir

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/weir-go/weir/internal/circuit"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/stats"
)

// call is the record of one call, from Entry to Exit. Records are pooled, so an
// Entry also holds the generation that its record had.
type call struct {
	// generation is even, and odd while an Entry's method borrows the record.
	generation atomic.Uint64
	guard      *Guard
	plan       *plan
	resource   string
	ctx        context.Context // kept while there is a breaker to tell of a failure

	now, start int64
	began      meter.Moment
	cost       int64
	weight     uint64 // of the latency sample; 0 if the call need not be timed
	streak     uint64 // calls in a row that began without a pause
	stripe     stats.Stripe
	callFlags

	charges  []charge         // by plan.limits
	tickets  []circuit.Ticket // by plan.breakers, as far as they are held
	gateHold gateHold

	lastError   *BlockError
	lastRefuser *definition
	spareErrors []BlockError
	recent      recentNodes
}

type callFlags struct {
	budget                               fleet.Budget
	priority                             optionalPriority
	noWait, shadowed, settled, longLived bool
	rechecking                           bool // its health, after a wait
	several                              bool // a param has several values
	contested                            bool // priority mattered for admission
}

type optionalPriority struct {
	value Priority
	set   bool
}

// errEvicted makes a call start over, because its resource was evicted under it.
var errEvicted = errors.New("weir: resource evicted")

// enter is the hot path. It takes the resource's handle, or nil.
func (g *Guard) enter(ctx context.Context, handle *Resource, resource string, opts []CallOption) (Entry, error) {
	if err := ctx.Err(); err != nil {
		return Entry{}, err
	}
	c := g.calls.Get().(*call)
	var p *plan
	if handle == nil {
		p = c.recent.planFor(g, resource)
	} else if p = handle.node.Load().current(); p == nil {
		p = handle.plan()
	}
	c.plan, c.resource = p, resource
	c.callFlags = callFlags{} // in a tuple it goes through the stack, and stalls
	c.now = g.clock.Now()
	c.began = meter.Moment{Time: c.now, Resets: g.resets.Load()}
	n := p.node
	c.weight = c.weigh(n)

	var err error
	if p.short.serves {
		err = c.admitShort(ctx, &p.short, opts)
	} else {
		err = c.admit(ctx, opts)
	}
	if err == nil && n.plan.Load() == nil {
		err = c.untracked()
	}
	if err != nil {
		c.releaseHealth()
		g.calls.Put(c)
		if refusal, ok := err.(*BlockError); ok { //nolint:errorlint // it is never wrapped here
			return Entry{refusal: refusal}, err
		}
		if errors.Is(err, errEvicted) {
			return g.enter(ctx, handle, resource, opts)
		}
		return Entry{}, err
	}
	if !n.passed.TryInc(c.stripe) {
		n.passed.Inc(&c.stripe)
	}
	n.touch(c.now)
	c.start = c.now
	if len(c.tickets) > 0 {
		c.ctx = ctx
	}
	return Entry{call: c, generation: c.generation.Load(), priority: c.priority}, nil
}

// admit takes the call through every rule.
func (c *call) admit(ctx context.Context, opts []CallOption) error {
	p := c.plan
	err := c.read(ctx, opts)
	if err == nil && len(p.gates)+len(p.breakers) > 0 {
		err = c.checkHealth(ctx)
	}
	if err == nil && len(p.limits) > 0 {
		err = c.takeLimits(ctx)
	}
	return err
}

// untracked deals with an admitted call whose node has no plan: the overflow,
// or a resource that was evicted under the call.
func (c *call) untracked() error {
	if c.plan.node != c.guard.overflow {
		c.refund()
		return errEvicted
	}
	for i := range c.plan.steps {
		if s := &c.plan.steps[i]; !s.def.Disabled {
			s.passed.Inc(&c.stripe)
		}
	}
	return nil
}

// finish records how the call ended, and recycles its record.
func (c *call) finish(outcome Outcome) {
	if c.ctx != nil {
		if outcome == Failure && endedByClient(c.ctx) {
			outcome = Ignored
		}
		c.ctx = nil
	}
	p := c.plan
	var now, latency int64
	if c.weight > 0 || outcome != Success || c.breakersNeedTime() {
		now = c.guard.clock.Now()
		if !c.longLived {
			latency = now - c.start
			if c.weight > 0 {
				p.node.timed(now, latency, c.weight)
			}
		}
	}
	if len(c.gateHold) > 0 {
		c.exitGates(now, outcome)
	}
	if len(c.tickets) == 1 && c.tickets[0].OK() {
		p.breakers[0].breaker.Done(c.tickets[0], &c.stripe, outcome, now, latency)
		c.tickets = c.tickets[:0]
	} else if len(c.tickets) > 0 {
		c.reportToBreakers(outcome, now, latency)
	}
	// Count before a waiter gets the slot, or in flight would read over the limit.
	if ended := &p.node.ended[outcome]; !ended.TryInc(c.stripe) {
		ended.Inc(&c.stripe)
	}
	if p.hasSlots {
		c.releaseSlots(max(now, c.start))
	}
	c.guard.calls.Put(c)
}
