package shed

import "math"

const (
	// maxBackground bounds, in seconds, the delay that is put down to other work.
	maxBackground = 5
	// minGap is far longer, in seconds, than a refusal takes.
	minGap = 0.005
	// stormPerProc refusals a second may be the work that fills the run queue.
	stormPerProc = 4000
	// backgroundSwing times the mean delay covers the swings about it.
	backgroundSwing = 1.5
	// goneShare of the background, or less, shows that the other work has ended.
	goneShare = 1.0 / 3
	// forgetPerShare is how fast, for each share of calls refused, the background is forgotten.
	forgetPerShare = 8
	// mostlyGaps of the time, over at least gapReadings, puts the delay down to other work.
	mostlyGaps  = 0.5
	gapReadings = 4
	// A trial has starved the calls at starvedShare of their rate, and its periods agree within alikeShare.
	starvedShare = 0.25
	alikeShare   = 0.25
)

// trial follows a stretch in which the queue never clears.
type trial struct {
	rate     float64 // of admitted calls, when the stretch began
	previous float64 // the mean delay of the last period, if it was starved

	// The current period.
	elapsed, area, calls float64
	// others is goroutine-seconds in the run queue, less twice those of admitted calls.
	others float64
}

// gaps follows the time in which the run queue stood while no admitted call ran.
type gaps struct {
	share, delay float64 // moving averages
}

func (c *runQueueControl) forgetBackground(t *tick) {
	if t.queue.seconds() < goneShare*c.background {
		c.background *= math.Exp(-t.elapsed / (drainGoals * c.background))
	}
}

// learnFromGaps puts the delay down to other work when that holds the
// processors most of the time. It is quicker than a trial, but blind while any
// admitted call is in flight.
func (c *runQueueControl) learnFromGaps(t *tick) {
	g, horizon := &c.gaps, hopelessTargets*t.target
	elapsed := min(t.elapsed, horizon/gapReadings)
	gap := min(elapsed, t.queue.seconds()) - t.held
	// Long calls from before the onset are not counted as running.
	if t.running > 0 || gap < minGap || c.allowed(t.target) > t.target {
		gap = 0
	}
	g.share += (gap - g.share*elapsed) / horizon
	g.delay += (t.queue.seconds() - g.delay) * elapsed / horizon
	background := min(backgroundSwing*g.delay, maxBackground)
	if g.share > mostlyGaps && background > c.background {
		c.background = background
		c.capacity = max(c.capacity, 2*c.rates.admitted)
	}
}

// learnBackground notices when refusing nearly every call leaves the delay as
// it was. Other work then causes it, and refusing calls gains nothing.
func (c *runQueueControl) learnBackground(t *tick) {
	delay, tr := t.queue.seconds(), &c.trial
	admitted, refused := c.rates.admitted, c.rates.refused
	// Calls that are being refused may hide that the other work has ended.
	share := refused / (refused + admitted + minRate)
	c.background *= math.Exp(-t.elapsed * min(1, forgetPerShare*share))
	if delay < c.background+t.target || tr.rate == 0 {
		*tr = trial{rate: admitted}
		return
	}
	tr.elapsed += t.elapsed
	tr.area += delay * t.elapsed
	tr.calls += (t.traffic.admitted + t.finishedWork) / 2
	tr.others += (float64(t.queue.Runnable) - 2*t.running) * t.elapsed
	if tr.elapsed < max(standTargets*t.target, 2*delay) {
		return
	}
	mean := tr.area / tr.elapsed
	starved := tr.others > 0 && c.rates.refusedCalls < stormPerProc*c.procs && tr.calls/tr.elapsed < starvedShare*tr.rate
	if !starved {
		mean = 0
	}
	background := backgroundSwing * mean
	if math.Abs(mean-tr.previous) < alikeShare*mean && background < maxBackground {
		c.background = background
		// What finished at the onset was all that came, not all that could.
		c.capacity = max(c.capacity, 2*min(tr.rate, admitted+refused))
	}
	*tr = trial{rate: tr.rate, previous: mean}
}
