package shed

const (
	// A probe leaves probeShare of the calls that are being served, or deepShare if the last one
	// beat the baselines, and always leastShare of those in flight.
	probeShare = 0.7
	deepShare  = 0.5
	leastShare = 0.3
	// gentleShare of the calls in flight are left when the evidence for a queue is weak.
	gentleShare = 0.6
	// A probe has idled the dependency if it did less than idledShare of the work.
	idledShare = (1 + probeShare) / 2
	// drainedShare of the usual work, or less, surely leaves no queue.
	drainedShare = 0.6
	// witheredShare of the usual work, or less, needs explaining.
	witheredShare = 0.75
	// overAllowances is the delay that counts as well above the allowance.
	overAllowances = 1.5
	// usualWeight is that of a round in the usual work, as it falls.
	usualWeight = 0.1
	// Probes lie about probeTurnovers apart, which costs 1 to 2% of the throughput. While the
	// baselines are in doubt they lie firstTurnovers apart, and twice as far each time.
	probeTurnovers = 32
	firstTurnovers = 4
	// With no calm past, a baseline is likelier to be wrong than other processes to hold the queue up, unaidedProbes times.
	unaidedProbes = 3
	// varianceSamples is the span of the moving averages of a variance.
	varianceSamples = 50
)

// probing checks a limit's baselines, as BBR's ProbeRTT does, by rounds with fewer calls in flight.
//
//   - If the baselines are too high, a queue stands. Calls then beat them in a probe.
//   - If they are too low, the product shrinks with the throughput that it allows, and the
//     throughput withers. Calls are then no faster in a probe: the delay is a floor.
//
// A floor before any sign of a queue means that the dependency is only slow.
//
// A queue that other processes hold up looks like a floor too, and if each took it for one
// they would raise it without end. So probes keep to the wall clock, which has them all probe at once.
type probing struct {
	probe probe
	// spacing is the turnovers between probes.
	spacing float64
	// last is the latest round, if that met a queue under the limit.
	last round
	// usual is the capacity while the delay is within the allowance, and withering the
	// first of the rounds in a row that have fallen well short of it.
	usual, withering capacity
	// witheredAt is the least aim while that lasts.
	witheredAt float64
	// proven is whether fewer calls have ever been faster.
	proven bool
	// unaided is how many more times it may look for a floor without waiting for the clock.
	unaided int
	// weak is whether the evidence for a queue was weak, and nothing has added to it.
	weak bool
	// guessed is whether the baselines rest on no calm past, and no probe has borne them out.
	guessed bool
	// alone is whether it has had no calm past, and no probe by the clock has yet emptied the queue.
	alone bool
}

// probe is a round that tests something. The zero value is none.
type probe struct {
	kind probeKind
	// least and most bound the aim, and expect is the latency under which it has met a queue.
	least, most, expect float64
	// from is the calls in flight before it, and before what was done then.
	from   float64
	before capacity
	// timed is whether the clock began it, so that other processes probe too.
	timed bool

	// Once it has ended: whether calls were quicker, whether the dependency did less, and whether no queue of its own can have been left.
	queued, idled, emptied bool
}

func (p *probe) judge(r *round, usual *capacity) {
	if p.kind == noProbe {
		return
	}
	done := r.done()
	p.queued = r.latency.mean()+r.latency.stderr() < p.expect
	p.idled = done.shareOf(&p.before) < idledShare || done.throughput() < deepShare*p.before.throughput()
	// Favored calls, and those that outlast their slots, may have kept the number in flight up.
	p.emptied = p.idled && r.inFlight() < p.most/probeShare+1 && r.moving() < max(minLimit, p.from)
	if p.cuts() && p.least <= minLimit && r.inFlight() <= 2*minLimit && done.shareOf(usual) < leastShare {
		// The limit had already withered too far to be cut.
		p.idled, p.emptied = true, true
	}
}

type probeKind int

const (
	noProbe probeKind = iota
	// These are the first round of a limit: after a steep ramp, after a gentle one, and in a trial.
	steepProbe
	gentleProbe
	trialProbe
	// lowProbe may only lower the baselines, and floorProbe may raise them too.
	lowProbe
	floorProbe
)

func (p *probe) onset() bool { return p.kind == steepProbe || p.kind == gentleProbe }

// cuts reports whether it holds the calls below the capacity.
func (p *probe) cuts() bool { return p.kind == lowProbe || p.kind == floorProbe }

// outcome is what a round leads to. The zero value is no round.
type outcome struct {
	measured bool
	// rebase is whether the round met no queue of its own making, and drift how far it found the baselines to be too low.
	rebase bool
	drift  float64
	// noise is the variance of its calls' delays.
	noise float64
	// stood is whether the delay stayed, although the limit should have lowered it.
	stood bool
	// acquitted is whether the dependency is only slow, so that a limit gains nothing.
	acquitted bool
}

// beginOnset sets the first limit. If there was a queue, calls are far quicker under it.
func (c *limitControl) beginOnset(f *finding) {
	most := max(minLimit, f.inFlight*probeShare)
	c.aim = min(c.aim, most)
	p := probe{kind: steepProbe, from: f.inFlight, least: c.aim * probeShare, most: most, before: c.capacity}
	if !f.steep {
		c.aim = max(minLimit, min(f.inFlight, f.throughput*f.latency)*gentleShare)
		p.kind, p.least = gentleProbe, c.aim
	}
	wait := max(f.latency, f.inFlight/f.throughput)
	p.expect = max(f.latency*idledShare, min(f.latency+c.allowance, (c.aim/f.throughput+wait)/2))
	c.probing = probing{probe: p, usual: c.capacity, spacing: firstTurnovers, guessed: !f.calm, weak: !f.steep}
	if f.calm {
		c.spacing = probeTurnovers / 2
	} else {
		c.unaided, c.alone = unaidedProbes, true
	}
}

// probeIfDue begins a probe if one fell due in the last tick.
func (c *limitControl) probeIfDue(t *tick) bool {
	due := func(turnovers float64) bool { return t.onTheClock(turnovers * c.turnover()) }
	kind := lowProbe
	switch {
	case c.probe.kind != noProbe || c.last.elapsed == 0:
		return false
	case due(2 * probeTurnovers):
		// A process whose period came out twice as long probes now too.
		kind = floorProbe
	case !due(c.spacing):
		return false
	}
	c.beginProbe(kind, &c.last, probeShare*c.capacity.busy())
	c.probe.timed = true
	return true
}

// ready reports whether a round holds enough to act on.
func (c *limitControl) ready(r *round, target float64) bool {
	if c.probe.kind == trialProbe {
		return r.delay.count >= trustedSamples
	}
	// Precision is not worth idling the dependency for.
	starving := r.delay.count >= leastSamples && r.elapsed > r.latency.mean() && r.done().busy() < deepShare*c.usual.busy()
	return starving || r.precise(target, c.scatter)
}

// step takes in a round, whose last few calls had some delay.
func (c *limitControl) step(r *round, lastDelay, target float64) (o outcome) {
	c.delay, c.latency, c.baseline, c.skew = r.delay.mean(), r.latency.mean(), r.baseline(), r.skew()
	c.scatter += (r.scatter() - c.scatter) * r.delay.count / (r.delay.count + varianceSamples)
	c.last = round{}
	ended := c.probe
	c.probe = probe{}
	ended.judge(r, &c.usual)
	c.proven = c.proven || ended.queued || ended.kind == steepProbe && !ended.idled
	c.weak = c.weak && !c.proven
	switch {
	case ended.emptied && !ended.queued && (ended.kind == floorProbe && c.withering.known() || ended.kind == gentleProbe):
		o = c.meetFloor(r, lastDelay)
	case ended.kind == trialProbe:
		// The delay at so few calls is not of their making.
		o.rebase, o.drift, c.start = c.guessed, min(c.delay, c.baseline), r.inFlight()+minLimit
	case c.trial && c.guessed && r.inFlight() < 2*c.start:
		// Nor is it yet. The first few calls to end were the quick ones.
		o.rebase, o.drift = true, min(c.delay, c.baseline)
	case ended.cuts():
		o = c.endProbe(r, &ended)
	default:
		o = c.hold(r, target)
	}
	if ended.timed && o.rebase {
		c.alone, c.unaided = false, 0
	}
	if o.drift > 0 && c.alone && c.proven && !ended.timed {
		// Other processes were not probing, so what every call waited may be their queue.
		o.drift = max(0, o.drift-r.leastWait())
	}
	if o.rebase {
		c.rebase(o.drift)
	}
	c.reaim()
	o.measured, o.noise = true, r.delay.variance()
	return o
}

// hold ends an ordinary round, and begins a probe if there is cause.
func (c *limitControl) hold(r *round, target float64) (o outcome) {
	c.target, c.load = r.meanTarget(target), r.load()
	c.reaim()
	binding := r.refused > 0 && r.inFlight() > bindingShare*c.limit()
	c.guessed = c.guessed && !c.trial
	c.trial = c.trial && c.delay-gainErrors*r.delay.stderr() < c.allowance/2
	c.searching = binding && (c.trial || c.delay < emptyAllowances*c.allowance)
	o.stood = c.delay > allowanceFor(c.target, c.baseline, c.usual.throughput(), c.load)
	c.learnUsual(o.stood)
	// Near the allowance, a share of the capacity may simply have gone to other processes.
	share := deepShare
	if c.delay > overAllowances*c.allowance {
		share = witheredShare
	}
	withered := binding && o.stood && r.done().shareOf(&c.usual) < share && c.capacity.shareOf(&c.usual) < (1+share)/2
	if !o.stood {
		c.withering = capacity{}
	}
	switch {
	case r.failed > mostTimeouts*r.delay.count:
		// No probe is needed to know that these are no baselines.
		o.acquitted = !c.proven && c.aim <= minLimit
	case binding && !c.searching && c.guessed:
		c.drain(r, deepShare*c.capacity.busy())
	case withered && !c.withering.known():
		// This round may have seen the change itself, so it is no measure for a probe.
		c.withering, c.witheredAt, c.trim = *r.done(), c.aim*witheredShare, min(c.trim, -leastTrim)
	case withered && (c.weak || c.unaided > 0):
		c.unaided--
		c.beginProbe(floorProbe, r, probeShare*c.capacity.busy())
	case c.withering.known():
		c.last = *r
	case r.mostDelay() < -max(confidence*r.delay.stderr(), precision*c.baseline):
		// The dependency has sped up.
		o.rebase, o.drift = true, r.mostDelay()
		c.spacing = firstTurnovers
	case binding && !c.searching:
		c.last = *r
	}
	return o
}

func (c *limitControl) learnUsual(stood bool) {
	switch {
	case c.searching && c.capacity.busy() < deepShare*c.usual.busy():
		// What withered it has passed.
		c.capacity = c.usual
	case c.capacity.busy() > c.usual.busy():
		c.usual = c.capacity
	case !stood:
		c.usual.blend(c.capacity, usualWeight)
	}
}

// beginProbe cuts the calls to some number, besides those that hold a slot for far longer than the rest.
func (c *limitControl) beginProbe(kind probeKind, r *round, calls float64) {
	calls = max(1, calls, leastShare*r.moving())
	// If all of the delay is a queue, it falls by this much.
	fall := min(max(c.delay, precision*c.baseline), c.latency*(1-calls/r.moving()))
	c.probe = probe{kind: kind, from: r.moving(), least: calls, most: calls + max(0, r.inFlight()-r.moving()), expect: c.latency - fall/2, before: c.capacity}
	if c.withering.known() {
		c.probe.before = *r.done()
	}
}

// drain begins a probe of guessed baselines. So soon after the onset, the calls that have yet to end say nothing of long ones.
func (c *limitControl) drain(r *round, calls float64) {
	c.beginProbe(lowProbe, r, calls)
	c.probe.most = c.probe.least
}

// drainFurther halves the calls until far less is done than behind the queue, and reports whether it has done so again.
// Guessed baselines cannot tell when the queue has gone, and what is learned before then holds some of it.
func (c *limitControl) drainFurther(r *round, p *probe) bool {
	drained := r.done().shareOf(&c.usual) < drainedShare
	p.emptied = p.emptied || drained
	if drained || max(1, leastShare*r.moving()) > idledShare*p.least {
		return false
	}
	c.drain(r, deepShare*min(r.moving(), p.least))
	return true
}

// endProbe corrects the baselines, and goes on until the queue has surely gone.
func (c *limitControl) endProbe(r *round, p *probe) (o outcome) {
	if c.guessed && c.drainFurther(r, p) {
		return o
	}
	c.spacing = min(2*c.spacing, probeTurnovers)
	empty, margin := c.delay < emptyAllowances*c.allowance, gainErrors*r.delay.stderr()
	o.rebase, o.drift, o.stood = empty, min(0, r.mostDelay()+margin), !p.queued && c.delay > c.allowance/2
	farOff := c.delay < -lateShare*c.baseline
	// Favored calls may keep any further cut from taking effect.
	stuck := p.least <= 1 || r.moving() > idledShare*p.from
	recovering := r.done().busy() < leastShare*c.usual.busy() && c.delay < c.allowance
	calls := min(r.moving(), p.most)
	switch {
	case c.guessed || p.idled && !farOff || stuck || recovering:
	case farOff:
		c.beginProbe(lowProbe, r, calls*deepShare)
		return o
	case o.drift < -precision*c.baseline/2 || p.queued && !empty:
		c.beginProbe(p.kind, r, probeShare*min(c.capacity.busy(), calls))
		return o
	}
	withered := c.withering.known()
	if withered && p.queued && !recovering {
		// There is a queue, so it is the capacity that has fallen.
		c.usual, c.withering = c.capacity, capacity{}
	}
	// The first calls to end are the quick ones, so a guess may rise without the others' help.
	tooLow := c.guessed && !p.queued
	switch {
	case !p.emptied || c.delay < margin || r.failed > someTimeouts*r.delay.count:
	case tooLow:
		o.rebase, o.drift, c.capacity = true, r.mostDelay(), c.usual
	case p.kind == floorProbe && withered:
		o.rebase, o.drift = true, c.delay
	case p.kind == floorProbe:
		o.rebase, o.drift = true, min(c.delay-margin/2, lateShare*c.baseline)
	}
	c.guessed = false
	return o
}

// meetFloor takes a delay that fewer calls did not lower for part of the baselines.
func (c *limitControl) meetFloor(r *round, lastDelay float64) outcome {
	// The latency of calls that time out is no baseline.
	o := outcome{stood: true, rebase: r.failed <= someTimeouts*r.delay.count, drift: min(c.delay, max(0, lastDelay))}
	o.acquitted = !c.proven && (r.failed <= mostTimeouts*r.delay.count || c.aim <= minLimit)
	c.spacing = firstTurnovers
	if o.rebase {
		// Go back to the throughput from before it withered, and check soon that this was right.
		if c.withering.known() {
			c.usual = c.withering
		}
		c.capacity, c.withering = c.usual, capacity{}
	}
	return o
}
