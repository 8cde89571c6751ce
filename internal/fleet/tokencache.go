package fleet

import (
	"sync/atomic"
)

const (
	// A token cache is this fraction of a horizon's demand, and lasts twice that long.
	cacheFraction = 16
	// With fewer calls than this in a horizon, the lock is no burden.
	cacheCalls = 1024
	// A cache that serves fewer calls than this is not worth making.
	leastCached = 4
)

// tokenCache is a few minted tokens, taken out of a grant, that calls spend without the
// lease's lock.
type tokenCache struct {
	target        *target
	grant         *grant
	size, expires int64
	_             [32]byte     // keeps left on a cache line of its own
	left          atomic.Int64 // -1 once it is flushed
}

func (h *tokenCache) take(c *Call, now int64) bool {
	if h == nil || h.target != c.target || now >= h.expires {
		return false
	}
	for {
		left := h.left.Load()
		if left < c.Cost {
			return false
		}
		if h.left.CompareAndSwap(left, left-c.Cost) {
			c.source, c.held, c.grant = fromLease, true, h.grant
			return true
		}
	}
}

// fillCache needs the lock.
func (l *lease) fillCache(from *grant, now int64) {
	calls, tokens := l.demand.recent(now, l.horizon)
	size := min(from.minted(now), int64(tokens/cacheFraction))
	if calls < cacheCalls || float64(size) < leastCached*tokens/calls {
		return
	}
	h := &tokenCache{target: l.current, grant: from, size: size, expires: min(from.expires, now+2*l.horizon/cacheFraction)}
	h.left.Store(size)
	from.left, l.left = from.left-size, l.left-size
	l.cache.Store(h)
}

// lock takes the lock, and flushes the token cache back into its grant.
func (l *lease) lock() {
	l.mu.Lock()
	if l.cache.Load() == nil {
		return
	}
	h := l.cache.Swap(nil)
	left := h.left.Swap(-1)
	h.grant.left, l.left, l.spent = h.grant.left+left, l.left+left, l.spent+h.size-left
	l.demand.addLike(h.size - left)
}

func (l *lease) cached() int64 {
	if h := l.cache.Load(); h != nil {
		return max(0, h.left.Load())
	}
	return 0
}
