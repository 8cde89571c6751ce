package shed

import (
	"math/bits"
	"sync"
)

const (
	// minRate keeps calls coming, so that there is always something to measure.
	minRate = 1
	// minBurst lets a slow pace absorb the bunching of random arrivals.
	minBurst = 3
	// standingBursts is how many more bursts each unit of standing allows.
	standingBursts = 3
)

// pace is what a controller asks of the pacer. Its unit is the work of a typical
// call. The zero value admits all.
type pace struct {
	cause Cause
	// rate and burst are those of a token bucket.
	rate, burst float64
	// reserved is the least rate for modest and privileged calls, which do not make
	// way while a backlog of others drains.
	reserved float64
	// stale is whether calls have waited too long. Those that stand below bar are then refused outright.
	stale bool
	bar   standing
}

// tighter combines the demands of two controllers.
func (p pace) tighter(other pace) pace {
	if p.cause == "" || other.cause != "" && other.rate < p.rate {
		p, other = other, p
	}
	if other.stale {
		p.stale, p.bar = true, other.bar
	}
	return p
}

// traffic is what came to the pacer: counts of calls, or the same as rates.
type traffic struct {
	// admitted and refused are work, and favored is the work offered by modest and privileged calls.
	admitted, refused, favored  float64
	admittedCalls, refusedCalls float64
}

// follow moves rates toward the counts of a tick, as an EWMA over a horizon.
func (r *traffic) follow(counts traffic, elapsed, horizon float64) {
	r.admitted += (counts.admitted - r.admitted*elapsed) / horizon
	r.refused += (counts.refused - r.refused*elapsed) / horizon
	r.favored += (counts.favored - r.favored*elapsed) / horizon
	r.admittedCalls += (counts.admittedCalls - r.admittedCalls*elapsed) / horizon
	r.refusedCalls += (counts.refusedCalls - r.refusedCalls*elapsed) / horizon
}

// levelSet has a bit for each level.
type levelSet uint16

func (s levelSet) mixed() bool { return bits.OnesCount16(uint16(s)) > 1 }

// pacer enforces a pace on the whole process. All calls draw on one token bucket,
// and the higher a call stands the deeper it may draw. It is safe for concurrent use.
type pacer struct {
	mu      sync.Mutex
	pace    pace
	arbiter arbiter
	filled  int64
	// spent is drawn from the bucket, and spentReserve from the reserve.
	spent, spentReserve float64

	// counts holds those of the tick under way.
	counts tick
	// typical is the processor time, in seconds, of one unit of work.
	typical atomicFloat
}

// take moves the counts to a tick.
func (p *pacer) take(t *tick) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := &p.counts
	t.traffic, t.levels = c.traffic, c.levels
	t.finished, t.held, t.finishedWork, t.heldWork = c.finished, c.held, c.finishedWork, c.heldWork
	*c = tick{}
}

func (p *pacer) set(t *tick, next pace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pace.cause == "" {
		p.spent, p.spentReserve = 0, 0
	}
	p.fill(t.now)
	p.pace = next
	p.pace.burst = max(next.burst, minBurst)
	// A debt from a far higher pace would take hours to repay at this one.
	p.spent, p.spentReserve = min(p.spent, p.depth(privileged)), min(p.spentReserve, p.depth(privileged))
	p.arbiter.advance(t.elapsed, t.finishedWork, t.finished)
}

// forget drops what is known of flows, once the overload is over.
func (p *pacer) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.arbiter = arbiter{}
}

func (p *pacer) fill(now int64) {
	elapsed := seconds(max(0, now-p.filled))
	p.filled = max(p.filled, now)
	p.spent = max(0, p.spent-elapsed*p.pace.rate)
	p.spentReserve = max(0, p.spentReserve-elapsed*p.pace.reserved)
}

func (p *pacer) depth(s standing) float64 {
	return p.pace.burst * max(1+s, 1+standingBursts*s)
}

func (p *pacer) admit(c *claim) (refused Cause) {
	p.mu.Lock()
	defer p.mu.Unlock()
	v := p.arbiter.rank(c)
	refused = p.charge(c.now, v)
	p.arbiter.settle(c, v, refused == "")
	p.counts.levels |= 1 << c.level
	if v.standing >= modest {
		p.counts.traffic.favored += v.work
	}
	if refused == "" {
		p.counts.traffic.admitted += v.work
		p.counts.traffic.admittedCalls++
	} else {
		p.counts.traffic.refused += v.work
		p.counts.traffic.refusedCalls++
	}
	return refused
}

func (p *pacer) charge(now int64, v verdict) (refused Cause) {
	switch {
	case p.pace.cause == "":
		return ""
	case p.pace.stale && v.standing <= p.pace.bar:
		return CauseQueue
	}
	p.fill(now)
	depth := p.depth(v.standing) - min(1, v.work)
	switch {
	case p.spent <= depth:
		p.spent += v.work
	case v.standing >= modest && p.spentReserve <= depth:
		p.spentReserve += v.work
	default:
		return p.pace.cause
	}
	return ""
}

// finish counts a call that has ended. Its processor time is 0 if that is not known.
func (p *pacer) finish(flow uint64, work, cpuTime, latency float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	usual := work * p.typical.load()
	if f := p.arbiter.flows.find(flow); f != nil {
		if cpuTime > 0 && usual > 0 {
			f.learnCost(usual, cpuTime+leastWork)
		}
		work *= f.costliness()
	}
	c := &p.counts
	c.finished++
	c.held += latency
	c.finishedWork += work
	c.heldWork += work * latency
}

func (p *pacer) shed() []Share {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.arbiter.shed.report()
}
