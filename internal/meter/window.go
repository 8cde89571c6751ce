package meter

import "time"

// maxEntries bounds a log at 16 MB.
const maxEntries = 1 << 20

// Window is the [State] of a fixed window, a sliding window and a sliding log.
// All three are a log of charges that expire one period after their tick began,
// and differ only in the tick: the period, a tenth of it, or a nanosecond.
//
// It takes 40 bytes, and 16 more for each further tick that holds a charge. A
// log with over a million such ticks dates its newest charges a little late,
// which errs on the side of refusing.
type Window struct {
	last    int64 // the latest time seen
	expired int64 // the running sum up to the oldest live entry
	newest  entry // in the future while calls wait
	older   *entries
}

// An entry has a running sum, so that any wait is found by binary search. Sums
// may wrap: only their differences are used.
type entry struct {
	tick, sum int64
}

func (w *Window) used() int64 { return w.newest.sum - w.expired }

// at returns an entry by age. The newest has index w.older.len().
func (w *Window) at(i int) *entry {
	if i == w.older.len() {
		return &w.newest
	}
	return w.older.at(i)
}

// search returns the first entry that is reached, or else the newest. It
// gallops from the oldest, where the answer nearly always is.
func (w *Window) search(reached func(entry) bool) int {
	lo, hi := 0, w.older.len()
	for i := 0; i < hi; i = 2*i + 1 {
		if reached(*w.older.at(i)) {
			hi = i
			break
		}
		lo = i + 1
	}
	for lo < hi {
		if mid := (lo + hi) / 2; reached(*w.older.at(mid)) {
			hi = mid
		} else {
			lo = mid + 1
		}
	}
	return lo
}

// advance drops what has expired, and returns a time that never moves back.
func (w *Window) advance(m *Meter, now int64) int64 {
	w.last = max(w.last, now)
	horizon := w.last - m.per
	if w.newest.tick <= horizon {
		w.expired = w.newest.sum
		w.older.drop(w.older.len())
	} else if w.older.len() > 0 && w.older.at(0).tick <= horizon {
		n := w.search(func(e entry) bool { return e.tick > horizon })
		w.expired = w.older.at(n - 1).sum
		w.older.drop(n)
	}
	return w.last
}

// Delay implements [State].
func (w *Window) Delay(m *Meter, now, cost int64) int64 {
	if !m.fits(cost) {
		return Never
	}
	now = w.advance(m, now)
	at := max(now, w.newest.tick) // waiters go in order
	if excess := w.used() + cost - m.limit; excess > 0 {
		i := w.search(func(e entry) bool { return e.sum-w.expired >= excess })
		at = max(at, w.at(i).tick+m.per)
	}
	return at - now
}

// DelayBehind implements [State]. Each unit of cost can go a period after the one that
// is a limit's worth before it.
func (w *Window) DelayBehind(m *Meter, now, ahead, cost int64) int64 {
	if !m.fits(cost) {
		return Never
	}
	earliest := max(now, w.last)
	at := max(earliest, w.newest.tick)
	// The unit that must have expired, counted from the oldest in the log.
	unit, periods := w.used()+ahead+cost-m.limit, int64(0)
	if unit > w.used() {
		periods = (unit - w.used() + m.limit - 1) / m.limit
		unit -= periods * m.limit
	}
	if unit > 0 {
		i := w.search(func(e entry) bool { return e.sum-w.expired >= unit })
		at = max(at, w.at(i).tick+m.per)
	}
	if periods > 0 {
		at = m.tick(at) + Product(periods, m.per)
	}
	if at <= earliest {
		return 0
	}
	return at - now
}

// Take implements [State].
func (w *Window) Take(m *Meter, now, cost, maxWait int64) Grant {
	// A call that fits even with what has expired need not look for that, until the
	// log would have to grow.
	if last, tick := max(w.last, now), w.newest.tick; tick <= last && cost > 0 && cost <= m.limit-w.used() {
		if last-tick < m.grain {
			w.last, w.newest.sum = last, w.newest.sum+cost
			return Grant{mark: tick, span: cost, by: m}
		}
		if w.older.hasRoom() {
			w.last = last
			w.add(m, last, cost)
			return Grant{mark: w.newest.tick, span: cost, by: m}
		}
	}
	wait := w.Delay(m, now, cost)
	if wait > maxWait {
		return Grant{Wait: wait}
	}
	w.add(m, w.last+wait, cost)
	return Grant{Wait: wait, mark: w.newest.tick, span: cost, by: m}
}

func (w *Window) add(m *Meter, at, cost int64) {
	if cost == 0 {
		return
	}
	if at-w.newest.tick >= m.grain {
		tick := m.tick(at)
		if tick != w.newest.tick && w.used() > 0 && w.older.len() < maxEntries {
			if w.older == nil {
				w.older = new(entries)
			}
			w.older.push(w.newest)
		}
		w.newest.tick = tick
	}
	w.newest.sum += cost
}

// Refund implements [State]. Taking a charge out of a log cannot hurt a later
// one, so it always succeeds.
func (w *Window) Refund(m *Meter, now int64, g Grant) bool {
	w.advance(m, now)
	i := w.search(func(e entry) bool { return e.tick >= g.mark })
	if w.at(i).tick != g.mark || !g.by.SameShape(m) {
		return true
	}
	back := min(g.span, w.at(i).sum-w.sumBefore(i))
	for ; i <= w.older.len(); i++ {
		w.at(i).sum -= back
	}
	for w.older.len() > 0 && w.newest.sum == w.sumBefore(w.older.len()) {
		w.newest = w.older.pop()
	}
	if w.used() == 0 {
		w.newest.tick = 0
	}
	return true
}

func (w *Window) sumBefore(i int) int64 {
	if i == 0 {
		return w.expired
	}
	return w.older.at(i - 1).sum
}

// Charge implements [State]. The debt expires with the current tick.
func (w *Window) Charge(m *Meter, now, cost int64) {
	now = w.advance(m, now)
	w.add(m, now, max(0, min(cost, ceiling-w.used())))
}

// Usage implements [State].
func (w *Window) Usage(m *Meter, now int64) Usage {
	now = w.advance(m, now)
	if w.used() == 0 {
		return m.usage(0, 0)
	}
	u := m.usage(w.used(), w.newest.tick+m.per-now)
	if w.newest.tick > now {
		u.Remaining = 0
	}
	// One unit must expire, and any debt before it.
	first := w.search(func(e entry) bool { return e.sum-w.expired > max(0, w.used()-m.limit) })
	u.Refill = time.Duration(w.at(first).tick + m.per - now)
	return u
}

// Idle implements [State].
func (w *Window) Idle(m *Meter, now int64) bool {
	return w.used() == 0 || w.newest.tick+m.per <= now
}

// Convert implements [State]. A log does not depend on the limit.
func (w *Window) Convert(_, _ *Meter, _ int64, _ *Surplus) {}

// Reset implements [State].
func (w *Window) Reset() { *w = Window{last: w.last} }

// MoveTo puts the state in dst, and keeps none of its memory.
func (w *Window) MoveTo(dst *Window) { *dst, *w = *w, Window{} }
