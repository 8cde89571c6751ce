package shed

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/cpuquota"
)

// Signals is what a [Shedder] can see of its process. The Shedder never calls
// one method twice at once.
type Signals interface {
	// Queue reports on the probes sent so far, and sends one if none is out.
	Queue(now int64) Queue
	// CPU returns the CPU time that the process has used, and the cores that
	// it may use. Zero cores means unknown.
	CPU() (used time.Duration, cores float64)
}

// Queue is one reading of the line for a processor. The zero value is an
// empty line.
type Queue struct {
	// Delay is how long the last probe waited, or 0 if that was long ago.
	Delay time.Duration
	// Waiting is the age of the probe that is still in line. Calls that reach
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
	*cpuquota.Meter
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
		Meter: cpuquota.NewMeter(quota),
		now:   now,
		send:  make(chan struct{}, 1),
		stop:  make(chan struct{}),
		done:  make(chan struct{}),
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
			// The back of the run queue is most of the same line.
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

func (p *processSignals) close() {
	close(p.stop)
	<-p.done
}
