package fleet

import (
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

// pollGap is the longest that a waiter is expected to take between two tries, beside
// the store's own time. Its place in the store lasts twice the sum.
const pollGap = 16 * time.Millisecond

// slotOp names a holder. Names sort by arrival, which orders the store's wait queue.
func (r *Resource) slotOp(c *Call) driver.Op {
	n, op := r.node, c.op(driver.Take)
	op.Ticket.Holder, op.TTL = c.holder, slotBeats*n.Heartbeat
	if !c.Waiting || c.holder == "" {
		var name [24]byte
		for i, part := range []uint64{uint64(c.Arrived), n.tag, n.holders.Add(1)} {
			binary.BigEndian.PutUint64(name[8*i:], part)
		}
		op.Ticket.Holder, c.holder = hex.EncodeToString(name[:]), ""
	}
	if c.Waiting && !c.Shadow && !c.target.terms.split() {
		c.holder, op.Patience = op.Ticket.Holder, 2*(pollGap+n.timeout())
	}
	return op
}

// Withdraw drops the places that waiting calls have in the store. It does not wait.
func Withdraw(calls []*Call) {
	for _, c := range calls {
		if c.holder != "" {
			c.Resource.node.post(c.refundOp(driver.Ticket{Holder: c.holder}, c.Cost))
			c.holder = ""
		}
	}
}

// acceptSlot takes in the store's answer to a take. While the store may lack the
// slots that others hold, the share must admit the call too.
func (r *Resource) acceptSlot(c *Call, op *driver.Op, now int64) {
	n, fleet := r.node, c.usage
	if !c.held {
		r.limiter.noteRemoteSlots(c.target, fleet, r.local(c.op(driver.Read), now).Usage.Used)
		return
	}
	if c.target.terms.tracked() && (now < n.returningUntil.Load() || n.distrusts(now)) {
		if own := r.local(*op, now); !own.OK {
			go n.giveBack(c.refundOp(op.Ticket, c.Cost))
			c.decide(fromShare, &own)
			c.holder = ""
			return
		}
	}
	r.limiter.noteRemoteSlots(c.target, fleet, r.hold(c, op, now))
}

// hold has a slot renewed, and counts it in the share, so that an outage starts
// with it held. It returns the slots that the instance holds of the key.
func (r *Resource) hold(c *Call, take *driver.Op, now int64) (own int) {
	c.ticket, c.holder = take.Ticket, ""
	if c.target.terms.split() {
		return c.usage.Used
	}
	renewal := *take
	renewal.Verb, renewal.Patience, renewal.Linked = driver.Charge, 0, false
	r.node.mu.Lock()
	r.node.held[take.Ticket.Holder] = &renewal
	r.node.mu.Unlock()
	return r.local(renewal, now).Usage.Used
}

// releaseSlot returns the op that frees a call's slot in the store, and leaves the
// share's usage in the call.
func (r *Resource) releaseSlot(c *Call, now int64) driver.Op {
	op := c.refundOp(c.ticket, c.Cost)
	c.usage = r.local(op, now).Usage
	if !c.target.terms.split() {
		r.node.mu.Lock()
		delete(r.node.held, op.Ticket.Holder)
		r.node.mu.Unlock()
	}
	return op
}

// takeLocalSlot takes a slot of a share, less what other instances hold beyond theirs.
func (r *Resource) takeLocalSlot(op driver.Op, now int64) driver.Result {
	room, limited := r.limiter.remote.room(op.Key, now)
	switch {
	case limited && room == 0:
		return driver.Result{Wait: 1, Usage: flow.Usage{Limit: op.Limit.Limit, Used: op.Limit.Limit}}
	case limited && room < op.Limit.Limit:
		op.Limit.Limit, op.Limit.Capacity = room, room
	}
	return r.limiter.ledger.Do(now, &op)
}

// startRenewal keeps the slots of calls in flight, and puts back those that the store
// has lost or never had. One renewal runs at a time, and holds up no heartbeat.
func (n *Node) startRenewal() {
	l := n.link.Load()
	if l == nil || n.renewing.Swap(true) {
		return
	}
	n.loops.Go(func() {
		defer n.renewing.Store(false)
		n.mu.Lock()
		held := slices.Collect(maps.Values(n.held))
		n.mu.Unlock()
		for part := range slices.Chunk(held, maxBackgroundSenders*driver.MaxBatch) {
			l.sendInBackground(n.renewals(part, true))
			// A release that overtook its renewal has been undone by it.
			releases := n.renewals(part, false)
			for i := range releases {
				releases[i].Verb = driver.Refund
			}
			l.sendInBackground(releases)
		}
	})
}

// renewals returns the ops of the slots that are still held, or of those that are not.
func (n *Node) renewals(slots []*driver.Op, held bool) (ops []driver.Op) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, op := range slots {
		if _, still := n.held[op.Ticket.Holder]; still == held {
			ops = append(ops, *op)
		}
	}
	return ops
}
