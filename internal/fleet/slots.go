package fleet

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/meter"
)

const (
	// The first call in an instance's wait queue asks the store at these intervals,
	// and at once when a slot of this instance is released.
	firstPoll, lastPoll = time.Millisecond, 16 * time.Millisecond
	maxUnsent           = 10_000
)

// waitQueue is the calls of this instance that wait for one key's slots. Only the
// first stands in the store's wait queue.
type waitQueue struct {
	turn  chan struct{} // held by the first; a channel serves its waiters in order
	freed chan struct{}
	calls int
}

// slotOp names a new holder. Names sort by arrival, which orders the store's wait queue.
func (r *Resource) slotOp(c *Call) driver.Op {
	var name [24]byte
	for i, part := range []uint64{uint64(r.node.Now()), r.node.tag, r.node.holders.Add(1)} {
		binary.BigEndian.PutUint64(name[8*i:], part)
	}
	op := c.op(driver.Take)
	op.Ticket.Holder, op.TTL = hex.EncodeToString(name[:]), slotBeats*r.node.Heartbeat
	return op
}

func (r *Resource) takeSlot(ctx context.Context, c *Call) (int64, bool) {
	if r.limiter.queue(c.target.key) != nil {
		limit := c.target.limit.Limit
		c.source, c.usage = fromPolicy, flow.Usage{Limit: limit, Used: limit}
		return 1, false
	}
	op := r.slotOp(c)
	wait, ok, stray := r.trySlot(ctx, c, &op)
	if stray {
		op.Verb = driver.Refund
		r.node.release(ctx, &op, c.Budget)
	}
	return wait, ok
}

// trySlot reports as stray a refusal after which the store may know the holder.
func (r *Resource) trySlot(ctx context.Context, c *Call, op *driver.Op) (wait int64, ok, stray bool) {
	n := r.node
	// Until the others have put their slots back, the share holds as well.
	reserved := n.Now() < n.returningUntil.Load() && !c.target.terms.split() && c.target.terms.shares()
	if reserved {
		own := *op
		own.Patience, own.TTL = 0, driver.MaxTTL
		if result := r.local(own, n.Now()); !result.OK {
			c.source, c.usage = fromShare, result.Usage
			return int64(result.Wait), false, false
		}
	}
	result, sent := r.decide(ctx, c, op, n.Now())
	if !result.OK {
		if reserved || c.source == fromStore {
			own := r.local(driver.Op{Verb: driver.Refund, Key: op.Key, Limit: op.Limit, Ticket: op.Ticket}, n.Now())
			if c.source == fromStore {
				r.limiter.noteRemoteSlots(c.target, result.Usage, own.Usage.Used)
			}
		}
		return int64(result.Wait), false, sent && (c.source != fromStore || op.Patience > 0)
	}
	held := *op
	held.Verb, held.Patience, c.ticket = driver.Charge, 0, op.Ticket
	if !c.target.terms.split() {
		n.mu.Lock()
		n.held[op.Ticket.Holder] = held
		n.mu.Unlock()
	}
	held.TTL = driver.MaxTTL
	if c.source != fromShare { // an outage starts with it held
		if own := r.local(held, n.Now()); c.source == fromStore {
			r.limiter.noteRemoteSlots(c.target, result.Usage, own.Usage.Used)
		}
	}
	return 0, true, false
}

// takeLocalSlot takes a slot of a share, less what other instances hold beyond theirs.
func (r *Resource) takeLocalSlot(op driver.Op, now int64) driver.Result {
	if room, limited := r.limiter.remote.room(op.Key, now); limited && room == 0 {
		return driver.Result{Wait: 1, Usage: flow.Usage{Limit: op.Limit.Limit, Used: op.Limit.Limit}}
	} else if limited && room < op.Limit.Limit {
		op.Limit.Limit, op.Limit.Capacity = room, room
	}
	return r.limiter.ledger.Do(now, &op)
}

// Queue waits for a slot of a Concurrency rule, after [Resource.Take]
// has refused the call, until the context ends or maxWait runs out. Calls are
// served in order within an instance, and about so across the fleet.
func (r *Resource) Queue(ctx context.Context, c *Call, maxWait int64) (wait int64, ok bool) {
	op := r.slotOp(c)
	op.Patience = 2 * (lastPoll + r.node.Timeout)
	q := r.limiter.join(op.Key)
	defer r.limiter.leave(op.Key, q)
	ctx, cancel := context.WithTimeout(ctx, duration(maxWait))
	defer cancel()
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return 1, false
	}
	// Polls are the wait that the rule allows, and no part of the timeout.
	defer func(budget *Budget) { c.Budget = budget }(c.Budget)
	c.Budget = nil
	known := false
	for poll := firstPoll; ctx.Err() == nil; poll = min(2*poll, lastPoll) {
		var stray bool
		wait, ok, stray = r.trySlot(ctx, c, &op)
		if ok {
			return 0, true
		}
		known = known || stray
		if wait == meter.Never {
			break
		}
		select {
		case <-q.freed:
		case <-time.After(poll):
		case <-ctx.Done():
		}
		r.resolve(c) // the limit may have changed
		op.Limit = c.target.limit
	}
	if known {
		op.Verb = driver.Refund
		r.node.post(&op)
	}
	return max(1, wait), false
}

func (l *Limiter) queue(key string) *waitQueue {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queues[key]
}

func (l *Limiter) join(key string) *waitQueue {
	l.mu.Lock()
	defer l.mu.Unlock()
	q := l.queues[key]
	if q == nil {
		q = &waitQueue{turn: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
		l.queues[key] = q
	}
	q.calls++
	return q
}

func (l *Limiter) leave(key string, q *waitQueue) {
	l.mu.Lock()
	defer l.mu.Unlock()
	q.calls--
	if q.calls == 0 {
		delete(l.queues, key)
	}
}

func (r *Resource) releaseSlot(c *Call) {
	op := c.op(driver.Refund)
	op.Ticket = c.ticket
	if own := r.local(op, r.node.Now()); !c.target.terms.split() {
		if result := r.node.release(context.Background(), &op, c.Budget); result != nil {
			r.limiter.noteRemoteSlots(c.target, result.Usage, own.Usage.Used)
		}
	}
	if q := r.limiter.queue(op.Key); q != nil {
		signal(q.freed)
	}
}

// release frees a holder in the store, or else once the store is back: after a
// short outage its slot would stand empty until it expired.
func (n *Node) release(ctx context.Context, op *driver.Op, budget *Budget) *driver.Result {
	n.mu.Lock()
	delete(n.held, op.Ticket.Holder)
	n.mu.Unlock()
	result, _ := n.ask(ctx, op, budget)
	if result == nil {
		n.keep(*op)
	}
	return result
}
