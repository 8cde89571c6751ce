package meter

import "sync/atomic"

// retired replaces the word of an atomicBucket whose limit has changed.
const retired = -1

// atomicBucket is a Bucket that is changed by compare-and-swap.
type atomicBucket struct {
	meter *Meter
	full  atomic.Int64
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
	b.full = a.full.Load()
	return b, b.full != retired
}

func (a *atomicBucket) retire() *Bucket { return &Bucket{a.full.Swap(retired)} }

// update applies change until it wins the race. The caller holds the lock that
// keeps the bucket from being retired.
func (a *atomicBucket) update(change func(Bucket) Bucket) {
	for {
		if old := a.full.Load(); a.full.CompareAndSwap(old, change(Bucket{old}).full) {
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

func (a *atomicBucket) end() int64 { return a.full.Load() }

func (a *atomicBucket) Reset() { a.full.Store(0) }
