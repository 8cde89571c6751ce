package fleet

import (
	"context"
	"slices"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ledger"
)

// ReleaseAll gives back all that the held calls were charged, and their slots, in
// one round trip. Like [Resource.Settle] it waits for the store, so that the caller's
// next call sees the change on any instance.
func ReleaseAll(calls []*Call, now int64) {
	var (
		callRoom [fewRules]*Call
		opRoom   [fewRules]driver.Op
	)
	remote, ops := callRoom[:0], opRoom[:0]
	for _, c := range calls {
		if !c.held {
			continue
		}
		c.wait = 0
		if op, needed := c.Resource.correctLocally(c, now, -c.Cost); needed {
			remote, ops = append(remote, c), append(ops, op)
		}
	}
	for len(ops) > 0 {
		n := min(len(ops), driver.MaxBatch/2) // each may lift a ban too
		correctInStore(remote[:n], ops[:n])
		remote, ops = remote[n:], ops[n:]
	}
}

// Release is [ReleaseAll] for one call.
func (r *Resource) Release(c *Call, now int64) { ReleaseAll([]*Call{c}, now) }

// Settle corrects the cost of a call that went ahead under a rate, as a refund
// or a debt. The actual cost is at least 0.
func (r *Resource) Settle(c *Call, now, actual int64) {
	if !c.held || actual == c.Cost || c.target.terms.holdsSlots() {
		return
	}
	if op, needed := r.correctLocally(c, now, actual-c.Cost); needed {
		correctInStore([]*Call{c}, []driver.Op{op})
	}
}

// refundOp gives back some tokens of a ticket for the call's cost. It is marked as
// settled, so that it is always paid: no call is charged far enough ahead for the
// reservations behind it to matter.
func (c *Call) refundOp(ticket driver.Ticket, tokens int64) driver.Op {
	op := c.op(driver.Refund)
	op.Ticket, op.Ticket.Settled = ticket, true
	if tokens < c.Cost {
		op.Ticket.Span *= float64(tokens) / float64(c.Cost)
	}
	return op
}

// correctLocally ends a call's hold with a debt, or with a negative amount a refund.
// It returns any op that the store needs.
func (r *Resource) correctLocally(c *Call, now, amount int64) (op driver.Op, needed bool) {
	c.held = false
	t := c.target
	if t.terms.holdsSlots() {
		return r.releaseSlot(c, now), !t.terms.split()
	}
	// The call was admitted before any ban began, so if it does not count, the key only
	// seemed to be over its limit.
	c.lifts = c.clearOfBan && amount < 0 && amount == -c.Cost
	if c.lifts {
		c.liftInShare(now)
	}
	if c.source == fromLease && amount != 0 {
		amount = r.lease.correct(c, now, amount)
	}
	switch {
	case amount > 0:
		op = c.op(driver.Charge)
		op.Cost = min(amount, flow.MaxLimit)
		if t.terms.split() {
			c.usage = r.local(op, now).Usage
		}
		return op, !t.terms.split()
	case amount == 0 || c.source == fromPolicy:
		return op, false
	case c.source == fromShare:
		c.usage = r.local(c.refundOp(c.ticket, -amount), now).Usage
		r.noteUnsynced(c, now, amount)
		return op, false
	}
	if c.shareTicket.Span > 0 {
		r.local(c.refundOp(c.shareTicket, -amount), now)
		r.limiter.ledger.NoteAdmitted(now, t.key, t.limit, amount)
	}
	return c.refundOp(c.ticket, -amount), true
}

// correctInStore sends an op for each of up to a batch of calls.
func correctInStore(calls []*Call, ops []driver.Op) {
	n := calls[0].Resource.node
	for _, c := range calls {
		if c.lifts {
			ops = c.appendBanOp(slices.Clip(ops), driver.Reset)
		}
	}
	request := n.ask(context.Background(), ops, calls[0].budget(), slices.ContainsFunc(calls, (*Call).patient))
	now := request.endedAt
	for i, c := range calls {
		r, op, slot := c.Resource, &ops[i], c.target.terms.holdsSlots()
		switch result := request.result(i); {
		case result != nil && slot:
			r.limiter.noteRemoteSlots(c.target, result.Usage, c.usage.Used)
		case result != nil:
			c.source, c.usage = fromStore, result.Usage
			r.followAndRestore(now, c.target, ledger.Reply{Result: result, SentAt: request.sentAt, Charged: op.Cost}, result.Usage)
		case op.Verb == driver.Charge:
			c.usage = r.local(*op, now).Usage
			if !request.sent() {
				r.noteUnsynced(c, now, op.Cost)
			}
		case slot || !request.sent(): // only a slot can be given back twice
			n.keep(*op)
		}
	}
}

// giveBack sends a refund that no call waits for, now or once the store is back.
func (n *Node) giveBack(op driver.Op) {
	p := n.post(op)
	if !p.sent() || op.Limit.Algorithm == flow.Concurrency && p.wait() == nil {
		n.keep(op)
	}
}
