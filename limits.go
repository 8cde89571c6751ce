package weir

import (
	"context"
	"slices"
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/meter"
)

// These bound the keys that one call may draw on under one rule. In a store each
// costs a round trip, and enough of them would use up the call's timeout, after
// which its rules decide as in an outage.
const (
	maxValues        = 100
	maxClusterValues = 8
)

// prepareCharges fills in what each limit is to be asked.
func (c *call) prepareCharges(ctx context.Context, opts []CallOption) error {
	limits := c.plan.limits
	if len(limits) > len(c.charges) {
		c.growCharges(len(limits))
	}
	for i := range limits {
		s, ch := &limits[i], &c.charges[i]
		ch.Begin(c.cost)
		if s.perCall {
			ch.Cost = 1
		}
		if s.param == "" {
			continue
		}
		ch.Key.Value = paramOf(ctx, opts, s.param)
		if s.limitBy != "" {
			ch.Key.Plan = paramOf(ctx, opts, s.limitBy)
		}
		s.hashKey(ch)
	}
	if c.several {
		return c.spread(opts)
	}
	return nil
}

func (c *call) growCharges(n int) { c.charges = slices.Repeat([]limit.Charge{{Budget: &c.budget}}, n) }

func (s *step) hashKey(ch *limit.Charge) {
	if s.keyed.Table != nil {
		s.keyed.Table.HashKey(&ch.Key, s.keyed.Scope)
	}
}

// spread gives the call a plan of its own, in which a hotspot rule stands once
// for each value. Waits, refunds and settling then work as for any other rules.
func (c *call) spread(opts []CallOption) error {
	p, charges := *c.plan, []limit.Charge(nil)
	p.limits = nil
	for i := range c.plan.limits {
		s, key := &c.plan.limits[i], c.charges[i].Key
		if plans := findValues(opts, s.limitBy); plans != nil {
			key.Plan = plans[0]
		}
		values := []string{key.Value}
		if several := findValues(opts, s.param); several != nil {
			// In one order, so that two calls cannot each wait for the other's slot.
			values = distinct(several)
		}
		most := maxValues
		if s.def.limit.Cluster != "" {
			most = maxClusterValues
		}
		if len(values) > most && !s.shadow {
			return c.refuse(s, "", BlockError{Never: true})
		}
		for n, value := range values[:min(len(values), most)] {
			key.Value = value
			p.limits, charges = append(p.limits, *s), append(charges, limit.Charge{Key: key, Cost: c.charges[i].Cost, Budget: &c.budget})
			s.hashKey(&charges[len(charges)-1])
			if n > 0 && i < c.plan.slotsAt {
				p.slotsAt++
			}
			if n > 0 && i < c.plan.shadowsAt {
				p.shadowsAt++
			}
		}
	}
	if charges != nil {
		c.plan, c.charges = &p, append(charges, limit.Charge{Budget: &c.budget}) // the fast path counts on two
	}
	return nil
}

// takeLimits charges the flow and hotspot rules, and does any waiting. When it
// returns an error, nothing stays charged.
func (c *call) takeLimits(ctx context.Context) error {
	p := c.plan
	var maxWait int64
	if p.mayWait && !c.noWait {
		maxWait = c.guard.clock.Patience(ctx, c.Now, int64(flow.MaxWait))
	}
	// Look before charging. A charge that is given back a moment later can
	// still have turned another caller away.
	for i := 1; i < p.shadowsAt; i++ {
		var wait int64
		s, ch := &p.limits[i], &c.charges[i]
		if s.plain != nil {
			wait = s.plain.Delay(c.Now, ch.Cost)
		} else if !c.skips(i) {
			wait = s.limiter.Delay(ch, c.Now)
		}
		if wait > min(maxWait, s.maxWait) {
			return c.refuseLimit(i, wait, maxWait, false)
		}
	}
	due := c.Now
	for i := range p.slotsAt {
		var wait int64
		s, ch := &p.limits[i], &c.charges[i]
		switch {
		case s.plain != nil:
			ch.Grant = s.plain.Take(c.Now, ch.Cost, min(maxWait, s.maxWait))
			wait, ch.Held = ch.Grant.Wait, ch.Grant.OK()
		case s.skipMissing && ch.Key.Value == "":
			continue
		case s.keyed.Table != nil:
			ch.Grant = s.keyed.Table.Take(&ch.Key, c.Now, ch.Cost, min(maxWait, s.maxWait))
			wait, ch.Held = ch.Grant.Wait, ch.Grant.OK()
		default:
			wait, _ = c.take(ctx, i, maxWait)
		}
		if !ch.Held {
			return c.turnAway(ctx, i, wait, maxWait)
		}
		ch.Due = c.Now + wait
		due = max(due, ch.Due)
	}
	if due > c.Now || p.slotsAt < len(p.limits) {
		return c.waitAndTakeRest(ctx, due, maxWait)
	}
	return nil
}

func (c *call) skips(i int) bool { return c.plan.limits[i].skipMissing && c.charges[i].Key.Value == "" }

func (c *call) take(ctx context.Context, i int, maxWait int64) (wait int64, ok bool) {
	if c.skips(i) {
		return 0, true
	}
	s, ch := &c.plan.limits[i], &c.charges[i]
	wait, ch.Held = s.limiter.Take(ctx, ch, c.Now, min(maxWait, s.maxWait))
	if ch.FromStore || ch.Queue {
		c.Now = c.guard.clock.Now()
	}
	return wait, ch.Held
}

// turnAway ends a call that the ith limit did not admit.
func (c *call) turnAway(ctx context.Context, i int, wait, maxWait int64) error {
	if ch := &c.charges[i]; ch.FromStore || ch.Queue {
		if err := ctx.Err(); err != nil {
			return c.abandon(err)
		}
	}
	c.refund()
	if c.charges[i].FromStore {
		wait = c.longestInStore(ctx, i, wait)
	}
	return c.refuseLimit(i, wait, maxWait, true)
}

func (c *call) abandon(err error) error {
	c.refund()
	c.plan.node.abandoned.Inc(&c.Stripe)
	return err
}

// refuseLimit names the first rule that refuses, with the longest wait of all.
func (c *call) refuseLimit(refused int, wait, maxWait int64, taken bool) error {
	p := c.plan
	first, longest := refused, p.limits[refused].retryAfter(wait)
	for i := range p.shadowsAt {
		if i == refused || c.skips(i) {
			continue
		}
		s := &p.limits[i]
		wait := s.limiter.Delay(&c.charges[i], c.Now)
		longest = max(longest, s.retryAfter(wait))
		if !taken && wait > min(maxWait, s.maxWait) && s.precedes(&p.limits[first], i < first) {
			first = i
		}
	}
	s, ch := &p.limits[first], &c.charges[first]
	if !taken {
		s.limiter.Observe(ch, c.Now)
	}
	quota := s.quota
	// A hash finds neither a key in a store nor the plan of one that was never added.
	if ch.FromStore {
		quota = &quotaSource{known: ch.Usage}
	} else if s.plain == nil && (s.keyed.Table == nil || longest == meter.Never) {
		quota = &quotaSource{known: s.limiter.Quota(ch, c.Now)}
	}
	refusal := BlockError{Never: longest == meter.Never, quota: quota, key: ch.Key.Hash()}
	if !refusal.Never {
		refusal.RetryAfter = time.Duration(longest)
	}
	return c.refuse(s, ch.Key.Value, refusal)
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
		if ch := &c.charges[i]; ch.Held {
			// Others may have spent what refilled since the call read the clock.
			c.correct(i, c.guard.clock.Now(), -ch.Cost)
		}
	}
}

func (c *call) releaseSlots(now int64) {
	for i := range c.plan.limits {
		switch s, ch := &c.plan.limits[i], &c.charges[i]; {
		case !s.holdsSlot || !ch.Held:
		case s.plain != nil:
			s.plain.Release()
		case s.keyed.Table != nil:
			s.keyed.Table.Release(&ch.Key)
		default:
			c.correct(i, now, -1)
		}
	}
}

func (c *call) correct(i int, now, amount int64) {
	if ch := &c.charges[i]; ch.Held && amount != 0 {
		ch.Held, ch.Settling = false, c.settled && !c.plan.limits[i].holdsSlot
		ch.Since = c.began
		c.plan.limits[i].limiter.Correct(ch, now, amount)
	}
}

// longestInStore returns the longest wait of the ith limit, which the store has
// refused, and of the cluster rates after it, which have not been asked.
func (c *call) longestInStore(ctx context.Context, i int, wait int64) int64 {
	for i++; i < c.plan.slotsAt && wait != meter.Never; i++ {
		if l, ok := c.plan.limits[i].limiter.(limit.Cluster); ok && !c.skips(i) {
			wait = max(wait, l.DelayInStore(ctx, &c.charges[i], c.Now))
		}
	}
	return wait
}
