package fleet

import (
	"context"
	"time"

	"github.com/weir-go/weir/cluster/driver"
)

// A call that has spent less than this fraction of the timeout sets no timer.
const untimedFraction = 50

// hurry is for background work that a call now waits for.
func (p pending) hurry() {
	if s := p.session; s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watch(p.batch, s.node.Now()+int64(s.node.Timeout))
	}
}

// wait returns the op's result, or nil if it failed.
func (p pending) wait() *driver.Result {
	if p.batch == nil {
		return nil
	}
	<-p.batch.done
	if p.batch.results == nil {
		return nil
	}
	r := &p.batch.results[p.index]
	if r.Err != "" {
		signal(p.session.node.checkNow)
		return nil
	}
	return r
}

// post sends an op that no call waits for.
func (n *Node) post(op *driver.Op) pending {
	return n.submit(op, n.Now()+backgroundTimeouts*int64(n.Timeout))
}

func (n *Node) submit(op *driver.Op, deadline int64) pending {
	s := n.session.Load()
	switch {
	case s == nil:
		return pending{}
	case !n.InProcess:
		return s.submit(op, deadline)
	}
	b := &batch{reply: newReply()}
	b.deliver(0)
	if results, err := n.send(s.ctx, []driver.Op{*op}); err == nil {
		b.results = results
	}
	return pending{s, b, 0}
}

// ask sends an op for a call, and returns nil unless it has the result in time.
func (n *Node) ask(ctx context.Context, op *driver.Op, budget *Budget) (*driver.Result, pending) {
	now := n.Now()
	p := n.submit(op, now+int64(n.Timeout))
	if p.batch == nil || !n.InProcess && !n.await(ctx, &p.batch.reply, now, budget) {
		return nil, p
	}
	return p.wait(), p
}

// Budget is how long one call has waited for the store, so that several rules
// keep to one timeout between them. The zero value is ready, and nil gives each
// wait a timeout of its own. It is not safe for concurrent use.
type Budget struct{ spent time.Duration }

// await waits for a reply that the watchdog delivers within a timeout from now.
// The time that the caller then waits for a CPU is not the store's, and does not
// count against the budget.
func (n *Node) await(ctx context.Context, r *reply, now int64, budget *Budget) bool {
	var spent <-chan time.Time
	// With a prompt store, a timer for each call is not worth its cost.
	if budget != nil && budget.spent > n.Timeout/untimedFraction {
		timer := time.NewTimer(n.Timeout - budget.spent)
		defer timer.Stop()
		spent = timer.C
	}
	if ctx.Done() == nil && spent == nil {
		<-r.done
	} else {
		select {
		case <-r.done:
		case <-ctx.Done():
		case <-spent:
			if n.lagging() { // the watchdog judges
				return n.await(ctx, r, now, nil)
			}
		}
	}
	end, answered := int64(0), true
	select {
	case <-r.done:
		end = r.at
	default:
		end, answered = n.Now(), false
	}
	if budget != nil {
		budget.spent += time.Duration(max(0, end-now))
	}
	return answered
}
