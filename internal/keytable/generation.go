package keytable

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
)

const (
	// A shard evicts from its own keys, so it needs a few hundred to choose from.
	minShardKeys = 256
	// A larger shard would take too long to rebuild.
	maxShardKeys = 2048
	usualShards  = 512
)

// generation is a table's keys under one version of its rule.
type generation struct {
	shards  []atomic.Pointer[shard] // made on first use, so that an idle rule is small
	tiers   *tiers
	maxKeys int64
	evicted *atomic.Uint64
	next    *generation // set before any shard moves

	_    [64]byte
	keys atomic.Int64
}

// shard is a part of the keys under one lock. It is small enough to be rebuilt
// in well under a millisecond.
type shard struct {
	// What a call reads without the lock comes first.
	sampler sampler
	buckets array[meter.AtomicBucket, *meter.AtomicBucket] // states, if they are buckets

	mu      sync.Mutex
	states  states // nil once moved to the next generation
	tiers   *tiers
	gen     *generation
	history meter.History
	surplus map[uint64]meter.Surplus
	passed  passedMeters
	// converting spares each change of limit an allocation.
	converting meter.Surplus
}

// publishedBuckets needs no lock. It returns nil for a shard that is nil, or holds
// another type of state.
func (s *shard) publishedBuckets() *[]slot[meter.AtomicBucket] {
	if s == nil {
		return nil
	}
	return s.buckets.published.Load()
}

// bucket finds a known bucket without the lock, or returns nil.
func (s *shard) bucket(hash uint64, t tier) *slot[meter.AtomicBucket] {
	if slots := s.publishedBuckets(); slots != nil && t != passedTier {
		if known, found := probe(*slots, hash, t); found {
			return known
		}
	}
	return nil
}

func (t *Table) newGeneration(r Rule, now int64) *generation {
	maxKeys := field.Or(r.MaxKeys, DefaultMaxKeys)
	shards := max(1, min(maxKeys/minShardKeys, usualShards), maxKeys/maxShardKeys)
	base := compile.Meter(r.Spec, now)
	if old := t.current.Load(); old != nil {
		base = base.After(old.tiers.meters[0])
	}
	return &generation{
		shards:  make([]atomic.Pointer[shard], 1<<(bits.Len(uint(shards))-1)),
		tiers:   newTiers(r, base, t.hashText, now),
		maxKeys: int64(maxKeys),
		evicted: &t.evicted,
	}
}

// place picks a shard by the low bits of the hash. A slot is picked by the high ones.
func (g *generation) place(hash uint64) *atomic.Pointer[shard] {
	return &g.shards[hash&uint64(len(g.shards)-1)]
}

// shard returns the shard in a place, made if need be.
func (g *generation) shard(p *atomic.Pointer[shard]) *shard {
	if s := p.Load(); s != nil {
		return s
	}
	s := &shard{gen: g, tiers: g.tiers}
	switch g.tiers.meters[0].NewState().(type) {
	case *meter.Bucket:
		s.buckets.shard, s.states = s, &s.buckets
	case *meter.WarmBucket:
		s.states = &array[meter.WarmBucket, *meter.WarmBucket]{shard: s}
	case *meter.Window:
		s.states = &array[meter.Window, *meter.Window]{shard: s}
	case *meter.Calendar:
		s.states = &array[meter.Calendar, *meter.Calendar]{shard: s}
	case *meter.Slots:
		s.states = &array[meter.Slots, *meter.Slots]{shard: s, pinned: true}
	}
	p.CompareAndSwap(nil, s)
	return p.Load()
}

// maxYield keeps a move from crawling when the CPU is saturated.
const maxYield = 50 * time.Millisecond

// moveTo hands every key to next. A call that meets a moved shard goes on to
// next, so no charge is lost meanwhile.
func (g *generation) moveTo(next *generation, now int64) {
	g.next = next
	tierOf, moved := g.tiers.mapTo(next.tiers), new(shard)
	var yielded time.Duration
	for i := range g.shards {
		if g.shards[i].CompareAndSwap(nil, moved) {
			continue
		}
		src := g.shards[i].Load()
		if len(next.shards) == len(g.shards) {
			// No call can reach that shard before this one has moved, or need wait for it.
			next.shard(&next.shards[i]).states.expect(src.len(), now)
		}
		src.mu.Lock()
		src.states.drain(now, func(hash uint64, was keyLimit, state meter.State) {
			dst := next.shard(next.place(hash))
			dst.mu.Lock()
			defer dst.mu.Unlock()
			dst.keepSurplus(hash, src.surplus[hash], now)
			dst.states.adopt(hash, dst.successor(was, tierOf), state, was.meter, now)
		})
		src.states = nil
		src.mu.Unlock()
		if yielded < maxYield {
			// A call that waited is queued behind this goroutine, for a millisecond or more.
			start := time.Now()
			runtime.Gosched()
			yielded += time.Since(start)
		}
	}
}

// windows and concurrent return nil if the shard holds another type of state.
func (s *shard) windows() *array[meter.Window, *meter.Window] {
	a, _ := s.states.(*array[meter.Window, *meter.Window])
	return a
}

func (s *shard) concurrent() *array[meter.Slots, *meter.Slots] {
	a, _ := s.states.(*array[meter.Slots, *meter.Slots])
	return a
}

func (s *shard) len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.states.len()
}

func (s *shard) find(k *Key, now int64, how lookup) (meter.State, *meter.Meter) {
	return s.states.find(k.hash, s.limitOf(k), now, how)
}

// convert moves a key's state to another limit.
func (s *shard) convert(hash uint64, state meter.State, from, to *meter.Meter, now int64) {
	if from != to {
		s.converting = s.surplus[hash]
		state.Convert(from, to, now, &s.converting)
		s.keepSurplus(hash, s.converting, now)
	}
}

func (s *shard) keepSurplus(hash uint64, surplus meter.Surplus, now int64) {
	if surplus.Gone(now) {
		delete(s.surplus, hash)
		return
	}
	if s.surplus == nil {
		s.surplus = make(map[uint64]meter.Surplus)
	}
	s.surplus[hash] = surplus
}
