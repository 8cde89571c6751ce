package shed

import (
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/field"
)

// DefaultTargetDelay is the TargetDelay of a rule that sets none.
const DefaultTargetDelay = 20 * time.Millisecond

const (
	// linger is how long, in seconds, a controller stays engaged after its last
	// refusal, so that a lull does not cost a second onset.
	linger = 1.0
	// ticksPerTarget is how often the controllers run in a target delay. The run
	// queue's runs that many times as often again while it paces, and once more so
	// while calls are stale, though no more than finestTicks as often.
	ticksPerTarget = 4
	finestTicks    = 256
	// briefestRefusal is far less than a server spends on a request that it refuses.
	briefestRefusal = 2 * time.Microsecond
	// visitTime for each resource in use lies between two surveys, which keeps them to a small share of the CPU.
	visitTime = 4 * time.Microsecond
	// idleTime without a call takes a resource out of the surveys.
	idleTime = 200 * time.Millisecond
)

// Settings are the parts of a rule that the engine needs. The zero value has the defaults.
type Settings struct {
	// MaxCPU is a share of the quota, or 0 for none.
	MaxCPU      float64
	TargetDelay time.Duration
	// Shadow says that refused calls run all the same.
	Shadow bool
}

// SettingsOf reads a rule's optional fields.
func SettingsOf(maxCPU *float64, targetDelay *time.Duration, shadow bool) Settings {
	return Settings{MaxCPU: field.Or(maxCPU, 0), TargetDelay: field.Or(targetDelay, 0), Shadow: shadow}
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

// tick is what happened since a controller last ran. Times are in seconds.
type tick struct {
	now                           int64
	elapsed, sinceRefusal, target float64
	queue                         Queue
	// wall is the wall clock, in a survey.
	wall int64

	// The rest is counted only while the Shedder is engaged.
	traffic           traffic
	levels            levelSet
	finished, running float64
	// held sums the latencies of the finished calls. The others weigh each call by its work.
	held, finishedWork, heldWork float64
	// meanWork is that of a recent call.
	meanWork float64
}

// onTheClock reports whether the wall clock passed a multiple of a period in the tick. The period is
// rounded to a power of two, so that the longer of any two is a multiple of the other.
func (t *tick) onTheClock(period float64) bool {
	return math.Mod(seconds(t.wall), math.Exp2(math.Round(math.Log2(period)))) < t.elapsed
}

// Shedder is the controller of one process, and makes a [Gate] for each resource.
// It holds one goroutine, one pipe, and at most 3 MB for each bottleneck that is
// full. It is safe for concurrent use. Make one with [New].
type Shedder struct {
	// Every call reads these, and they seldom change.
	due     atomic.Int64 // when the controllers next run
	engaged atomic.Bool  // calls are counted and go through the pacer
	closed  atomic.Bool
	target  atomic.Int64

	now                      func() int64
	signals                  Signals
	onChange                 func(Change)
	stop                     func()
	resourceSeed, tenantSeed maphash.Seed

	running         atomic.Int64
	pacer           pacer
	episode, surges episode

	arrivalsMu sync.Mutex // guards the next three
	// presumed is the dependency that a resource is taken to wait for while too little
	// is known of it, and presumedOnset whether that is in its onset.
	presumed      *dependency
	presumedOnset bool
	arrivals      []*resource // wait to join resources

	mu       sync.Mutex // guards the rest, and the use of signals
	maxCPU   float64
	shadow   bool
	ticked   int64
	reading  Queue
	pace     pace
	refusing bool // in the last tick
	meanWork float64
	cpu      cpuShare
	runQueue runQueueControl
	ceiling  ceilingControl

	// resources are those in use, and surveyed is when they were last visited.
	resources []*resource
	surveyed  int64
	samples   [tickSamples]sample
	grouping  grouping
	stall     stallControl
	memory    memoryControl
}

// New starts a Shedder with valid settings.
func New(settings Settings, cfg Config) *Shedder {
	s := &Shedder{
		now: cfg.Now, signals: cfg.Signals, onChange: cfg.OnChange, stop: func() {},
		resourceSeed: maphash.MakeSeed(), tenantSeed: maphash.MakeSeed(), meanWork: 1,
	}
	if s.now == nil {
		own := clock.New()
		s.now = own.Now
	}
	if s.signals == nil {
		process := startSignals(s.now, cfg.CPUQuota)
		s.signals, s.stop = process, sync.OnceFunc(process.close)
	}
	s.ticked = s.now()
	s.surveyed = s.ticked
	s.cpu.read(s.ticked, s.signals)
	s.Update(settings)
	return s
}

// Now returns the time to give to the Shedder's gates.
func (s *Shedder) Now() int64 { return s.now() }

// Update applies changed settings, and keeps what has been learned. Leaving shadow
// mode forgets what was learned of queues.
func (s *Shedder) Update(settings Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shadow && !settings.Shadow {
		// Its refusals left every delay as it was, so it put them down to other causes.
		s.runQueue = runQueueControl{}
		s.grouping.clear()
	}
	s.shadow, s.maxCPU = settings.Shadow, settings.MaxCPU
	if s.maxCPU == 0 {
		s.ceiling = ceilingControl{}
	}
	s.ceiling.shadow = s.shadow
	if settings.TargetDelay == 0 {
		settings.TargetDelay = DefaultTargetDelay
	}
	s.target.Store(int64(settings.TargetDelay))
	s.due.Store(s.ticked)
}

// Close ends the Shedder's goroutine. Its gates admit every call from then on,
// and any shedding under way is reported as ended within half a second.
func (s *Shedder) Close() {
	s.mu.Lock()
	s.closed.Store(true)
	s.engaged.Store(false)
	s.updateResources(s.surveyed)
	for _, r := range s.resources {
		for kind := range slotKinds {
			r.gate.setSlots(kind, nil)
		}
	}
	s.mu.Unlock()
	s.stop()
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
		// The holder may have been preempted to the back of the run queue. Calls
		// that went on without it would keep it there.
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
	s.reading = s.signals.Queue(now)
	period := min(s.target.Load(), int64(DefaultTargetDelay)) / ticksPerTarget
	if now-s.surveyed >= max(period/2, int64(len(s.resources))*int64(visitTime)) {
		s.survey(now)
	}
	s.controlCPU(now)
	s.due.Store(now + s.nextTick(period))
}

func (s *Shedder) tickSince(then, now int64) tick {
	return tick{now: now, elapsed: seconds(now - then), target: seconds(s.target.Load()), queue: s.reading}
}

func (s *Shedder) controlCPU(now int64) {
	t := s.tickSince(s.ticked, now)
	s.ticked = now
	t.running, t.meanWork = float64(s.running.Load()), s.meanWork
	t.sinceRefusal = seconds(now - s.episode.last.Load())
	s.pacer.take(&t)
	s.refusing = t.traffic.refusedCalls > 0
	s.pace = s.runQueue.step(&t)
	engaged := s.runQueue.watching()
	if s.maxCPU > 0 {
		s.cpu.read(now, s.signals)
		s.pace = s.pace.tighter(s.ceiling.step(&t, s.cpu.share, s.maxCPU))
		engaged = engaged || s.ceiling.watching(s.maxCPU)
	}
	wasEngaged := s.engaged.Load()
	if engaged || wasEngaged {
		s.pacer.set(&t, s.pace)
		s.engaged.Store(engaged)
	}
	if wasEngaged && !engaged {
		s.pacer.forget()
	}
}

func (s *Shedder) nextTick(period int64) int64 {
	switch {
	case s.pace.stale && (s.pace.bar >= 0 || s.refusing):
		// The CPU would idle if refusals went on after the queue had cleared.
		clearing := int64(s.reading.Runnable/max(1, s.reading.Procs)) * int64(briefestRefusal)
		return min(period/ticksPerTarget, max(period/finestTicks, clearing))
	case s.pace.cause == CauseQueue:
		return period / ticksPerTarget
	case s.pace.cause == CauseCPU && !s.runQueue.watching():
		// The ceiling keeps a queue from forming, and probes count against it.
		return period * ticksPerTarget
	}
	return period
}

// watch has the surveys visit a gate.
func (s *Shedder) watch(g *Gate) {
	s.arrivalsMu.Lock()
	defer s.arrivalsMu.Unlock()
	if !g.watched.Load() && !s.closed.Load() {
		g.watched.Store(true)
		s.arrivals = append(s.arrivals, &g.resource)
		// The controller leaves a resource alone while it is not watched.
		if s.presumed != nil && g.resource.presumable(s.presumed, s.presumedOnset, s.target.Load()) {
			g.setSlots(dependencySlots, &s.presumed.slots)
			g.resource.presumedOf = s.presumed
			// With no call at all, it could never show that it waits for something else.
			g.scouts.Store(int32(oneIf(g.resource.firstEnd == 0)))
		}
	}
}

// survey reads every resource in use, and runs the controllers that set slots.
func (s *Shedder) survey(now int64) {
	t := s.tickSince(s.surveyed, now)
	t.wall = s.signals.Wall(now)
	s.surveyed = now
	s.updateResources(now)
	s.grouping.beginTick(&t)
	for _, r := range s.resources {
		r.read(&t)
		r.followShadow(s.shadow)
		s.grouping.observe(r, r.dropHits(r.gate.takeSamples(&s.samples), &t), &t)
		r.gate.work.store(r.work() * r.missShare())
	}
	s.stall.step(s.resources, &t)
	s.grouping.endTick(s.resources, &t)
	s.presume(s.grouping.presumed())
	s.memory.step(s.resources, s.signals.Memory(), &t)
	if s.engaged.Load() {
		typical, mean := priceCalls(s.resources, &t)
		s.pacer.typical.store(typical)
		s.meanWork = mean
	}
}

func (s *Shedder) presume(d *dependency) {
	s.arrivalsMu.Lock()
	defer s.arrivalsMu.Unlock()
	s.presumed, s.presumedOnset = d, d != nil && d.inOnset()
}

// updateResources lets go of the gates that are idle, and takes in those that no longer are.
func (s *Shedder) updateResources(now int64) {
	s.arrivalsMu.Lock()
	defer s.arrivalsMu.Unlock()
	s.resources = slices.DeleteFunc(s.resources, func(r *resource) bool {
		if now-r.activeAt < int64(idleTime) || r.gate.limited.Load() {
			return false
		}
		// A call that begins just now goes unseen until the next one does, or it ends.
		finished, inFlight := r.gate.counts()
		idle := inFlight == 0 && finished == r.finishedBefore
		r.gate.watched.Store(!idle)
		return idle
	})
	for _, r := range s.arrivals {
		r.activeAt = now
		s.grouping.arrive(r)
	}
	s.resources = append(s.resources, s.arrivals...)
	clear(s.arrivals)
	s.arrivals = s.arrivals[:0]
}

// admit is the process-wide decision, for a Shedder that is engaged.
func (s *Shedder) admit(g *Gate, c *claim) (refused Cause) {
	refused = s.pacer.admit(c)
	if refused != "" {
		s.markBegin(nil, c.now)
		s.episode.refuse(s, c.now, refused, "")
		return refused
	}
	s.markBegin(g, c.now)
	s.running.Add(1)
	return ""
}

// finish counts a call that has ended, for a Shedder that is engaged.
func (s *Shedder) finish(g *Gate, t Ticket, now int64) {
	if now == 0 {
		now = s.now()
	}
	burst := s.markEnd(g, t.start, now)
	s.pacer.finish(t.flow, g.cpuWork.load(), seconds(burst), seconds(min(max(0, now-t.start), int64(longestLag))))
}

func (s *Shedder) report(c Change) {
	if s.onChange != nil {
		s.onChange(c)
	}
}
