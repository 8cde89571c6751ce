package weir

import (
	"context"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/meter"
)

// fastPath serves the commonest plans by far: at most one adaptive rule, one
// breaker, one hotspot rule and one flow rule, all local, and none that waits.
// Going straight to them saves a fifth of the call. Any other plan takes the slow
// path, which would give these calls the same answers. The zero value serves none.
type fastPath struct {
	serves  bool
	plain   *meter.Limiter // the last limit
	keyed   *step          // the first limit
	gate    *check.Gate    // the first check
	breaker *check.Breaker // the last check
}

// fastSteps is the most checks, and the most limits, that a fast path has.
const fastSteps = 2

func (p *plan) findFastPath() fastPath {
	f := fastPath{serves: true}
	for i := range p.checks {
		gate, isGate := p.checks[i].check.(*check.Gate)
		breaker, isBreaker := p.checks[i].check.(*check.Breaker)
		switch {
		case isGate && i == 0:
			f.gate = gate
		case isBreaker && i == len(p.checks)-1:
			f.breaker = breaker
		default:
			return fastPath{}
		}
	}
	for i := range p.limits {
		switch s := &p.limits[i]; {
		case s.shadow || s.maxWait > 0:
			return fastPath{}
		case s.keyed.Table != nil && s.limitBy == "" && i == 0:
			f.keyed = s
		case s.plain != nil && i == len(p.limits)-1:
			f.plain = s.plain
		default:
			return fastPath{}
		}
	}
	return f
}

// admitFast is admit for a plan that has a fast path.
func (c *call) admitFast(ctx context.Context, f *fastPath, opts []CallOption) error {
	ch, s := &c.charges[0], f.keyed
	ch.Begin(1)
	if len(opts) > 0 && !c.readFast(s, opts) || s != nil && (ch.Key.Value == "" || !s.watch.seen.Load()) {
		return c.admit(ctx, opts)
	}
	if f.breaker != nil && !f.breaker.TryAdmit(&c.Call, &c.tickets[len(c.plan.checks)-1]) ||
		f.gate != nil && !f.gate.TryAdmit(&c.Call, &c.tickets[0]) {
		c.cancelChecks()
		return c.admit(ctx, opts)
	}
	c.cost = 1
	switch {
	case s == nil && f.plain == nil:
		return nil
	case s == nil:
		ch.Grant = f.plain.Take(c.Now, 1, 0)
	case f.plain == nil:
		s.keyed.Table.HashKey(&ch.Key, s.keyed.Scope)
		ch.Grant = s.keyed.Table.Take(&ch.Key, c.Now, 1, 0)
	default:
		return c.takeBoth(ctx, f)
	}
	ch.Held = ch.Grant.OK()
	if ch.Held {
		return nil
	}
	return c.refuseLimit(0, ch.Grant.Wait, 0, true)
}

// takeBoth is takeLimits for a hotspot rule and a flow rule.
func (c *call) takeBoth(ctx context.Context, f *fastPath) error {
	keyed, first, second := &f.keyed.keyed, &c.charges[0], &c.charges[1]
	keyed.Table.HashKey(&first.Key, keyed.Scope)
	second.Begin(1)
	if wait := f.plain.Delay(c.Now, 1); wait > 0 {
		return c.refuseLimit(1, wait, 0, false)
	}
	first.Grant = keyed.Table.Take(&first.Key, c.Now, 1, 0)
	first.Held = first.Grant.OK()
	if !first.Held {
		return c.refuseLimit(0, first.Grant.Wait, 0, true)
	}
	second.Grant = f.plain.Take(c.Now, 1, 0)
	second.Held = second.Grant.OK()
	if !second.Held {
		return c.turnAway(ctx, 1, second.Grant.Wait, 0)
	}
	return nil
}

// readFast finds the hotspot rule's value, and reports false for options that
// need the slow path.
func (c *call) readFast(keyed *step, opts []CallOption) bool {
	for i := range opts {
		switch o := &opts[i]; o.kind {
		case optionParam:
			if keyed != nil && o.name == keyed.param {
				c.charges[0].Key.Value = o.value
			}
		case optionPriority:
			c.priority = optionalPriority{Priority(o.number), true}
		case optionOutbound:
		default:
			return false
		}
	}
	return true
}
