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
	// slackPerProc calls may always wait, however long each takes. With fewer,
	// chance alone would idle the processors.
	slackPerProc = 2
	// idleHorizon is the time, in seconds, in which idling doubles the capacity.
	idleHorizon = 0.25
	// longestLag bounds what one call adds to the lag.
	longestLag = time.Second
)

// queueControl turns readings of the scheduler's queue into a pace, once the
// queue proves to stand. It then acts in two ways.
//
// It refuses calls that have waited too long. That needs no model and never
// idles the CPU, but it cannot see work that a handler does after a wait of
// its own. So a proportional-integral loop also sets a rate.
//
// Times are in seconds and rates in calls a second.
type queueControl struct {
	pacing bool
	procs  float64
	// background is the delay to expect even when calls are refused.
	background float64
	// admitted and refused are recent rates.
	admitted, refused byLevel

	// Before pacing.
	onset      onset
	sinceCrowd float64

	// While pacing.
	capacity float64 // the rate that holds the delay steady
	// finished and held are recent rates of calls, and of the time spent in them.
	finished, held float64
	least          float64 // the fewest admitted calls in flight of late
	empty          float64 // how long there has been no queue
	idle           idling
	trial          trial
	gaps           gaps
	passes         passes
}

// watching reports whether the controller needs calls counted.
func (c *queueControl) watching() bool { return c.pacing || c.onset.begun }

func (c *queueControl) step(t tick) pace {
	delay := t.queue.seconds()
	if delay < c.background/3 {
		c.background *= math.Exp(-t.elapsed / (drainGoals * c.background))
	}
	if t.queue.Procs > 0 {
		c.procs = float64(t.queue.Procs)
	}
	switch {
	case !c.pacing && c.overloaded(t):
		c.begin()
	case !c.pacing:
		return pace{}
	case t.sinceRefusal > linger && delay < c.goal(t.target)/goalTargets && !c.piling(t, c.allowed(t.target)):
		*c = queueControl{procs: c.procs, background: c.background}
		return pace{}
	default:
		c.learnCapacity(t)
		c.learnFromIdling(t)
		c.learnPasses(t)
		c.learnBackground(t)
		c.learnFromGaps(t)
	}
	goal := c.goal(t.target)
	return pace{
		cause:    CauseQueue,
		rate:     c.capacity * max(0.05, 1+(goal-delay)/c.drain(goal)),
		reserved: c.capacity / 2,
		burst:    (c.background + 2*c.allowed(t.target)) * c.capacity,
		stale:    c.stale(t),
	}
}

// allowed is the delay that calls may add to the background.
func (c *queueControl) allowed(target float64) float64 {
	return max(target*min(1, freePasses/c.passCount()), slackPerProc*c.procs/c.capacity)
}

func (c *queueControl) goal(target float64) float64 {
	return c.background + max(goalTargets*c.allowed(target), target)
}

// lag is the mean latency of calls, and so the longest that an admission can
// take to show in the queue.
func (c *queueControl) lag() float64 { return c.held / (c.finished + minRate) }

// drain is the time in which to remove excess delay. A loop that acts faster
// than its lag oscillates.
func (c *queueControl) drain(goal float64) float64 { return max(drainGoals*goal, 2*c.lag()) }

func (c *queueControl) learnCapacity(t tick) {
	goal, delay := c.goal(t.target), t.queue.seconds()
	drain := c.drain(goal)
	elapsed := min(t.elapsed, drain)
	c.finished += (t.finished - c.finished*elapsed) / drain
	c.held += (t.held - c.held*elapsed) / drain
	for l := range levels {
		c.admitted[l] += (t.admitted[l] - c.admitted[l]*elapsed) / drain
		c.refused[l] += (t.refused[l] - c.refused[l]*elapsed) / drain
	}
	c.least = min(t.running, c.least+(t.running-c.least)*elapsed/drain)

	// An integral time of four drain times damps the loop critically.
	growth := max(-1, (goal-delay)/drain) / (4 * drain)
	if delay < goal/4 {
		// An empty queue does not say how much is to spare, so search ever faster.
		c.empty += elapsed
		growth += min(c.empty/drain, 4) / (4 * drain)
	} else {
		c.empty = 0
	}
	if t.running == 0 && t.admitted.from(0) == 0 {
		// No admitted call is to blame for this delay.
		growth = max(0, growth)
	}
	// A rate far above what is in use would not bind when it is next needed.
	if growth < 0 || c.capacity < 1.5*c.admitted.from(0) {
		c.capacity = max(minRate, c.capacity*math.Exp(growth*elapsed))
	}
}

// idling follows a stretch with no queue, in which most processors have no call.
type idling struct{ elapsed, offered float64 }

// learnFromIdling raises a capacity that was learned from far costlier calls. The
// loop would do so only at the pace of those.
func (c *queueControl) learnFromIdling(t tick) {
	i := &c.idle
	i.elapsed += t.elapsed
	i.offered += t.admitted.from(0) + t.refused.from(0)
	switch {
	case t.queue.seconds() > t.target/4 || t.running >= c.procs/2:
		*i = idling{}
	case i.elapsed > idleHorizon:
		c.capacity = max(c.capacity, min(2*c.capacity, i.offered/i.elapsed))
		*i = idling{}
	}
}
