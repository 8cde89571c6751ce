package meter

import "time"

const (
	// coldFactor is how many times slower a cold bucket runs.
	coldFactor = 3
	// A token counts as this many intervals of use, so traffic at a sixth of
	// the limit keeps a bucket warm, and a trickle of health checks does not.
	busyIntervals = 2 * coldFactor
	// minBusyCap is the least that saved-up use may keep a bucket busy for.
	minBusyCap = int64(time.Second)
)

// WarmBucket is the [State] of a bucket with a warm-up, in 32 bytes. While it
// is cold each token costs three, which lowers its rate and its burst alike. It
// warms while it is in use and cools at the same pace while it is not.
type WarmBucket struct {
	Bucket
	warmth    int64 // nanoseconds, from 0 to the warm-up period
	last      int64
	busyUntil int64
}

func (w *WarmBucket) warmthAt(m *Meter, now int64) int64 {
	now = max(now, w.last)
	busy := min(now, max(w.busyUntil, w.last))
	return max(0, min(m.warmUp, w.warmth+busy-w.last)-(now-busy))
}

func (m *Meter) warmSpan(cost, warmth int64) int64 { return m.warmUnits(cost*m.unit, warmth) }

func (m *Meter) warmUnits(units, warmth int64) int64 {
	return mulDivUp(units, coldFactor*m.warmUp, m.warmUp+(coldFactor-1)*warmth)
}

// Usage implements [State]. Used counts tokens as they were charged, and Remaining
// the calls of cost 1 that would go now.
func (w *WarmBucket) Usage(m *Meter, now int64) Usage {
	u, span := w.Bucket.Usage(m, now), m.warmSpan(1, w.warmthAt(m, now))
	if spare := m.depth - w.used(m, now) - min(span, m.lead); spare < 0 || m.limit == 0 {
		u.Remaining = 0
	} else {
		u.Remaining = int(spare/span) + 1
	}
	if u.Reset > 0 {
		u.Refill = w.timeToHold(m, now, int64(u.Remaining)*span+min(span, m.lead))
	}
	return u
}

// Delay implements [State].
func (w *WarmBucket) Delay(m *Meter, now, cost int64) int64 {
	trial := *w
	return trial.Take(m, now, cost, 0).Wait
}

// DelayBehind implements [State]. The calls that are ahead warm the bucket as they go,
// so it charges them as at the end of their wait.
func (w *WarmBucket) DelayBehind(m *Meter, now, ahead, cost int64) int64 {
	if ahead == 0 || !m.fits(cost) {
		return w.Delay(m, now, cost)
	}
	at := func(warmth int64) int64 {
		return w.delayBehind(m, now, min(ceiling, m.warmUnits(Product(ahead, m.unit), warmth)), cost, m.warmSpan(cost, warmth))
	}
	warmth := w.warmthAt(m, now)
	coldWait := at(warmth)
	return max(min(coldWait, 1), at(min(m.warmUp, warmth+coldWait)))
}

// Take implements [State].
func (w *WarmBucket) Take(m *Meter, now, cost, maxWait int64) Grant {
	warmth := w.warmthAt(m, now)
	g := w.keep(m.reserve(w.tat, now, cost, m.warmSpan(cost, warmth), maxWait))
	if g.OK() {
		w.warmth, w.last = warmth, max(now, w.last)
		credit := min(ceiling, mulDivUp(cost*busyIntervals, m.per, m.limit))
		// Calls may come in batches as far apart as the bucket takes to refill.
		refill := min(ceiling, mulDivUp(m.capacity, m.per, m.limit))
		w.busyUntil = min(max(w.busyUntil, w.last)+credit, w.last+g.Wait+max(credit, refill, minBusyCap))
	}
	return g
}

// Idle implements [State].
func (w *WarmBucket) Idle(m *Meter, now int64) bool {
	return w.Bucket.Idle(m, now) && now >= w.busyUntil && w.warmthAt(m, now) == 0
}

// Convert implements [State].
func (w *WarmBucket) Convert(from, to *Meter, now int64, surplus *Surplus) {
	w.Bucket.Convert(from, to, now, surplus)
	w.warmth, w.last = mulDiv(w.warmthAt(from, now), to.warmUp, from.warmUp), max(now, w.last)
}

// MoveTo puts the state in dst.
func (w *WarmBucket) MoveTo(dst *WarmBucket) { *dst = *w }
