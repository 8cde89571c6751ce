// Package stats counts calls without making cores fight over a cache line.
package stats

import (
	"sync/atomic"
)

const maxCells = 32

// Stripe is a caller's choice among a Counter's cells. Keep one in something
// that tends to stay with a core, such as a pooled record. It moves when it
// meets another. The zero value is ready, and it is not safe for concurrent use.
type Stripe uint32

type cell struct {
	n atomic.Uint64
	_ [56]byte
}

// Counter is an exact sum that is cheap to add to and slower to read. It is
// one word until two callers collide, and then grows to 2 KB. The zero
// value is ready, and it is safe for concurrent use.
type Counter struct {
	base  atomic.Uint64
	cells atomic.Pointer[[maxCells]cell]
}

// Inc adds one.
func (c *Counter) Inc(s *Stripe) {
	if !c.TryInc(*s) {
		c.spread(s)
		c.cell(*s).Add(1)
	}
}

// TryInc is the part of Inc that the compiler can inline. It reports false if it
// met another caller and added nothing.
func (c *Counter) TryInc(s Stripe) bool {
	word := c.cell(s)
	n := word.Load()
	return word.CompareAndSwap(n, n+1)
}

func (c *Counter) cell(s Stripe) *atomic.Uint64 {
	if cells := c.cells.Load(); cells != nil {
		return &cells[s%maxCells].n
	}
	return &c.base
}

func (c *Counter) spread(s *Stripe) {
	*s++
	if c.cells.Load() == nil {
		c.cells.CompareAndSwap(nil, new([maxCells]cell))
	}
}

// Add adds n from a path that is too rare to need a stripe.
func (c *Counter) Add(n uint64) { c.base.Add(n) }

// Load folds the cells. It includes every addition that ended before it began.
func (c *Counter) Load() uint64 {
	n := c.base.Load()
	if cells := c.cells.Load(); cells != nil {
		for i := range cells {
			n += cells[i].n.Load()
		}
	}
	return n
}
