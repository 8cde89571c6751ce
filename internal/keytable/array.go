package keytable

import (
	"slices"
	"sync/atomic"

	"github.com/weir-go/weir/internal/meter"
)

// lookup is a set of options for finding a key.
type lookup uint8

const (
	// create adds a key that is missing. Otherwise it reads as unused.
	create lookup = 1 << iota
	// asCaller moves the key to the limit that its plan or override now picks.
	asCaller
)

// states is an array of any type of state. All methods need the shard's lock.
type states interface {
	take(hash uint64, l keyLimit, now, cost, maxWait int64) meter.Grant
	// find returns a state that is valid until the next call.
	find(hash uint64, l keyLimit, now int64, how lookup) (meter.State, *meter.Meter)
	len() int
	// expect sizes an empty array for n keys.
	expect(n int, now int64)
	// drain takes every key out, and visits those that have not recovered.
	drain(now int64, visit func(hash uint64, l keyLimit, state meter.State))
	// adopt adds a key with the state that it had under another rule.
	adopt(hash uint64, l keyLimit, state meter.State, from *meter.Meter, now int64)
}

type statePointer[S any] interface {
	*S
	meter.State
	// MoveTo puts the state in dst. What it leaves behind must not be used.
	MoveTo(dst *S)
}

// slot holds one key under one tier. Neither changes once hash is set, so a
// call that found the slot without the lock can never charge another key, or
// charge in another limit's units.
type slot[S any] struct {
	hash  atomic.Uint64 // 0 when free; set last
	tier  tier
	flags atomic.Uint32
	state S
}

// The flags of a slot.
const (
	// tombstone marks a slot whose key was dropped, or has moved to another tier.
	tombstone = 1 << iota
	// calledAgain breaks a tie in eviction.
	calledAgain
	// frequent marks a key whose call was among the few that are sampled.
	frequent
)

func (s *slot[S]) has(flag uint32) bool { return s.flags.Load()&flag != 0 }

func (s *slot[S]) live() bool { return s.hash.Load() != 0 && !s.has(tombstone) }

// mark writes only once, as every core reads a hot key's slot.
func (s *slot[S]) mark(flag uint32) {
	if !s.has(flag) {
		s.flags.Or(flag)
	}
}

// home returns where the probe for a hash begins, by the hash's high bits.
func home(hash uint64, slots int) int { return int(hash >> 32 * uint64(slots) >> 32) }

// probe returns the slot of a key under a tier, which may be a tombstone. If there
// is none it returns the free one where it belongs, and false. It needs no lock.
func probe[S any](slots []slot[S], hash uint64, t tier) (s *slot[S], found bool) {
	for i := home(hash, len(slots)); ; i++ {
		if i == len(slots) {
			i = 0
		}
		s = &slots[i]
		switch h := s.hash.Load(); {
		case h == hash && s.tier == t:
			return s, true
		case h == 0:
			return s, false
		}
	}
}

// array is a hash table with linear probing. A Go map cannot update a value in
// place, so it costs a second look-up or an allocation for each key.
type array[S any, P statePointer[S]] struct {
	published atomic.Pointer[[]slot[S]] // slots, for calls that take no lock
	slots     []slot[S]
	shard     *shard
	count     int // of keys
	used      int // keys and tombstones
	sweptAt   int64
	pinned    bool // a state that is not idle has calls in flight
	scratch   S    // a state between two slots, or that of a missing key
}

// get returns the slot of a key under any tier, or nil. The array may be nil.
func (a *array[S, P]) get(hash uint64) *slot[S] {
	if a == nil || len(a.slots) == 0 {
		return nil
	}
	for i := home(hash, len(a.slots)); ; i++ {
		if i == len(a.slots) {
			i = 0
		}
		switch s := &a.slots[i]; {
		case s.hash.Load() == hash && !s.has(tombstone):
			return s
		case s.hash.Load() == 0:
			return nil
		}
	}
}

func (a *array[S, P]) len() int { return a.count }

func (a *array[S, P]) expect(n int, now int64) {
	a.sweptAt = now
	a.rebuild(sizeFor(n))
}

// put adds a key with the state in scratch. The array must have room.
func (a *array[S, P]) put(hash uint64, l keyLimit) *slot[S] {
	a.shard.passed.note(hash, l)
	s, found := probe(a.slots, hash, l.tier)
	P(&a.scratch).MoveTo(&s.state)
	if found {
		s.flags.Store(0)
	} else {
		s.tier = l.tier
		s.hash.Store(hash)
		a.used++
	}
	a.count++
	return s
}

// lift takes a key out, and leaves its state in scratch.
func (a *array[S, P]) lift(s *slot[S]) {
	P(&s.state).MoveTo(&a.scratch)
	s.flags.Store(tombstone)
	a.count--
}

func (a *array[S, P]) add(hash uint64, l keyLimit, now int64) *slot[S] {
	a.makeRoom(now)
	a.scratch = *new(S)
	a.shard.gen.keys.Add(1)
	return a.put(hash, l)
}

// rebuild moves the keys to a new array, and so sheds the tombstones. A call that
// meets a bucket that has moved takes the lock, and then finds the new one.
func (a *array[S, P]) rebuild(size int) {
	slots := slices.Grow([]slot[S](nil), size)
	slots = slots[:cap(slots)] // the allocator rounds up
	// Frequent keys go in first, and so are found at the first probe. The second pass
	// takes all that are left, as a call may mark a key frequent at any time.
	for _, last := range [...]bool{false, true} {
		for i := range a.slots {
			if old := &a.slots[i]; old.live() && (last || old.has(frequent)) {
				s, _ := probe(slots, old.hash.Load(), old.tier)
				P(&old.state).MoveTo(&s.state)
				s.tier = old.tier
				if flags := old.flags.Swap(tombstone); flags != 0 {
					s.flags.Store(flags)
				}
				s.hash.Store(old.hash.Load())
			}
		}
	}
	a.slots, a.used = slots, a.count
	a.published.Store(&slots)
}

func (a *array[S, P]) meter(s *slot[S]) *meter.Meter {
	if s.tier == passedTier {
		return a.shard.passed.byKey[s.hash.Load()]
	}
	return a.shard.tiers.meters[s.tier]
}

func (a *array[S, P]) limit(s *slot[S]) keyLimit { return keyLimit{s.tier, a.meter(s)} }

// retier moves a key to another limit, and to the slot of its tier.
func (a *array[S, P]) retier(s *slot[S], l keyLimit, now int64) *slot[S] {
	if tiers := a.shard.tiers; tiers.isOverride(l.tier) {
		// The override came with the rule, but a hash cannot be told for it until now.
		now = tiers.since
	}
	hash := s.hash.Load()
	a.lift(s)
	a.shard.convert(hash, P(&a.scratch), a.meter(s), l.meter, now)
	if a.crowded() {
		a.rebuild(sizeFor(a.count + 1))
	}
	return a.put(hash, l)
}

func (a *array[S, P]) take(hash uint64, l keyLimit, now, cost, maxWait int64) meter.Grant {
	s := a.get(hash)
	if s == nil {
		s = a.add(hash, l, now)
	} else {
		if a.limit(s) != l {
			s = a.retier(s, l, now)
		}
		s.mark(calledAgain)
	}
	return P(&s.state).Take(l.meter, now, cost, maxWait)
}

func (a *array[S, P]) find(hash uint64, l keyLimit, now int64, how lookup) (meter.State, *meter.Meter) {
	s := a.get(hash)
	switch {
	case s == nil && how&create == 0:
		a.scratch = *new(S)
		return P(&a.scratch), l.meter
	case s == nil:
		s = a.add(hash, l, now)
	case how&asCaller != 0 && a.limit(s) != l:
		s = a.retier(s, l, now)
	}
	return P(&s.state), a.meter(s)
}

func (a *array[S, P]) drain(now int64, visit func(uint64, keyLimit, meter.State)) {
	for i := range a.slots {
		if s := &a.slots[i]; s.live() {
			P(&s.state).MoveTo(&a.scratch)
			if !a.idle(s, &a.scratch, now) {
				visit(s.hash.Load(), a.limit(s), P(&a.scratch))
			}
		}
	}
	a.slots = nil
	a.published.Store(nil)
}

// idle reports whether the key of a slot, with this state, has recovered.
func (a *array[S, P]) idle(s *slot[S], state P, now int64) bool {
	return state.Idle(a.meter(s), now) && a.shard.surplus[s.hash.Load()].Gone(now)
}

func (a *array[S, P]) adopt(hash uint64, l keyLimit, state meter.State, from *meter.Meter, now int64) {
	a.makeRoom(now)
	if to := l.meter; from.SameShape(to) {
		a.scratch = *state.(P)
		a.shard.convert(hash, P(&a.scratch), from, to, now)
	} else {
		a.scratch = *new(S)
		meter.Carry(state, from, P(&a.scratch), to, now)
	}
	a.shard.gen.keys.Add(1)
	a.put(hash, l)
}
