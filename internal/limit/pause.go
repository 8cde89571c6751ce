package limit

import (
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/weir-go/weir/internal/clock"
)

// maxPauses bounds the pauses of one resource, at about 250 bytes each while they last.
// Past it, a new one is dropped, and its calls meet the dependency's own refusals.
const maxPauses = 1 << 17

// Pauses holds back the calls to one resource that a dependency has said are over its
// quota. A pause is for one combination of keys and conditions, so that no one else is
// held back. The zero value has none. It is safe for concurrent use, and reading takes no lock.
type Pauses struct{ table atomic.Pointer[pauseTable] }

type pauseTable struct {
	clock *clock.Clock
	ends  *xsync.Map[uint64, int64] // by Call.pauseID
	count atomic.Int32
}

// Any reports whether some call may be paused.
func (p *Pauses) Any() bool {
	t := p.table.Load()
	return t != nil && t.count.Load() > 0
}

// Pause holds back the calls that are like this one, if it has a limit.
func (c *Call) Pause(until int64) {
	if len(c.enforced()) == 0 {
		return
	}
	if c.Pauses.table.Load() == nil {
		c.Pauses.table.CompareAndSwap(nil, &pauseTable{clock: c.Host.Clock, ends: xsync.NewMap[uint64, int64]()})
	}
	c.Pauses.table.Load().extend(c.pauseID(), until)
}

func (t *pauseTable) extend(id uint64, until int64) {
	t.ends.Compute(id, func(end int64, found bool) (int64, xsync.ComputeOp) {
		if found {
			return max(end, until), xsync.UpdateOp
		}
		if t.count.Load() >= maxPauses {
			return 0, xsync.CancelOp
		}
		t.count.Add(1)
		t.expireAt(id, until)
		return until, xsync.UpdateOp
	})
}

func (t *pauseTable) expireAt(id uint64, at int64) {
	time.AfterFunc(time.Duration(at-t.clock.Now()), func() {
		t.ends.Compute(id, func(end int64, _ bool) (int64, xsync.ComputeOp) {
			if end > at { // it has been extended
				t.expireAt(id, end)
				return end, xsync.CancelOp
			}
			t.count.Add(-1)
			return 0, xsync.DeleteOp
		})
	})
}

// pauseID names the call's pause, and the queue of those that wait it out. It has the
// resource, since those past a guard's cap share their Pauses.
func (c *Call) pauseID() uint64 {
	id := maphash.String(c.Host.PauseSeed, c.Resource)
	for i := range c.enforced() {
		if ch := &c.Charges[i]; ch.Bound.HasKeys || ch.Bound.Conditional {
			id = maphash.Comparable(c.Host.PauseSeed, [...]uint64{id, ch.Bound.Limiter.queueID(ch)})
		}
	}
	return id
}

// paused returns how long the call is paused.
func (c *Call) paused(now int64) int64 {
	if c.Pauses == nil || !c.Pauses.Any() || len(c.enforced()) == 0 {
		return 0
	}
	end, _ := c.Pauses.table.Load().ends.Load(c.pauseID())
	return max(0, end-now)
}

// pausedLimit returns the limit whose name and MaxWait a pause goes by.
func (c *Call) pausedLimit() int {
	return max(0, slices.IndexFunc(c.enforced(), func(ch Charge) bool { return ch.Bound.HasKeys }))
}
