package circuit

import "github.com/weir-go/weir/internal/stats"

// CountsSlowCalls reports whether the rule has a SlowRatio.
func (b *Breaker) CountsSlowCalls() bool { return b.slowerThan.Load() > 0 }

// Pause keeps a running call from turning slow, until Resume.
func (b *Breaker) Pause(t *Ticket) {
	b.unwatch(t)
	if p := t.probe; p != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		p.start = p.deadline
	}
}

// Resume times a paused call from a new start, unless its phase is over.
func (b *Breaker) Resume(t *Ticket, s stats.Stripe, start int64) {
	if t.phase == b.phase.Load() {
		b.Start(t, s, start)
	}
}
