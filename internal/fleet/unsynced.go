package fleet

import (
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/ledger"
)

const (
	maxUnsent = 10_000
	// writeBackTries bounds the round trips when other instances take the same room.
	writeBackTries = 3
)

// writeBack sends the refunds, and some of the lifted bans and of the use that the store has
// missed, at most once. It reports whether there is more.
//
// Use goes as takes, and what does not fit is forgiven. As charges, the shares of
// instances that each took themselves for the whole fleet would shut a key for as
// many periods as there are instances.
func (n *Node) writeBack(l *link) (more bool) {
	n.mu.Lock()
	lifts := n.lifts[:min(len(n.lifts), ledger.SyncBatch)]
	refunds := append(n.unsent, lifts...)
	n.unsent, n.lifts = nil, n.lifts[len(lifts):]
	if len(n.lifts) == 0 {
		n.lifts = nil
	}
	n.mu.Unlock()
	l.sendInBackground(refunds)
	var takes []driver.Op
	for _, limiter := range keysOf(&n.mu, n.limiters) {
		takes = limiter.ledger.CollectUnsynced(takes, n.Now())
	}
	more = len(takes) == ledger.SyncBatch || len(lifts) == ledger.SyncBatch
	for range writeBackTries {
		var again []driver.Op
		for i, result := range l.sendInBackground(takes) {
			if result != nil && !result.OK && result.Usage.Remaining > 0 {
				takes[i].Cost = min(takes[i].Cost, int64(result.Usage.Remaining))
				again = append(again, takes[i])
			}
		}
		takes = again
	}
	return more && !l.ended()
}

func (r *Resource) noteUnsynced(c *Call, now, cost int64) {
	if t := c.target; !t.terms.split() && !t.terms.holdsSlots() {
		r.limiter.ledger.NoteUnsynced(now, t.key, t.limit, cost)
	}
}

// keep holds a refund until the store can be reached.
func (n *Node) keep(op driver.Op) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.unsent) < maxUnsent {
		n.unsent = append(n.unsent, op)
	}
}

// undoLate gives back what a store granted after its callers had gone.
func (n *Node) undoLate(ops []driver.Op, results []driver.Result) {
	for i := len(ops) - 1; i >= 0; i-- {
		if op, r := &ops[i], &results[i]; r.OK && r.Ticket.Span > 0 {
			n.keep(driver.Op{Verb: driver.Refund, Key: op.Key, Limit: op.Limit, Ticket: r.Ticket})
		}
	}
	signal(n.beatNow)
}
