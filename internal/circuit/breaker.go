package circuit

import (
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/internal/stats"
	"github.com/weir-go/weir/internal/throttle"
	"github.com/weir-go/weir/rule"
)

// Breaker enforces one [Rule]. While it is closed, a call that succeeds takes
// no lock. Its window slides in tenths, so an outcome counts for between nine
// and ten tenths of it.
//
// It is safe for concurrent use, and takes about 700 bytes. Under a SlowRatio it
// takes 512 more, and up to 64 for each call that runs at one time. Make one with [New].
type Breaker struct {
	phase      atomic.Pointer[phase]
	due        atomic.Int64 // when time alone may next change something
	slowerThan atomic.Int64
	nearTrip   atomic.Bool // a success could reach MinCalls and open it
	window     window
	running    running                           // used only under a SlowRatio
	throttle   atomic.Pointer[throttle.Throttle] // of an adaptive rule

	mu              sync.Mutex
	settings        settings
	outage          *outage // nil unless Open or HalfOpen
	opened          uint64
	throttling      bool // as last told to onChange
	pushedBackUntil int64
	onChange        func(from, to State)
}

// A phase is one stay in one state. Its address tells a call that was admitted
// in it from one that was admitted before.
type phase struct {
	state     State
	admitsAll bool
	until     int64 // the end of an Open phase
}

// Ticket ties a call's outcome to the phase that admitted it. The zero value is
// a refusal.
type Ticket struct {
	phase    *phase
	probe    *probe
	cell     *atomic.Int64 // in running, if the call is watched
	start    int64
	throttle throttle.Ticket
}

// OK reports whether the call was admitted.
func (t *Ticket) OK() bool { return t.phase != nil }

// New returns a closed breaker for a valid rule. If onChange is not nil, it is
// called for each transition, in order and under the breaker's lock, so it must
// neither block nor use the breaker.
func New(r Rule, now int64, onChange func(from, to State)) *Breaker {
	b := &Breaker{settings: r.settings(), onChange: onChange}
	b.slowerThan.Store(b.settings.slowerThan)
	b.phase.Store(&phase{state: Closed, admitsAll: true})
	b.window.clear(now, b.settings.window)
	b.schedule()
	b.setAdaptive(r.Adaptive)
	return b
}

// Allow decides a call. An admitted one must be given to Start, and reported to Done
// exactly once. For a refused one it returns the nanoseconds until a probe may run,
// or 0 when the breaker is forced open or throttling.
func (b *Breaker) Allow(now int64, priority rule.Priority) (t Ticket, retryAfter int64) {
	t, retryAfter = b.allowByState(now)
	if t.OK() && t.phase.state == Closed && !b.allowByThrottle(&t, priority, now) {
		return Ticket{}, 0
	}
	return t, retryAfter
}

func (b *Breaker) allowByState(now int64) (t Ticket, retryAfter int64) {
	p := b.phase.Load()
	if p.admitsAll && now < b.due.Load() {
		return Ticket{phase: p}, 0
	}
	if now < p.until {
		return Ticket{}, p.until - now
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.advance(now)
	p = b.phase.Load()
	switch p.state {
	case Closed, ForcedClosed:
		return Ticket{phase: p}, 0
	case HalfOpen:
		return b.startProbe(now)
	case Open:
		return Ticket{}, max(1, p.until-now)
	}
	return Ticket{}, 0
}

// TryAllow is Allow for a breaker that is sure to admit the call. When it reports
// false, ask Allow. It fills the ticket in place, as returning one costs a tenth of a call.
func (b *Breaker) TryAllow(t *Ticket, now int64) bool {
	p := b.phase.Load()
	if !p.admitsAll || now >= b.due.Load() || !b.throttle.Load().Calm(now) {
		return false
	}
	*t = Ticket{}
	t.phase = p
	return true
}

// Start says when an admitted call begins to run. From then on it can turn slow
// without being reported.
func (b *Breaker) Start(t *Ticket, s stats.Stripe, now int64) {
	if b.slowerThan.Load() > 0 {
		b.watch(t, s, now)
	}
}

func (b *Breaker) watch(t *Ticket, s stats.Stripe, now int64) {
	if t.probe != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		t.probe.start = now
		return
	}
	counted := b.unwatch(t)
	if counted {
		return
	}
	t.start, t.cell = now, b.running.tryAdd(s, now)
	if t.cell == nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		t.cell = b.running.add(s, now)
	}
}

// unwatch reports whether the call can no longer count as slow: it has been
// counted, or its phase is over.
func (b *Breaker) unwatch(t *Ticket) (counted bool) {
	if t.cell == nil {
		return false
	}
	freed := t.phase == b.phase.Load() && t.cell.CompareAndSwap(t.start, 0)
	if freed {
		t.cell = nil
	}
	return !freed
}

// Done reports how an admitted call ended. A call that took too long is slow whatever
// its outcome. Unless Timed says otherwise, the caller may pass 0 for now to spare a
// clock read: a success then counts at the latest time that the breaker has seen.
func (b *Breaker) Done(t *Ticket, s *stats.Stripe, outcome rule.Outcome, now, latency int64) {
	if adaptive := b.throttle.Load(); adaptive != nil {
		adaptive.Done(t.throttle, s, outcome, now, latency)
	}
	pace := quick
	if slowerThan := b.slowerThan.Load(); slowerThan > 0 && latency > slowerThan {
		pace = slow
	}
	counted := t.cell != nil && b.unwatch(t)
	if counted || outcome == rule.Ignored && pace == quick {
		pace = untimed
	}
	if t.probe == nil {
		if outcome == rule.Ignored && pace == untimed || t.phase != b.phase.Load() {
			return
		}
		if outcome == rule.Success && pace == quick && now < b.due.Load() {
			// Count first. A failure sets nearTrip before it counts, so one of
			// the two sees the other.
			if !b.window.successes.TryInc(*s) {
				b.window.successes.Inc(s)
			}
			if !b.nearTrip.Load() {
				return
			}
			outcome, pace = rule.Ignored, untimed
		}
	}
	b.doneLocked(t, outcome, pace, now)
}

func (b *Breaker) doneLocked(t *Ticket, outcome rule.Outcome, pace pace, now int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now == 0 {
		now = b.due.Load() - 1
	}
	b.advance(now)
	switch {
	case t.phase != b.phase.Load():
	case t.probe != nil:
		b.endProbe(t.probe, outcome, pace == slow, now)
	default:
		b.nearTrip.Store(true)
		b.window.record(outcome, pace)
		b.judge(now)
	}
}

// judge opens a closed breaker whose counts have reached a threshold.
func (b *Breaker) judge(now int64) {
	trip, near := b.settings.judge(b.window.counts(), b.window.failureStreak())
	closed := b.phase.Load().state == Closed
	b.nearTrip.Store(near && closed)
	if trip && closed {
		b.trip(now)
	}
}

// OpenFor returns the nanoseconds until a probe may run, or 0 unless the breaker
// is Open.
func (b *Breaker) OpenFor(now int64) int64 { return max(0, b.phase.Load().until-now) }

// Timed reports whether Done needs the time for this ticket.
func (b *Breaker) Timed(t *Ticket) bool {
	return t.probe != nil || b.slowerThan.Load() > 0 || b.nearTrip.Load() || t.throttle.Timed()
}

// advance makes the transitions that time alone causes.
func (b *Breaker) advance(now int64) {
	if now >= b.window.due {
		b.window.advance(now, b.settings.window)
		b.rearm()
	}
	if b.watching() && now >= b.running.due {
		b.countHangs(now)
	}
	if b.outage != nil {
		b.advanceOutage(now)
	}
	b.schedule()
}

func (b *Breaker) watching() bool { return b.settings.slowerThan > 0 && b.outage == nil }

func (b *Breaker) countHangs(now int64) {
	hangs := b.running.takeSlow(now, b.settings.slowerThan)
	if hangs > 0 {
		b.nearTrip.Store(true)
		b.window.recordSlow(hangs)
		b.judge(now)
	}
}

// schedule says when a call must next take the lock and advance the breaker.
func (b *Breaker) schedule() {
	due := b.window.due
	if b.watching() {
		due = min(due, b.running.due)
	}
	b.due.Store(due)
}

// rearm has the next outcome judged if old successes have left the window, or a
// threshold has dropped.
func (b *Breaker) rearm() {
	c := b.window.counts()
	b.nearTrip.Store(c.failures+c.slow > 0)
}

func (b *Breaker) enter(state State, until int64) {
	next := &phase{state: state, admitsAll: state == Closed || state == ForcedClosed, until: until}
	from := b.shown(b.phase.Swap(next).state)
	b.throttling = false
	if state == Open {
		b.opened++
	}
	if b.onChange != nil && from != state {
		b.onChange(from, state)
	}
}

// Force puts the breaker in ForcedOpen or ForcedClosed. Any other state
// releases it, Closed and with an empty window.
func (b *Breaker) Force(state State, now int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if state != ForcedOpen && state != ForcedClosed {
		state = Closed
	}
	b.reset(state, now)
}

func (b *Breaker) reset(state State, now int64) {
	b.outage = nil
	b.window.clear(now, b.settings.window)
	b.running.clear()
	if b.throttle.Load() != nil {
		b.throttle.Store(new(throttle.Throttle))
	}
	b.schedule()
	b.enter(state, 0)
}

// Update changes the rule, and keeps the state and the counts. A new OpenFor
// applies from the next time that the breaker opens.
func (b *Breaker) Update(r Rule, now int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.advance(now)
	old := b.settings
	b.settings = r.settings()
	b.setAdaptive(r.Adaptive)
	b.slowerThan.Store(b.settings.slowerThan)
	b.window.due, b.running.due = min(b.window.due, now+b.settings.window/tenths), now
	b.schedule()
	b.rearm()
	if b.phase.Load().state == Open && old.probes != b.settings.probes {
		b.outage.machine = b.openMachine()
	}
}

// Status describes the breaker. An open one whose time is up turns half-open.
func (b *Breaker) Status(now int64) Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.advance(now)
	c := b.window.counts()
	status := Status{State: b.phase.Load().state, Calls: max(c.ended, c.timed), Failures: c.failures, Slow: c.slow, Opened: b.opened}
	if adaptive := b.throttle.Load(); adaptive != nil && status.State == Closed {
		status.Dropping = adaptive.Dropping(now)
		b.tellThrottling(status.Dropping > 0)
	}
	status.State = b.shown(status.State)
	return status
}
