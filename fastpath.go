package weir

import (
	"context"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/limit"
)

// fastPath serves the commonest plans by far: at most one adaptive rule, one
// breaker, one hotspot rule and one flow rule, all local, for a call that does not wait.
// Retry rules have no part in admission.
// Going straight to them saves a fifth of the call. Any other plan takes the slow
// path, which would give these calls the same answers. The zero value serves none.
type fastPath struct {
	serves    bool
	waits     bool // a limit may, so it serves only calls that cannot
	breakerAt int32
	plain     *step       // the last limit
	keyed     *step       // the first limit
	gate      *check.Gate // the first check
	breaker   *check.Breaker
}

// fastSteps bounds the checks, and the limits, of a fast path.
const fastSteps = 4

func (p *plan) findFastPath() fastPath {
	f := fastPath{serves: len(p.checks) <= fastSteps && !p.watchesKeys}
	for i := range p.checks {
		gate, isGate := p.checks[i].check.(*check.Gate)
		breaker, isBreaker := p.checks[i].check.(*check.Breaker)
		_, isRetry := p.checks[i].check.(*check.Retry)
		switch {
		case isRetry:
		case isGate && i == 0:
			f.gate = gate
		case isBreaker && f.breaker == nil:
			f.breaker, f.breakerAt = breaker, int32(i)
		default:
			return fastPath{}
		}
	}
	for i := range p.limits {
		s := &p.limits[i]
		f.waits = f.waits || s.limit.MaxWait > 0
		switch {
		case s.shadow || s.limit.Bans || s.limitFrom != "":
			return fastPath{}
		case s.limit.Keyed.Table != nil && s.param != "" && s.limitBy == "" && i == 0:
			f.keyed = s
		case s.limit.Plain != nil && i == len(p.limits)-1:
			f.plain = s
		default:
			return fastPath{}
		}
	}
	return f
}

// admitFast is admit for a plan that has a fast path.
func (c *call) admitFast(ctx context.Context, f *fastPath, opts []CallOption) error {
	value, ok := c.readFast(f.keyed, opts)
	if !ok || f.waits && !c.noWait || f.keyed != nil && !f.keyed.joins && (value == "" || !f.keyed.watch.seen.Load()) {
		return c.admit(ctx, opts)
	}
	c.cost = 1
	c.limits.Begin(c.Now)
	switch {
	case f.keyed == nil:
	case f.keyed.joins:
		if !c.joinFast(f.keyed, opts) {
			return c.admit(ctx, opts)
		}
	default:
		b := &f.keyed.limit
		ch := c.limits.Next(b, 0)
		ch.Key.Value, ch.Key.Plan = value, ""
		b.Keyed.Table.HashKey(&ch.Key, b.Keyed.Scope)
	}
	if f.plain != nil {
		c.limits.Next(&f.plain.limit, len(c.limits.Charges))
	}
	// A call may be waiting for a limit that makes none wait, with WaitOut.
	if c.plan.node.pauses.Any() || !c.guard.limits.Room.Empty() {
		c.findPauses()
		if c.limits.HeldUp() {
			return c.admit(ctx, opts)
		}
	}
	if f.breaker != nil && !f.breaker.TryAdmit(&c.Call, &c.tickets[f.breakerAt]) ||
		f.gate != nil && !f.gate.TryAdmit(&c.Call, &c.tickets[0]) {
		c.cancelChecks()
		return c.admit(ctx, opts)
	}
	var ch *limit.Charge
	switch {
	case f.keyed != nil && f.plain != nil:
		return c.takeBoth(f.plain)
	case f.keyed != nil:
		ch = &c.limits.Charges[0]
		ch.Granted(f.keyed.limit.Keyed.Table.Take(&ch.Key, c.Now, 1, 0))
	case f.plain != nil:
		ch = &c.limits.Charges[0]
		ch.Granted(f.plain.limit.Plain.Take(c.Now, 1, 0))
	}
	if ch == nil || ch.Held {
		return nil
	}
	return c.refuseLimit(c.limits.Refused(0, ch.Grant.Wait))
}

// joinFast adds the charge of a key of several params. It reports false if the slow path
// must look for one, or has yet to see one.
func (c *call) joinFast(keyed *step, opts []CallOption) bool {
	var values keyValues
	names := keyed.keyNames()
	for i, name := range names {
		o := lastOption(opts, name)
		if o == nil || o.value == "" || !keyed.def.watches[i].seen.Load() {
			return false
		}
		values[i] = o.value
	}
	b := &keyed.limit
	key := &c.limits.Next(b, 0).Key
	key.Plan = ""
	key.SetValues(values[:len(names)])
	b.Keyed.Table.HashKey(key, b.Keyed.Scope)
	return true
}

// takeBoth is takeLimits for a call that has a hotspot rule and a flow rule.
func (c *call) takeBoth(plain *step) error {
	if wait := plain.limit.Plain.Delay(c.Now, 1); wait > 0 {
		return c.refuseLimit(c.limits.Refused(1, wait))
	}
	for i := range c.limits.Charges {
		ch := &c.limits.Charges[i]
		ch.TakeLocal(c.Now, 0)
		if !ch.Held {
			return c.refuseLimit(c.limits.Refused(i, ch.Grant.Wait))
		}
	}
	return nil
}

// readFast finds the hotspot rule's value, and reports false for options that
// need the slow path.
func (c *call) readFast(keyed *step, opts []CallOption) (value string, ok bool) {
	for i := range opts {
		switch o := &opts[i]; o.kind {
		case optionParam:
			if keyed != nil && o.name == keyed.param {
				value = o.value
			}
		case optionPriority:
			c.priority = optionalPriority{Priority(o.number), true}
		case optionNoWait:
			c.noWait = true
		case optionOutbound:
		default:
			return "", false
		}
	}
	return value, true
}
