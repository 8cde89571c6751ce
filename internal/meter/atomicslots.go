package meter

import (
	"math"
	"sync/atomic"
)

// atomicSlots stands in for [Slots] while its lock is free, so that taking one needs
// none. Its word holds the limit in the high half and the slots held in the
// low one. It is 0 while the Slots themselves are in charge.
type atomicSlots struct{ word atomic.Uint64 }

// take reports whether it could decide.
func (a *atomicSlots) take() (ok, decided bool) {
	for {
		w := a.word.Load()
		if uint32(w) >= uint32(w>>32) {
			return false, w != 0
		}
		if a.word.CompareAndSwap(w, w+1) {
			return true, true
		}
	}
}

func (a *atomicSlots) release() (done bool) {
	for {
		w := a.word.Load()
		if uint32(w) == 0 || a.word.CompareAndSwap(w, w-1) {
			return w != 0
		}
	}
}

// handBack and takeOver need the lock that guards s.
func (a *atomicSlots) handBack(s *Slots) {
	if w := a.word.Swap(0); w != 0 {
		s.held = int64(uint32(w))
	}
}

func (a *atomicSlots) takeOver(s *Slots, m *Meter) {
	if m.limit > 0 && s.held < math.MaxUint32 {
		a.word.Store(uint64(min(m.limit, math.MaxUint32))<<32 | uint64(s.held))
	}
}
