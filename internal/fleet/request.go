package fleet

import (
	"context"
	"time"

	"github.com/weir-go/weir/cluster/driver"
)

// A call that has spent less than this fraction of the timeout sets no timer.
const untimedFraction = 50

// pending is an op on its way. The zero value was never sent.
type pending struct {
	session *session
	batch   *batch
	index   int
}

// at returns a later op of the same submission.
func (p pending) at(i int) pending { return pending{p.session, p.batch, p.index + i} }

func (p pending) sent() bool { return p.batch != nil }

// hurry is for background work that a call now waits for.
func (p pending) hurry() {
	if s := p.session; s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watch(p.batch, s.node.Now()+int64(s.node.timeout()))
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

// sessionFor returns nil while such a call does not wait for the store.
func (n *Node) sessionFor(patient bool) *session {
	switch l := n.link.Load(); {
	case l == nil && patient:
		return n.lingering.Load()
	case l == nil:
		return nil
	case patient:
		return l.patient
	default:
		return l.prompt
	}
}

// post sends ops that no call waits for.
func (n *Node) post(ops ...driver.Op) pending {
	return n.sessionFor(false).submit(ops, n.backgroundDeadline())
}

// request is one call's ops, which went in one batch.
type request struct {
	pending
	sentAt, endedAt int64
	answered        bool // in time
}

// result returns nil unless the ith op was answered in time.
func (r *request) result(i int) *driver.Result {
	if !r.answered {
		return nil
	}
	return r.at(i).wait()
}

// ask sends up to a batch of ops for a call, and waits for them.
func (n *Node) ask(ctx context.Context, ops []driver.Op, budget *Budget, patient bool) request {
	now, timeout := n.Now(), n.timeout()
	if patient {
		timeout = maxSilence
	}
	r := request{pending: n.sessionFor(patient).submit(ops, now+int64(timeout)), sentAt: now}
	r.answered = r.sent() && n.await(ctx, &r.batch.reply, now, timeout, budget)
	if r.answered {
		r.endedAt = r.batch.at
	} else {
		r.endedAt = n.Now()
	}
	return r
}

// Budget is how long one call has waited for the store, so that several requests
// keep to one timeout between them. The zero value is ready, and nil gives each
// wait a timeout of its own. It is not safe for concurrent use.
type Budget struct{ spent time.Duration }

// await waits for a reply that the watchdog delivers within a timeout from now.
// The time that the caller then waits for a CPU is not the store's, and does not
// count against the budget.
func (n *Node) await(ctx context.Context, r *reply, now int64, timeout time.Duration, budget *Budget) bool {
	var spent <-chan time.Time
	// With a prompt store, a timer for each call is not worth its cost.
	if budget != nil && budget.spent > timeout/untimedFraction {
		timer := time.NewTimer(timeout - budget.spent)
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
				return n.await(ctx, r, now, timeout, nil)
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
