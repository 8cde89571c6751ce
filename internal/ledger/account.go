package ledger

import (
	"math"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/calendar"
	"github.com/weir-go/weir/internal/meter"
)

// account is one key of a Ledger.
type account struct {
	*compiledLimit
	state   meter.State       // nil under Concurrency
	bucket  *meter.WarmBucket // what state points into, for a bucket
	slots   *slots
	surplus *meter.Surplus // immutable, or nil
	debt    *windowDebt

	epoch, refunds int64 // as a ticket has them
	checkpoints    *meter.Checkpoints
	// keepUntil is when what was reported of the key runs out: see [driver.History].
	keepUntil int64
	seen      *sighting // only in a share
}

func newAccount(g *compiledLimit) *account {
	a := &account{epoch: NewEpoch()}
	switch {
	case g.IsBucket():
		a.bucket = new(meter.WarmBucket)
	case g.Algorithm == flow.Concurrency:
		a.slots = newSlots()
	default:
		a.state = g.meter.NewState()
	}
	a.setLimit(g)
	return a
}

func (a *account) setLimit(g *compiledLimit) {
	a.compiledLimit = g
	if g.WarmUp > 0 {
		a.state = a.bucket
	} else if a.bucket != nil {
		a.state = &a.bucket.Bucket
	}
}

func (a *account) do(now int64, op *driver.Op) driver.Result {
	if a.slots != nil {
		return a.slots.do(now, op)
	}
	r := driver.Result{OK: true}
	switch op.Verb {
	case driver.Take:
		a.setGrant(&r, a.state.Take(a.meter, now, op.Cost, int64(op.Patience)))
	case driver.Lease:
		n, g := meter.Lease(a.state, a.meter, now, op.Cost, op.Most, int64(op.Patience))
		a.setGrant(&r, g)
		r.Granted = n
	case driver.Refund:
		a.keep(now)
		r.OK = a.refund(now, &op.Ticket)
	case driver.Charge:
		if a.Capacity > 0 { // or the debt would never be paid
			a.state.Charge(a.meter, now, op.Cost)
		}
	case driver.Reset:
		a.keep(now)
		a.state.Reset()
		a.surplus, a.debt, a.checkpoints, a.seen, a.epoch = nil, nil, nil, nil, a.epoch+1
	case driver.Restore:
		a.restore(now, op)
	}
	r.Usage, r.History = a.usage(now), driver.History{Life: Life(a.epoch)}
	return r
}

// keep comes before a change that lets the key recover sooner.
func (a *account) keep(now int64) { a.keepUntil = max(a.keepUntil, now+int64(a.usage(now).Reset)) }

func (a *account) restore(now int64, op *driver.Op) {
	had := a.usage(now)
	switch missing := op.Cost - int64(had.Used); {
	case a.Capacity == 0:
	case a.bucket != nil:
		a.bucket.SetLevel(a.meter, now, max(a.bucket.Level(a.meter, now), float64(op.Cost)))
	case a.Algorithm == flow.Calendar:
		if missing > 0 && had.Reset-calendar.Slack < op.TTL {
			a.state.Charge(a.meter, now, missing)
		}
	case missing > 0 && op.TTL > 0:
		newest := now
		if had.Used > 0 {
			newest += int64(min(0, had.Reset-a.Per))
		}
		a.state = new(meter.Window) // a log takes charges only in order
		a.state.Charge(a.meter, min(newest, now+int64(op.TTL-a.Per)), missing)
		a.state.Charge(a.meter, newest, int64(had.Used))
	}
}

// fits reports whether a Take would be admitted.
func (a *account) fits(now int64, op *driver.Op) bool {
	if a.slots != nil {
		return a.slots.fits(now, op)
	}
	return a.state.Delay(a.meter, now, op.Cost) <= int64(op.Patience)
}

// passOver answers a Take that fits, when one that is linked to it does not.
func (a *account) passOver(now int64, op *driver.Op) driver.Result {
	if a.slots != nil {
		return driver.Result{Usage: a.slots.usage(now, op.Limit.Limit)}
	}
	return driver.Result{Usage: a.usage(now), History: driver.History{Life: Life(a.epoch)}}
}

func (a *account) setGrant(r *driver.Result, g meter.Grant) {
	r.OK, r.Wait = g.OK(), time.Duration(g.Wait)
	if r.OK {
		r.Ticket = driver.Ticket{Epoch: a.epoch, Refunds: a.refunds}
		r.Ticket.Mark, r.Ticket.Span = g.Ticket()
	}
}

func (a *account) refund(now int64, t *driver.Ticket) (done bool) {
	if t.Epoch != a.epoch {
		return true
	}
	g := a.meter.Redeem(t.Mark, t.Span)
	if t.Settled {
		g = g.Unused(1, 1)
	}
	if a.bucket == nil {
		a.reopen(t)
		return a.state.Refund(a.meter, now, g)
	}
	if a.checkpoints == nil {
		a.checkpoints = new(meter.Checkpoints)
	}
	done = a.checkpoints.Refund(a.state, a.meter, now, g, t.Refunds, a.refunds, 0)
	a.refunds++
	return done
}

// readUnder reads the account as if it were converted.
func (a *account) readUnder(g *compiledLimit, now, cost int64) driver.Result {
	if a.slots != nil {
		return driver.Result{OK: true, Usage: a.slots.usage(now, g.Capacity)}
	}
	trial := *a
	if a.bucket != nil {
		trial.bucket = new(*a.bucket)
	}
	if a.Limit != g.Limit {
		trial.convert(g, now)
	}
	return driver.Result{
		OK: true, Wait: time.Duration(trial.state.Delay(trial.meter, now, cost)),
		Usage: trial.usage(now),
	}
}

func (a *account) idle(now int64) bool {
	if a.slots != nil {
		return a.slots.idle(now)
	}
	remembered := now < a.keepUntil || a.seen != nil && now < a.seen.ends || a.surplus != nil && !a.surplus.Gone(now)
	return !remembered && a.state.Idle(a.meter, now) && a.debt.closedFor(now) == 0
}

// worth orders accounts by what forgetting them would give away.
func (a *account) worth(now int64) float64 {
	switch {
	case a.idle(now):
		return 0
	case a.slots != nil:
		return math.Inf(1)
	}
	usage := a.usage(now)
	if usage.Remaining == 0 {
		return float64(usage.Used) + flow.MaxLimit
	}
	return float64(usage.Used)
}

// Rate returns a limit's rate, in tokens a nanosecond.
func Rate(l driver.Limit) float64 { return float64(l.Limit) / float64(l.Per) }

// convert moves the account to another limit.
func (a *account) convert(to *compiledLimit, now int64) {
	from := a.compiledLimit
	if a.bucket == nil {
		a.setLimit(to)
		return
	}
	a.keep(now)
	a.setLimit(to)
	var surplus meter.Surplus
	if a.surplus != nil {
		surplus = *a.surplus
	}
	if from.WarmUp > 0 && to.WarmUp > 0 {
		a.bucket.Convert(from.meter, to.meter, now, &surplus)
	} else {
		*a.bucket = meter.WarmBucket{Bucket: a.bucket.Bucket}
		a.bucket.Bucket.Convert(from.meter, to.meter, now, &surplus)
	}
	a.surplus = nil
	if !surplus.Gone(now) {
		a.surplus = new(surplus)
	}
}
