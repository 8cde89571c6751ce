package shed

import (
	"math"
	"slices"
)

const (
	// A window lasts windowTargets, and at least two turnovers.
	windowTargets = 12
	// lloydSteps are enough for two means on a line to settle.
	lloydSteps = 4
)

// lag is a member's delay, window by window. The zero value is unknown.
type lag struct {
	// window holds the delays of its calls in this one, and delay is their mean in the last that had any.
	window moments
	delay  float64
	// sorted is whether it has had such a window, and behind whether that put it in the slower cluster.
	sorted, behind bool
}

// splitClusters finds two queues in one group, when each member has too few calls to show which it is
// in. The delays of one window sort the members in two. Chance alone makes some of many members
// slow, so the slower cluster leaves only if the calls of the next window bear that out.
func (g *grouping) splitClusters(d *dependency, t *tick) {
	if seconds(t.now-d.sortedAt) < max(windowTargets*t.target, 2*d.control.turnover()) {
		return
	}
	var ahead, behind moments
	for _, r := range d.members {
		switch {
		case r.lag.behind:
			behind.merge(r.lag.window)
		case r.lag.sorted:
			ahead.merge(r.lag.window)
		}
	}
	d.sortMembers(t)
	allowance := d.control.allowance
	apart := behind.mean()-gainErrors*behind.stderr() > slowRatio*max(allowance, ahead.mean()+ahead.stderr())
	if !apart || min(ahead.count, behind.count) < trustedSamples {
		return
	}
	for _, r := range d.members {
		if r.dependency == d && r.lag.behind && r.lag.delay > 2*max(allowance, ahead.mean()) {
			g.overflow(r, t)
		}
	}
	d.members = slices.DeleteFunc(d.members, func(r *resource) bool { return r.dependency != d })
}

// sortMembers ends a window. It is k-means with two clusters, on the logarithms of the delays.
func (d *dependency) sortMembers(t *tick) {
	d.sortedAt = t.now
	allowance := d.control.allowance
	for _, r := range d.members {
		r.lag.endWindow(seconds(t.now-r.movedAt)-r.baseline, allowance)
	}
	threshold := math.Log(2 * allowance)
	for range lloydSteps {
		var ahead, behind moments
		for _, r := range d.members {
			delay := math.Log(max(r.lag.delay, allowance))
			r.lag.behind = r.lag.sorted && delay > threshold
			switch {
			case r.lag.behind:
				behind.add(delay)
			case r.lag.sorted:
				ahead.add(delay)
			}
		}
		threshold = (ahead.mean() + behind.mean()) / 2
		if ahead.count == 0 || behind.count == 0 {
			// One cluster has all, so the next step cuts it at its mean.
			threshold *= 2
		}
	}
}

// endWindow is given the delay of the calls that have yet to end, which counts if it is the longer.
func (l *lag) endWindow(open, allowance float64) {
	if l.window.count > 0 {
		l.delay, l.sorted = l.window.mean(), true
	}
	if open > max(l.delay, allowance) {
		l.delay, l.sorted = open, true
	}
	l.window = moments{}
}
