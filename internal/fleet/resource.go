package fleet

import (
	"context"
	"crypto/sha256"
	"sync/atomic"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/rule"
)

// Resource is a [Limiter] for one resource. It can be dropped at any time, at no
// loss. It is safe for concurrent use. Its times are those of [Node.Now], in
// nanoseconds, and its waits are those of a [meter.Grant].
type Resource struct {
	limiter *Limiter
	node    *Node
	digest  [sha256.Size]byte
	only    atomic.Pointer[target] // of a flow rule
	lease   *lease                 // nil unless it is Leased
}

// target is the key that a call counts against, and its limit.
type target struct {
	terms *terms
	key   string
	limit driver.Limit
}

// Call is one call's business with a [Resource]. It may be used again once the
// call is over. It is not safe for concurrent use.
type Call struct {
	// Value and Plan are those of the rule's Param and LimitBy.
	Value, Plan string
	Cost        int64
	Budget      *Budget

	source source
	waited bool
	target *target
	keyed  target // what target points to, under a hotspot rule
	ticket driver.Ticket
	usage  flow.Usage
	grant  *grant
}

// source is what decided a call.
type source uint8

const (
	fromNothing source = iota
	fromStore
	fromShare
	fromLease
	fromPolicy
)

// Waited reports whether deciding the call took a wait for the store.
func (c *Call) Waited() bool { return c.waited }

func (r *Resource) resolve(c *Call) {
	t := r.limiter.terms.Load()
	if t.rule.Param != "" {
		value := keytable.Group(t.rule.Param, c.Value)
		limit, _ := t.limit(value, c.Plan)
		c.keyed = target{t, t.key(&r.digest, value), limit}
		c.target = &c.keyed
		return
	}
	c.target = r.only.Load()
	if c.target == nil || c.target.terms != t {
		c.target = &target{t, t.key(&r.digest, ""), t.base}
		r.only.Store(c.target)
	}
}

func (c *Call) op(verb driver.Verb) driver.Op {
	return driver.Op{Verb: verb, Key: c.target.key, Limit: c.target.limit}
}

func (t *terms) split() bool { return t.rule.Cluster == rule.Split }

func (t *terms) shares() bool {
	return t.rule.OnStoreFailure != rule.Admit && t.rule.OnStoreFailure != rule.Refuse
}

func (t *terms) holdsSlots() bool { return t.base.Algorithm == flow.Concurrency }

// fits reports whether the whole fleet could ever admit a cost.
func fits(l *driver.Limit, cost int64) bool {
	switch {
	case l.Limit == 0 || cost < 0:
		return false
	case l.Algorithm == flow.LeakyBucket:
		return cost <= int64(max(l.Limit, l.Capacity))
	}
	return cost <= int64(l.Capacity) || l.Algorithm == flow.Concurrency
}

// Take charges a call unless it would wait longer than maxWait, and the caller
// does the waiting. Under Concurrency it does not wait: see [Resource.Queue]. It
// refuses when the context ends first.
func (r *Resource) Take(ctx context.Context, c *Call, now, maxWait int64) (wait int64, ok bool) {
	r.resolve(c)
	c.source, c.waited = fromNothing, false
	if !r.node.ready.Load() {
		r.node.awaitReady(ctx, c)
		if c.waited {
			now = r.node.Now()
		}
	}
	switch {
	case c.target.limit.Limit == 0 || c.Cost < 0 || c.Cost > flow.MaxLimit && !c.target.terms.holdsSlots():
		wait = meter.Never
	case r.lease != nil && fits(&c.target.limit, c.Cost):
		wait, ok = r.lease.take(ctx, c, now, maxWait)
	case c.target.terms.holdsSlots():
		wait, ok = r.takeSlot(ctx, c)
	default:
		wait, ok = r.takeRate(ctx, c, now, maxWait)
	}
	if r.limiter.hottest != nil {
		r.observe(c, now, !ok)
	}
	return wait, ok
}

func (r *Resource) takeRate(ctx context.Context, c *Call, now, maxWait int64) (int64, bool) {
	op := c.op(driver.Take)
	op.Cost, op.Patience = c.Cost, duration(maxWait)
	result, _ := r.decide(ctx, c, &op, now)
	if c.source == fromStore && result.OK {
		r.follow(now, c.target, c.Cost, result.Usage)
	} else if c.source == fromStore {
		r.follow(now, c.target, 0, result.Usage)
	}
	return int64(result.Wait), result.OK
}

// decide puts a Take to the store, or else to the share or the policy. It
// reports whether the store may have seen it.
func (r *Resource) decide(ctx context.Context, c *Call, op *driver.Op, now int64) (result driver.Result, sent bool) {
	if !c.target.terms.split() {
		answer, p := r.node.ask(ctx, op, c.Budget)
		sent = p.batch != nil
		if sent {
			c.waited = true
		}
		switch {
		case answer != nil:
			c.source, c.ticket, c.usage = fromStore, answer.Ticket, answer.Usage
			return *answer, true
		case ctx.Err() != nil:
			go r.undo(p, *op)
			return driver.Result{}, false
		case sent:
			if !c.target.terms.holdsSlots() {
				go r.undo(p, *op) // the share decides, and owes what it admits
			}
			now = r.node.Now()
		}
	}
	return r.decideLocally(c, *op, now), sent
}

// undo gives back what the store does with a Take whose caller has gone.
func (r *Resource) undo(p pending, op driver.Op) {
	result := p.wait()
	op.Verb = driver.Refund
	if op.Limit.Algorithm == flow.Concurrency {
		r.node.release(context.Background(), &op, nil)
	} else if result != nil && result.OK {
		op.Ticket = result.Ticket
		r.refund(&op, true, nil)
	}
}

func (r *Resource) decideLocally(c *Call, op driver.Op, now int64) driver.Result {
	policy := rule.Share
	if t := c.target.terms; !t.split() || r.node.session.Load() == nil {
		r.node.fallbacks.Add(1)
		policy = t.rule.OnStoreFailure
	}
	var result driver.Result
	switch limit := op.Limit; {
	case !fits(&limit, op.Cost):
		c.source = fromNothing
		result.Wait = meter.Never
	case policy == rule.Admit:
		c.source = fromPolicy
		result = driver.Result{OK: true, Usage: flow.Usage{Limit: limit.Limit, Per: limit.Per, Remaining: limit.Capacity}}
	case policy == rule.Refuse:
		c.source = fromPolicy
		result = driver.Result{Wait: refusedFor, Usage: flow.Usage{Limit: limit.Limit, Per: limit.Per, Reset: refusedFor}}
	default:
		c.source = fromShare
		if limit.Algorithm == flow.Concurrency {
			op.Patience, op.TTL = 0, driver.MaxTTL
		}
		result = r.local(op, now)
		if result.OK {
			r.noteUnsynced(c, op.Cost)
		}
	}
	c.ticket, c.usage = result.Ticket, result.Usage
	return result
}

func (r *Resource) noteUnsynced(c *Call, cost int64) {
	if t := c.target; !t.terms.split() && !t.terms.holdsSlots() {
		r.limiter.ledger.NoteUnsynced(t.key, t.limit, cost)
	}
}

// local runs an op on the instance's share.
func (r *Resource) local(op driver.Op, now int64) driver.Result {
	share, whole := r.node.share.Load(), op.Limit
	op.Limit = share.of(whole)
	switch {
	case op.Verb != driver.Take:
		return r.limiter.ledger.Do(now, &op)
	case whole.Algorithm == flow.Concurrency:
		return r.takeLocalSlot(op, now)
	}
	return r.limiter.ledger.TakeShare(now, &op, share.wholeCalls(whole, op.Cost), false)
}

// follow is told the fleet's usage after the store has charged some cost.
func (r *Resource) follow(now int64, t *target, cost int64, fleet flow.Usage) {
	if t.terms.shares() && !r.node.InProcess && !t.terms.holdsSlots() {
		share := r.node.share.Load()
		part := share.of(t.limit)
		r.limiter.ledger.Follow(now, t.key, part, cost, share.usedOf(part, t.limit, fleet))
	}
}

// Delay returns how long a call would wait, as far as is known without the
// store, and charges nothing.
func (r *Resource) Delay(c *Call, now int64) int64 {
	t := r.limiter.terms.Load()
	limit, _ := t.limit(keytable.Group(t.rule.Param, c.Value), c.Plan)
	up := r.node.session.Load() != nil
	switch {
	case limit.Limit == 0:
		return meter.Never
	case t.holdsSlots() || up && !t.split() || !up && !t.shares() || !fits(&limit, c.Cost):
		return 0
	}
	r.resolve(c)
	share := r.node.share.Load()
	op := driver.Op{Verb: driver.Take, Key: c.target.key, Limit: share.of(limit), Cost: c.Cost}
	return int64(r.limiter.ledger.TakeShare(now, &op, share.wholeCalls(limit, c.Cost), true).Wait)
}

// DelayInStore returns how long a call would wait for a rate, by asking the store,
// and charges nothing. It returns 0 where [Resource.Delay] knows as much.
func (r *Resource) DelayInStore(ctx context.Context, c *Call, now int64) int64 {
	r.resolve(c)
	if c.target.terms.split() || c.Cost < 0 || c.Cost > flow.MaxLimit || r.lease != nil && r.lease.covers(c.Cost, now) {
		return 0
	}
	op := c.op(driver.Read)
	op.Cost = c.Cost
	if result, _ := r.node.ask(ctx, &op, c.Budget); result != nil {
		return int64(result.Wait)
	}
	return 0
}

// Refused counts a call that [Resource.Delay] alone refused.
func (r *Resource) Refused(c *Call, now int64) {
	c.source = fromNothing
	if r.node.session.Load() == nil {
		r.node.fallbacks.Add(1)
	}
	if r.limiter.hottest != nil {
		r.observe(c, now, true)
	}
}

func (r *Resource) observe(c *Call, now int64, refused bool) {
	key := keytable.Key{Value: c.Value}
	r.limiter.hottest.HashKey(&key, 0)
	r.limiter.hottest.Observe(&key, now, refused)
}
