package circuit

import (
	"errors"
	"slices"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/weir-go/weir/rule"
)

var (
	errFailed  = errors.New("failed")
	errNeutral = errors.New("neutral")
)

const (
	// backoff multiplies the open time after a failed probe, and the probe timeout
	// after a late one.
	backoff = 2
	// streamProbeTime is how long a stream must stay open to pass as a probe.
	streamProbeTime = int64(time.Second)
)

type machine = gobreaker.TwoStepCircuitBreaker[struct{}]

// outage runs from a trip until the breaker closes. Its gobreaker counts the
// probes and decides each transition. A closed breaker has none, because
// gobreaker takes two locks and two clock reads for a call.
type outage struct {
	machine      *machine
	state        gobreaker.State
	probes       []*probe // in flight, oldest first
	openFor      int64
	probeTimeout int64
}

type probe struct {
	done              func(error)
	start             int64
	timeout, deadline int64
	lasting           bool // it succeeds by living until its deadline
}

// openMachine returns a tripped gobreaker. Its own open time is fixed, so it
// gets the shortest, and is not asked until ours, which backs off, has passed.
func (b *Breaker) openMachine() *machine {
	m := gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		MaxRequests: b.settings.probes,
		Timeout:     time.Nanosecond,
		ReadyToTrip: func(gobreaker.Counts) bool { return true },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNeutral) },
		// Asking for the state would itself cause a transition.
		OnStateChange: func(_ string, _, to gobreaker.State) { b.outage.state = to },
	})
	done, _ := m.Allow() // a new machine is closed, and cannot refuse
	done(errFailed)
	return m
}

func (b *Breaker) trip(now int64) {
	b.outage = &outage{probeTimeout: b.settings.probeTimeout}
	b.open(b.settings.openFor, now)
}

func (b *Breaker) open(openFor, now int64) {
	o := b.outage
	o.machine, o.probes, o.openFor = b.openMachine(), nil, openFor
	b.enter(Open, max(now+openFor, b.pushedBackUntil))
}

// PushBack says that the dependency asked to be left alone until a time. If the breaker
// opens before then, or is open, it stays open that long.
func (b *Breaker) PushBack(until int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pushedBackUntil = max(b.pushedBackUntil, until)
	if p := b.phase.Load(); p.state == Open && p.until < until {
		b.phase.Store(&phase{state: Open, until: until})
	}
}

func (b *Breaker) advanceOutage(now int64) {
	o := b.outage
	if p := b.phase.Load(); p.state == Open && now >= p.until {
		state := o.machine.State() // asking turns it half-open
		if state == gobreaker.StateHalfOpen {
			b.enter(HalfOpen, 0)
		}
	}
	// A probe that never reports would hold its place for good.
	for b.outage == o {
		i := slices.IndexFunc(o.probes, func(p *probe) bool { return now >= p.deadline || b.probeIsSlow(p, now) })
		if i < 0 {
			return
		}
		switch p := o.probes[i]; {
		case p.lasting:
			b.endProbe(p, rule.Success, false, now)
		case b.probeIsSlow(p, now):
			b.endProbe(p, rule.Ignored, true, now)
		default:
			o.probeTimeout = max(o.probeTimeout, min(backoff*p.timeout, int64(rule.MaxDuration)))
			b.endProbe(p, rule.Ignored, false, now)
		}
	}
}

// probeIsSlow reports whether a probe passed SlowerThan before it timed out.
func (b *Breaker) probeIsSlow(p *probe, now int64) bool {
	return b.settings.slowerThan > 0 && !p.lasting && min(now, p.deadline)-p.start > b.settings.slowerThan
}

// Lasting says that an admitted call is a stream, which may never end and does not
// turn slow. If it is a probe, it succeeds by staying open for a second.
func (b *Breaker) Lasting(t *Ticket, now int64) {
	b.unwatch(t)
	if p := t.probe; p != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		p.lasting, p.deadline = true, min(p.deadline, now+streamProbeTime)
	}
}

func (b *Breaker) startProbe(now int64) (Ticket, int64) {
	o := b.outage
	done, err := o.machine.Allow()
	if err != nil {
		// The probes may succeed at once, or fail and start another open time.
		return Ticket{}, min(o.probes[0].deadline-now, o.openFor)
	}
	if !b.settings.probeTimeoutGrows {
		o.probeTimeout = b.settings.probeTimeout
	}
	p := &probe{done: done, timeout: o.probeTimeout, deadline: now + o.probeTimeout}
	p.start = p.deadline // it cannot turn slow before Start
	o.probes = append(o.probes, p)
	return Ticket{phase: b.phase.Load(), probe: p}, 0
}

func (b *Breaker) endProbe(p *probe, outcome rule.Outcome, slow bool, now int64) {
	o := b.outage
	i := slices.Index(o.probes, p)
	if i < 0 {
		return // it timed out, and gobreaker would count it twice
	}
	o.probes = slices.Delete(o.probes, i, i+1)
	switch {
	case outcome == rule.Failure || slow:
		p.done(errFailed)
	case outcome == rule.Ignored:
		p.done(errNeutral)
	default:
		p.done(nil)
	}
	switch o.state {
	case gobreaker.StateClosed:
		b.reset(Closed, now)
	case gobreaker.StateOpen:
		b.open(min(max(backoff*o.openFor, b.settings.openFor), b.settings.maxOpenFor), now)
	}
}
