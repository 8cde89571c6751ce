package shed

import "cmp"

const (
	// A round holds from leastSamples to mostSamples, as precision needs. Calls
	// in one queue have much the same latency, so fewer would overstate it.
	leastSamples = 24
	mostSamples  = 600
	// longestRound, in latencies, ends one however few calls it has.
	longestRound = 12
	// precision is the standard error to aim for, as a share of the latency.
	precision = 1.0 / 12
	// mostSkew bounds how much longer than the mean scattered calls are taken to last.
	mostSkew = 4
	// The latency is that of a timeout if someTimeouts of the calls fail late, or
	// before a queue is proven, when that may be their normal end, if mostTimeouts do.
	someTimeouts = 0.2
	mostTimeouts = 0.9
)

// round sums the calls that finished in a while. Times are in seconds. The zero value is empty.
type round struct {
	// delay is how much longer than their baselines they took.
	delay, latency moments
	// failed counts those that failed after a long wait.
	failed float64
	// quickest is the least latency, and record the least that their resources have ever had.
	quickest, record float64

	elapsed float64
	// finished counts the calls that were not timed too, and work sums their baselines.
	finished, work float64
	refused        float64
	// pile integrates the calls in flight.
	pile float64
}

func (r *round) count(u *usage, elapsed float64) {
	r.elapsed += elapsed
	r.finished += u.finished
	r.refused += u.refused
	r.work += u.work
	r.pile += u.slotted * elapsed
}

func (r *round) add(of *past, delay float64, failed bool) {
	latency := of.baseline + delay
	r.delay.add(delay)
	r.latency.add(latency)
	r.failed += oneIf(failed)
	r.quickest, r.record = min(cmp.Or(r.quickest, latency), latency), min(cmp.Or(r.record, of.quickest), of.quickest)
}

// leastWait is what even its quickest call has gained, as over BBR's least round trip.
func (r *round) leastWait() float64 { return max(0, r.quickest-r.record) }

func (r *round) done() *capacity {
	return &capacity{r.elapsed, max(r.finished, r.delay.count), max(r.work, leastWork)}
}

// moving is the calls in flight that the throughput and the latency account for, by Little's law.
func (r *round) moving() float64 { return r.done().throughput() * r.latency.mean() }

func (r *round) inFlight() float64 { return r.pile / r.elapsed }
func (r *round) baseline() float64 { return r.latency.mean() - r.delay.mean() }

// meanTarget is the mean delay to aim at. A queue that serves calls out of order, as
// that of database/sql does, or that most calls pass by for a cache, makes some wait several times as long.
func (r *round) meanTarget(target float64) float64 {
	mean := max(r.latency.mean(), target/mostSkew)
	return target / min(mostSkew, 1+r.delay.variance()/(mean*mean))
}

// load is the calls offered for each that finished.
func (r *round) load() float64 { return 1 + r.refused/max(1, r.finished) }

// skew is how much longer than the mean the calls are that fill the slots.
func (r *round) skew() float64 {
	mean := max(r.latency.mean(), leastWork)
	return min(mostSkew, 1+r.latency.variance()/(mean*mean))
}

// scatter is the variance of the delay over the square of the latency.
func (r *round) scatter() float64 {
	mean := max(r.latency.mean(), leastWork)
	return r.delay.variance() / (mean * mean)
}

// precise reports whether its latency is known well enough, given the least scatter
// to assume, as a few samples can miss the rare slow call.
func (r *round) precise(target, scatter float64) bool {
	latency := r.latency.mean()
	if r.delay.count < min(leastSamples, max(epochSamples, turnovers*r.moving())) || r.elapsed < max(target, latency*r.skew()) {
		return false
	}
	tolerance := precision * latency
	return r.delay.count >= mostSamples || r.elapsed > longestRound*max(latency, target) ||
		max(scatter*latency*latency, r.delay.variance())/r.delay.count < tolerance*tolerance
}

// mostDelay is the mean delay, or that by Little's law if that is more. After
// a change, the calls that have ended are the quick ones.
func (r *round) mostDelay() float64 {
	return max(r.delay.mean(), (r.pile-r.work)/max(1, r.finished)-precision*r.baseline())
}
