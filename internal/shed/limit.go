package shed

import "math"

const (
	// minSamples make a window, and maxSamples end one however noisy it is.
	minSamples = 10
	maxSamples = 600
	// limitedSamples make a window under a limit. Calls in one queue have much
	// the same latency, so a few of them overstate the precision.
	limitedSamples = 32
	// precision is the standard error to aim for, as a share of the latency.
	precision = 1.0 / 12
	// confidence is the number of standard errors that counts as proof.
	confidence = 3

	// slackCalls may always wait, however long each takes.
	slackCalls = 6
	// onsetAllowances is the queue, in allowances, at which limiting begins.
	onsetAllowances = 4
	minLimit        = 2
	// blindGaps covers calls that take this many times as long as the quickest.
	blindGaps = 3

	// dipShare is how much each step of a dip takes away.
	dipShare = 0.4
	// Dips cost at most dipBudget of the throughput, and lie restRounds apart,
	// unless stubbornRounds of lowering the limit leave latency high.
	dipBudget      = 0.01
	restRounds     = 20
	stubbornRounds = 3
)

// limitControl finds one resource's concurrency limit. Times are in seconds.
//
// There is no limit until calls pile up and latency keeps rising while
// throughput does not. A dependency that is slowing down can look the same, so
// the first limit only stops the growth, and a dip then settles the question:
// behind a queue, fewer calls in flight are faster. A surge is dipped at once.
// From then on the limit moves to hold latency one allowance above the baseline
// that the dip found.
//
// Steps are sized by throughput times latency, not by the number in flight,
// so open streams do not change them.
type limitControl struct {
	limit    float64 // 0 is none
	baseline float64 // the mean latency with no queue
	latency  float64 // that of the last window
	variance float64 // of latency, as a few samples can miss the rare slow call
	// settle is how long the last change takes to show in finished calls.
	settle float64
	// before is the throughput before a rise, and blind how much of the rise to ignore.
	before, blind float64

	rise rise
	dip  dip
}

// rise follows a stretch in which there is no limit and latency is above the
// baseline.
type rise struct {
	elapsed float64
	// The mark is the window against which later ones are held.
	latency, uncertainty, current float64
	// finished and since count from the start of the mark.
	finished, since float64
}

// dip lowers the limit until latency stops falling.
type dip struct {
	proven bool    // whether any cut has met a queue
	rest   float64 // the time until the next dip
	over   int     // rounds in a row with latency well above the goal

	// During a dip.
	expect     float64 // the latency under which the last cut has met a queue
	least      float64 // latency
	throughput float64 // the most seen; it is kept until the next dip
	lost       float64 // seconds of that throughput
}

// ready reports whether the window holds enough to act on.
func (c *limitControl) ready(w *window) bool {
	share := 1.0
	if c.surging(w) {
		// Every call that is admitted meanwhile will be late.
		share = 0.5
	}
	if w.samples < share*minSamples || w.elapsed < share*w.target/2 {
		return false
	}
	if c.limit == 0 {
		// Longer windows see a slow rise through the noise.
		return w.elapsed >= min(c.rise.elapsed/4, 4*c.latency)
	}
	latency := w.latency()
	tolerance := precision * latency
	if c.dip.expect == 0 && c.dip.rest > 0 {
		// Far below the goal, a rough figure is enough to raise the limit.
		tolerance = max(tolerance, (c.goal(w)-latency)/confidence)
	}
	if c.dip.expect > 0 && w.samples >= maxSamples/4 && w.throughput() < c.dip.throughput*(1-dipShare/2) {
		// Precision is not worth idling the dependency for.
		tolerance = math.Inf(1)
	}
	return w.samples >= limitedSamples && w.elapsed >= latency*w.skew() && (w.samples >= maxSamples || c.uncertainty(w) < tolerance*tolerance)
}

// surging reports whether, with no limit, calls come twice as fast as they finish
// and take about as long as each other, as behind one queue.
func (c *limitControl) surging(w *window) bool {
	return c.limit == 0 && w.current > 2*w.inFlight() && w.skew() < 1.05
}

// uncertainty is the square of the standard error of the window's latency.
func (c *limitControl) uncertainty(w *window) float64 {
	return max(c.variance, w.variance()) / w.samples
}

// goal is the latency to hold: the baseline, and an allowance for a queue.
func (c *limitControl) goal(w *window) float64 { return c.goalAt(w.target, w.throughput()) }

func (c *limitControl) goalAt(target, throughput float64) float64 {
	return c.baseline + max(target, c.baseline/2, slackCalls/throughput)
}

func (c *limitControl) step(w *window) {
	c.latency = w.latency()
	c.variance += (w.variance() - c.variance) * w.samples / (w.samples + 5*minSamples)
	before := c.limit
	switch {
	case c.limit == 0:
		c.watch(w)
	case c.dip.expect > 0:
		c.deepen(w)
	case !w.pressed:
		c.lift()
	default:
		c.hold(w)
	}
	c.settle = 0
	if c.limit > 0 {
		backlog := max(0, w.current-w.inFlight(), c.limit-max(before, w.current)) / w.throughput()
		c.settle = 1.25 * (c.latency + backlog) * w.skew()
	}
}

func (c *limitControl) lift() { c.limit, c.rise, c.dip = 0, rise{}, dip{} }

func (c *limitControl) watch(w *window) {
	if c.baseline == 0 {
		c.baseline = c.latency
	}
	r, surging := &c.rise, c.surging(w)
	if c.latency <= c.baseline+max(w.target, c.baseline)/4 {
		c.baseline = min(c.baseline, c.baseline+(c.latency-c.baseline)/8)
		*r, c.before = rise{}, w.throughput()
		return
	}
	straddles := r.elapsed == 0
	r.elapsed += w.elapsed
	if straddles {
		c.blind = 0
		if w.throughput() < c.before/3 {
			// Calls paused, as when a dependency turns slow. The quickest of the slow
			// ones finish first, which looks like a slope until the rest have too.
			c.blind = blindGaps * min(w.elapsed, w.longest)
		}
	}
	if straddles && !surging || r.elapsed < c.blind {
		// Part of the first window may have come before the rise, so a step would look like a slope.
		return
	}
	gaining := r.since > 0 && w.finished > r.finished/r.since*w.elapsed*(1.05+1.5/math.Sqrt(min(w.finished, r.finished)))
	if r.since == 0 || gaining {
		*r = rise{r.elapsed, c.latency, c.uncertainty(w), w.current, w.finished, w.elapsed}
		return
	}
	r.finished += w.finished
	r.since += w.elapsed

	throughput, allowance := r.finished/r.since, c.goal(w)-c.baseline
	stderr := math.Sqrt(c.uncertainty(w) + r.uncertainty)
	slower := c.latency-r.latency > max(w.target/4, confidence*stderr)
	piling := w.current-r.current > max(allowance*throughput/2, 2*math.Sqrt(r.current))
	// Calls in one queue take about as long. Scattered ones need more evidence,
	// as slow calls are also the last to finish when traffic has just begun.
	proven := w.skew() < 1.1 || r.finished >= 8*minSamples
	// Calls that time out all take as long, and cap the pile.
	failing := w.failed > w.samples/2
	// What a call that begins now would wait.
	wait := c.latency - c.baseline + (w.current-w.inFlight())/throughput
	switch {
	case (slower && piling && proven || failing) && wait > onsetAllowances*allowance:
		c.limit = max(minLimit, w.inFlight())
		if surging && !failing {
			// Only a queue grows this fast, so begin the dip at the goal.
			c.dip = dip{least: c.latency, throughput: throughput, expect: c.latency * (1 - dipShare/2)}
			c.limit = max(minLimit, min(c.limit*(1-dipShare), throughput*(c.baseline+allowance)))
		}
	case !slower && r.since > max(linger, 10*c.latency):
		c.baseline, *r = c.latency, rise{}
	}
}

func (c *limitControl) hold(w *window) {
	d, goal := &c.dip, c.goal(w)
	if d.rest -= c.settle + w.elapsed; w.throughput() > 2*d.throughput {
		// The dependency has sped up, so the baseline is out of date.
		d.rest = 0
	}
	if d.over++; c.latency < 1.25*goal {
		d.over = 0
	}
	// A dip says nothing unless the limit is what holds the calls back.
	binding := w.inFlight() > 0.8*c.limit
	if binding && (d.rest <= 0 || d.over > stubbornRounds) {
		*d = dip{proven: d.proven, least: c.latency, throughput: w.throughput()}
		c.cut(w)
		return
	}
	// By Little's law this many calls make the difference. Half of it damps
	// noise, unless there is no queue to be careful of.
	change := w.throughput() * (goal - c.latency)
	if c.latency > c.baseline+(goal-c.baseline)/4 {
		change /= 2
	}
	// A limit far above what is in use would not bind when it is next needed.
	ceiling := w.inFlight() + w.throughput()*onsetAllowances*(goal-c.baseline)
	c.limit = max(minLimit, c.limit/2, min(c.limit+change, max(c.limit, ceiling)))
}

// cut takes away a share of the calls in flight. If latency is all queue it
// falls by the same share, and if none of it is it stays.
func (c *limitControl) cut(w *window) {
	share := dipShare
	if c.dip.proven && c.latency > onsetAllowances*c.goal(w) {
		share = 1 - 1.0/onsetAllowances
	}
	c.dip.expect = c.latency * (1 - share/2)
	c.limit = max(minLimit, c.limit*(1-share)*0.8, min(c.limit, w.inFlight())-share*w.throughput()*c.latency)
}

func (c *limitControl) deepen(w *window) {
	d := &c.dip
	d.least, d.throughput = min(d.least, c.latency), max(d.throughput, w.throughput())
	round, lost := c.settle+w.elapsed, 1-w.throughput()/d.throughput
	d.lost += lost * round
	// A cut lowers either latency or throughput. Both are noisy, so the dip
	// goes on until the throughput has plainly gone.
	queued := c.latency < d.expect
	d.proven = d.proven || queued
	if c.limit > minLimit && (lost < dipShare/2 || queued && lost < dipShare*3/4) {
		c.cut(w)
		return
	}
	if !d.proven {
		// The dependency is only slower, and a limit gains nothing.
		c.baseline = c.latency
		c.lift()
		return
	}
	rest := max(d.lost/dipBudget, restRounds*round)
	if d.least > 1.5*c.baseline+w.target {
		// A baseline that is too high would let a queue stand, so check it soon.
		rest = 2 * round
	}
	c.baseline = d.least
	// Keep the part of the limit that streams hold.
	c.limit = max(0, c.limit-w.throughput()*c.latency) + d.throughput*c.goalAt(w.target, d.throughput)
	*d = dip{proven: true, rest: rest, throughput: d.throughput}
}
