package keytable

import (
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/rule"
)

// DefaultMaxKeys is hotspot.DefaultMaxKeys.
const DefaultMaxKeys = 1_000_000

// Rule converts from a hotspot.Rule, which describes its fields.
type Rule struct {
	rule.Scope
	Param      string
	MoreParams []string
	IPv6Prefix *int
	flow.Spec
	Overrides   map[string]int
	LimitBy     string
	Limits      map[string]int
	MaxKeys     *int
	SkipMissing bool
	Refusal     *rule.Response
}

// Table enforces one [Rule]. It trades exactness past MaxKeys for bounded
// memory: a key that has fully recovered is dropped at no loss, and when there
// is none the keys that have used the least are forgotten, which Stats counts.
// Exhausted keys go last, and keys with calls in flight never do.
//
// It keeps a seeded 64-bit hash in place of each value, so a token-bucket key
// takes 32 to 48 bytes however long its value is, and two values share a limit
// with a chance of one in 2^64. It is safe for concurrent use. Make one with
// [New].
type Table struct {
	current atomic.Pointer[generation]
	seed    maphash.Seed
	isPlain bool // a key is its text
	form    Form

	_       [64]byte // every call reads the fields above, so keep writes off their line
	hottest hottest
	evicted atomic.Uint64
	update  sync.Mutex
}

// Key is one value's place in a [Table]. Set its fields, and then give it to
// [Table.HashKey].
type Key struct {
	// Value and Plan are the values of the rule's Param and LimitBy. Under several
	// params, Value is the text from [Form.Key].
	Value, Plan string
	Passed      Passed
	// Values stands in for an empty Value under several params, and spares making that text.
	Values []string

	valueHash uint64
	hash      uint64 // of the value and the scope; never 0
}

// Hash stands for a hashed key, without keeping its value.
func (k *Key) Hash() uint64 { return k.hash }

// KeyOf returns the key with this hash and scope, good for [Table.Usage] only.
func KeyOf(hash uint64, scope Scope) Key { return Key{hash: hash, valueHash: hash ^ uint64(scope)} }

// Scope separates the keys of one resource from those of another. The zero
// value is the scope of a shared rule.
type Scope uint64

// New returns an empty table for a valid rule. It leaves the rule's scope,
// MaxWait, PerCall, SkipMissing and Cluster to its caller.
func New(r Rule, now int64) *Table {
	t := &Table{seed: maphash.MakeSeed(), form: r.Form()}
	t.isPlain = !t.form.isAddress() && !t.form.Joins()
	t.current.Store(t.newGeneration(r, now))
	return t
}

func (t *Table) hash(s string) uint64 { return maphash.String(t.seed, s) }

// goldenRatio is the multiplier of Fibonacci hashing.
const goldenRatio = 0x9e3779b97f4a7c15

// Scope returns the scope of a resource.
func (t *Table) Scope(resource string) Scope {
	// Multiplying keeps resource a with value b apart from b with a.
	return Scope(t.hash(resource) * goldenRatio)
}

// lock returns the key's shard, locked. It follows a shard that Update has moved.
func (t *Table) lock(k *Key) *shard {
	for g := t.current.Load(); ; g = g.next {
		place := g.place(k.hash)
		s := place.Load()
		if s == nil {
			s = g.shard(place)
		}
		s.mu.Lock()
		if s.states != nil {
			return s
		}
		s.mu.Unlock()
	}
}

// Allow is Take for a call of cost 1 that has no plan and does not wait.
func (t *Table) Allow(value string, scope Scope, now int64) bool {
	k := Key{Value: value}
	t.HashKey(&k, scope)
	return t.Take(&k, now, 1, 0).OK()
}

// Take charges a call to its key, unless it would have to wait longer than
// maxWait nanoseconds. The caller does the waiting.
func (t *Table) Take(k *Key, now, cost, maxWait int64) meter.Grant {
	gen := t.current.Load()
	s, under := gen.place(k.hash).Load(), gen.tiers.of(k)
	if slots := s.publishedBuckets(); slots != nil && maxWait == 0 && under != passedTier {
		if known, found := probe(*slots, k.hash, under); found {
			g, live := known.state.TryTake(gen.tiers.meters[under], now, cost)
			if live {
				known.mark(calledAgain)
				if weight := s.sampler.weigh(now, draw(k, g)); weight > 0 {
					t.countBucket(s, known, k, now, weight, !g.OK())
				}
				return g
			}
		}
	}
	s, g := t.takeLocked(k, now, cost, maxWait)
	if weight := s.sampler.weigh(now, rand.Uint64()); weight > 0 {
		t.hottest.add(&s.sampler, k, &t.form, now, weight, !g.OK())
	}
	return g
}

// draw returns a number whose high bits are as good as random. A bucket's word differs
// for each call that it admits, and hashing it costs a fifth as much as package rand.
func draw(k *Key, g meter.Grant) uint64 {
	if !g.OK() {
		return rand.Uint64()
	}
	return (k.hash ^ uint64(g.Mark())) * goldenRatio
}

func (t *Table) countBucket(s *shard, known *slot[meter.AtomicBucket], k *Key, now int64, weight uint64, refused bool) {
	if weight == sampleWeight {
		known.mark(frequent)
	}
	t.hottest.add(&s.sampler, k, &t.form, now, weight, refused)
}

func (t *Table) takeLocked(k *Key, now, cost, maxWait int64) (s *shard, g meter.Grant) {
	s = t.lock(k)
	under := s.tiers.of(k)
	// A known key is most calls, and generic code costs it a fifth more.
	if under == passedTier {
		g = s.states.take(k.hash, s.passedLimit(k.Passed), now, cost, maxWait)
	} else if known := s.windows().get(k.hash); known != nil && known.tier == under {
		known.mark(calledAgain)
		g = known.state.Take(s.tiers.meters[under], now, cost, maxWait)
	} else if known := s.concurrent().get(k.hash); known != nil && known.tier == under {
		g = known.state.Take(s.tiers.meters[under], now, cost, maxWait)
	} else {
		g = s.states.take(k.hash, keyLimit{under, s.tiers.meters[under]}, now, cost, maxWait)
	}
	s.mu.Unlock()
	return s, g
}

// Delay returns how long a call would have to wait, and charges nothing.
func (t *Table) Delay(k *Key, now, cost int64) int64 { return t.DelayBehind(k, now, 0, cost) }

// DelayBehind is [meter.State.DelayBehind] for a key.
func (t *Table) DelayBehind(k *Key, now, ahead, cost int64) int64 {
	gen := t.current.Load()
	under := gen.tiers.of(k)
	if known := gen.place(k.hash).Load().bucket(k.hash, under); known != nil && ahead == 0 {
		if wait, live := known.state.TryDelay(gen.tiers.meters[under], now, cost); live {
			return wait
		}
	}
	s := t.lock(k)
	defer s.mu.Unlock()
	state, m := s.find(k, now, asCaller)
	return state.DelayBehind(m, now, ahead, cost)
}

// Observe counts a call among the hottest values, for one that was decided
// without Take.
func (t *Table) Observe(k *Key, now int64, refused bool) {
	gen := t.current.Load()
	s := gen.shard(gen.place(k.hash))
	if weight := s.sampler.weigh(now, rand.Uint64()); weight > 0 {
		t.hottest.add(&s.sampler, k, &t.form, now, weight, refused)
	}
}

// Refund gives back what a rate charged a call. Call it at most once for a grant.
func (t *Table) Refund(k *Key, now int64, c meter.Claim) {
	s := t.lock(k)
	defer s.mu.Unlock()
	state, m := s.find(k, now, 0)
	s.history.Refund(k.hash, state, m, now, c)
}

// Release gives back one of a key's slots under a Concurrency rule, if it has one out.
func (t *Table) Release(k *Key) {
	s := t.lock(k)
	if known := s.concurrent().get(k.hash); known != nil {
		known.state.Release()
	}
	s.mu.Unlock()
}

// Charge adds a cost of at least 0 to a key, whether it fits or not.
func (t *Table) Charge(k *Key, now, cost int64) {
	s := t.lock(k)
	defer s.mu.Unlock()
	state, m := s.find(k, now, create)
	state.Charge(m, now, cost)
}

// Usage reads how much of a key's limit is used. Without a Plan or a Passed limit,
// the limit is the one that the key was last under.
func (t *Table) Usage(k *Key, now int64) flow.Usage {
	s := t.lock(k)
	defer s.mu.Unlock()
	var how lookup
	if _, overridden := s.tiers.override(k); overridden || k.Plan != "" || k.Passed != (Passed{}) {
		how = asCaller
	}
	state, m := s.find(k, now, how)
	return flow.Usage(state.Usage(m, now))
}

// Reset forgets what a key has used. Calls in flight keep their slots.
func (t *Table) Reset(k *Key, at meter.Moment) {
	s := t.lock(k)
	defer s.mu.Unlock()
	state, m := s.find(k, at.Time, 0)
	s.history.Reset(k.hash, at, state.Usage(m, at.Time))
	state.Reset()
	delete(s.surplus, k.hash)
}

// Update changes the rule and keeps what each key has used. It moves one shard
// at a time while calls go on. The new rule must have the same Form, and both
// must be Concurrency, or neither.
func (t *Table) Update(r Rule, now int64) {
	t.update.Lock()
	defer t.update.Unlock()
	next := t.newGeneration(r, now)
	t.current.Load().moveTo(next, now)
	t.current.Store(next)
}

// Stats converts to a hotspot.Stats, which describes its fields.
type Stats struct {
	Keys    int
	Evicted uint64
	Hottest []Hot
}

// Stats describes the table.
func (t *Table) Stats(now int64) Stats {
	return Stats{Keys: int(t.current.Load().keys.Load()), Evicted: t.evicted.Load(), Hottest: t.hottest.list(now)}
}
