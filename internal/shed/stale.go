package shed

import "math"

// stale returns the number of levels whose calls have waited too long.
func (c *queueControl) stale(t tick) int {
	if float64(t.queue.Runnable) <= slackPerProc*c.procs {
		return 0
	}
	waited := t.queue.Waiting.Seconds() - c.background
	if last := t.queue.Delay.Seconds(); last > 2*c.goal(t.target) {
		// The calls behind a probe that was this late are late too.
		waited = t.queue.seconds() - c.background
	}
	if t.sinceRefusal < linger {
		// Patience grows as overload fades, so that a hiccup does not revive it.
		waited -= max(0, t.sinceRefusal-linger/2) / 3
	}
	allowed := c.allowed(t.target)
	// When calls wait long for something else, refusals now would idle the CPU
	// later. Leave more to the rate.
	waited -= min(max(0, c.lagOutOfLine()-max(allowed, t.target)), deepTargets*t.target)
	if c.piling(t, allowed) {
		waited = max(waited, 0) + goalTargets*allowed
	}
	for l := critical; l >= 0; l-- {
		admitted, refused := c.admitted.from(l), c.refused.from(l)
		switch {
		case l == critical && admitted+refused < c.capacity/2:
			// These alone cannot be the cause.
		case admitted >= 0.9*c.admitted.from(0):
			if waited >= c.patience(t.target, l) {
				return l + 1
			}
		case l < critical && waited > deepTargets*allowed:
			// Lower levels have room to give, so this one waits longer.
			return l + 1
		}
	}
	return 0
}

// patience is the wait to allow the calls of a level and above. The greater their
// excess, the shorter the line that keeps the CPU busy. With hardly any, chance
// lines must pass, or the refusals that they cause would keep shedding going.
func (c *queueControl) patience(target float64, level int) float64 {
	allowed := c.allowed(target)
	scarcity := math.Sqrt((c.admitted.from(level) + minRate) / (c.refused.from(level) + minRate))
	return min(allowed*max(scarcity/2, 1.0/3), goalTargets*allowed)
}

// piling reports whether admitted calls are piling up in the line. A call that
// is preempted goes through it again, so the probe understates its wait.
func (c *queueControl) piling(t tick, allowed float64) bool {
	if allowed > t.target {
		// Calls are long, and the scheduler slices each many times.
		return min(t.running, float64(t.queue.Runnable)) > 3*slackPerProc*c.procs
	}
	// Calls are short, but the collector may be interrupting them. Chance piles
	// are common too, so only a large excess is worth refusing them for.
	return c.lag() < t.target && t.running > 1.25*c.least+c.procs/2 && c.refused.from(0) > c.admitted.from(0)/2
}
