package shed

// These times are multiples of the target delay.
const (
	// A queue is overload once it has stood for standTargets, is deepTargets
	// long and is not shrinking. A burst fails the first or the last.
	standTargets = 7
	deepTargets  = 3
	// urgentTargets is enough to stand when priorities differ.
	urgentTargets = 5
	// A queue this long need not stand, if it is still growing.
	growingTargets = 6
	// A queue this long is overload whatever its trend.
	hopelessTargets = 15
)

const (
	// crowdPerProc waiting goroutines make a queue, where fewer are only a
	// few long computations. The netpoller hands over 128 at a time, so a
	// large machine must not ask for more than maxCrowd.
	crowdPerProc = 8
	maxCrowd     = 64
	// A probe that has waited less than shrinkingShare of the last one's delay shows a queue that shrinks.
	shrinkingShare = 0.75
	// leastFinishedShare of the calls admitted in an onset are taken as the capacity,
	// as long calls that share the CPU finish late.
	leastFinishedShare = 1.0 / 3
)

// onset follows a queue that may prove to stand.
type onset struct {
	begun             bool
	elapsed, finished float64
	admitted          float64
	levels            levelSet
	// arrived is the length of the run queue once a burst would have come whole.
	arrived float64
}

// overloaded tells a standing queue from a burst.
func (c *runQueueControl) overloaded(t *tick) bool {
	delay := t.queue.seconds()
	excess := delay - c.background
	c.sinceCrowd += t.elapsed
	if t.queue.Runnable >= max(1, min(crowdPerProc*t.queue.Procs, maxCrowd)) {
		c.sinceCrowd = 0
	}
	o := &c.onset
	stands := excess >= t.target/2 && c.sinceCrowd <= delay
	if !stands || !o.begun {
		// The time before this reading does not count: the process may have been paused.
		*o = onset{begun: stands}
		return false
	}
	o.elapsed += t.elapsed
	o.finished += t.finished
	o.admitted += t.traffic.admittedCalls
	o.levels |= t.levels
	if c.foreseen(t) {
		return true
	}
	if o.levels.mixed() {
		// Calls that matter more are in the run queue, and would pay for the doubt.
		return o.elapsed >= urgentTargets*t.target && excess >= deepTargets*t.target
	}
	shrinking := t.queue.Waiting.Seconds() < shrinkingShare*t.queue.Delay.Seconds()
	return o.elapsed >= standTargets*t.target && excess >= deepTargets*t.target &&
		(!shrinking || excess >= hopelessTargets*t.target)
}

// foreseen judges the run queue by how long it will take at the rate that calls
// finish. The probe would learn that only by waiting it out.
func (c *runQueueControl) foreseen(t *tick) bool {
	o, length := &c.onset, float64(t.queue.Runnable)
	if o.elapsed < t.target || o.arrived == 0 {
		o.arrived = length
	}
	if o.elapsed < 2*t.target || o.finished < 2*crowdPerProc {
		return false
	}
	excess := length*o.elapsed/o.finished - c.background
	growing := length-o.arrived > o.finished/2
	return excess >= hopelessTargets*t.target || growing && excess >= growingTargets*t.target
}

func (c *runQueueControl) begin(t *tick) {
	o := c.onset
	// The CPU was busy throughout, so what finished is what it can do.
	c.capacity = max(t.meanWork*max(o.finished, leastFinishedShare*o.admitted), 1) / o.elapsed
	c.rates = traffic{admitted: t.meanWork * o.admitted / o.elapsed, admittedCalls: o.admitted / o.elapsed}
	c.pacing, c.onset = true, onset{}
}
