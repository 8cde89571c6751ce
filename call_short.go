package weir

import (
	"context"

	"github.com/weir-go/weir/internal/circuit"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/shed"
)

// shortWay serves the commonest plans by far: one rule of each kind at most, all
// local, and none that waits. Going straight to them saves a fifth of the call.
// A call that needs more takes the general way, which would give these calls the
// same answers. The zero value serves none.
type shortWay struct {
	serves  bool
	plain   *meter.Limiter // the last limit
	keyed   *step          // the first limit
	gate    *shed.Gate
	breaker *circuit.Breaker
}

func (p *plan) findShortWay() shortWay {
	if len(p.access) > 0 || len(p.gates) > 1 || len(p.breakers) > 1 || p.mayWait || p.shadowsAt < len(p.limits) {
		return shortWay{}
	}
	w, limits := shortWay{serves: true}, p.limits
	if len(limits) > 0 && limits[0].keyed.table != nil && limits[0].limitBy == "" {
		w.keyed, limits = &limits[0], limits[1:]
	}
	if len(limits) > 0 && limits[0].plain != nil {
		w.plain, limits = limits[0].plain, limits[1:]
	}
	if len(limits) > 0 {
		return shortWay{}
	}
	if len(p.gates) > 0 {
		w.gate = p.gates[0].gate
	}
	if len(p.breakers) > 0 {
		w.breaker = p.breakers[0].breaker
	}
	return w
}

// admitShort is admit for a plan that has a short way.
func (c *call) admitShort(ctx context.Context, w *shortWay, opts []CallOption) error {
	ch, s := &c.charges[0], w.keyed
	ch.begin(1)
	if len(opts) == 1 && s != nil && opts[0].name == s.param && opts[0].number > 0 {
		ch.key.Value = opts[0].text()
	} else if len(opts) > 0 && !c.readShort(s, opts) || s != nil && ch.key.Value == "" {
		return c.admit(ctx, opts)
	}
	if w.breaker != nil && !c.passBreaker(w.breaker) || w.gate != nil && !c.passGate(w.gate) {
		c.tickets = c.tickets[:0]
		return c.admit(ctx, opts)
	}
	c.cost = 1
	switch {
	case s == nil && w.plain == nil:
		return nil
	case s == nil:
		ch.grant = w.plain.Take(c.now, 1, 0)
	case w.plain == nil:
		s.keyed.table.HashKey(&ch.key, s.keyed.scope)
		ch.grant = s.keyed.table.Take(&ch.key, c.now, 1, 0)
	default:
		return c.takeBoth(ctx, w)
	}
	if ch.held = ch.grant.OK(); ch.held {
		return nil
	}
	return c.refuseLimit(0, ch.grant.Wait, 0, true)
}

// takeBoth is takeLimits for a hotspot rule and a flow rule.
func (c *call) takeBoth(ctx context.Context, w *shortWay) error {
	keyed, first, second := &w.keyed.keyed, &c.charges[0], &c.charges[1]
	keyed.table.HashKey(&first.key, keyed.scope)
	second.begin(1)
	if wait := w.plain.Delay(c.now, 1); wait > 0 {
		return c.refuseLimit(1, wait, 0, false)
	}
	first.grant = keyed.table.Take(&first.key, c.now, 1, 0)
	if first.held = first.grant.OK(); !first.held {
		return c.refuseLimit(0, first.grant.Wait, 0, true)
	}
	second.grant = w.plain.Take(c.now, 1, 0)
	if second.held = second.grant.OK(); !second.held {
		return c.turnAway(ctx, 1, second.grant.Wait, 0)
	}
	return nil
}

// readShort finds the hotspot rule's value, and reports false for options that
// need the general way.
func (c *call) readShort(keyed *step, opts []CallOption) bool {
	for i := range opts {
		switch o := &opts[i]; o.kind() {
		case optionParam:
			if keyed != nil && o.name == keyed.param {
				c.charges[0].key.Value = o.text()
			}
		case optionPriority:
			c.priority = optionalPriority{Priority(o.number), true}
		case optionPath:
			if len(c.guard.rules.Load().onPath) > 0 {
				return false
			}
		default:
			return false
		}
	}
	return true
}
