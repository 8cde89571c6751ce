package weir

import (
	"context"
	"errors"
	"time"

	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/meter"
)

// These bound the keys that one call may draw on under one rule. In a store each
// costs time that all other calls wait for.
const (
	maxValues        = 100
	maxClusterValues = 8
)

// prepareCharges lists what each limit is to be asked.
func (c *call) prepareCharges(opts []CallOption) error {
	c.limits.Begin(c.Now)
	c.findPauses()
	c.limits.Patient = c.patient
	for i := range c.plan.limits {
		s := &c.plan.limits[i]
		switch {
		case !s.joins && !c.several:
			var value string
			if o := lastOption(opts, s.param); o != nil {
				value = o.value
			}
			c.limits.Add(&s.limit, i, value, s.pick(opts), c.cost)
		case !c.several:
			var values keyValues
			c.limits.AddValues(&s.limit, i, values.read(s.keyNames(), opts), s.pick(opts), c.cost)
		default:
			fits := addCharges(&c.limits, &s.limit, i, s.keyOption(opts), s.pick(opts), c.cost)
			if !fits {
				return c.refuse(s, "", BlockError{Never: true})
			}
		}
	}
	return nil
}

// findPauses lets the limits find the call's pause, which the fast path seldom needs.
func (c *call) findPauses() {
	c.limits.Resource, c.limits.Pauses = c.Resource, &c.plan.node.pauses
}

// addCharges charges a rule once for each value of its param. It reports false if
// there are too many.
func addCharges(to *limit.Call, b *limit.Bound, rule int, param CallOption, pick limit.Pick, cost int64) bool {
	switch param.kind {
	case optionTooMany:
		return b.Shadow
	case optionParam:
		to.Add(b, rule, param.value, pick, cost)
		return true
	}
	values, most := distinct(*param.values), maxValues
	if b.Remote {
		most = maxClusterValues
	}
	for _, value := range values[:min(len(values), most)] {
		to.Add(b, rule, value, pick, cost)
	}
	return len(values) <= most || b.Shadow
}

// takeLimits charges the flow and hotspot rules, and does any waiting. When it
// returns an error, nothing stays charged.
func (c *call) takeLimits(ctx context.Context) error {
	refusal, err := c.limits.Admit(ctx, &c.plan.node.usual, c.noWait)
	c.Now = c.limits.Now
	switch {
	case errors.Is(err, limit.ErrLifted):
		return errStale
	case err != nil:
		c.plan.node.abandoned.Inc(&c.Stripe)
		return err
	case refusal.Charge != nil:
		return c.refuseLimit(refusal)
	}
	if c.limits.Slept {
		if err := c.recheck(); err != nil {
			c.limits.Refund()
			return err
		}
	}
	counted := -1 // a rule has a charge for each of a param's values
	for i := range c.limits.Charges {
		if ch := &c.limits.Charges[i]; ch.Bound.Shadow && !ch.Held && ch.Rule != counted {
			s := &c.plan.limits[ch.Rule]
			c.shadow(s, s.def.form.Text(&ch.Key))
			counted = ch.Rule
		}
	}
	return nil
}

func (c *call) refuseLimit(r limit.Refusal) error {
	s := &c.plan.limits[r.Charge.Rule]
	var value string
	if r.Charge.Bound.HasKeys {
		value = s.def.form.Text(&r.Charge.Key)
	}
	return c.countRefusal(s, value, limitError(r, s.quota, c.Now))
}

// limitError returns a refusal that still lacks its names.
func limitError(r limit.Refusal, quota *quotaSource, now int64) *BlockError {
	ch := r.Charge
	e := &BlockError{Never: r.RetryAfter == meter.Never, quota: quota, key: ch.Key.Hash()}
	if !e.Never {
		e.RetryAfter = time.Duration(r.RetryAfter)
	}
	switch {
	case r.Unavailable:
		e.class, e.quota = ClassUnavailable, nil
	case ch.Bound.Remote, ch.Bound.Keyed.Table != nil && (e.Never || !ch.Asked):
		// A hash finds neither a key in a store nor the plan of one that was never added.
		e.quota = &quotaSource{known: ch.Bound.Limiter.Quota(ch, now)}
	}
	return e
}

const (
	// A wait of under this fraction of a call's own time is not why it ran out of time.
	negligibleWait = 10
	// A call that was cut short is taken to have needed this many times as long.
	cutShortFactor = 2
)

// noteDuration learns how long the calls of a resource that can make them wait take.
// It reports whether this one ran out of time after it had spent some in the queue.
func (c *call) noteDuration(outcome Outcome) (cutShort bool) {
	if c.LongLived || outcome == Success && c.weight == 0 {
		return false
	}
	c.ReadEnd()
	if outcome == Success {
		c.plan.node.usual.Add(c.Latency())
		return false
	}
	deadline, timed := c.ctx.Deadline()
	if !timed || time.Until(deadline) > 0 || c.limits.Queued <= c.Latency()/negligibleWait {
		return false
	}
	// If the dependency hangs, this soon leaves no call time to wait. Those that go at
	// once then have their whole deadline, and their failures count.
	c.plan.node.usual.Add(cutShortFactor * c.Latency())
	return true
}
