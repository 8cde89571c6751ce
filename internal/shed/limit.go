package shed

import "math"

const (
	// Up to slackCalls may wait, however long each takes, to keep a dependency idle for no more than idleShare of the time.
	idleShare  = 0.02
	slackCalls = 6
	minLimit   = 2
	// bindingShare of a limit must be in use for it to say anything of the capacity.
	bindingShare = 0.64
	// emptyAllowances is the delay under which there is no queue to be careful of.
	emptyAllowances = 0.25
	// The capacity is measured over capacityCalls, or turnovers of every slot if that is more.
	capacityCalls = 48
	turnovers     = 4
	// trimTurnovers is the span of the corrections to the limit.
	trimTurnovers = 6
	// The limit lies at most mostTrim below the aim, and leastTrim above it.
	mostTrim  = 0.7
	leastTrim = -0.25
)

// allowanceFor is the queue delay to hold: enough to keep a dependency busy
// through the chance swings of its calls.
func allowanceFor(target, baseline, throughput, load float64) float64 {
	// A queue with room for n is empty about load^-(n+1) of the time, so the greater the excess, the shorter it can be.
	slack := clamp(math.Log(1/idleShare)/math.Log(max(1, load))-1, minLimit, slackCalls)
	// One call more, as in TCP Vegas, draws the shares of processes that use one dependency together.
	return max(max(target, baseline/2)+1/throughput, slack/throughput)
}

// limitControl finds the concurrency limit of one dependency. As in BBR, it aims at the
// measured throughput times the latency that is wanted: the baseline, and an allowance
// for a short queue. That product holds from the first moment, even while a backlog
// drains. But it trusts the baselines, which probe.go checks.
type limitControl struct {
	// aim is the calls in flight to aim at, and allowance the delay.
	aim, allowance float64
	capacity       capacity
	// extra is the slots that a search has added to the product.
	extra float64
	// trim is the share of the aim that is kept for calls of high standing, which pass the limit.
	trim float64

	// These are of the last round, which describes them.
	baseline, delay, latency, target, load, skew float64
	// scatter is the variance of the delay over the square of the latency, over several rounds.
	scatter float64
	// searching is whether the last round met no queue, and trial whether none has since a trial began.
	searching, trial bool
	// start is about the calls in flight with which the trial began.
	start float64

	probing
}

func newLimitControl(f finding, target float64) limitControl {
	c := limitControl{baseline: f.baseline, delay: f.latency - f.baseline, latency: f.latency, target: target, load: 1, skew: 1}
	calls := min(f.samples, leastSamples)
	c.capacity = capacity{elapsed: calls / f.throughput, calls: calls, work: calls * f.baseline}
	c.reaim()
	c.beginOnset(&f)
	return c
}

// newTrialControl starts a search for a capacity that is not known.
func newTrialControl(baseline, target float64) limitControl {
	c := limitControl{baseline: baseline, latency: baseline, target: target, load: math.Inf(1), skew: 1, searching: true, trial: true}
	c.capacity = capacity{elapsed: (baseline + max(target, baseline/2)) / minLimit, calls: 1, work: baseline}
	c.probing = probing{usual: c.capacity, weak: true, spacing: firstTurnovers, unaided: unaidedProbes}
	c.probe = probe{kind: trialProbe, most: math.Inf(1), before: c.capacity}
	c.reaim()
	return c
}

// limit is the calls in flight at which those of ordinary standing are refused.
func (c *limitControl) limit() float64 { return max(1, c.aim*(1-c.trim)) }

func (c *limitControl) product() float64 {
	return c.capacity.busy() + c.capacity.throughput()*c.allowance
}

// turnover is how long a call should hold its slot.
func (c *limitControl) turnover() float64 { return c.baseline + c.allowance }

// follow moves the limit after a tick, given the delays of the calls that ended last.
func (c *limitControl) follow(u *usage, recent *moments, onset bool, elapsed float64) {
	binding := u.refused > 0 || u.slotted+u.finished > bindingShare*c.limit()
	if !c.probe.cuts() && (binding || recent.mean() > c.allowance/2) {
		c.capacity.add(u, elapsed, max(capacityCalls, turnovers*c.product()))
		if binding && !onset && (c.probe.kind != trialProbe || !c.guessed) {
			c.correct(u, recent, min(1, elapsed/(trimTurnovers*c.turnover())))
		}
	}
	c.reaim()
}

func (c *limitControl) reaim() {
	c.allowance = allowanceFor(c.target, c.baseline, c.capacity.throughput(), c.load)
	c.aim = max(minLimit, c.product()+c.extra)
	if c.withering.known() && !c.weak {
		// Until a probe has told why, fewer calls gain nothing.
		c.aim = max(c.aim, c.witheredAt)
	}
	if c.probe.kind != noProbe {
		c.aim = clamp(c.aim, c.probe.least, c.probe.most)
	}
}

// correct learns what the product leaves out.
func (c *limitControl) correct(u *usage, recent *moments, weight float64) {
	c.trim = clamp(c.trim+weight*(u.slotted-c.aim)/max(c.aim, u.slotted), leastTrim, mostTrim)
	delay := recent.mean()
	if c.trial {
		delay -= gainErrors * recent.stderr()
	}
	switch {
	case c.searching && delay < c.allowance/2:
		// TCP's slow start, as an empty queue does not say how much is to spare.
		c.extra += u.finished / 2
	case !c.trial:
		c.extra -= c.extra * min(1, 2*weight*max(1, delay/c.allowance))
	}
}

// absorb adds the capacity of another limit on the same dependency, and has a probe check the baselines.
func (c *limitControl) absorb(other *limitControl) {
	c.capacity.raise(other.capacity, 1)
	c.probe, c.withering, c.spacing = probe{}, capacity{}, firstTurnovers
}

// rebase follows a change of the members' baselines.
func (c *limitControl) rebase(drift float64) {
	baseline := max(c.baseline/rebaseRatio, c.baseline+drift)
	c.capacity.work *= baseline / c.baseline
	c.usual.work *= baseline / c.baseline
	c.baseline, c.delay = baseline, c.delay-drift
}
