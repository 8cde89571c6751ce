// Package throttle is the adaptive breaker: it sends a failing dependency as much
// as it can usefully take, and needs no threshold.
//
// It starts from client-side throttling, as in Google's "Site Reliability
// Engineering", chapter 21: send a little more than the dependency has been serving.
//
//	share to send = headroom × share that was served ÷ baseline
//
// That formula alone starves a dependency whose failures have nothing to do with
// load, and is slow to recover. The controller in controller.go adds three things:
//
//   - The baseline is the success ratio that the dependency has when it is not
//     overloaded. It starts at 1. If sending less does not raise the ratio, the
//     failures are not from load, and the ratio becomes the baseline. A [probe] tests
//     the same by sending more.
//   - While failures are no worse than the baseline, the share grows along a convex
//     curve, as TCP CUBIC's window does: slowly at first, and then doubling.
//   - A dependency that queues its excess fails nothing until it fails everything. So
//     a standing delay, found as in CoDel by the least latency, drains the queue first.
//
// The share is dealt out from the highest priority down, and within a priority by
// error diffusion, which spaces the admitted calls more evenly than chance would.
//
// Calls drive it, in ticks of 100 ms. Times are nanoseconds on the caller's clock.
package throttle

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/stats"
	"github.com/weir-go/weir/rule"
)

const priorities = int(rule.Critical-rule.Low) + 1

// Throttle is the state of one adaptive breaker. While it sends everything, a
// call that succeeds takes no lock. It is safe for concurrent use, and takes 2 KB
// under steady traffic, and at most 12 KB. The zero value is ready.
type Throttle struct {
	// calmUntil is the end of the tick while every call is sent, and otherwise 0.
	calmUntil atomic.Int64
	successes stats.Counter // of the calls that were admitted while calm

	mu      sync.Mutex
	counted uint64 // of successes
	due     int64  // the end of the tick
	current sample
	control controller
	credit  [priorities]float64
}

// Ticket stands for an admitted call. The zero value is a call that was admitted
// while calm.
type Ticket struct{ throttled bool }

// Timed reports whether Done needs the times even for a success.
func (t Ticket) Timed() bool { return t.throttled }

// Calm reports whether a call may go with the zero Ticket. If not, ask Admit. A
// nil throttle is always calm.
func (t *Throttle) Calm(now int64) bool { return t == nil || now < t.calmUntil.Load() }

// Admit decides a call.
func (t *Throttle) Admit(now int64, p rule.Priority) (ticket Ticket, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance(now)
	if !t.control.throttling {
		return Ticket{}, true
	}
	class := int(min(max(p, rule.Low), rule.Critical) - rule.Low)
	t.current.byPriority[class]++
	t.credit[class] += t.control.shareOf(class)
	if t.credit[class] < 1 && !t.control.starved(now) {
		return Ticket{}, false
	}
	t.credit[class] = max(0, t.credit[class]-1)
	t.control.lastSent = now
	return Ticket{throttled: true}, true
}

// Done reports how a call ended. The times may be 0 for a success with the zero Ticket.
func (t *Throttle) Done(ticket Ticket, stripe *stats.Stripe, outcome rule.Outcome, now, latency int64) {
	switch {
	case outcome == rule.Ignored:
	case outcome == rule.Success && !ticket.throttled:
		t.successes.Inc(stripe)
	default:
		t.mu.Lock()
		defer t.mu.Unlock()
		t.advance(now)
		t.current.record(outcome == rule.Success, latency)
		t.control.heard(outcome == rule.Success)
	}
}

// Dropping returns the share of calls that are refused now, from 0 to 1.
func (t *Throttle) Dropping(now int64) float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance(now)
	if !t.control.throttling {
		return 0
	}
	return 1 - t.control.share
}

// advance ends the tick if it is over.
func (t *Throttle) advance(now int64) {
	if now < t.due {
		return
	}
	total := t.successes.Load()
	calm := float64(total - t.counted)
	t.current.ended += calm
	t.current.succeeded += calm
	t.current.offered = t.current.offeredFrom(0)
	if !t.control.throttling {
		t.current.offered = t.current.ended // no one counts calm calls as they begin
	}
	t.current.end, t.counted = t.due, total
	t.control.tick(t.current, now)
	t.current, t.due = sample{}, now-now%tick+tick
	if t.control.throttling {
		t.calmUntil.Store(0)
	} else {
		t.calmUntil.Store(t.due)
	}
}

const tick = int64(100 * time.Millisecond)
