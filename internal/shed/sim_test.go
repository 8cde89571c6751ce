package shed_test

import (
	"container/heap"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-go/weir/internal/shed"
)

const (
	ms  = time.Millisecond
	sec = time.Second

	// What a real server spends on a request before the guard, and on a goroutine
	// before it is preempted.
	overhead = 25 * time.Microsecond
	slice    = 15 * ms
	// epoch keeps the simulated clock away from 0, which Done takes for unknown.
	epoch = time.Hour
)

// sim is a server in simulated time: processors that serve one run queue in order.
// It is the Shedder's clock and its signals, so a seed decides the whole run.
type sim struct {
	*rand.Rand
	shedder *shed.Shedder
	now     time.Duration
	// ready is due now. Timers that are far off have a heap of their own, which keeps the busy one small.
	ready         []event
	near, far     events
	serial, gates int

	// proc is the processor that the current event runs on, and idle those with nothing to run.
	procs, proc int
	idle        []int
	marks       []shed.Mark
	runQueue    []func()
	used        time.Duration

	memory           shed.Memory
	live, heap, peak int64

	probing     bool
	sent, delay time.Duration
}

type event struct {
	at           time.Duration
	serial, proc int
	run          func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.serial < other.serial
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool { return e[i].before(&e[j]) }

// Push and Pop are for heap.Interface alone. They would box each event, so push and pop use heap.Fix.
func (*events) Push(any) { panic("use push") }
func (*events) Pop() any { panic("use pop") }

func (e *events) push(next event) {
	*e = append(*e, next)
	heap.Fix(e, len(*e)-1)
}

func (e *events) pop() event {
	first, last := (*e)[0], len(*e)-1
	(*e)[0] = (*e)[last]
	*e = (*e)[:last]
	heap.Fix(e, 0)
	return first
}

// simulate runs a test on one and two processors. The bubble
// keeps the Shedder's own timers from firing.
func simulate(t *testing.T, r shed.Settings, test func(*testing.T, *sim)) {
	t.Helper()
	for seed := range uint64(2) {
		synctest.Test(t, func(t *testing.T) {
			s := newSim(r, seed, 1+int(seed%2))
			defer s.shedder.Close()
			test(t, s)
		})
	}
}

func newSim(r shed.Settings, seed uint64, procs int) *sim {
	s := &sim{Rand: rand.New(rand.NewPCG(seed, 7)), procs: procs, marks: make([]shed.Mark, procs)}
	for proc := range procs {
		s.idle = append(s.idle, proc)
	}
	s.shedder = shed.New(r, shed.Config{Now: s.clock, Signals: s})
	return s
}

func (s *sim) clock() int64 { return int64(epoch + s.now) }

func (s *sim) Queue(int64) shed.Queue {
	q := shed.Queue{Delay: s.delay, Runnable: len(s.runQueue), Procs: s.procs}
	if s.probing {
		q.Waiting = s.now - s.sent
		return q
	}
	s.probing, s.sent = true, s.now
	s.enqueue(func() {
		s.probing, s.delay = false, s.now-s.sent
		s.yield()
	})
	return q
}

func (s *sim) CPU() (time.Duration, float64) { return s.used.Truncate(10 * ms), float64(s.procs) }

func (s *sim) after(d time.Duration, run func()) {
	s.serial++
	e := event{s.now + d, s.serial, s.proc, run}
	switch {
	case d == 0:
		s.ready = append(s.ready, e)
	case d < sec/2:
		s.near.push(e)
	default:
		s.far.push(e)
	}
}

// next removes the earliest event, if that is due by a time.
func (s *sim) next(by time.Duration) (e event, ok bool) {
	timers := &s.near
	if len(s.near) == 0 || len(s.far) > 0 && s.far[0].before(&s.near[0]) {
		timers = &s.far
	}
	switch {
	case len(s.ready) > 0 && (len(*timers) == 0 || s.ready[0].before(&(*timers)[0])):
		e, s.ready = s.ready[0], s.ready[1:]
		return e, true
	case len(*timers) > 0 && (*timers)[0].at <= by:
		return timers.pop(), true
	}
	return e, false
}

func (s *sim) run(until time.Duration) {
	for e, ok := s.next(until); ok; e, ok = s.next(until) {
		s.now, s.proc = e.at, e.proc
		e.run()
	}
	s.now = until
}

// enqueue runs a job once it has a processor, which it must yield.
func (s *sim) enqueue(job func()) {
	if len(s.idle) == 0 {
		s.runQueue = append(s.runQueue, job)
		return
	}
	caller := s.proc
	s.proc, s.idle = s.idle[0], s.idle[1:]
	s.after(0, job)
	s.proc = caller
}

func (s *sim) yield() {
	if len(s.runQueue) == 0 {
		s.idle = append(s.idle, s.proc)
		return
	}
	s.after(0, s.runQueue[0])
	s.runQueue = s.runQueue[1:]
}

// compute holds the caller's processor for a time, a slice at a time.
func (s *sim) compute(d time.Duration, then func()) {
	part := min(d, slice)
	s.after(part, func() {
		s.used += part
		if part == d {
			then()
			return
		}
		s.enqueue(func() { s.compute(d-part, then) })
		s.yield()
	})
}

func (s *sim) sleep(d time.Duration, then func()) {
	s.yield()
	s.after(d, func() { s.enqueue(then) })
}

func (s *sim) hog(n int) {
	for range n {
		s.enqueue(func() { s.compute(time.Hour, s.yield) })
	}
}

func (s *sim) exponential(mean time.Duration) time.Duration {
	return time.Duration(s.ExpFloat64() * float64(mean))
}

// Memory collects when the heap has doubled or met the limit, as Go does.
func (s *sim) Memory() shed.Memory { return s.memory }

// allocate takes memory, or with a negative size lets go of it.
func (s *sim) allocate(size int64) {
	s.live += size
	s.heap += max(0, size)
	s.peak = max(s.peak, s.live)
	if s.heap >= min(2*int64(s.memory.Live), int64(s.memory.Limit)) {
		s.heap, s.memory.Live = s.live, uint64(s.live)
		s.memory.Collections++
	}
}

func (s *sim) SwapMark(next shed.Mark) (last shed.Mark) {
	last, s.marks[s.proc] = s.marks[s.proc], next
	return last
}

func (*sim) Wall(now int64) int64 { return now }
