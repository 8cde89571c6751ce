package meter

import "time"

// Bucket is the [State] of a token or leaky bucket, by GCRA. It is exact to a
// nanosecond. Refunds move its grants, and a [History] remembers how far.
type Bucket struct {
	// tat is the theoretical arrival time: when the bucket is full again, on the
	// meter's clock.
	tat int64
}

// reserve decides a call that takes span units from a bucket with this
// theoretical arrival time. The grant's mark is the bucket's next state.
func (m *Meter) reserve(tat, now, cost, span, maxWait int64) Grant {
	if !m.fits(cost) {
		return Grant{Wait: Never}
	}
	// Most rates mint a whole number of units a nanosecond, and need no division.
	minted := max(0, now-m.origin) * m.perNano
	if m.perNano == 0 {
		minted = m.minted(now)
	}
	start := max(tat, minted)
	var wait int64
	if due := start + min(span, m.lead) - m.depth; due > minted {
		wait = m.timeOf(due) - now
		if wait > maxWait {
			return Grant{Wait: wait}
		}
	}
	return Grant{Wait: wait, mark: start + span, span: span, by: m}
}

// Delay implements [State].
func (b *Bucket) Delay(m *Meter, now, cost int64) int64 {
	return m.reserve(b.tat, now, cost, cost*m.unit, 0).Wait
}

// DelayBehind implements [State].
func (b *Bucket) DelayBehind(m *Meter, now, ahead, cost int64) int64 {
	return b.delayBehind(m, now, Product(ahead, m.unit), cost, cost*m.unit)
}

// delayBehind takes what is ahead, and the call's own span, in units.
func (b *Bucket) delayBehind(m *Meter, now, ahead, cost, span int64) int64 {
	return m.reserve(max(b.tat, m.minted(now))+ahead, now, cost, span, 0).Wait
}

// Take implements [State].
func (b *Bucket) Take(m *Meter, now, cost, maxWait int64) Grant {
	return b.keep(m.reserve(b.tat, now, cost, cost*m.unit, maxWait))
}

func (b *Bucket) keep(g Grant) Grant {
	if g.OK() {
		b.tat = g.mark
	}
	return g
}

// Refund implements [State].
func (b *Bucket) Refund(m *Meter, now int64, g Grant) bool {
	if !g.by.SameShape(m) {
		return true
	}
	// Once the clock passes the mark the bucket has refilled, and others may
	// have spent that.
	span := min(g.span, g.mark-g.by.minted(now))
	if span <= 0 {
		return true
	}
	minted := m.minted(now)
	last := g.by == m && b.tat <= g.mark
	if waiters := b.tat-minted > m.depth; waiters && !last && g.Wait != settled {
		return false
	}
	b.tat = max(minted, b.tat-mulDiv(span, m.unit, g.by.unit))
	return true
}

// Charge implements [State].
func (b *Bucket) Charge(m *Meter, now, cost int64) {
	b.tat = m.minted(now) + min(ceiling, b.used(m, now)+mulDiv(cost, m.unit, 1))
}

func (b *Bucket) used(m *Meter, now int64) int64 { return max(0, b.tat-m.minted(now)) }

func (b *Bucket) end() int64 { return b.tat }

// Usage implements [State].
func (b *Bucket) Usage(m *Meter, now int64) Usage {
	used := b.used(m, now)
	if used == 0 || m.limit == 0 {
		return m.usage(used/m.unit, 0)
	}
	u := m.usage((used+m.unit-1)/m.unit, m.timeOf(b.tat)-now)
	u.Refill = b.timeToHold(m, now, int64(u.Remaining+1)*m.unit)
	return u
}

// timeToHold returns how long until the bucket has so many units, or else is full.
func (b *Bucket) timeToHold(m *Meter, now, units int64) time.Duration {
	return time.Duration(m.timeOf(b.tat-max(0, m.depth-units)) - now)
}

// Idle implements [State].
func (b *Bucket) Idle(m *Meter, now int64) bool { return b.used(m, now) == 0 }

// Reset implements [State].
func (b *Bucket) Reset() { b.tat = 0 }

// Convert implements [State]. Use that a smaller bucket cannot hold goes to
// the surplus: as a debt at the lower rate it could shut callers out for days.
// A debt that was there already lasts as long as it would have. No token is
// forgiven, since during a deploy a shared key moves between two limits with
// every call.
func (b *Bucket) Convert(from, to *Meter, now int64, surplus *Surplus) {
	used := b.Level(from, now)
	total, peak, room := used, from.rate(), float64(to.capacity)
	if debt := used - float64(from.capacity); debt > 0 && from.limit > 0 {
		room += debt * to.rate() / from.rate()
	}
	if left := surplus.left(now); left > 0 {
		total, peak = total+left, max(peak, surplus.peak)
	}
	b.SetLevel(to, now, min(total, room))
	*surplus = Surplus{}
	if total > room && peak > 0 {
		until := now + int64(min(total/peak, ceiling))
		*surplus = Surplus{tokens: total - room, peak: peak, drain: max(0, peak-to.rate()), since: now, until: until}
	}
}

// rate is in tokens a nanosecond.
func (m *Meter) rate() float64 { return float64(m.limit) / float64(m.per) }

// Surplus remembers use that did not fit a lowered bucket, so that raising the
// limit again mints nothing. Together the two drain no faster than at the highest
// rate that the bucket had. The zero value is none. It is not safe for concurrent use.
type Surplus struct {
	tokens      float64
	peak, drain float64 // that highest rate, and what the bucket's own leaves of it
	// At the peak rate, all would have refilled by until.
	since, until int64
}

// Gone reports whether the zero value would serve as well.
func (s Surplus) Gone(now int64) bool { return s.left(now) == 0 }

func (s Surplus) left(now int64) float64 {
	now = max(now, s.since)
	if now >= s.until {
		return 0
	}
	return max(0, s.tokens-float64(now-s.since)*s.drain)
}
