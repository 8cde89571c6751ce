package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/rule"
)

const (
	// refusedFor is how long a call is told to stay away under Refuse.
	refusedFor = time.Second
	// fewRules is how many of a call's ops fit on the stack.
	fewRules = 4
)

// TakeAll charges one call under all its cluster rules, or under none, and leaves
// each rule's answer in its [Call]. Those that need the store share one round trip.
// It waits only for the store, and refuses when the context ends first. The calls
// must be of one node.
func TakeAll(ctx context.Context, calls []*Call, now int64) bool {
	ok := true
	for _, c := range calls {
		now = c.Resource.begin(ctx, c, now)
		ok = ok && !c.refuses()
		// What is charged here would be held during the round trip, and could turn
		// others away for a call that the store then refuses.
		c.deferred = len(calls) > 1 && c.Resource.decidesLocally(c, now)
	}
	all := withBans(calls)
	ok = ok && takeStage(ctx, all, now, false)
	if ok && len(calls) > 1 && slices.ContainsFunc(calls, func(c *Call) bool { return c.deferred }) {
		now = calls[0].Resource.node.Now()
		ok = takeStage(ctx, calls, now, true)
	}
	for _, c := range calls {
		c.heedBan(now)
		if !ok && c.source == undecided {
			c.wait = c.Resource.Delay(c, now)
		}
		if c.Resource.limiter.hottest != nil && (ok || c.wait > 0 && !c.MayWait()) {
			c.Resource.observe(c, now, !c.held)
		}
	}
	if !ok {
		ReleaseAll(calls, calls[0].Resource.node.Now())
	}
	return ok
}

// begin readies a call, and returns the time.
func (r *Resource) begin(ctx context.Context, c *Call, now int64) int64 {
	r.resolve(c)
	c.Clear()
	if !r.limiter.ready.Load() && r.limiter.awaitReady(ctx) {
		c.waited, now = true, r.node.Now()
	}
	if c.target.limit.Limit == 0 || c.Cost < 0 || c.Cost > flow.MaxLimit && !c.target.terms.holdsSlots() {
		c.source, c.wait = fromLimit, meter.Never
	}
	return now
}

func (r *Resource) decidesLocally(c *Call, now int64) bool {
	return c.target.terms.split() || r.lease != nil && r.lease.active(now)
}

// takeStage decides either the deferred calls or the others.
func takeStage(ctx context.Context, calls []*Call, now int64, deferred bool) bool {
	var room [fewRules]*Call
	remote := room[:0]
	for _, c := range calls {
		if c.source != undecided || c.deferred != deferred {
			continue
		}
		switch r := c.Resource; {
		case c.target.terms.split():
			r.takeLocally(c, now)
		case r.lease != nil && fits(&c.target.limit, c.Cost):
			r.lease.take(ctx, c, now)
		}
		if c.refuses() {
			return false
		}
		if c.source == undecided {
			remote = append(remote, c)
		}
	}
	for len(remote) > 0 {
		if !takeFromStore(ctx, remote[:min(len(remote), driver.MaxBatch)]) {
			return false
		}
		remote = slices.DeleteFunc(remote, func(c *Call) bool { return c.source != undecided })
	}
	return true
}

// takeFromStore asks for up to a batch of calls. Unless it refuses, it decides at
// least one.
func takeFromStore(ctx context.Context, calls []*Call) bool {
	var room [fewRules]driver.Op
	ops, first := room[:0], calls[0]
	if len(calls) > 1 {
		slices.SortStableFunc(calls, shadowsLast)
	}
	for i, c := range calls {
		op := c.takeOp()
		op.Linked = i+1 < len(calls) && !calls[i+1].Shadow
		ops = append(ops, op)
	}
	n := first.Resource.node
	request := n.ask(ctx, ops, first.budget(), slices.ContainsFunc(calls, (*Call).patient))
	now, ok, passedOver := request.endedAt, true, false
	for i, c := range calls {
		r, op := c.Resource, &ops[i]
		c.waited = c.waited || request.sent()
		switch result := request.result(i); {
		case result != nil:
			r.accept(c, op, result, request.sentAt, now)
			passedOver = passedOver || c.source == undecided
		case ctx.Err() != nil:
			r.abandon(c, op, request.at(i))
			ok = false
		case ok:
			r.fallBack(c, op, request.at(i), now)
		default:
			r.abandon(c, op, request.at(i))
		}
		ok = ok && !c.refuses()
	}
	refused := func(c *Call) bool { return c.refuses() }
	if !slices.ContainsFunc(calls, refused) {
		return ok && !passedOver
	}
	for _, c := range calls {
		if l := c.Resource.lease; l != nil && c.source == fromStore && !c.held {
			l.afterRefusal(ctx, c)
		}
	}
	return ctx.Err() == nil && !slices.ContainsFunc(calls, refused)
}

func shadowsLast(a, b *Call) int {
	switch {
	case a.Shadow == b.Shadow:
		return 0
	case a.Shadow:
		return 1
	}
	return -1
}

// budget is nil for a waiter, whose tries are the wait that its rule allows.
func (c *Call) budget() *Budget {
	if c.Waiting {
		return nil
	}
	return c.Budget
}

func (c *Call) takeOp() driver.Op {
	if c.target.terms.holdsSlots() {
		return c.Resource.slotOp(c)
	}
	op := c.op(driver.Take)
	op.Cost = c.Cost
	if op.Limit.Algorithm != flow.Calendar {
		op.Patience = time.Duration(max(0, min(c.MaxWait, int64(flow.MaxWait))))
	}
	return op
}

// accept takes in the store's answer. A call that had room, and was passed over
// because a linked one had none, stays undecided.
func (r *Resource) accept(c *Call, op *driver.Op, result *driver.Result, sentAt, now int64) {
	c.decide(fromStore, result)
	if c.target.terms.holdsSlots() {
		r.acceptSlot(c, op, now)
	} else {
		r.acceptRate(c, op, result, sentAt, now)
	}
	if !result.OK && result.Wait == 0 {
		c.source = undecided
	}
}

// fallBack decides a call that the store has not answered.
func (r *Resource) fallBack(c *Call, op *driver.Op, p pending, now int64) {
	r.decideLocally(c, *op, now)
	if !c.held || !c.target.terms.holdsSlots() { // a slot that the store grants late is the same one
		r.abandon(c, op, p)
	}
}

// abandon gives back whatever the store does with a take.
func (r *Resource) abandon(c *Call, op *driver.Op, p pending) {
	if !p.sent() {
		return
	}
	c.holder = ""
	refund := driver.Op{Verb: driver.Refund, Key: op.Key, Limit: op.Limit, Ticket: op.Ticket}
	go func() {
		if result := p.wait(); result != nil && result.OK {
			refund.Ticket = result.Ticket
		} else if refund.Limit.Algorithm != flow.Concurrency {
			return
		}
		refund.Ticket.Settled = true
		r.node.giveBack(refund)
	}()
}

func (r *Resource) takeLocally(c *Call, now int64) { r.decideLocally(c, c.takeOp(), now) }

// decideLocally puts a take to the share, or to the policy.
func (r *Resource) decideLocally(c *Call, op driver.Op, now int64) {
	policy, t := rule.Share, c.target.terms
	if !t.split() || !r.node.up() {
		r.node.fallbacks.Add(1)
		policy = t.rule.OnStoreFailure
	}
	switch limit := &op.Limit; {
	case !fits(limit, op.Cost):
		c.decide(fromLimit, &driver.Result{Wait: meter.Never})
	case policy == rule.Admit:
		c.decide(fromPolicy, &driver.Result{OK: true, Usage: flow.Usage{Limit: limit.Limit, Per: r.limiter.ledger.Per(now, limit), Remaining: limit.Capacity}})
	case policy == rule.Refuse:
		c.decide(fromPolicy, &driver.Result{Wait: refusedFor, Usage: flow.Usage{Limit: limit.Limit, Per: r.limiter.ledger.Per(now, limit), Reset: refusedFor}})
	default:
		result := r.local(op, now)
		c.decide(fromShare, &result)
		if result.OK {
			r.noteUnsynced(c, now, op.Cost)
		}
	}
	if c.held && t.holdsSlots() {
		r.hold(c, &op, now)
	}
}
