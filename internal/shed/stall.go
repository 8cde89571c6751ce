package shed

import "time"

const (
	// stallTime without one success, at the least, is a hang.
	stallTime = time.Second
	// drainPause is how long a pile may fail to shrink, once calls succeed again,
	// before it is taken to have drained as far as it will.
	drainPause = 100 * time.Millisecond
)

// stallControl caps the calls that pile up behind dependencies that answer nothing.
// Those give no latency to measure, and nothing to tell them apart by, so all share
// one cap. The zero value is ready.
type stallControl struct {
	slots *slots
	// regrouped is whether resources have come or gone since they were last published.
	regrouped bool
	// Once calls succeed again, the pile drains before more are let in. It began
	// to at drainingSince, and was last seen to fall, to least, at fellAt.
	drainingSince, fellAt int64
	least                 float64
}

func (r *resource) stalled() bool { return r.gate.slots[stallSlots].Load() != nil }

// hung reports whether a resource that used to answer has stopped.
func (r *resource) hung(t *tick) bool {
	return r.inFlight > 0 && r.trusted() && silent(t, r.servedAt, r.baseline)
}

func (c *stallControl) step(resources []*resource, t *tick) {
	var hung, recovering usage
	var longest int64
	for _, r := range resources {
		switch {
		case r.hung(t):
			hung.add(r)
			longest = max(longest, t.now-r.servedAt)
		case r.stalled():
			recovering.add(r)
		}
	}
	if c.slots == nil {
		if hung.inFlight < harmfulPile || longest < int64(stallTime) {
			return
		}
		c.slots = &slots{cause: CauseStall, admitted: t.now}
	}
	draining := c.draining(recovering.inFlight, t)
	limit, total := float64(harmfulPile), hung
	if draining {
		limit, total.inFlight = 0, hung.inFlight+recovering.inFlight
	}
	c.slots.inFlight.Store(int64(total.inFlight))
	c.slots.update(t.elapsed, total, allotment{limit: limit, scoutAfter: int64(scoutPeriod)})
	for _, r := range resources {
		was := r.stalled()
		switch {
		case r.hung(t):
			r.gate.setSlots(stallSlots, c.slots)
		case !draining:
			r.gate.setSlots(stallSlots, nil)
		}
		c.regrouped = c.regrouped || was != r.stalled()
	}
	if c.regrouped && c.slots.episode.change.Load() == nil {
		c.slots.publish(c.slots.under(stallSlots, resources))
		c.regrouped = false
	}
	if total.inFlight == 0 {
		*c = stallControl{}
	}
}

// draining reports whether the pile of the resources that answer again is still going down.
func (c *stallControl) draining(pile float64, t *tick) bool {
	if pile <= slackCalls {
		c.drainingSince = 0
		return false
	}
	if c.drainingSince == 0 {
		c.drainingSince, c.least = t.now, pile+1
	}
	if pile < c.least {
		c.least, c.fellAt = pile, t.now
	}
	return t.now-c.fellAt < int64(drainPause) && t.now-c.drainingSince < int64(stallTime)
}
