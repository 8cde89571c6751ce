package limit

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// maxPauses bounds the pauses in force, at about 40 bytes each. Past it, a new one is
// dropped, and its calls meet the dependency's own refusals.
const maxPauses = 1 << 17

// pauses holds back the calls that a dependency has said are over its quota. A pause is
// for one resource and one combination of keys, so that no one else is held back. The
// zero value is ready.
type pauses struct {
	latest atomic.Int64 // the end of the last one

	mu      sync.RWMutex
	seed    maphash.Seed
	until   map[uint64]int64
	sweepAt int
}

// Pausing reports whether any call is paused. It takes no lock.
func (h *Host) Pausing(now int64) bool { return now < h.pauses.latest.Load() }

// Pause holds back the calls that are like this one, if it has a limit.
func (c *Call) Pause(now, until int64) {
	p := &c.Host.pauses
	if len(c.enforced()) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.until == nil {
		p.seed, p.until = maphash.MakeSeed(), map[uint64]int64{}
	}
	if len(p.until) >= p.sweepAt || !c.Host.Pausing(now) {
		maps.DeleteFunc(p.until, func(_ uint64, end int64) bool { return end <= now })
		p.sweepAt = 2*len(p.until) + 1
	}
	if id := c.pauseID(p.seed); len(p.until) < maxPauses || p.until[id] != 0 {
		p.until[id] = max(p.until[id], until)
		p.latest.Store(max(p.latest.Load(), until))
	}
}

func (c *Call) pauseID(seed maphash.Seed) uint64 {
	id := maphash.String(seed, c.Resource)
	for i := range c.enforced() {
		if ch := &c.Charges[i]; ch.Bound.HasKeys {
			id = maphash.Comparable(seed, [...]uint64{id, ch.Bound.Limiter.queueID(ch)})
		}
	}
	return id
}

// paused returns how long the call is paused, and the limit that stands for that.
func (c *Call) paused(now int64) (limit int, wait int64) {
	p := &c.Host.pauses
	if !c.Host.Pausing(now) || len(c.enforced()) == 0 {
		return 0, 0
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	keyed := slices.IndexFunc(c.enforced(), func(ch Charge) bool { return ch.Bound.HasKeys })
	return max(0, keyed), max(0, p.until[c.pauseID(p.seed)]-now)
}
