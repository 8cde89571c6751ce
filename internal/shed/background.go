package shed

import "math"

const (
	// maxBackground bounds, in seconds, the delay that is put down to other work.
	maxBackground = 5
	// minGap is far longer, in seconds, than a refusal takes.
	minGap = 0.005
	// stormPerProc refusals a second may be the work that fills the line.
	stormPerProc = 4000
)

// trial follows a stretch in which the queue never clears.
type trial struct {
	rate     float64 // of admitted calls, when the stretch began
	previous float64 // the mean delay of the last period, if it was starved

	// The current period.
	elapsed, area, calls float64
	// others is goroutine-seconds in line, less twice those of admitted calls.
	others float64
}

// gaps follows the time in which the line stood while no admitted call ran.
type gaps struct {
	share, delay float64 // moving averages
}

// learnFromGaps puts the delay down to other work when that holds the
// processors most of the time. It is quicker than a trial, but blind while any
// admitted call is in flight.
func (c *queueControl) learnFromGaps(t tick) {
	g, horizon := &c.gaps, hopelessTargets*t.target
	elapsed := min(t.elapsed, horizon/4)
	gap := min(elapsed, t.queue.seconds()) - t.held
	// Long calls from before the onset are not counted as running.
	if t.running > 0 || gap < minGap || c.allowed(t.target) > t.target {
		gap = 0
	}
	g.share += (gap - g.share*elapsed) / horizon
	g.delay += (t.queue.seconds() - g.delay) * elapsed / horizon
	if background := min(1.5*g.delay, maxBackground); g.share > 0.5 && background > c.background {
		c.background = background
		c.capacity = max(c.capacity, 2*c.admitted.from(0))
	}
}

// learnBackground notices when refusing nearly every call leaves the delay as
// it was. Other work then causes it, and refusing calls gains nothing.
func (c *queueControl) learnBackground(t tick) {
	delay, tr := t.queue.seconds(), &c.trial
	admitted, refused := c.admitted.from(0), c.refused.from(0)
	// Calls that are being refused may hide that the other work has ended.
	share := refused / (refused + admitted + minRate)
	c.background *= math.Exp(-t.elapsed * min(1, 8*share))
	if delay < c.background+t.target || tr.rate == 0 {
		*tr = trial{rate: admitted}
		return
	}
	tr.elapsed += t.elapsed
	tr.area += delay * t.elapsed
	tr.calls += (t.admitted.from(0) + t.finished) / 2
	tr.others += (float64(t.queue.Runnable) - 2*t.running) * t.elapsed
	if tr.elapsed < max(standTargets*t.target, 2*delay) {
		return
	}
	mean := tr.area / tr.elapsed
	if starved := tr.others > 0 && refused < stormPerProc*c.procs && tr.calls/tr.elapsed < tr.rate/4; !starved {
		mean = 0
	}
	// Half as much again covers the swings about the mean.
	if background := 1.5 * mean; math.Abs(mean-tr.previous) < mean/4 && background < maxBackground {
		c.background = background
		// What finished at the onset was all that came, not all that could.
		c.capacity = max(c.capacity, 2*min(tr.rate, admitted+refused))
	}
	*tr = trial{rate: tr.rate, previous: mean}
}
