package shed

import "math"

const (
	// standingDelays is how many more allowed delays each unit of standing may wait.
	standingDelays = 3
	// leastDelayShare of the allowed delay keeps the CPU busy, however great the excess of calls.
	leastDelayShare = 0.5
	// earlyShare of the lowest standing by fairness is refused before the rest.
	earlyShare = 0.6
	// fadeRate is how fast the wait that is allowed grows as overload fades.
	fadeRate = 1.0 / 3
	// Long calls are piling up past longPile times the slack, and short ones past
	// shortPile times their fewest.
	longPile  = 3
	shortPile = 1.25
)

// staleBar returns the standing up to which calls have waited too long, if any have.
func (c *runQueueControl) staleBar(t *tick) (bar standing, stale bool) {
	if float64(t.queue.Runnable) <= slackPerProc*c.procs {
		return 0, false
	}
	allowed := c.allowed(t.target)
	waited, most := c.waited(t, allowed), c.maxQueueDelay(allowed)
	if waited < most {
		// Calls that stand well below the rest go first. Chance alone moves a standing a little.
		return min(overserved*earlyShare, outranked*(1-max(0, waited)/most)), true
	}
	bar = (waited - most) / (standingDelays * allowed)
	if c.rates.favored < c.capacity/2 {
		// The favored calls alone cannot be the cause.
		return min(bar, underserved), true
	}
	return min(bar, idle), true
}

// waited is how long the calls that reach the guard now have queued, less what is not their doing.
func (c *runQueueControl) waited(t *tick, allowed float64) float64 {
	waited := t.queue.Waiting.Seconds() - c.background
	if t.queue.Delay.Seconds() > 2*c.goal(t.target) {
		// The calls behind a probe that was this late are late too.
		waited = t.queue.seconds() - c.background
	}
	if t.sinceRefusal < linger {
		// A hiccup must not revive an overload that is fading.
		waited -= fadeRate * max(0, t.sinceRefusal-linger/2)
	}
	// When calls wait long for something else, refusals now would idle the CPU
	// later. Leave more to the rate.
	waited -= clamp(c.lagOutOfQueue()-max(allowed, t.target), 0, deepTargets*t.target)
	if c.piling(t, allowed) {
		return max(waited, 0) + goalTargets*allowed
	}
	return waited
}

// maxQueueDelay is the wait to allow a call. The greater the excess of calls, the
// shorter the queue that keeps the CPU busy. With hardly any, chance queues must
// pass, or the refusals that they cause would keep shedding going.
func (c *runQueueControl) maxQueueDelay(allowed float64) float64 {
	scarcity := math.Sqrt((c.rates.admitted + minRate) / (c.rates.refused + minRate))
	return allowed * clamp(scarcity/2, leastDelayShare, goalTargets)
}

// piling reports whether admitted calls are piling up in the run queue. A call that
// is preempted goes through it again, so the probe understates its wait.
func (c *runQueueControl) piling(t *tick, allowed float64) bool {
	if allowed > t.target {
		// Calls are long, and the scheduler slices each many times.
		return min(t.running, float64(t.queue.Runnable)) > longPile*slackPerProc*c.procs
	}
	// Calls are short, but the collector may be interrupting them. Chance piles
	// are common too, so only a large excess is worth refusing them for.
	return c.lag() < t.target && t.running > shortPile*c.least+c.procs/2 && c.rates.refused > c.rates.admitted/2
}
