package shed

import "math"

const (
	// A round holds from leastSamples to mostSamples, as precision needs. Calls
	// in one queue have much the same latency, so fewer would overstate it.
	leastSamples = 24
	mostSamples  = 600
	// longestRound, in latencies, ends one however few calls it has.
	longestRound = 12
	// precision is the standard error to aim for, as a share of the latency.
	precision = 1.0 / 12
	// varianceSamples is the span of the moving average of the variance.
	varianceSamples = 50
	// settleLatencies is how long a change of limit takes to show in finished calls.
	settleLatencies = 1.25
	// drainMargin allows for the calls that are admitted while a backlog drains.
	drainMargin = 2
	// mostSkew bounds how much longer scattered latencies make that.
	mostSkew = 4

	// Up to slackCalls may wait, however long each takes, to keep a dependency idle for no more than idleShare of the time.
	idleShare  = 0.02
	slackCalls = 6
	minLimit   = 2
	// bindingShare of a limit must be in use, for a change of it to say anything.
	bindingShare = 0.8
	// emptyAllowances is the delay under which there is no queue to be careful of.
	emptyAllowances = 0.25
	// overAllowances is the delay that counts as well above the allowance.
	overAllowances = 1.5

	// probeCut is the share of the calls that each step of a baseline probe takes away.
	probeCut = 0.4
	// deepCut replaces it while the latency is long, and far from what the baselines say.
	deepCut = 0.75
	// Probes cost at most probeBudget of the throughput, and lie restRounds apart,
	// unless stubbornRounds of lowering the limit leave the delay high.
	probeBudget    = 0.01
	restRounds     = 20
	stubbornRounds = 3
	// The latency is that of a timeout if someTimeouts of the calls fail late, or
	// before a queue is proven, when that may be their normal end, if mostTimeouts do.
	someTimeouts = 0.2
	mostTimeouts = 0.9
)

// allowanceFor is the queue delay to hold: enough to keep a dependency busy
// through the chance swings of its calls.
func allowanceFor(target, baseline, throughput, load float64) float64 {
	// A queue with room for n is empty about load^-(n+1) of the time, so the greater the excess, the shorter it can be.
	slack := clamp(math.Log(1/idleShare)/math.Log(max(1, load))-1, minLimit, slackCalls)
	return max(target, baseline/2, slack/throughput)
}

// round sums the calls that finished under one limit. Times are in seconds. The
// zero value is empty.
type round struct {
	// delay is how much longer than their baselines they took.
	delay, latency moments
	// failed counts those that failed after a long wait.
	failed float64
	// ahead sums the calls that they found in flight.
	ahead float64

	elapsed float64
	// finished counts the calls that were not timed too, and work sums their baselines.
	finished, work float64
	refused        float64
	// current is the number in flight at the end.
	current float64
	target  float64
}

func (r *round) throughput() float64 { return max(r.finished, r.delay.count) / r.elapsed }

// busy is the mean number of calls being served. Unlike throughput, it does not
// change with the mix of cheap and costly calls.
func (r *round) busy() float64 { return r.work / r.elapsed }

func (r *round) inFlight() float64 { return r.ahead / r.delay.count }
func (r *round) baseline() float64 { return r.latency.mean() - r.delay.mean() }

func (r *round) allowance() float64 {
	return allowanceFor(r.meanTarget(), r.baseline(), r.throughput(), r.load())
}

// meanTarget is the mean delay to aim at. A queue that serves calls out of order, as
// that of database/sql does, or that most calls pass by for a cache, makes some wait several times as long.
func (r *round) meanTarget() float64 {
	mean := max(r.latency.mean(), r.target/mostSkew)
	return r.target / min(mostSkew, 1+r.delay.variance()/(mean*mean))
}

// load is the calls offered for each that finished.
func (r *round) load() float64 { return 1 + r.refused/max(1, r.finished) }

// skew is how much longer than the mean the calls are that fill the slots.
func (r *round) skew() float64 {
	mean := max(r.latency.mean(), leastWork)
	return min(mostSkew, 1+r.latency.variance()/(mean*mean))
}

// limitControl finds the concurrency limit of one dependency. Like TCP Vegas, it
// holds the delay over the baselines at an allowance. Like BBR's ProbeRTT, it lowers
// the limit now and then until the delay stops falling, to find those baselines. The
// first probe also settles whether there is a queue at all: behind one, fewer calls
// in flight are faster.
//
// Steps are sized by throughput times latency, not by the number in flight, so open
// streams do not change them.
type limitControl struct {
	limit float64
	// These are of the last round.
	baseline, delay, latency, allowance, throughput float64
	// scatter is the variance of the delay over the square of the latency, as a few samples can miss the rare slow call.
	scatter float64
	// drain is the longest that the calls in flight should take to come down to the
	// limit, and settle how long it then takes to show in finished calls.
	drain, settle float64

	// proven is whether any cut has met a queue.
	proven bool
	// rest is the time until the next probe, and over counts the rounds in a row
	// with the delay well above the allowance.
	rest float64
	over int
	// empty counts the rounds in a row with no queue.
	empty float64
	probe probe
}

// probe is a baseline probe. The zero value is none.
type probe struct {
	// first is whether it is in the first round of a limit.
	active, first bool
	// expect is the delay under which the last cut has met a queue. In the first round it is a latency.
	expect float64
	// least is the lowest delay so far. Busy and throughput are of the busiest round.
	least, busy, throughput float64
	// favored is the most calls that were in flight above the limit. As many will be again.
	favored float64
	// lost is the seconds of that throughput that the probe has cost.
	lost float64
}

// outcome is what a round leads to.
type outcome struct {
	// measured is whether a round has ended, and held whether that was no part of a probe.
	measured, held bool
	// rebase is whether the round met no queue, and drift how far it found the baselines to be too low.
	rebase bool
	drift  float64
	// acquitted is whether the dependency is only slow, so that a limit gains nothing.
	acquitted bool
}

func newLimitControl(f finding, target float64) limitControl {
	c := limitControl{
		baseline: f.baseline, delay: f.latency - f.baseline, latency: f.latency, throughput: f.throughput,
		allowance: allowanceFor(target, f.baseline, f.throughput, 1),
	}
	// The first limit is what the throughput needs with no queue. If there was
	// one, calls are then far quicker, and if not, far fewer finish.
	c.limit = max(minLimit, min(f.throughput*(f.baseline+c.allowance), f.inFlight*(1-probeCut)))
	wait := max(f.latency, f.inFlight/f.throughput)
	c.probe = probe{
		active: true, first: true, least: math.Inf(1),
		throughput: f.throughput * max(1-probeCut, 1-gainErrors/math.Sqrt(f.samples)),
		expect:     max(f.latency*(1-probeCut/2), min(f.latency+c.allowance, (c.limit/f.throughput+wait)/2)),
	}
	c.drain, c.settle = drainMargin*wait, settleLatencies*f.latency
	return c
}

// split takes a share of the limit away, and returns a controller for it.
func (c *limitControl) split(share float64) limitControl {
	c.probe, c.rest, c.over = probe{}, 0, 0
	other := *c
	other.limit, other.throughput, other.rest = max(minLimit, c.limit*share), c.throughput*max(share, idleShare), stubbornRounds*2*c.settle
	c.limit = max(minLimit, c.limit*(1-share))
	return other
}

// ready reports whether a round holds enough to act on.
func (c *limitControl) ready(r *round) bool {
	latency := r.latency.mean()
	if r.delay.count < min(leastSamples, max(epochSamples, turnovers*r.throughput()*latency)) || r.elapsed < max(r.target/2, latency*r.skew()) {
		return false
	}
	tolerance := precision * latency
	if !c.probe.active {
		// Far from the allowance, a rough figure is enough to move the limit.
		tolerance = max(tolerance, (r.allowance()-r.delay.mean())/confidence)
	} else if r.delay.count >= mostSamples/4 && r.busy() < c.probe.busy*(1-probeCut/2) {
		// Precision is not worth idling the dependency for.
		return true
	}
	return r.delay.count >= mostSamples || r.elapsed > longestRound*max(latency, r.allowance()) ||
		max(c.scatter*latency*latency, r.delay.variance())/r.delay.count < tolerance*tolerance
}

func (c *limitControl) step(r *round) (o outcome) {
	c.delay, c.latency, c.allowance, c.throughput = r.delay.mean(), r.latency.mean(), r.allowance(), r.throughput()
	c.scatter += (r.delay.variance()/max(leastWork*leastWork, c.latency*c.latency) - c.scatter) * r.delay.count / (r.delay.count + varianceSamples)
	c.baseline = r.baseline()
	switch {
	case c.probe.active:
		o = c.deepen(r)
	case c.delay < -max(confidence*r.delay.stderr(), lateShare*c.baseline):
		// The dependency has sped up.
		o = c.rebase(c.delay)
		c.rest = 0
		c.hold(r)
	default:
		c.hold(r)
		o.held = true
	}
	o.measured = true
	c.drain = drainMargin * max(c.latency, r.current/r.throughput())
	c.settle = settleLatencies * (c.latency + max(0, c.limit-r.current)/max(r.throughput(), c.throughput)) * r.skew()
	return o
}

func (c *limitControl) hold(r *round) {
	c.rest -= c.settle + r.elapsed
	c.over++
	if c.delay < overAllowances*c.allowance {
		c.over = 0
	}
	binding := r.inFlight() > bindingShare*c.limit
	if binding && c.delay > emptyAllowances*c.allowance && (c.rest <= 0 || c.over > stubbornRounds) {
		c.probe, c.over = probe{active: true, least: c.delay, busy: r.busy(), throughput: r.throughput()}, 0
		c.cut(r)
		return
	}
	// By Little's law this many calls make the difference.
	change := r.throughput() * (c.allowance - c.delay)
	from := c.limit
	if c.delay > emptyAllowances*c.allowance {
		// Half of it damps noise.
		change /= 2
		c.empty = 0
	} else {
		// An empty queue does not say how much is to spare, so search ever faster.
		c.empty++
		change *= min(c.empty, onsetAllowances)
		// Calls that never end may hold every slot.
		from = max(from, min(r.current, r.inFlight()-1))
	}
	// A limit far above what is in use would not bind when it is next needed.
	ceiling := r.inFlight() + r.throughput()*onsetAllowances*c.allowance
	c.limit = max(minLimit, c.limit/2, min(from+change, max(c.limit, ceiling)))
}

// cut takes away a share of the calls in flight. If latency is all queue it falls
// by the same share, and if none of it is it stays.
func (c *limitControl) cut(r *round) {
	share := probeCut
	farOff := c.delay > onsetAllowances*(r.baseline()+c.allowance) || c.delay < -c.allowance/2 && c.latency > onsetAllowances*r.target
	if c.proven && farOff {
		share = deepCut
	}
	c.probe.expect = c.delay - c.latency*share/2
	moving := min(1, r.throughput()*c.latency/r.inFlight())
	c.limit = max(minLimit, min(c.limit, r.inFlight())*(1-share*max(moving, lateShare)))
}

func (c *limitControl) deepen(r *round) outcome {
	p := &c.probe
	p.least = min(p.least, c.delay)
	p.favored = clamp(r.inFlight()-c.limit, p.favored, max(p.favored, r.throughput()*c.allowance/2))
	if p.first {
		// The ramp measured only throughput.
		p.busy = p.throughput * c.baseline
	}
	if r.busy() > p.busy {
		p.busy, p.throughput = r.busy(), r.throughput()
	}
	length, lost := c.settle+r.elapsed, 1-r.busy()/p.busy
	p.lost += lost * length
	// A cut lowers either the delay or the throughput. Both are noisy, so the
	// probe goes on until the throughput has plainly gone.
	queued := c.delay < p.expect
	if p.first {
		queued = c.latency+r.latency.stderr() < p.expect
	}
	c.proven = c.proven || queued
	goOn := lost < probeCut/2 || queued && (lost < probeCut*3/4 || p.first)
	if c.proven && c.delay > emptyAllowances*c.allowance {
		// Baselines that are too high let a queue stand, so raising them takes plainer proof.
		goOn = goOn || queued || lost < probeCut
	}
	if c.proven && !queued && math.Abs(c.delay) < emptyAllowances*min(c.allowance, c.baseline) {
		// The delay has stopped falling just where the baselines said that it would.
		goOn = false
	}
	if p.first && queued {
		// The ramp's throughput may have been that of resources that have left since.
		p.busy, p.throughput = r.busy(), r.throughput()
	}
	p.first = false
	if c.timingOut(r) || c.limit > minLimit && goOn {
		c.cut(r)
		return outcome{}
	}
	if !c.proven {
		// The latency of calls that time out is no baseline.
		return outcome{acquitted: true, rebase: r.failed <= someTimeouts*r.delay.count, drift: c.rebase(c.delay).drift}
	}
	// The least of noisy rounds is too low, and the last one met no queue.
	drift := max(p.least, c.delay-r.delay.stderr())
	c.rest = max(p.lost/probeBudget, restRounds*length)
	if drift > r.baseline()/2+r.target {
		// A baseline that is too high would let a queue stand, so check it soon.
		c.rest = 2 * length
	}
	baseline := max(leastWork, r.baseline()+drift)
	throughput := p.throughput
	serving := throughput * baseline
	c.allowance = allowanceFor(r.meanTarget(), baseline, throughput, r.load())
	// Keep the part of the limit that streams hold.
	streams := max(0, min(c.limit, r.inFlight())-r.throughput()*c.latency)
	c.limit = max(minLimit, streams+serving+throughput*c.allowance-p.favored)
	c.throughput, c.probe = throughput, probe{}
	return c.rebase(drift)
}

func (c *limitControl) timingOut(r *round) bool {
	if c.proven {
		return r.failed > someTimeouts*r.delay.count
	}
	return r.failed > mostTimeouts*r.delay.count
}

func (c *limitControl) rebase(drift float64) outcome {
	c.baseline += drift
	c.delay -= drift
	return outcome{rebase: true, drift: drift}
}
