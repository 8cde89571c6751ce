package meter

import (
	"context"
	"sync"
	"sync/atomic"
)

// Limiter enforces one limit. Check and charge are one atomic step, so it never
// admits more than its limit. A bucket without a warm-up decides without a
// lock, as do slots while no call waits, and the others under a short one.
//
// It is safe for concurrent use, and takes about 130 bytes beside its [State].
// Make one with [Meter.NewLimiter].
type Limiter struct {
	bucket atomic.Pointer[atomicBucket] // set exactly when state is nil
	first  atomicBucket                 // spares a cache miss until the limit changes
	slots  atomicSlots

	mu      sync.Mutex
	meter   *Meter
	state   State
	surplus Surplus
	backlog Backlog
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
	var bucket *atomicBucket
	if b, ok := s.(*Bucket); ok {
		bucket, s = &l.first, nil
		if l.meter != nil {
			bucket = &new(paddedBucket).atomicBucket
		}
		bucket.meter = m
		bucket.tat.Store(b.tat)
	}
	l.meter, l.state = m, s
	l.bucket.Store(bucket)
}

// Take charges a call, unless it would have to wait longer than maxWait
// nanoseconds, which is at most flow.MaxWait. The caller does the waiting.
func (l *Limiter) Take(now, cost, maxWait int64) Grant {
	for {
		a := l.bucket.Load()
		if b, live := a.load(); live {
			g := a.meter.reserve(b.tat, now, cost, cost*a.meter.unit, maxWait)
			if !g.OK() || a.tat.CompareAndSwap(b.tat, g.mark) {
				return g
			}
			continue
		}
		if cost >= 0 {
			if ok, decided := l.slots.take(); ok {
				return Grant{by: l.first.meter}
			} else if decided {
				return Grant{Wait: 1}
			}
		}
		l.lock()
		if l.state != nil {
			g := l.state.Take(l.meter, now, cost, maxWait)
			l.unlock()
			return g
		}
		l.unlock()
	}
}

// view returns a copy of a lock-free bucket and its meter. For other states it
// returns a nil meter, and holds the lock.
func (l *Limiter) view() (Bucket, *Meter) {
	for {
		a := l.bucket.Load()
		if b, live := a.load(); live {
			return b, a.meter
		}
		l.lock()
		if l.state != nil {
			return Bucket{}, nil
		}
		l.unlock()
	}
}

// Delay returns how long a call would have to wait, and charges nothing.
func (l *Limiter) Delay(now, cost int64) int64 {
	a := l.bucket.Load()
	if b, live := a.load(); live {
		return b.Delay(a.meter, now, cost)
	}
	return l.delaySlowly(now, cost)
}

func (l *Limiter) delaySlowly(now, cost int64) int64 {
	if b, m := l.view(); m != nil {
		return b.Delay(m, now, cost)
	}
	defer l.unlock()
	return l.state.Delay(l.meter, now, cost)
}

// Usage reads how much of the limit is used.
func (l *Limiter) Usage(now int64) Usage {
	if b, m := l.view(); m != nil {
		return b.Usage(m, now)
	}
	defer l.unlock()
	return l.state.Usage(l.meter, now)
}

// Idle reports whether a new limiter would serve as well.
func (l *Limiter) Idle(now int64) bool {
	if b, m := l.view(); m != nil {
		return b.Idle(m, now)
	}
	defer l.unlock()
	return l.state.Idle(l.meter, now)
}

// Queue waits in line for a slot of a Concurrency limiter.
func (l *Limiter) Queue(ctx context.Context, maxWait int64) Grant {
	return Queue(ctx, maxWait, func(use func(*Slots, *Meter)) {
		l.lock()
		defer l.unlock()
		use(l.state.(*Slots), l.meter)
	})
}

func (l *Limiter) account() Account {
	if l.state != nil {
		return l.state
	}
	return l.bucket.Load()
}

// Refund gives back an admitted call's charge, or releases its slot. Call it
// at most once for a grant.
func (l *Limiter) Refund(now int64, c Claim) {
	l.lock()
	defer l.unlock()
	l.backlog.Refund(0, l.account(), l.meter, now, c)
}

// TakeSlot is Take for a Concurrency limiter.
func (l *Limiter) TakeSlot() bool {
	ok, decided := l.slots.take()
	return ok || !decided && l.Take(0, 1, 0).OK()
}

// Release gives back a slot of a Concurrency limiter, if it has one out.
func (l *Limiter) Release() {
	if !l.slots.release() {
		l.Refund(0, Claim{})
	}
}

// Charge adds a cost of at least 0, whether it fits or not.
func (l *Limiter) Charge(now, cost int64) {
	l.lock()
	defer l.unlock()
	l.account().Charge(l.meter, now, cost)
}

// Reset forgets what was used. Calls in flight keep their slots, and get no
// refunds.
func (l *Limiter) Reset(at Moment) {
	l.lock()
	defer l.unlock()
	state := l.state
	if state == nil {
		state = &Bucket{l.bucket.Load().end()}
	}
	l.backlog.Reset(0, at, state.Usage(l.meter, at.Time))
	l.account().Reset()
	l.surplus = Surplus{}
}

// SetMeter changes the limit and keeps what was used. The old and the new meter
// must both be for concurrency, or neither.
func (l *Limiter) SetMeter(to *Meter, now int64) {
	l.lock()
	defer l.unlock()
	state := l.state
	if state == nil {
		state = l.bucket.Load().retire()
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
