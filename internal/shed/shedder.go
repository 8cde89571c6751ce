// Package shed holds the signals, the controllers and the enforcement that
// package adaptive describes. Its callers supply the time.
package shed

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

// DefaultTargetDelay is the TargetDelay of a rule that sets none.
const DefaultTargetDelay = 20 * time.Millisecond

// Rule converts from an adaptive.Rule, which describes its fields.
type Rule struct {
	rule.Scope
	MaxCPU      *float64
	TargetDelay *time.Duration
}

// linger is how long, in seconds, a controller stays engaged after its last
// refusal, so that a lull does not cost a second onset.
const linger = 1.0

// briefestRefusal is far less than a server spends on a request that it refuses.
const briefestRefusal = 2 * time.Microsecond

// Cause is adaptive.Cause.
type Cause string

// The causes, which package adaptive describes.
const (
	CauseQueue       Cause = "queue"
	CauseCPU         Cause = "cpu"
	CauseConcurrency Cause = "concurrency"
)

// Change converts to an adaptive.Change, which describes its fields.
type Change struct {
	Resource string
	Shedding bool
	Cause    Cause
}

// Config connects a [Shedder] to its surroundings. The zero value is ready.
type Config struct {
	// Now returns monotonic nanoseconds, on the same scale as the times given
	// to a [Gate]. Nil means the clock of [Shedder.Now].
	Now func() int64
	// CPUQuota is the number of cores that the process may use. Zero detects it.
	CPUQuota float64
	// Signals replaces the real process, in tests.
	Signals Signals
	// OnChange hears when shedding begins and ends. It must not block.
	OnChange func(Change)
}

// CheckQuota returns an error, in the name of a package, for a bad CPUQuota.
func CheckQuota(pkg string, cores float64) error {
	const most = 1 << 16
	if !(cores > 0 && cores <= most) {
		return fmt.Errorf("%s: WithCPUQuota is %v, want above 0 and at most %d", pkg, cores, most)
	}
	return nil
}

// Status converts to an adaptive.Status, which describes its fields.
type Status struct {
	Shedding    bool
	Cause       Cause
	CPU         float64
	CPUQuota    float64
	MaxCPU      float64
	Queue       int
	Delay       time.Duration
	TargetDelay time.Duration
	Rate        float64
}

// tick is what happened since the controllers last ran. Times are in seconds.
type tick struct {
	elapsed, sinceRefusal, target float64
	admitted, refused             byLevel
	// Calls are counted only while the Shedder is engaged.
	finished, running float64
	// held is the sum of the finished calls' latencies.
	held  float64
	queue Queue
}

// Shedder applies one [Rule] to the process as a whole, and makes a [Gate] for
// each resource. It holds one goroutine, one pipe and constant memory. It is
// safe for concurrent use. Make one with [New].
type Shedder struct {
	// Every call reads these, and they seldom change.
	due     atomic.Int64 // when the controllers next run
	engaged atomic.Bool  // calls are counted and go through the pacer
	closed  atomic.Bool
	shadow  atomic.Bool
	target  atomic.Int64
	delay   atomic.Int64 // the scheduler's, which the gates allow for

	now      func() int64
	signals  Signals
	onChange func(Change)
	stop     func()

	finished, running, held atomic.Int64
	pacer                   pacer
	episode                 episode

	mu      sync.Mutex // guards the rest, and the use of signals
	maxCPU  float64
	ticked  int64
	reading Queue
	pace    pace
	cpu     cpuShare
	queue   queueControl
	ceiling ceilingControl
}

// New starts a Shedder for a valid rule.
func New(r Rule, cfg Config) *Shedder {
	s := &Shedder{now: cfg.Now, signals: cfg.Signals, onChange: cfg.OnChange, stop: func() {}}
	if s.now == nil {
		own := clock.New()
		s.now = own.Now
	}
	if s.signals == nil {
		process := startSignals(s.now, cfg.CPUQuota)
		s.signals, s.stop = process, sync.OnceFunc(process.close)
	}
	s.ticked = s.now()
	s.cpu.read(s.ticked, s.signals)
	s.Update(r)
	return s
}

// Now returns the time to give to the Shedder's gates.
func (s *Shedder) Now() int64 { return s.now() }

// Update applies a changed rule, and keeps what has been learned. A rule that
// leaves shadow mode forgets what it learned of queues.
func (s *Shedder) Update(r Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shadow.Swap(r.Shadow) && !r.Shadow {
		// Its refusals left the delay as it was, so it put that down to other work.
		s.queue = queueControl{}
	}
	s.ceiling.shadow = r.Shadow
	s.target.Store(int64(field.Or(r.TargetDelay, DefaultTargetDelay)))
	if s.maxCPU = field.Or(r.MaxCPU, 0); s.maxCPU == 0 {
		s.ceiling = ceilingControl{shadow: r.Shadow}
	}
	s.due.Store(s.ticked)
}

// Close ends the Shedder's goroutine. Its gates admit every call from then on,
// and any shedding under way is reported as ended within half a second.
func (s *Shedder) Close() {
	s.mu.Lock()
	s.closed.Store(true)
	s.engaged.Store(false)
	s.mu.Unlock()
	s.stop()
}

// Status reads the CPU, and reports it with the latest reading of the queue.
func (s *Shedder) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	s.cpu.read(now, s.signals)
	cause := s.episode.current(now)
	status := Status{
		Shedding: cause != "", Cause: cause,
		CPU: min(1, s.cpu.share), CPUQuota: s.cpu.cores, MaxCPU: s.maxCPU,
		TargetDelay: time.Duration(s.target.Load()),
	}
	if seconds(now-s.ticked) < linger {
		status.Queue, status.Delay, status.Rate = s.reading.Runnable, time.Duration(s.delay.Load()), s.pace.rate
	}
	return status
}

func (s *Shedder) poll(now int64) {
	if now >= s.due.Load() {
		s.control(now)
	}
}

// control runs the controllers on behalf of a call. A goroutine of their own
// would wait in the very queue that they are to shorten.
func (s *Shedder) control(now int64) {
	if !s.mu.TryLock() {
		if now-s.due.Load() < int64(negligible) {
			return
		}
		// The holder may have been preempted to the back of the line. Calls that
		// went on without it would keep it there.
		s.mu.Lock()
	}
	defer s.mu.Unlock()
	if s.closed.Load() {
		s.due.Store(math.MaxInt64)
		return
	}
	if now < s.due.Load() {
		return
	}
	target := s.target.Load()
	s.reading = s.signals.Queue(now)
	t := tick{
		elapsed:      seconds(now - s.ticked),
		finished:     float64(s.finished.Swap(0)),
		running:      float64(s.running.Load()),
		held:         seconds(s.held.Swap(0)),
		sinceRefusal: seconds(now - s.episode.last.Load()),
		target:       seconds(target),
		queue:        s.reading,
	}
	t.admitted, t.refused = s.pacer.take()
	s.ticked = now
	s.pace = s.queue.step(t)
	engaged := s.queue.watching()
	if s.maxCPU > 0 {
		s.cpu.read(now, s.signals)
		s.pace = s.pace.tighter(s.ceiling.step(t, s.cpu.share, s.maxCPU))
		engaged = engaged || s.ceiling.watching(s.maxCPU)
	}
	s.pacer.set(now, s.pace)
	s.engaged.Store(engaged)
	s.delay.Store(int64(max(s.reading.Delay, s.reading.Waiting)))

	period := min(target, int64(DefaultTargetDelay)) / 4
	switch {
	case s.pace.stale > 0:
		// The CPU would idle if refusals went on after the line had cleared.
		period = min(period/4, max(period/256, int64(s.reading.Runnable/max(1, s.reading.Procs))*int64(briefestRefusal)))
	case s.pace.cause == CauseQueue:
		period /= 4
	case s.pace.cause == CauseCPU && !s.queue.watching():
		// The ceiling keeps a line from forming, and probes count against it.
		period *= 4
	}
	s.due.Store(now + period)
}

// admit is the process-wide decision, for a Shedder that is engaged.
func (s *Shedder) admit(now int64, level int) (refused Cause) {
	if refused = s.pacer.admit(now, level); refused != "" {
		s.episode.refuse(s, "", now, refused)
		return refused
	}
	s.running.Add(1)
	return ""
}

func (s *Shedder) report(c Change) {
	if s.onChange != nil {
		s.onChange(c)
	}
}
