package shed

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/process"
)

// Signals is what a [Shedder] can see of its process. The Shedder never calls
// one method twice at once, except SwapMark.
type Signals interface {
	// Queue reports on the probes sent so far, and sends one if none is out.
	Queue(now int64) Queue
	// CPU returns the CPU time that the process has used, and the cores that
	// it may use. Zero cores means unknown.
	CPU() (used time.Duration, cores float64)
	Memory() Memory
	// Wall returns the wall clock at a monotonic instant that has just passed, in nanoseconds.
	Wall(now int64) int64
	// SwapMark replaces the mark of the caller's processor, and returns the old one.
	SwapMark(Mark) Mark
}

// Memory is one reading of the process's memory, in bytes. The zero value has no limit.
type Memory struct {
	// Live is what the last of so many Collections found in use, and Limit is the most that it may be.
	Live, Limit, Collections uint64
}

// Queue is one reading of the run queue. The zero value is an
// empty queue.
type Queue struct {
	// Delay is how long the last probe waited, or 0 if that was long ago.
	Delay time.Duration
	// Waiting is the age of the probe that is still queued. Calls that reach
	// the guard now were ahead of it, so they have waited at least as long.
	Waiting time.Duration
	// Runnable counts the goroutines that wait for one of Procs processors.
	// Both may be 0 while the delay is negligible.
	Runnable, Procs int
}

func (q Queue) seconds() float64 { return max(q.Delay, q.Waiting).Seconds() }

const (
	// negligible is a delay too short to be worth the scheduler's lock, which
	// counting the runnable goroutines takes.
	negligible = time.Millisecond
	// fresh is how long a probe's result outlasts the time that it took.
	fresh = 100 * time.Millisecond
)

// processSignals reads the real process. Its one goroutine is the probe.
type processSignals struct {
	*process.CPUMeter
	memory *process.MemoryMeter
	// marks holds a *Mark for each processor, because a Pool keeps one item private to each.
	marks      sync.Pool
	collector  [2]metrics.Sample
	now        func() int64
	send       chan struct{}
	stop, done chan struct{}

	out     atomic.Bool // hands sent and back between Queue and the probe
	sent    int64
	back    int64
	delay   time.Duration
	samples [2]metrics.Sample
}

func startSignals(now func() int64, quota float64) *processSignals {
	p := &processSignals{
		CPUMeter:  process.NewCPUMeter(quota),
		memory:    process.NewMemoryMeter(),
		marks:     sync.Pool{New: func() any { return new(Mark) }},
		collector: [...]metrics.Sample{{Name: "/gc/gomemlimit:bytes"}, {Name: "/gc/gogc:percent"}},
		now:       now,
		send:      make(chan struct{}, 1),
		stop:      make(chan struct{}),
		done:      make(chan struct{}),
		samples: [...]metrics.Sample{
			{Name: "/sched/goroutines/runnable:goroutines"},
			{Name: "/sched/gomaxprocs:threads"},
		},
	}
	// The first read builds the runtime's tables, which no call should pay for.
	metrics.Read(p.samples[:])
	go p.probe(openPoller())
	return p
}

func (p *processSignals) probe(poller *poller) {
	defer close(p.done)
	defer poller.close()
	for {
		select {
		case <-p.stop:
			return
		case <-p.send:
		}
		if !poller.wait() {
			// The back of the run queue is most of the same wait.
			runtime.Gosched()
		}
		p.back = p.now()
		p.out.Store(false)
	}
}

func (p *processSignals) Queue(now int64) Queue {
	var q Queue
	if p.out.Load() {
		q.Waiting = time.Duration(max(0, now-p.sent))
	} else {
		p.delay = time.Duration(max(0, p.back-p.sent))
		if time.Duration(now-p.back) > p.delay+fresh {
			p.delay = 0
		}
		p.sent = now
		p.out.Store(true)
		p.send <- struct{}{}
	}
	q.Delay = p.delay
	if max(q.Delay, q.Waiting) > negligible {
		metrics.Read(p.samples[:])
		q.Runnable, q.Procs = int(p.samples[0].Value.Uint64()), int(p.samples[1].Value.Uint64())
	}
	return q
}

func (p *processSignals) Memory() Memory {
	const percent = 100
	m := p.memory.Memory()
	if m.Limit == 0 {
		return Memory{}
	}
	metrics.Read(p.collector[:])
	goLimit, growth := p.collector[0].Value.Uint64(), int64(p.collector[1].Value.Uint64())
	if goLimit > m.Limit && growth > 0 {
		// The collector does not know of the cgroup's limit, and lets garbage grow to GOGC regardless.
		m.Limit = m.Limit / uint64(percent+growth) * percent
	}
	return Memory{Live: m.Live + m.Stacks, Limit: m.Limit, Collections: m.Collections}
}

func (*processSignals) Wall(int64) int64 { return time.Now().UnixNano() }

func (p *processSignals) SwapMark(next Mark) Mark {
	held := p.marks.Get().(*Mark)
	last := *held
	*held = next
	p.marks.Put(held)
	return last
}

func (p *processSignals) close() {
	close(p.stop)
	<-p.done
}
