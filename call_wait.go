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
	for due > c.now {
		var period time.Duration // of the rule that is waited for
		for i := range rates {
			if ch := &c.charges[i]; ch.held && ch.due == due {
				period = max(period, rates[i].def.limit.Per)
			}
		}
		for i := range rates {
			s, ch := &rates[i], &c.charges[i]
			if ch.deferred = ch.held && s.maxWait > 0 && s.def.limit.Per <= period && ch.due != 0 && ch.due < due; ch.deferred {
				c.correct(i, c.now, -ch.cost)
			}
			ch.due = 0
		}
		err := clock.Sleep(ctx, time.Duration(due-c.now))
		if c.now = c.guard.clock.Now(); err != nil {
			return c.abandon(err)
		}
		patience := c.guard.clock.Patience(ctx, c.now, int64(flow.MaxWait))
		for i := range rates {
			if ch := &c.charges[i]; ch.deferred {
				wait, ok := c.take(ctx, i, patience)
				if !ok {
					return c.turnAway(ctx, i, wait, patience)
				}
				ch.due = c.now + wait
				due = max(due, ch.due)
			}
		}
	}
	return nil
}

// waitAndTakeRest sleeps until the rates are due, and then takes the
// concurrency slots and the shadow limits.
func (c *call) waitAndTakeRest(ctx context.Context, due, patience int64) error {
	p := c.plan
	waited := due > c.now
	if waited {
		c.releaseHealth()
		if err := c.waitForRates(ctx, due); err != nil {
			return err
		}
	}
	for i := p.slotsAt; i < p.shadowsAt; i++ {
		wait, ok := c.take(ctx, i, 0)
		if !ok && wait != meter.Never && patience > 0 && p.limits[i].maxWait > 0 {
			c.releaseHealth()
			waited, c.charges[i].queue = true, true
			// No one knows how long the line takes, so the context ends the wait.
			wait, ok = c.take(ctx, i, int64(flow.MaxWait))
		}
		if !ok {
			return c.turnAway(ctx, i, wait, patience)
		}
	}
	if waited {
		if err := ctx.Err(); err != nil {
			return c.abandon(err)
		}
		c.rechecking = true
		err := c.checkHealth(ctx)
		if c.rechecking = false; err != nil {
			c.refund()
			return err
		}
	}
	var counted *definition // a rule stands once for each of a param's values
	for i := p.shadowsAt; i < len(p.limits); i++ {
		s, wouldWait := &p.limits[i], patience
		if s.holdsSlot {
			wouldWait = 0
		}
		if _, ok := c.take(ctx, i, wouldWait); !ok && s.def != counted {
			c.shadow(s, c.charges[i].key.Value)
			counted = s.def
		}
	}
	return nil
}
