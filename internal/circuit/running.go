package circuit

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/stats"
)

const (
	firstCells = 64
	// cellsPerLine keeps the first choices of two stripes on different cache lines.
	cellsPerLine = 8
	// After this many cells were found taken, the table may be too small.
	maxTries = 8
	// Scans are at least this far apart for each cell, which keeps them to about a
	// thousandth of a core.
	scanGapPerCell = int64(time.Microsecond)
)

// running holds the start of each call that is under way and not yet slow, so that
// one that hangs is seen without its help. A call claims a free cell and frees it
// by compare-and-swap. Whichever of the call and a scan frees the cell counts the call.
//
// It takes up to 64 bytes for each such call at their peak. Only tryAdd is
// safe for concurrent use. The zero value is empty.
type running struct {
	newest atomic.Pointer[[]atomic.Int64] // where calls go; a free cell is 0
	due    int64                          // when the next scan may find a slow call
	tables [][]atomic.Int64               // a call keeps its cell when the table grows
}

// tryAdd returns nil if it found no free cell.
func (r *running) tryAdd(s stats.Stripe, start int64) *atomic.Int64 {
	table := r.newest.Load()
	if table == nil {
		return nil
	}
	cells, i := *table, uint32(s)*cellsPerLine
	for range maxTries {
		cell := &cells[i&uint32(len(cells)-1)]
		claimed := cell.Load() == 0 && cell.CompareAndSwap(0, start)
		if claimed {
			return cell
		}
		i = rand.Uint32()
	}
	return nil
}

func (r *running) add(s stats.Stripe, start int64) (cell *atomic.Int64) {
	for cell == nil {
		r.growIfHalfFull()
		cell = r.tryAdd(s, start)
	}
	return cell
}

func (r *running) growIfHalfFull() {
	size := firstCells
	if table := r.newest.Load(); table != nil {
		taken := 0
		for i := range *table {
			if (*table)[i].Load() != 0 {
				taken++
			}
		}
		if 2*taken < len(*table) {
			return
		}
		size = 2 * len(*table)
	}
	cells := make([]atomic.Int64, size)
	r.tables = append(r.tables, cells)
	r.newest.Store(&cells)
}

// takeSlow frees the cells of the calls that have run for longer than a threshold,
// and counts them.
func (r *running) takeSlow(now, threshold int64) (slow uint64) {
	oldest, gap := now, int64(0)
	for _, cells := range r.tables {
		gap += int64(len(cells)) * scanGapPerCell
		for i := range cells {
			switch start := cells[i].Load(); {
			case start == 0:
			case now-start <= threshold:
				oldest = min(oldest, start)
			default:
				freed := cells[i].CompareAndSwap(start, 0)
				if freed {
					slow++
				}
			}
		}
	}
	r.due = max(oldest+threshold+1, now+gap)
	return slow
}

func (r *running) clear() {
	for _, cells := range r.tables {
		for i := range cells {
			cells[i].Store(0)
		}
	}
}
