package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

// refusedFor is how long a call is told to stay away under Refuse.
const refusedFor = time.Second

func duration(maxWait int64) time.Duration {
	return time.Duration(max(0, min(maxWait, int64(flow.MaxWait))))
}

// Release gives back all that an admitted call was charged, or its slot. Like
// Settle it waits for the store, so that the caller's next call sees the change
// on any instance. Call one of the two, at most once.
func (r *Resource) Release(c *Call, now int64) {
	if c.target.terms.holdsSlots() {
		r.releaseSlot(c)
	} else if c.Cost > 0 {
		r.correct(c, now, -c.Cost, false)
	}
}

// Settle corrects the cost of a call that went ahead under a rate, as a refund
// or a debt. The actual cost is at least 0.
func (r *Resource) Settle(c *Call, now, actual int64) {
	if actual != c.Cost && !c.target.terms.holdsSlots() {
		r.correct(c, now, actual-c.Cost, true)
	}
}

func (r *Resource) correct(c *Call, now, amount int64, settled bool) {
	if c.source == fromLease {
		amount = r.lease.correct(c, now, amount)
		if amount == 0 {
			return
		}
	}
	op := c.op(driver.Charge)
	var result *driver.Result
	remote := c.source == fromStore || c.source == fromLease
	switch {
	case amount > 0:
		var p pending
		op.Cost = min(amount, flow.MaxLimit)
		if !c.target.terms.split() {
			result, p = r.node.ask(context.Background(), &op, c.Budget)
		}
		remote = result != nil
		if !remote {
			result = new(r.local(op, now))
			if p.batch == nil {
				r.noteUnsynced(c, op.Cost)
			}
		}
	case c.source != fromPolicy:
		op.Verb, op.Ticket = driver.Refund, c.ticket
		op.Ticket.Settled = settled
		op.Ticket.Span *= min(1, float64(-amount)/float64(c.Cost))
		result = r.refund(&op, remote, c.Budget)
		if !remote {
			r.noteUnsynced(c, amount)
		}
	}
	if result == nil {
		return
	}
	c.usage = result.Usage
	if remote {
		c.source = fromStore
		r.follow(now, c.target, 0, result.Usage)
	}
}

// refund gives a ticket back to the store or to the share.
func (r *Resource) refund(op *driver.Op, remote bool, budget *Budget) (result *driver.Result) {
	run := func(op *driver.Op) *driver.Result {
		if !remote {
			return new(r.local(*op, r.node.Now()))
		}
		result, p := r.node.ask(context.Background(), op, budget)
		if p.batch == nil {
			r.node.keep(*op)
		}
		return result
	}
	for next := op; next != nil; next = r.limiter.backlog.latest(op.Key, remote) {
		last := run(next)
		if last == nil {
			break
		}
		result = last
		if !last.OK {
			r.limiter.backlog.hold(*next, remote)
			break
		}
	}
	return result
}

// backlog holds refunds that a later reservation stood on, to try again when
// that one is given back. A queue whose callers give up in order of arrival
// would otherwise stay charged for all but the last.
type backlog struct {
	mu   sync.Mutex
	held []heldRefund // by mark
}

type heldRefund struct {
	driver.Op
	remote bool
}

const maxBacklog = 1024

func (b *backlog) hold(op driver.Op, remote bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.held) == maxBacklog {
		b.held = b.held[1:]
	}
	i, _ := slices.BinarySearchFunc(b.held, op.Ticket.Mark, func(h heldRefund, mark int64) int { return cmp.Compare(h.Ticket.Mark, mark) })
	b.held = slices.Insert(b.held, i, heldRefund{op, remote})
}

func (b *backlog) latest(key string, remote bool) *driver.Op {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, h := range slices.Backward(b.held) {
		if h.Key == key && h.remote == remote {
			b.held = slices.Delete(b.held, i, i+1)
			return &h.Op
		}
	}
	return nil
}
