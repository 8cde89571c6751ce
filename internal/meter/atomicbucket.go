package meter

import "sync/atomic"

// retired replaces the word of an atomicBucket whose limit has changed.
const retired = -1

// atomicBucket is a Bucket that is changed by compare-and-swap.
type atomicBucket struct {
	meter *Meter
	tat   atomic.Int64
}

// paddedBucket fills a cache line, so that the contended word slows nothing else.
type paddedBucket struct {
	atomicBucket
	_ [48]byte
}

func (a *atomicBucket) load() (b Bucket, live bool) {
	if a == nil {
		return Bucket{}, false
	}
	b.tat = a.tat.Load()
	return b, b.tat != retired
}

func (a *atomicBucket) retire() *Bucket { return &Bucket{a.tat.Swap(retired)} }

// update applies change until it wins the race. The caller holds the lock that
// keeps the bucket from being retired.
func (a *atomicBucket) update(change func(Bucket) Bucket) {
	for {
		if old := a.tat.Load(); a.tat.CompareAndSwap(old, change(Bucket{old}).tat) {
			return
		}
	}
}

func (a *atomicBucket) Refund(m *Meter, now int64, g Grant) (done bool) {
	a.update(func(b Bucket) Bucket { done = b.Refund(m, now, g); return b })
	return done
}

func (a *atomicBucket) Charge(m *Meter, now, cost int64) {
	a.update(func(b Bucket) Bucket { b.Charge(m, now, cost); return b })
}

func (a *atomicBucket) end() int64 { return a.tat.Load() }

func (a *atomicBucket) Reset() { a.tat.Store(0) }
