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
func (d *Durations) quick() int64 {
	var buf [samples]int64
	return atRank(d.sorted(&buf), quickRank)
}

// enough returns the time to leave a call that has so much in all, or 0. Calls that
// took longer than it has are taken to be of another kind, unless they are most.
func (d *Durations) enough(budget int64) int64 {
	var buf [samples]int64
	took := d.sorted(&buf)
	if fit, _ := slices.BinarySearch(took, budget); 2*fit > len(took) {
		took = took[:fit]
	}
	slow := atRank(took, slowRank)
	return slow + slow/headroom
}

func (d *Durations) sorted(buf *[samples]int64) []int64 {
	if d == nil {
		return nil
	}
	took := buf[:min(d.added.Load(), samples)]
	for i := range took {
		took[i] = d.last[i].Load()
	}
	slices.Sort(took)
	return took
}

// atRank scales the rank to the number of samples.
func atRank(sorted []int64, rank int) int64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[max(0, (rank+1)*len(sorted)/samples-1)]
}
