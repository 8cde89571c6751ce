package weir

import (
	"context"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/meter"
)

// takeLimits charges the flow and hotspot rules, and does any waiting. When it
// returns an error, nothing stays charged.
func (c *call) takeLimits(ctx context.Context) error {
	p := c.plan
	var patience int64
	if p.mayWait && !c.noWait {
		patience = c.guard.clock.Patience(ctx, c.now, int64(flow.MaxWait))
	}
	// Look before charging. A charge that is given back a moment later can
	// still have turned another caller away.
	for i := 1; i < p.shadowsAt; i++ {
		var wait int64
		s, ch := &p.limits[i], &c.charges[i]
		if s.plain != nil {
			wait = s.plain.Delay(c.now, ch.cost)
		} else if !c.skips(i) {
			wait = s.limiter.delay(ch, c.now)
		}
		if wait > min(patience, s.maxWait) {
			return c.refuseLimit(i, wait, patience, false)
		}
	}
	due := c.now
	for i := range p.slotsAt {
		var wait int64
		s, ch := &p.limits[i], &c.charges[i]
		switch {
		case s.plain != nil:
			ch.grant = s.plain.Take(c.now, ch.cost, min(patience, s.maxWait))
			wait, ch.held = ch.grant.Wait, ch.grant.OK()
		case s.skipMissing && ch.key.Value == "":
			continue
		case s.keyed.table != nil:
			ch.grant = s.keyed.table.Take(&ch.key, c.now, ch.cost, min(patience, s.maxWait))
			wait, ch.held = ch.grant.Wait, ch.grant.OK()
		default:
			wait, _ = c.take(ctx, i, patience)
		}
		if !ch.held {
			return c.turnAway(ctx, i, wait, patience)
		}
		ch.due = c.now + wait
		due = max(due, ch.due)
	}
	if due > c.now || p.slotsAt < len(p.limits) {
		return c.waitAndTakeRest(ctx, due, patience)
	}
	return nil
}

func (c *call) skips(i int) bool { return c.plan.limits[i].skipMissing && c.charges[i].key.Value == "" }

func (c *call) take(ctx context.Context, i int, patience int64) (wait int64, ok bool) {
	if c.skips(i) {
		return 0, true
	}
	s, ch := &c.plan.limits[i], &c.charges[i]
	wait, ch.held = s.limiter.take(ctx, ch, c.now, min(patience, s.maxWait))
	if ch.fromStore || ch.queue {
		c.now = c.guard.clock.Now()
	}
	return wait, ch.held
}

// turnAway ends a call that the ith limit did not admit.
func (c *call) turnAway(ctx context.Context, i int, wait, patience int64) error {
	if ch := &c.charges[i]; ch.fromStore || ch.queue {
		if err := ctx.Err(); err != nil {
			return c.abandon(err)
		}
	}
	c.refund()
	if c.charges[i].fromStore {
		wait = c.longestInStore(ctx, i, wait)
	}
	return c.refuseLimit(i, wait, patience, true)
}

func (c *call) abandon(err error) error {
	c.refund()
	c.plan.node.abandoned.Inc(&c.stripe)
	return err
}

// refuseLimit names the first rule that refuses, with the longest wait of all.
func (c *call) refuseLimit(refused int, wait, patience int64, taken bool) error {
	p := c.plan
	first, longest := refused, p.limits[refused].retryAfter(wait)
	for i := range p.shadowsAt {
		if i == refused || c.skips(i) {
			continue
		}
		s := &p.limits[i]
		wait := s.limiter.delay(&c.charges[i], c.now)
		longest = max(longest, s.retryAfter(wait))
		if !taken && wait > min(patience, s.maxWait) && s.precedes(&p.limits[first], i < first) {
			first = i
		}
	}
	s, ch := &p.limits[first], &c.charges[first]
	if !taken {
		s.limiter.observe(ch, c.now)
	}
	quota := &s.quota
	// A hash finds neither a key in a store nor the plan of one that was never added.
	if ch.fromStore {
		quota = &quotaSource{known: ch.usage}
	} else if s.plain == nil && (s.keyed.table == nil || longest == meter.Never) {
		quota = &quotaSource{known: s.limiter.quota(ch, c.now)}
	}
	return c.refuseKey(s, ch.key.Value, longest, quota, ch.key.Hash())
}

func (s *step) retryAfter(wait int64) int64 {
	if wait != meter.Never && s.holdsSlot {
		return 0
	}
	return wait
}

// precedes puts hotspot rules before flow rules, though slots are taken last.
func (s *step) precedes(other *step, earlier bool) bool {
	if s.def.reason != other.def.reason {
		return s.def.reason == ReasonHotspot
	}
	return earlier
}

// refund gives back all that the call was charged.
func (c *call) refund() {
	for i := range c.plan.limits {
		if ch := &c.charges[i]; ch.held {
			// Others may have spent what refilled since the call read the clock.
			c.correct(i, c.guard.clock.Now(), -ch.cost)
		}
	}
}

func (c *call) releaseSlots(now int64) {
	for i := range c.plan.limits {
		switch s, ch := &c.plan.limits[i], &c.charges[i]; {
		case !s.holdsSlot || !ch.held:
		case s.plain != nil:
			s.plain.Release()
		case s.keyed.table != nil:
			s.keyed.table.Release(&ch.key)
		default:
			c.correct(i, now, -1)
		}
	}
}

func (c *call) correct(i int, now, amount int64) {
	if ch := &c.charges[i]; ch.held && amount != 0 {
		ch.held, ch.settling = false, c.settled && !c.plan.limits[i].holdsSlot
		ch.since = c.began
		c.plan.limits[i].limiter.correct(ch, now, amount)
	}
}
