package meter

import (
	"sync"
	"sync/atomic"
)

// Limiter enforces one limit. Check and charge are one atomic step, so it never
// admits more than its limit. A bucket without a warm-up decides without a
// lock, as do slots, and the others under a short one.
//
// It is safe for concurrent use, and takes about 130 bytes beside its [State].
// Make one with [Meter.NewLimiter].
type Limiter struct {
	bucket atomic.Pointer[meteredBucket] // set while state is a bucket
	first  meteredBucket                 // spares a cache miss until the limit changes
	slots  atomicSlots

	mu      sync.Mutex
	meter   *Meter
	state   State
	surplus Surplus
	history History
}

// meteredBucket lets a call that takes no lock find a bucket with its own meter.
type meteredBucket struct {
	meter *Meter
	AtomicBucket
}

// paddedBucket fills a cache line, so that the contended word slows nothing else.
type paddedBucket struct {
	meteredBucket
	_ [48]byte
}

// NewLimiter returns an unused limiter. Many that share a meter stay in the
// processor's cache better than many that each have their own.
func (m *Meter) NewLimiter() *Limiter {
	l := new(Limiter)
	l.lock()
	defer l.unlock()
	l.first.meter = m
	l.install(m.NewState(), m)
	return l
}

func (l *Limiter) lock() {
	l.mu.Lock()
	if s, ok := l.state.(*Slots); ok {
		l.slots.handBack(s)
	}
}

func (l *Limiter) unlock() {
	if s, ok := l.state.(*Slots); ok {
		l.slots.takeOver(s, l.meter)
	}
	l.mu.Unlock()
}

func (l *Limiter) install(s State, m *Meter) {
	var bucket *meteredBucket
	if b, ok := s.(*Bucket); ok {
		bucket = &l.first
		if l.meter != nil {
			bucket = &new(paddedBucket).meteredBucket
		}
		bucket.meter = m
		bucket.tat.Store(b.tat)
		s = &bucket.AtomicBucket
	}
	l.meter, l.state = m, s
	l.bucket.Store(bucket)
}

// Take charges a call, unless it would have to wait longer than maxWait
// nanoseconds, which is at most flow.MaxWait. The caller does the waiting.
func (l *Limiter) Take(now, cost, maxWait int64) Grant {
	if b := l.bucket.Load(); b != nil && maxWait == 0 {
		g, live := b.TryTake(b.meter, now, cost)
		if live {
			return g
		}
	} else if cost >= 0 {
		ok, decided := l.slots.take()
		if ok {
			return Grant{by: l.first.meter}
		} else if decided {
			return Grant{Wait: 1}
		}
	}
	l.lock()
	g := l.state.Take(l.meter, now, cost, maxWait)
	l.unlock()
	return g
}

// Delay returns how long a call would have to wait, and charges nothing.
func (l *Limiter) Delay(now, cost int64) int64 { return l.DelayBehind(now, 0, cost) }

// DelayBehind is [State.DelayBehind].
func (l *Limiter) DelayBehind(now, ahead, cost int64) int64 {
	if b := l.bucket.Load(); b != nil && ahead == 0 {
		if wait, live := b.TryDelay(b.meter, now, cost); live {
			return wait
		}
	}
	l.lock()
	defer l.unlock()
	return l.state.DelayBehind(l.meter, now, ahead, cost)
}

// Usage reads how much of the limit is used.
func (l *Limiter) Usage(now int64) Usage {
	if b := l.bucket.Load(); b != nil {
		if state := b.load(); state.tat != retired {
			return state.Usage(b.meter, now)
		}
	}
	l.lock()
	defer l.unlock()
	return l.state.Usage(l.meter, now)
}

// Idle reports whether a new limiter would serve as well.
func (l *Limiter) Idle(now int64) bool {
	l.lock()
	defer l.unlock()
	return l.state.Idle(l.meter, now)
}

// Refund gives back what a rate charged a call. Call it at most once for a grant.
func (l *Limiter) Refund(now int64, c Claim) {
	l.lock()
	defer l.unlock()
	l.history.Refund(0, l.state, l.meter, now, c)
}

// TakeSlot is Take for a Concurrency limiter.
func (l *Limiter) TakeSlot() bool {
	ok, decided := l.slots.take()
	return ok || !decided && l.Take(0, 1, 0).OK()
}

// Release gives back a slot of a Concurrency limiter, if it has one out.
func (l *Limiter) Release() {
	done := l.slots.release()
	if done {
		return
	}
	l.lock()
	defer l.unlock()
	if s, ok := l.state.(*Slots); ok {
		s.Release()
	}
}

// Charge adds a cost of at least 0, whether it fits or not.
func (l *Limiter) Charge(now, cost int64) {
	l.lock()
	defer l.unlock()
	l.state.Charge(l.meter, now, cost)
}

// Reset forgets what was used. Calls in flight keep their slots, and get no
// refunds.
func (l *Limiter) Reset(at Moment) {
	l.lock()
	defer l.unlock()
	l.history.Reset(0, at, l.state.Usage(l.meter, at.Time))
	l.state.Reset()
	l.surplus = Surplus{}
}

// Meter returns the limit in force.
func (l *Limiter) Meter() *Meter {
	l.lock()
	defer l.unlock()
	return l.meter
}

// SetMeter changes the limit and keeps what was used. The old and the new meter
// must both be for concurrency, or neither.
func (l *Limiter) SetMeter(to *Meter, now int64) {
	l.lock()
	defer l.unlock()
	state := l.state
	if b := l.bucket.Load(); b != nil {
		state = &Bucket{b.tat.Swap(retired)}
	}
	if l.meter.SameShape(to) {
		state.Convert(l.meter, to, now, &l.surplus)
	} else {
		fresh := to.NewState()
		Carry(state, l.meter, fresh, to, now)
		state = fresh
	}
	l.install(state, to)
}
