package keytable

import (
	"math/bits"
	"slices"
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

// An array is 4/7 full after a rebuild and 3/4 full at most, so a 24-byte slot
// makes 32 to 42 bytes a key.
func sizeFor(keys int) int { return max(minSlots, keys*7/4+1) }

func (a *array[S, P]) crowded() bool { return 4*(a.used+1) > 3*len(a.slots) }

// makeRoom readies the array for one more key.
func (a *array[S, P]) makeRoom(now int64) {
	gen := a.shard.gen
	full, sinceSweep := gen.keys.Load() >= gen.maxKeys, now-a.sweptAt
	switch {
	case full && !a.pinned:
		a.evict(now)
	case a.crowded() && (full || sinceSweep >= minSweepGap), sinceSweep >= maxSweepGap:
		a.sweep(now)
	case !a.crowded():
		return
	}
	if size := sizeFor(a.count + 1); a.crowded() || size < len(a.slots)/2 {
		a.rebuild(size)
	}
}

// sweep drops the keys that have recovered.
func (a *array[S, P]) sweep(now int64) {
	a.sweptAt = now
	before := a.count
	for i := range a.slots {
		if s := &a.slots[i]; s.live() && a.idle(s, &s.state, now) {
			a.drop(s, rankIdle, now)
		}
	}
	a.shard.gen.keys.Add(int64(a.count - before))
}

// drop forgets a key, unless a call that took no lock has raised it above the rank
// for which it was picked.
func (a *array[S, P]) drop(s *slot[S], rank uint8, now int64) {
	P(&s.state).MoveTo(&a.scratch)
	if a.rank(s, &a.scratch, now) > rank {
		P(&a.scratch).MoveTo(&s.state)
		return
	}
	s.flags.Store(tombstone)
	a.count--
	delete(a.shard.surplus, s.hash.Load())
	delete(a.shard.passed.byKey, s.hash.Load())
}

// A rank orders keys by what forgetting them would give away.
const (
	rankIdle      = 0
	rankExhausted = 128
	ranks         = 2 * rankExhausted
)

func (a *array[S, P]) rank(s *slot[S], state P, now int64) uint8 {
	usage := state.Usage(a.meter(s), now)
	if usage.Used == 0 && a.idle(s, state, now) {
		return rankIdle
	}
	rank := uint8(1 + 2*bits.Len(uint(usage.Used)))
	if s.has(calledAgain) {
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
	rankOf := make([]uint8, len(a.slots))
	for i := range a.slots {
		if s := &a.slots[i]; s.live() {
			rankOf[i] = a.rank(s, &s.state, now)
			counts[rankOf[i]]++
		}
	}
	// Take from the lowest rank alone, so that a flood only ever evicts itself.
	lowest := slices.IndexFunc(counts[:], func(n int) bool { return n > 0 })
	if lowest < 0 {
		return
	}
	batch := counts[lowest]
	if lowest != rankIdle {
		batch = min(batch, a.count/evictShare+1)
	}
	// Pick evenly. Taking the first ones would crowd the rest of the array.
	before, turn := a.count, 0
	for i := range a.slots {
		if s := &a.slots[i]; int(rankOf[i]) == lowest && s.live() {
			turn += batch
			if turn >= counts[lowest] {
				turn -= counts[lowest]
				a.drop(s, rankOf[i], now)
			}
		}
	}
	a.shard.gen.keys.Add(int64(a.count - before))
	if lowest != rankIdle {
		a.shard.gen.evicted.Add(uint64(before - a.count))
	}
}
