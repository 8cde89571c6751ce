package throttle

import "time"

const (
	// headroom is how much more is sent than is served. The excess fails, and shows
	// when the dependency can take more.
	headroom = 1.18
	// A dependency that serves nothing still gets minShare of the calls, and at least
	// one in each maxSilence, to show when it is back.
	minShare   = 0.015
	maxSilence = int64(500 * time.Millisecond)

	// Success ratios, as shares of the baseline. Headroom alone gives 1/1.18, or 0.85.
	// Above roomRatio the dependency has room. Below lowRatio it is failing more than
	// headroom explains, and below downRatio it counts as down.
	roomRatio = 0.93
	lowRatio  = 0.78
	downRatio = 0.1

	// If sending less has raised the ratio by helpedGain, load is a cause. That other
	// failures remain beside it then takes helpedWindow to believe.
	helpedGain   = 1.4
	helpedWindow = 4 * minWindow
	// What was learned is tested again after this long, as the faults may have changed.
	retestAfter = int64(time.Minute)

	// firstGrowth is what the share gains in its first tick of room. The gain is
	// multiplied by speedUp with each tick, or by queueSpeedUp if the dependency queues.
	firstGrowth  = 0.01
	maxGrowth    = 1
	speedUp      = 2
	queueSpeedUp = 1.35
	// A run of successes shows room if it is minStreak longer than headroom allows for.
	minStreak = 3
)

// controller sets the share of calls to send. The zero value sends them all.
type controller struct {
	throttling bool
	share      float64
	since      int64 // when throttling last began or ended
	lastSent   int64
	heldBack   int64 // when the share was last below 1

	history history
	window  sample

	// unrelated is the share of calls that fail whatever the load: 1 - baseline.
	unrelated float64
	worst     float64 // the least ratio since throttling began
	lowSince  int64   // when the ratio turned low, or 0
	low       sample  // the calls since the share had time to follow
	lowFor    int64   // the time that they span

	growth        float64
	streak, known float64 // successes in a row, and those in the second before them
	wasDown       bool
	revival       sample // the calls since it was last down
	queue         queueWatch
	probe         probe
}

func (c *controller) baseline() float64 { return 1 - c.unrelated }

// shareOf returns the share of one priority's calls to send.
func (c *controller) shareOf(class int) float64 {
	all, higher := c.window.offeredFrom(0), c.window.offeredFrom(class+1)
	if all == 0 {
		return c.share
	}
	return min(1, max(0, (c.share*all-higher)/max(1, c.window.byPriority[class])))
}

func (c *controller) starved(now int64) bool { return now-c.lastSent >= maxSilence }

func (c *controller) heard(succeeded bool) {
	if succeeded {
		c.streak++
	} else {
		c.streak, c.known = 0, c.window.succeeded
	}
}

func (c *controller) tick(last sample, now int64) {
	c.window = c.history.add(last, now)
	w, stale := c.window, now-c.since >= retestAfter
	switch {
	case !c.throttling:
		if stale {
			c.unrelated = 0
		}
		if last.succeeded < last.ended && w.surelyBelow(lowRatio*c.baseline()) {
			c.throttling, c.since, c.lastSent, c.heldBack = true, now, now, now
			c.share, c.growth, c.streak, c.worst = 1, 0, 0, 1
			c.queue, c.probe, c.wasDown = queueWatch{}, probe{}, false
			c.lowSince, c.low, c.lowFor = now-c.history.timeBelow(roomRatio*c.baseline()), sample{}, 0
			c.steer(last, now)
		}
	case w.ended+w.offered == 0: // there is nothing left to go by
		c.release(0, now)
	case w.ended == 0:
	case stale && w.ratio() >= downRatio && !c.queue.seen():
		c.release(0, now)
	case c.probe.running():
		if c.probe.tick(last, now) {
			c.release(max(c.unrelated, 1-c.probe.during.leastRatio()), now)
		}
	case !c.queue.seen() && c.probe.begin(w, c.baseline(), now):
		c.share, c.lowSince = min(1, c.share*probeGain), 0
	case c.sendingLessIsNoHelp(last, now):
		c.release(1-c.low.leastRatio(), now)
	default:
		c.steer(last, now)
	}
}

// release sends every call again, and judges afresh.
func (c *controller) release(unrelated float64, now int64) {
	c.throttling, c.unrelated, c.since, c.history = false, unrelated, now, c.history[:0]
}

func (c *controller) sendingLessIsNoHelp(last sample, now int64) bool {
	w := c.window
	c.worst = min(c.worst, w.ratio())
	if w.ratio() >= c.baseline()/headroom || w.ratio() < downRatio {
		c.lowSince = 0
		return false
	}
	if c.lowSince == 0 {
		c.lowSince, c.low, c.lowFor = now, sample{}, 0
	}
	// After a fall in capacity the share takes a window to follow, and the calls that
	// were sent meanwhile take their latency to end.
	if c.low.ended > 0 || now-c.lowSince > c.history.span(now)+w.slowest {
		c.low.add(last)
		c.lowFor += tick
	}
	needed := minWindow
	if c.low.ratio() > helpedGain*c.worst {
		needed = helpedWindow
	}
	return c.lowFor >= needed && c.low.succeeded >= minSuccesses && c.low.surelyBelow(lowRatio*c.baseline())
}

func (c *controller) steer(last sample, now int64) {
	w := c.window
	reviving := c.reviving(last)
	switch {
	case c.queue.stands(last, now):
		c.share, c.growth = min(c.share, c.queue.drainShare()), 0
	case reviving || c.streak > headroom*c.known+minStreak || w.ratio() >= roomRatio*c.baseline():
		if last.ended > 0 {
			c.grow(reviving)
		}
	case last.succeeded < last.ended:
		c.share, c.growth = headroom*w.served()/c.baseline(), 0
	}
	c.share = min(1, max(minShare, c.share))
	// Calls stay timed for a window after the last refusal, as a queue takes time to show.
	if c.share < 1 || c.growth == 0 {
		c.heldBack = now
	} else if now-c.heldBack > minWindow {
		c.throttling, c.since = false, now
	}
}

// reviving reports whether a dependency that was down serves most of its calls again.
func (c *controller) reviving(last sample) bool {
	if c.window.ratio() < downRatio && last.succeeded == 0 && last.ended > 0 {
		c.wasDown, c.revival = true, sample{}
	} else if c.wasDown {
		c.revival.add(last)
		c.wasDown = !c.revival.surelyBelow(probeRatio)
	}
	return c.wasDown && c.revival.succeeded > minStreak
}

func (c *controller) grow(reviving bool) {
	factor := float64(speedUp)
	if c.queue.seen() {
		factor = queueSpeedUp
	}
	c.growth = min(maxGrowth, max(firstGrowth, factor*c.growth))
	switch {
	case c.queue.seen():
		c.share = max(c.share*(1+c.growth), c.queue.drainShare())
	case reviving: // there is no knee to near with care
		c.share = (1 + maxGrowth) * max(c.share, c.window.ended/max(1, c.window.offered))
	default:
		c.share *= 1 + c.growth
	}
}
