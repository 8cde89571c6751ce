package weir

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"

	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/rule"
)

// selection is all that a router works out for a request. It is immutable.
type selection struct {
	plan     *plan
	resource string
	// hits are those of a request on path, and are kept if the plan has params of its own.
	hits []pattern.Hit
	path string
	// hidden is a rule that would have a state for each route, were they in sight.
	hidden *definition
}

// selectionKey is all that a selection depends on, for a request with a usual path. The
// path itself is no part of it, so a million ids under one route are one key.
type selectionKey struct {
	route, method string
	routing       rule.Routing
	class         pattern.Class
}

type cachedSelection struct {
	key selectionKey
	selection
}

// selectionCache is a two-way set-associative cache. A place goes to the first key that
// asks, since keys that took turns would have every core writing to it. It is safe
// for concurrent use.
type selectionCache struct {
	seed maphash.Seed
	all  []atomic.Pointer[cachedSelection]
}

const (
	minSelections     = 1024
	maxSelections     = 1 << 16
	selectionsPerRule = 8
)

func newSelectionCache(rules int) selectionCache {
	size := min(max(minSelections, 1<<bits.Len(uint(rules*selectionsPerRule))), maxSelections)
	return selectionCache{maphash.MakeSeed(), make([]atomic.Pointer[cachedSelection], size)}
}

func (c *selectionCache) places(key *selectionKey) []atomic.Pointer[cachedSelection] {
	h := maphash.String(c.seed, key.route) + maphash.Comparable(c.seed, key.class) + 2*uint64(len(key.method))
	at := int(h & uint64(len(c.all)-2))
	return c.all[at : at+2]
}

func (c *selectionCache) get(key *selectionKey) *selection {
	places := c.places(key)
	for i := range places {
		if known := places[i].Load(); known != nil && known.key == *key && known.isCurrent() {
			return &known.selection
		}
	}
	return nil
}

func (c *selectionCache) put(key *selectionKey, sel *selection) {
	places := c.places(key)
	for i := range places {
		if known := places[i].Load(); known == nil || !known.isCurrent() {
			places[i].Store(&cachedSelection{*key, *sel})
			return
		}
	}
}

// isCurrent is false once the resource is evicted. It is never true of the overflow,
// whose resources may yet find room.
func (c *selection) isCurrent() bool { return c.plan.node.plan.Load() != nil }
