package meter

import (
	"math"
	"time"
)

// Never is the wait of a call that can never fit: the limit is 0, or the cost
// is negative or more than the limit holds.
const Never = math.MaxInt64

// Grant is the answer to a call. An admitted call keeps it, to get a refund or
// to release its slot. The zero value is a refusal. It is immutable.
type Grant struct {
	// Wait is how many nanoseconds the call must wait before it goes ahead.
	// On a refusal it is how long the call would have had to wait, or Never.
	// A full concurrency limit cannot know, and says 1.
	Wait int64

	// A fifth field would stop the compiler from keeping a Grant in registers.
	mark int64 // where the charge ends on a bucket's clock, or its tick in a window
	span int64 // the size of the charge, in the meter's units
	by   *Meter
}

// OK reports whether the call was admitted and charged.
func (g Grant) OK() bool { return g.by != nil }

// Mark returns where the charge ends on a bucket's clock, or its tick in a window.
func (g Grant) Mark() int64 { return g.mark }

// settled stands in a grant's Wait to mark the refund of a call that went ahead.
const settled = -1

// Unused returns a grant whose refund gives back n of the cost that g charged.
func (g Grant) Unused(n, cost int64) Grant {
	g.span, g.Wait = mulDiv(g.span, n, cost), settled
	return g
}

// Usage converts to a flow.Usage, which describes its fields.
type Usage struct {
	Limit     int
	Per       time.Duration
	Used      int
	Remaining int
	Reset     time.Duration
	Refill    time.Duration
	Banned    time.Duration
}

// WithBan returns the usage of a key that is banned for so many more nanoseconds, if any.
func (u Usage) WithBan(left int64) Usage {
	if left == 0 {
		return u
	}
	if u.Remaining > 0 {
		u.Refill = 0
	}
	u.Banned = time.Duration(left)
	u.Remaining, u.Refill, u.Reset = 0, max(u.Refill, u.Banned), max(u.Reset, u.Banned)
	return u
}

// State is what one caller has used under one algorithm: a [Bucket], a
// [WarmBucket], a [Window], a [Calendar] or [Slots]. The zero value of each has used nothing.
// None is safe for concurrent use, and each must be given the same meter until
// it is converted to another.
type State interface {
	Account
	// Delay returns how long a call would have to wait, and charges nothing.
	Delay(m *Meter, now, cost int64) int64
	// DelayBehind returns the least that a call would wait if others, that cost ahead
	// in all, went first. It changes nothing.
	DelayBehind(m *Meter, now, ahead, cost int64) int64
	// Take charges a call unless it would wait longer than maxWait.
	Take(m *Meter, now, cost, maxWait int64) Grant
	// Usage reads the state.
	Usage(m *Meter, now int64) Usage
	// Idle reports whether the zero value would serve as well.
	Idle(m *Meter, now int64) bool
	// Convert keeps what was used, under a meter of the same shape.
	Convert(from, to *Meter, now int64, surplus *Surplus)
}

// Account is the part of a [State] that corrects earlier charges.
type Account interface {
	// Refund gives back what has not recovered anyway. It reports false, and
	// does nothing, while a later reservation stands on the grant.
	Refund(m *Meter, now int64, g Grant) bool
	// Charge adds a cost whether it fits or not.
	Charge(m *Meter, now, cost int64)
	// Reset forgets what was used. Calls in flight keep their slots.
	Reset()
}

// Carry charges a fresh state with what another has used, for when a named
// rule changes its algorithm or period and [State.Convert] does not apply.
func Carry(src State, from *Meter, dst State, to *Meter, now int64) {
	dst.Charge(to, now, min(int64(src.Usage(from, now).Used), to.capacity))
}
