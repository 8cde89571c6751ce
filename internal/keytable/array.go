package keytable

import (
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

// slots is an array of any type of state. All methods need the shard's lock.
type slots interface {
	take(hash uint64, t tier, now, cost, maxWait int64) meter.Grant
	// find returns a state that is valid until the next call.
	find(hash uint64, t tier, now int64, how lookup) (meter.State, *meter.Meter)
	len() int
	// expect sizes an empty array for n keys.
	expect(n int, now int64)
	// each visits the keys that have not recovered.
	each(now int64, visit func(hash uint64, t tier, state meter.State))
	// adopt adds a key with the state that it had under another rule.
	adopt(hash uint64, t tier, state meter.State, from *meter.Meter, now int64)
}

type statePointer[S any] interface {
	*S
	meter.State
}

type slot[S any] struct {
	hash  uint64 // 0 when free
	tier  tier
	rank  uint8 // scratch for evict
	again bool  // called more than once, which breaks a tie in eviction
	state S
}

// visit reports whether the slot holds a key under this tier, and marks it as
// called again. The slot may be nil.
func (s *slot[S]) visit(t tier) bool {
	if s == nil || s.tier != t {
		return false
	}
	s.again = true
	return true
}

// array is a hash table with linear probing. A Go map cannot update a value in
// place, so it costs a second look-up or an allocation for each key.
type array[S any, P statePointer[S]] struct {
	slots   []slot[S]
	shard   *shard
	count   int
	sweptAt int64
	pinned  bool // a state that is not idle has calls in flight
	scratch S    // stands in for a missing key
}

// probe returns the slot that holds hash, or else the free one where it belongs.
func (a *array[S, P]) probe(hash uint64) *slot[S] {
	for i := int(hash >> 32 * uint64(len(a.slots)) >> 32); ; i++ {
		if i == len(a.slots) {
			i = 0
		}
		if s := &a.slots[i]; s.hash == hash || s.hash == 0 {
			return s
		}
	}
}

func (a *array[S, P]) get(hash uint64) *slot[S] {
	if a != nil && len(a.slots) > 0 {
		if s := a.probe(hash); s.hash != 0 {
			return s
		}
	}
	return nil
}

func (a *array[S, P]) len() int { return a.count }

func (a *array[S, P]) expect(n int, now int64) {
	a.sweptAt = now
	a.resize(max(minSlots, 3*n/2+1))
	clear(a.slots) // takes the page faults now
}

func (a *array[S, P]) add(hash uint64, t tier, now int64) *slot[S] {
	a.makeRoom(now)
	s := a.probe(hash)
	s.hash, s.tier = hash, t
	a.count++
	a.shard.gen.keys.Add(1)
	return s
}

func (a *array[S, P]) meter(s *slot[S]) *meter.Meter { return a.shard.tiers.meters[s.tier] }

func (a *array[S, P]) retier(s *slot[S], t tier, now int64) {
	if tiers := a.shard.tiers; tiers.isOverride(t) {
		// The override came with the rule, but a hash cannot be told for it until now.
		now = tiers.since
	}
	from := a.meter(s)
	s.tier = t
	a.shard.convert(s.hash, P(&s.state), from, a.meter(s), now)
}

func (a *array[S, P]) take(hash uint64, t tier, now, cost, maxWait int64) meter.Grant {
	s := a.get(hash)
	if s == nil {
		s = a.add(hash, t, now)
	} else {
		s.again = true
		if s.tier != t {
			a.retier(s, t, now)
		}
	}
	return P(&s.state).Take(a.meter(s), now, cost, maxWait)
}

func (a *array[S, P]) find(hash uint64, t tier, now int64, how lookup) (meter.State, *meter.Meter) {
	s := a.get(hash)
	switch {
	case s == nil && how&create == 0:
		a.scratch = *new(S)
		return P(&a.scratch), a.shard.tiers.meters[t]
	case s == nil:
		s = a.add(hash, t, now)
	case s.tier != t && how&asCaller != 0:
		a.retier(s, t, now)
	}
	return P(&s.state), a.meter(s)
}

func (a *array[S, P]) each(now int64, visit func(uint64, tier, meter.State)) {
	for i := range a.slots {
		if s := &a.slots[i]; s.hash != 0 && !a.idle(s, now) {
			visit(s.hash, s.tier, P(&s.state))
		}
	}
}

func (a *array[S, P]) idle(s *slot[S], now int64) bool {
	return P(&s.state).Idle(a.meter(s), now) && a.shard.surplus[s.hash].Gone(now)
}

func (a *array[S, P]) adopt(hash uint64, t tier, state meter.State, from *meter.Meter, now int64) {
	s := a.add(hash, t, now)
	if to := a.meter(s); from.SameShape(to) {
		s.state = *state.(P)
		a.shard.convert(hash, P(&s.state), from, to, now)
	} else {
		meter.Carry(state, from, P(&s.state), to, now)
	}
}
