package fleet

import (
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/ledger"
)

// writeBack sends the refunds and some of the charges that the store has missed,
// at most once. It reports whether there are more.
func (n *Node) writeBack(s *session) (more bool) {
	n.mu.Lock()
	ops := n.unsent
	n.unsent = nil
	n.mu.Unlock()
	var charges []driver.Op
	for _, l := range keysOf(&n.mu, n.limiters) {
		charges = l.ledger.CollectUnsynced(charges, n.Now())
	}
	ops = append(ops, charges...)
	sent := make([]pending, len(ops))
	for i := range ops {
		sent[i] = s.submit(&ops[i], n.Now()+backgroundTimeouts*int64(n.Timeout))
	}
	for _, p := range sent {
		p.wait()
	}
	return len(charges) == ledger.SyncBatch && n.session.Load() == s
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
