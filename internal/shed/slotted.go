package shed

import "sync/atomic"

// slotGenerations are kept: the two that count, and one that is ready for the next turn.
const slotGenerations = 3

// slotted counts the young calls of a gate that a dependency's limit admitted. A call
// stops counting after two turns, so streams and calls that never end cannot
// keep the limit shut. The zero value is empty, and it is safe for concurrent use.
type slotted struct {
	turns  atomic.Uint32
	counts [slotGenerations]atomic.Int32
}

// take counts a call, and returns its generation, which is never 0.
func (s *slotted) take() uint32 {
	turn := s.turns.Load()
	s.counts[turn%slotGenerations].Add(1)
	return turn + 1
}

// give ends a call, and reports whether it still counted.
func (s *slotted) give(generation uint32) bool {
	turn := generation - 1
	if generation == 0 || s.turns.Load()-turn > 1 {
		return false
	}
	s.counts[turn%slotGenerations].Add(-1)
	return true
}

// turn forgets the older generation. Only the controller calls it.
func (s *slotted) turn() {
	s.counts[(s.turns.Load()+1)%slotGenerations].Store(0)
	s.turns.Add(1)
}

func (s *slotted) count() int32 {
	turn := s.turns.Load()
	return max(0, s.counts[turn%slotGenerations].Load()+s.counts[(turn+slotGenerations-1)%slotGenerations].Load())
}
