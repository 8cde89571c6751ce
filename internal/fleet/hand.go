package fleet

import (
	"sync/atomic"
)

const (
	// A hand is this fraction of a horizon's demand, and lasts twice that long.
	handFraction = 16
	// With fewer calls than this in a horizon, the lock is no burden.
	handCalls = 1024
)

// hand is a few minted tokens, taken out of a lot, that calls spend without the
// lease's lock.
type hand struct {
	target        *target
	lot           *lot
	size, expires int64
	_             [32]byte
	left          atomic.Int64 // -1 once it is folded
}

func (h *hand) take(c *Call, now int64) bool {
	if h == nil || h.target != c.target || now >= h.expires {
		return false
	}
	for {
		left := h.left.Load()
		if left < c.Cost {
			return false
		}
		if h.left.CompareAndSwap(left, left-c.Cost) {
			c.source, c.lot = fromLease, h.lot
			return true
		}
	}
}

// deal needs the lock.
func (l *lease) deal(from *lot, now int64) {
	calls, tokens := l.demand.recent(now, l.horizon)
	size := min(from.minted(now), int64(tokens/handFraction))
	if calls < handCalls || float64(size) < 4*tokens/calls {
		return
	}
	h := &hand{target: l.current, lot: from, size: size, expires: min(from.expires, now+2*l.horizon/handFraction)}
	h.left.Store(size)
	from.left, l.left = from.left-size, l.left-size
	l.hand.Store(h)
}

// lock takes the lock, and folds the hand back into its lot.
func (l *lease) lock() {
	l.mu.Lock()
	if l.hand.Load() == nil {
		return
	}
	h := l.hand.Swap(nil)
	left := h.left.Swap(-1)
	h.lot.left, l.left, l.spent = h.lot.left+left, l.left+left, l.spent+h.size-left
	l.demand.addLike(h.size - left)
}

func (l *lease) inHand() int64 {
	if h := l.hand.Load(); h != nil {
		return max(0, h.left.Load())
	}
	return 0
}
