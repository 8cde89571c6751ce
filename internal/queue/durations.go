package queue

import (
	"slices"
	"sync/atomic"
)

const (
	samples = 16
	// The ranks among the samples that stand for a quick call and for a slow one.
	// Neither is at an end, so that an outlier or two change nothing.
	quickRank, slowRank = 4, 13
	// headroom adds this fraction to a slow call, for calls that all take about as long.
	headroom = 8
)

// Durations is how long the last 16 calls of some kind took. The zero value has
// seen none, and so has a nil one. It is safe for concurrent use.
type Durations struct {
	added atomic.Uint64
	last  [samples]atomic.Int64
}

// Add records one call's nanoseconds.
func (d *Durations) Add(took int64) { d.last[(d.added.Add(1)-1)%samples].Store(took) }

// quick returns a time that most calls exceed, or 0.
func (d *Durations) quick() int64 { return d.at(quickRank) }

// enough returns a time in which most calls end, or 0.
func (d *Durations) enough() int64 {
	slow := d.at(slowRank)
	return slow + slow/headroom
}

func (d *Durations) at(rank int) int64 {
	if d == nil {
		return 0
	}
	var sorted [samples]int64
	n := int(min(d.added.Load(), samples))
	for i := range n {
		sorted[i] = d.last[i].Load()
	}
	slices.Sort(sorted[:n])
	return sorted[max(0, (rank+1)*n/samples-1)]
}
