package ledger

import (
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

// maxDebt keeps the end of a debt from overflowing.
const maxDebt = 10 * flow.MaxWait

// windowDebt is what a window's share knows of calls that cost more than one. Shares
// are whole tokens, and would otherwise strand what is too little for a call, and
// admit a call that is too large for them in every period.
type windowDebt struct {
	cost       int64 // of the latest call
	mixedUntil int64 // the window may hold calls of another cost until then
	// A call that is larger than the share closes it for as many periods as it spans.
	closedUntil, closedBy int64
}

// TakeShare is Do for a Take on a share. A window holds up to wholeCalls in place
// of its limit while all its calls cost the same. A trial charges nothing, and
// returns only the wait.
func (l *Ledger) TakeShare(now int64, op *driver.Op, wholeCalls int, trial bool) driver.Result {
	s, a := l.open(now, op.Key, op.Limit, !trial)
	defer s.mu.Unlock()
	switch {
	case a.Limit != op.Limit:
		return driver.Result{} // the take that follows converts it
	case a.slots == nil && a.bucket == nil && (a.debt != nil || op.Cost > 1):
		return s.takeWithDebt(a, now, op, wholeCalls, trial)
	case trial:
		return driver.Result{Wait: time.Duration(a.state.Delay(a.meter, now, op.Cost))}
	}
	return a.do(now, op)
}

func (s *ledgerShard) takeWithDebt(a *account, now int64, op *driver.Op, wholeCalls int, trial bool) driver.Result {
	c, m := windowDebt{cost: 1}, a.meter
	if a.debt != nil {
		c = *a.debt
	}
	if op.Cost != c.cost {
		c.cost, c.mixedUntil = op.Cost, now+int64(a.state.Usage(m, now).Reset)
	}
	large := op.Cost > int64(a.Capacity)
	if !large && now >= c.mixedUntil && wholeCalls != a.Capacity {
		whole := a.Limit
		whole.Limit, whole.Capacity = wholeCalls, wholeCalls
		m = s.compile(whole, now).meter
	}
	wait := a.state.Delay(m, now, op.Cost)
	closed := max(0, c.closedUntil-now)
	wait = max(wait, closed)
	if trial || wait > int64(op.Patience) {
		return driver.Result{Wait: time.Duration(wait), Usage: a.usage(now)}
	}
	var r driver.Result
	a.setGrant(&r, a.state.Take(m, now+closed, op.Cost, wait))
	r.Wait += time.Duration(closed)
	if large && a.Algorithm != flow.Calendar { // whose debts end with the period
		// Its tick may have begun before the last debt ended.
		c.closedUntil, c.closedBy = max(c.closedUntil, r.Ticket.Mark)+a.periods(float64(op.Cost)), r.Ticket.Mark
	}
	if a.debt == nil {
		a.debt = new(windowDebt)
	}
	*a.debt = c
	r.Usage = a.usage(now)
	return r
}

// periods returns how long the share takes to admit some tokens.
func (a *account) periods(tokens float64) int64 {
	return int64(min(tokens*float64(a.Per)/float64(a.Capacity), float64(maxDebt)))
}

// reopen shortens the debt of a large call that is given a refund.
func (a *account) reopen(t *driver.Ticket) {
	if c := a.debt; c != nil && c.closedBy == t.Mark {
		c.closedUntil -= a.periods(t.Span)
	}
}

func (c *windowDebt) closedFor(now int64) time.Duration {
	if c == nil {
		return 0
	}
	return time.Duration(max(0, c.closedUntil-now))
}

// usage counts a share that is closed as used.
func (a *account) usage(now int64) flow.Usage {
	u := flow.Usage(a.state.Usage(a.meter, now))
	if closed := a.debt.closedFor(now); closed > 0 {
		if u.Remaining > 0 || u.Refill < closed {
			u.Refill = closed
		}
		u.Used, u.Remaining, u.Reset = max(u.Used, u.Limit), 0, max(u.Reset, closed)
	}
	return u
}
