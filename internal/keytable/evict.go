package keytable

import (
	"math/bits"
	"time"
)

const (
	// A busy table grows rather than sweeps, or keys that recover between two
	// calls would be dropped and added again all the time.
	minSweepGap = int64(time.Second)
	// A quiet one still sweeps now and then, to give back what a flood took.
	maxSweepGap = int64(time.Minute)
	// An eviction frees this fraction of a shard, to spread the cost of the scan.
	evictShare = 4
	minSlots   = 8
)

// makeRoom readies the array for one more key.
func (a *array[S, P]) makeRoom(now int64) {
	gen := a.shard.gen
	crowded := 4*(a.count+1) > 3*len(a.slots)
	if gap := now - a.sweptAt; !a.pinned && gen.keys.Load() >= gen.maxKeys {
		a.evict(now)
	} else if crowded && (gap >= minSweepGap || gen.keys.Load() >= gen.maxKeys) || gap >= maxSweepGap {
		a.sweptAt = now
		a.remove(func(s *slot[S]) bool { return a.idle(s, now) })
	} else if !crowded {
		return
	}
	// Half full after a resize and three quarters at most: 32 to 48 bytes a key.
	if size := max(minSlots, 2*(a.count+1)); crowded && size > len(a.slots)*5/4 || size < len(a.slots)/2 {
		a.resize(size)
	}
}

func (a *array[S, P]) resize(size int) {
	old := a.slots
	a.slots = make([]slot[S], size)
	for i := range old {
		if s := &old[i]; s.hash != 0 {
			*a.probe(s.hash) = *s
		}
	}
}

// A rank orders keys by what forgetting them would give away.
const (
	rankIdle      = 0
	rankExhausted = 128
	ranks         = 2 * rankExhausted
)

func (a *array[S, P]) rank(s *slot[S], now int64) int {
	usage := P(&s.state).Usage(a.meter(s), now)
	if usage.Used == 0 && a.idle(s, now) {
		return rankIdle
	}
	rank := 1 + 2*bits.Len(uint(usage.Used))
	if s.again {
		rank++
	}
	if usage.Remaining == 0 && usage.Used > 0 {
		rank += rankExhausted
	}
	return rank
}

// evict drops the recovered keys or, when there are none, a batch of those that
// have used the least.
func (a *array[S, P]) evict(now int64) {
	var counts [ranks]int
	for i := range a.slots {
		if s := &a.slots[i]; s.hash != 0 {
			s.rank = uint8(a.rank(s, now))
			counts[s.rank]++
		}
	}
	if counts[rankIdle] > 0 {
		a.remove(func(s *slot[S]) bool { return s.rank == rankIdle })
		return
	}
	// Take from the lowest rank alone, so that a flood only ever evicts itself.
	for rank, n := range counts {
		if n == 0 {
			continue
		}
		batch := min(n, a.count/evictShare+1)
		a.shard.gen.evicted.Add(uint64(batch))
		// Pick evenly. Taking the first ones would crowd the rest of the array.
		turn := 0
		a.remove(func(s *slot[S]) bool {
			if int(s.rank) != rank {
				return false
			}
			if turn += batch; turn < n {
				return false
			}
			turn -= n
			return true
		})
		return
	}
}

// remove drops keys in place, and closes the gaps that they leave in the probe
// sequences of the rest.
func (a *array[S, P]) remove(drop func(*slot[S]) bool) {
	if a.count == 0 {
		return
	}
	// No sequence crosses a free slot, so one pass from there finds every gap.
	start := 0
	for a.slots[start].hash != 0 {
		start++
	}
	dropped, gap := 0, false
	for _, part := range [2][]slot[S]{a.slots[start:], a.slots[:start]} {
		for i := range part {
			switch s := &part[i]; {
			case s.hash == 0:
				gap = false
			case drop(s):
				delete(a.shard.surplus, s.hash)
				*s = slot[S]{}
				dropped, gap = dropped+1, true
			case gap:
				kept := *s
				*s = slot[S]{}
				*a.probe(kept.hash) = kept
			}
		}
	}
	a.count -= dropped
	a.shard.gen.keys.Add(int64(-dropped))
}
