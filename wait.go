package weir

import (
	"context"
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/meter"
)

// waitForRates sleeps until due. A rule that can wait, and whose turn would come
// sooner, is given its charge back and asked again afterwards. Otherwise the
// calls that a slower rule holds back would all leave at once, past its limit. A
// rule with a longer period keeps its charge, as the wait matters little to it.
func (c *call) waitForRates(ctx context.Context, due int64) error {
	rates := c.plan.limits[:c.plan.slotsAt]
	for due > c.Now {
		var period time.Duration // of the rule that is waited for
		for i := range rates {
			if ch := &c.charges[i]; ch.Held && ch.Due == due {
				period = max(period, rates[i].def.limit.Per)
			}
		}
		for i := range rates {
			s, ch := &rates[i], &c.charges[i]
			ch.Deferred = ch.Held && s.maxWait > 0 && s.def.limit.Per <= period && ch.Due != 0 && ch.Due < due
			if ch.Deferred {
				c.correct(i, c.Now, -ch.Cost)
			}
			ch.Due = 0
		}
		err := clock.Sleep(ctx, time.Duration(due-c.Now))
		c.Now = c.guard.clock.Now()
		if err != nil {
			return c.abandon(err)
		}
		maxWait := c.guard.clock.Patience(ctx, c.Now, int64(flow.MaxWait))
		for i := range rates {
			if ch := &c.charges[i]; ch.Deferred {
				wait, ok := c.take(ctx, i, maxWait)
				if !ok {
					return c.turnAway(ctx, i, wait, maxWait)
				}
				ch.Due = c.Now + wait
				due = max(due, ch.Due)
			}
		}
	}
	return nil
}

// waitAndTakeRest sleeps until the rates are due, and then takes the
// concurrency slots and the shadow limits.
func (c *call) waitAndTakeRest(ctx context.Context, due, maxWait int64) error {
	p := c.plan
	waited := due > c.Now
	if waited {
		c.cancelStaleChecks()
		if err := c.waitForRates(ctx, due); err != nil {
			return err
		}
	}
	for i := p.slotsAt; i < p.shadowsAt; i++ {
		wait, ok := c.take(ctx, i, 0)
		if !ok && wait != meter.Never && maxWait > 0 && p.limits[i].maxWait > 0 {
			c.cancelStaleChecks()
			waited, c.charges[i].Queue = true, true
			// No one knows how long the queue takes, so the context ends the wait.
			wait, ok = c.take(ctx, i, int64(flow.MaxWait))
		}
		if !ok {
			return c.turnAway(ctx, i, wait, maxWait)
		}
	}
	if waited {
		if err := ctx.Err(); err != nil {
			return c.abandon(err)
		}
		if err := c.recheck(); err != nil {
			c.refund()
			return err
		}
	}
	var counted *definition // a rule stands once for each of a param's values
	for i := p.shadowsAt; i < len(p.limits); i++ {
		s, wouldWait := &p.limits[i], maxWait
		if s.holdsSlot {
			wouldWait = 0
		}
		if _, ok := c.take(ctx, i, wouldWait); !ok && s.def != counted {
			c.shadow(s, c.charges[i].Key.Value)
			counted = s.def
		}
	}
	return nil
}
