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
)

// onset follows a queue that may prove to stand.
type onset struct {
	begun             bool
	elapsed, finished float64
	admitted          byLevel
	// arrived is the length of the line once a burst would have come whole.
	arrived float64
}

// overloaded tells a standing queue from a burst.
func (c *queueControl) overloaded(t tick) bool {
	delay := t.queue.seconds()
	excess := delay - c.background
	c.sinceCrowd += t.elapsed
	if t.queue.Runnable >= max(1, min(crowdPerProc*t.queue.Procs, maxCrowd)) {
		c.sinceCrowd = 0
	}
	o := &c.onset
	if standing := excess >= t.target/2 && c.sinceCrowd <= delay; !standing || !o.begun {
		// The time before this reading does not count: the process may have been paused.
		*o = onset{begun: standing}
		return false
	}
	o.elapsed += t.elapsed
	o.finished += t.finished
	for l, n := range t.admitted {
		o.admitted[l] += n
	}
	if c.foreseen(t) {
		return true
	}
	if o.admitted.mixed() {
		// Calls that matter more are in the line, and would pay for the doubt.
		return o.elapsed >= urgentTargets*t.target && excess >= deepTargets*t.target
	}
	shrinking := t.queue.Waiting < t.queue.Delay*3/4
	return o.elapsed >= standTargets*t.target && excess >= deepTargets*t.target &&
		(!shrinking || excess >= hopelessTargets*t.target)
}

// foreseen judges the line by how long it will take at the rate that calls
// finish. The probe would learn that only by waiting it out.
func (c *queueControl) foreseen(t tick) bool {
	o, line := &c.onset, float64(t.queue.Runnable)
	if o.elapsed < t.target || o.arrived == 0 {
		o.arrived = line
	}
	if o.elapsed < 2*t.target || o.finished < 2*crowdPerProc {
		return false
	}
	excess := line*o.elapsed/o.finished - c.background
	growing := line-o.arrived > o.finished/2
	return excess >= hopelessTargets*t.target || growing && excess >= growingTargets*t.target
}

func (c *queueControl) begin() {
	o := c.onset
	// The CPU was busy throughout, so what finished is what it can do. Long
	// calls that share it finish late, hence the floor.
	c.capacity = max(o.finished, o.admitted.from(0)/3, 1) / o.elapsed
	for l, n := range o.admitted {
		c.admitted[l] = n / o.elapsed
	}
	c.pacing, c.onset = true, onset{}
}
