package shed

import (
	"math"
	"time"
)

const (
	// goalTargets is the delay that the rate holds, in target delays. It is above
	// 1 so that the rate binds only where refusing stale calls is not enough.
	goalTargets = 1.5
	// drainGoals is the time, in goals, in which to remove excess delay.
	drainGoals = 4
	// integralDrains is the loop's integral time, in drain times. Four damp it critically.
	integralDrains = 4
	// leastRateShare of the capacity is admitted however long the queue.
	leastRateShare = 0.05
	// unusedCapacity is how far the capacity may grow past what is admitted. Any
	// further, and the rate would not bind when it is next needed.
	unusedCapacity = 1.5
	// emptyShare of the delay that is aimed at counts as no queue.
	emptyShare = 0.25
	// slackPerProc calls may always wait, however long each takes. With fewer,
	// chance alone would idle the processors.
	slackPerProc = 2
	// idleHorizon is the time, in seconds, in which idling doubles the capacity.
	idleHorizon = 0.25
	// longestLag bounds what one call adds to the lag.
	longestLag = time.Second
)

// runQueueControl turns readings of the scheduler's run queue into a pace, once
// the queue proves to stand. It then acts in two ways.
//
// Like CoDel, it refuses calls that have waited too long. That needs no model and
// never idles the CPU, but it cannot see work that a handler does after a wait of
// its own. So a proportional-integral loop also sets a rate, as PIE does.
//
// Times are in seconds, and rates in the work of typical calls a second.
type runQueueControl struct {
	pacing bool
	procs  float64
	// background is the delay to expect even when calls are refused.
	background float64
	rates      traffic

	// Before pacing.
	onset      onset
	sinceCrowd float64

	// While pacing.
	capacity float64 // the rate that holds the delay steady
	// finished and held are recent rates of work, and of the time spent in it.
	finished, held float64
	least          float64 // the fewest admitted calls in flight of late
	empty          float64 // how long there has been no queue
	idle           idling
	trial          trial
	gaps           gaps
	visits         visits
}

// watching reports whether the controller needs calls counted.
func (c *runQueueControl) watching() bool { return c.pacing || c.onset.begun }

func (c *runQueueControl) step(t *tick) pace {
	delay := t.queue.seconds()
	c.forgetBackground(t)
	if t.queue.Procs > 0 {
		c.procs = float64(t.queue.Procs)
	}
	switch {
	case !c.pacing && c.overloaded(t):
		c.begin(t)
	case !c.pacing:
		return pace{}
	case t.sinceRefusal > linger && delay < c.goal(t.target)/goalTargets && !c.piling(t, c.allowed(t.target)):
		*c = runQueueControl{procs: c.procs, background: c.background}
		return pace{}
	default:
		c.learnCapacity(t)
		c.learnFromIdling(t)
		c.learnVisits(t)
		c.learnBackground(t)
		c.learnFromGaps(t)
	}
	goal := c.goal(t.target)
	p := pace{
		cause:    CauseQueue,
		rate:     c.capacity * max(leastRateShare, 1+(goal-delay)/c.drain(goal)),
		reserved: c.capacity / 2,
		burst:    (c.background + 2*c.allowed(t.target)) * c.capacity,
	}
	p.bar, p.stale = c.staleBar(t)
	return p
}

// allowed is the delay that calls may add to the background.
func (c *runQueueControl) allowed(target float64) float64 {
	return max(target*min(1, freeVisits/c.visitCount()), slackPerProc*c.procs/c.capacity)
}

func (c *runQueueControl) goal(target float64) float64 {
	return c.background + max(goalTargets*c.allowed(target), target)
}

// lag is the mean latency of calls, and so the longest that an admission can
// take to show in the queue.
func (c *runQueueControl) lag() float64 { return c.held / (c.finished + minRate) }

// drain is the time in which to remove excess delay. A loop that acts faster
// than its lag oscillates.
func (c *runQueueControl) drain(goal float64) float64 { return max(drainGoals*goal, 2*c.lag()) }

func (c *runQueueControl) learnCapacity(t *tick) {
	goal, delay := c.goal(t.target), t.queue.seconds()
	drain := c.drain(goal)
	elapsed := min(t.elapsed, drain)
	c.finished += (t.finishedWork - c.finished*elapsed) / drain
	c.held += (t.heldWork - c.held*elapsed) / drain
	c.rates.follow(t.traffic, elapsed, drain)
	c.least = min(t.running, c.least+(t.running-c.least)*elapsed/drain)

	growth := max(-1, (goal-delay)/drain) / (integralDrains * drain)
	if delay < emptyShare*goal {
		// An empty queue does not say how much is to spare, so search ever faster.
		c.empty += elapsed
		growth += min(c.empty/drain, integralDrains) / (integralDrains * drain)
	} else {
		c.empty = 0
	}
	if t.running == 0 && t.traffic.admitted == 0 {
		// No admitted call is to blame for this delay.
		growth = max(0, growth)
	}
	if growth < 0 || c.capacity < unusedCapacity*c.rates.admitted {
		c.capacity = max(minRate, c.capacity*math.Exp(growth*elapsed))
	}
}

// idling follows a stretch with no queue, in which most processors have no call.
type idling struct{ elapsed, offered float64 }

// learnFromIdling raises a capacity that was learned from far costlier calls. The
// loop would do so only at the pace of those.
func (c *runQueueControl) learnFromIdling(t *tick) {
	i := &c.idle
	i.elapsed += t.elapsed
	i.offered += t.traffic.admitted + t.traffic.refused
	switch {
	case t.queue.seconds() > emptyShare*t.target || t.running >= c.procs/2:
		*i = idling{}
	case i.elapsed > idleHorizon:
		c.capacity = max(c.capacity, min(2*c.capacity, i.offered/i.elapsed))
		*i = idling{}
	}
}
