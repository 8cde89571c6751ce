package weir

import (
	"context"

	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/internal/meter"
)

// shortWay serves the commonest plans by far: one rule of each kind at most, all
// local, and none that waits. Going straight to them saves a fifth of the call.
// A call that needs more takes the general way, which would give these calls the
// same answers. The zero value serves none.
type shortWay struct {
	serves, hasHealth bool
	plain             *meter.Limiter // the last limit
	keyed             *step          // the first limit
	gate              *adaptive.Gate
	breaker           *breaker.Breaker
}

func (p *plan) findShortWay() shortWay {
	if len(p.access) > 0 || len(p.gates) > 1 || len(p.breakers) > 1 || p.mayWait || p.shadowsAt < len(p.limits) {
		return shortWay{}
	}
	w, limits := shortWay{serves: true, hasHealth: len(p.gates)+len(p.breakers) > 0}, p.limits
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
	var value string
	if len(opts) == 1 && w.keyed != nil && opts[0].name == w.keyed.param && opts[0].number > 0 {
		value = opts[0].text()
	} else if len(opts) > 0 && !c.readShort(w, opts, &value) || w.keyed != nil && value == "" {
		return c.admit(ctx, opts)
	}
	if w.hasHealth && !c.passHealthy(w) {
		return c.admit(ctx, opts)
	}
	c.cost = 1
	last := 0
	if s := w.keyed; s != nil {
		ch := &c.charges[0]
		ch.begin(1, value)
		s.keyed.table.Aim(&ch.key, s.keyed.scope)
		if w.plain != nil {
			last = 1
			c.charges[1].begin(1, "")
			if wait := w.plain.Delay(c.now, 1); wait > 0 {
				return c.refuseLimit(1, wait, 0, false)
			}
		}
		if ch.grant = s.keyed.table.Take(&ch.key, c.now, 1, 0); !ch.grant.OK() {
			return c.refuseLimit(0, ch.grant.Wait, 0, true)
		}
		ch.held = true
	} else {
		c.charges[0].begin(1, "")
	}
	if w.plain != nil {
		ch := &c.charges[last]
		if ch.grant = w.plain.Take(c.now, 1, 0); !ch.grant.OK() {
			return c.turnAway(ctx, last, ch.grant.Wait, 0)
		}
		ch.held = true
	}
	return nil
}

// readShort finds the hotspot rule's value, and reports false for options that
// need the general way.
func (c *call) readShort(w *shortWay, opts []CallOption, value *string) bool {
	for i := range opts {
		switch o := &opts[i]; o.kind() {
		case optionParam:
			if w.keyed != nil && o.name == w.keyed.param {
				*value = o.text()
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

// passHealthy passes a calm gate and a closed breaker, or neither.
func (c *call) passHealthy(w *shortWay) bool {
	if w.breaker != nil && !c.passBreaker(w.breaker) {
		return false
	}
	if w.gate != nil && !c.passGate(w.gate) {
		c.tickets = c.tickets[:0]
		return false
	}
	return true
}
