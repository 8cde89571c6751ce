package meter

import "sync/atomic"

// retired replaces the word of an AtomicBucket whose state has moved elsewhere.
const retired = -1

// AtomicBucket is a [Bucket] that is changed by compare-and-swap. The zero value
// has used nothing.
//
// TryTake and TryDelay are safe for concurrent use with every method. The others
// need a lock that the owner holds, and a bucket that is not retired. Convert
// also needs one that no caller can reach yet.
type AtomicBucket struct{ tat atomic.Int64 }

// TryTake is Take for a call that does not wait. It reports false, and does
// nothing, if the bucket is retired.
func (a *AtomicBucket) TryTake(m *Meter, now, cost int64) (g Grant, live bool) {
	for {
		tat := a.tat.Load()
		if tat == retired {
			return Grant{}, false
		}
		g = m.reserve(tat, now, cost, cost*m.unit, 0)
		if !g.OK() {
			return g, true
		}
		won := a.tat.CompareAndSwap(tat, g.mark)
		if won {
			return g, true
		}
	}
}

// TryDelay is Delay. It reports false if the bucket is retired.
func (a *AtomicBucket) TryDelay(m *Meter, now, cost int64) (wait int64, live bool) {
	b := a.load()
	return b.Delay(m, now, cost), b.tat != retired
}

// MoveTo puts the state in dst, and retires the bucket until one is moved into it.
// A concurrent charge either moves with the state or fails.
func (a *AtomicBucket) MoveTo(dst *AtomicBucket) { dst.tat.Store(a.tat.Swap(retired)) }

func (a *AtomicBucket) load() *Bucket { return &Bucket{a.tat.Load()} }

// update applies change until it wins the race.
func (a *AtomicBucket) update(change func(Bucket) Bucket) {
	for won := false; !won; {
		old := a.tat.Load()
		won = a.tat.CompareAndSwap(old, change(Bucket{old}).tat)
	}
}

// Take implements [State].
func (a *AtomicBucket) Take(m *Meter, now, cost, maxWait int64) (g Grant) {
	a.update(func(b Bucket) Bucket { g = b.Take(m, now, cost, maxWait); return b })
	return g
}

// Refund implements [State].
func (a *AtomicBucket) Refund(m *Meter, now int64, g Grant) (done bool) {
	a.update(func(b Bucket) Bucket { done = b.Refund(m, now, g); return b })
	return done
}

// Charge implements [State].
func (a *AtomicBucket) Charge(m *Meter, now, cost int64) {
	a.update(func(b Bucket) Bucket { b.Charge(m, now, cost); return b })
}

// Convert implements [State].
func (a *AtomicBucket) Convert(from, to *Meter, now int64, surplus *Surplus) {
	b := a.load()
	b.Convert(from, to, now, surplus)
	a.tat.Store(b.tat)
}

// Delay implements [State].
func (a *AtomicBucket) Delay(m *Meter, now, cost int64) int64 { return a.load().Delay(m, now, cost) }

// DelayBehind implements [State].
func (a *AtomicBucket) DelayBehind(m *Meter, now, ahead, cost int64) int64 {
	return a.load().DelayBehind(m, now, ahead, cost)
}

// Usage implements [State].
func (a *AtomicBucket) Usage(m *Meter, now int64) Usage { return a.load().Usage(m, now) }

// Idle implements [State].
func (a *AtomicBucket) Idle(m *Meter, now int64) bool { return a.load().Idle(m, now) }

// Reset implements [State].
func (a *AtomicBucket) Reset() { a.tat.Store(0) }

func (a *AtomicBucket) end() int64 { return a.tat.Load() }
