package circuit

import (
	"github.com/weir-go/weir/internal/throttle"
	"github.com/weir-go/weir/rule"
)

// An adaptive breaker is a closed one with a throttle in front. Throttling is no
// phase of its own, so thresholds and forcing work beside it as they do without.

// setAdaptive needs b.mu, or a breaker that is not shared yet.
func (b *Breaker) setAdaptive(on bool) {
	if on {
		b.throttle.CompareAndSwap(nil, new(throttle.Throttle))
	} else {
		b.throttle.Store(nil)
		b.tellThrottling(false)
	}
}

func (b *Breaker) allowByThrottle(t *Ticket, priority rule.Priority, now int64) (ok bool) {
	adaptive := b.throttle.Load()
	if adaptive.Calm(now) {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	t.throttle, ok = adaptive.Admit(now, priority)
	if t.phase == b.phase.Load() {
		b.tellThrottling(!ok || t.throttle.Timed())
	}
	return ok
}

// tellThrottling needs b.mu.
func (b *Breaker) tellThrottling(throttling bool) {
	from := b.shown(Closed)
	b.throttling = throttling
	if to := b.shown(Closed); to != from && b.onChange != nil {
		b.onChange(from, to)
	}
}

// shown returns a state as observers see it. It needs b.mu.
func (b *Breaker) shown(state State) State {
	if state == Closed && b.throttling {
		return Throttling
	}
	return state
}
