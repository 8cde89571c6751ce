package shed_test

import (
	"container/heap"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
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

// sim is a server in simulated time: processors that serve one line in order.
// It is the Shedder's clock and its signals, so a seed decides the whole run.
type sim struct {
	*rand.Rand
	shedder *shed.Shedder
	now     time.Duration
	events  events
	serial  int

	procs, busy int
	line        []func()
	used        time.Duration

	probing     bool
	sent, delay time.Duration
}

type event struct {
	at     time.Duration
	serial int
	run    func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].serial < e[j].serial
}
func (e *events) Push(x any) { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// simulate runs a test on one and two processors. The bubble
// keeps the Shedder's own timers from firing.
func simulate(t *testing.T, r shed.Rule, test func(*testing.T, *sim)) {
	t.Helper()
	for seed := range uint64(2) {
		synctest.Test(t, func(t *testing.T) {
			s := newSim(r, seed, 1+int(seed%2))
			defer s.shedder.Close()
			test(t, s)
		})
	}
}

func newSim(r shed.Rule, seed uint64, procs int) *sim {
	s := &sim{Rand: rand.New(rand.NewPCG(seed, 7)), procs: procs}
	s.shedder = shed.New(r, shed.Config{Now: s.clock, Signals: s})
	return s
}

func (s *sim) clock() int64 { return int64(epoch + s.now) }

func (s *sim) Queue(int64) shed.Queue {
	q := shed.Queue{Delay: s.delay, Runnable: len(s.line), Procs: s.procs}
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
	heap.Push(&s.events, event{s.now + d, s.serial, run})
}

func (s *sim) run(until time.Duration) {
	for len(s.events) > 0 && s.events[0].at <= until {
		e := heap.Pop(&s.events).(event)
		s.now = e.at
		e.run()
	}
	s.now = until
}

// enqueue runs a job once it has a processor, which it must yield.
func (s *sim) enqueue(job func()) {
	if s.busy == s.procs {
		s.line = append(s.line, job)
		return
	}
	s.busy++
	s.after(0, job)
}

func (s *sim) yield() {
	if len(s.line) == 0 {
		s.busy--
		return
	}
	s.after(0, s.line[0])
	s.line = s.line[1:]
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

// A handler starts and ends on a processor.
type handler func(done func())

func fixed(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

func (s *sim) computes(d func() time.Duration) handler {
	return func(done func()) { s.compute(d(), done) }
}

func (s *sim) sleeps(d func() time.Duration) handler {
	return func(done func()) { s.sleep(d(), done) }
}

func (h handler) then(next handler) handler { return func(done func()) { h(func() { next(done) }) } }

// pool serves some calls at a time, in order.
func (s *sim) pool(size int, d func() time.Duration) handler {
	free := make([]time.Duration, size)
	return func(done func()) {
		i := slices.Index(free, slices.Min(free))
		free[i] = max(free[i], s.now) + d()
		s.sleep(free[i]-s.now, done)
	}
}

// route is a resource and a record of its requests.
type route struct {
	*sim
	gate     *shed.Gate
	handler  handler
	requests []*request
}

type request struct {
	at, latency time.Duration
	priority    rule.Priority
	refused     shed.Cause
}

func (s *sim) route(h handler) *route {
	return &route{sim: s, gate: s.shedder.NewGate("route"), handler: h}
}

func (r *route) send(p rule.Priority) {
	req := &request{at: r.now, latency: time.Hour, priority: p}
	r.requests = append(r.requests, req)
	r.enqueue(func() {
		r.compute(overhead, func() {
			var ticket shed.Ticket
			if ticket, req.refused = r.gate.Admit(r.clock(), p, false); req.refused != "" {
				r.yield()
				return
			}
			r.handler(func() {
				r.gate.Done(ticket, r.clock(), rule.Success)
				req.latency = r.now - req.at
				r.yield()
			})
		})
	})
}

// offer schedules Poisson arrivals.
func (r *route) offer(rate float64, from, until time.Duration, p rule.Priority) {
	var next func()
	next = func() {
		if r.now < until {
			r.send(p)
			r.after(r.exponential(time.Duration(1e9/rate)), next)
		}
	}
	r.after(from-r.now, next)
}

// bursts schedules calls that come at once in each second.
func (r *route) bursts(size int, until time.Duration) {
	for at := sec / 2; at < until; at += sec {
		r.after(at, func() {
			for range size {
				r.send(rule.Normal)
			}
		})
	}
}

type score struct {
	good       float64 // answers in time, a second
	shed, kept float64 // shares: refused, and answered in time
	p99        time.Duration
}

// score runs the simulation on, and counts the requests of a span, of the
// given priorities or of all.
func (r *route) score(from, until, deadline time.Duration, only ...rule.Priority) score {
	r.run(max(r.now, until+5*sec))
	var sent, shed, good float64
	latencies := []time.Duration{0}
	for _, req := range r.requests {
		if req.at < from || req.at >= until || len(only) > 0 && !slices.Contains(only, req.priority) {
			continue
		}
		sent++
		if req.refused != "" {
			shed++
			continue
		}
		latencies = append(latencies, req.latency)
		if req.latency <= deadline {
			good++
		}
	}
	slices.Sort(latencies)
	return score{good / (until - from).Seconds(), shed / sent, good / sent, latencies[(len(latencies)-1)*99/100]}
}
