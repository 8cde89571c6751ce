package weir

import (
	"context"
	"slices"
)

// read takes what it needs from the options, and applies the access rules.
func (c *call) read(ctx context.Context, opts []CallOption) error {
	var path *CallOption
	cost := int64(1)
	for i := range opts {
		switch o := &opts[i]; o.kind() {
		case optionParam:
		case optionCost:
			cost = int64(o.number)
		case optionPriority:
			c.priority = optionalPriority{Priority(o.number), true}
		case optionPath:
			path = o
		case optionValues:
			c.several = true
		case optionNoWait:
			c.noWait = true
		}
	}
	if c.cost = cost; cost < 0 {
		return ErrNegativeCost
	}
	limits := c.plan.limits
	if len(limits) > len(c.charges) {
		c.grow(len(limits))
	}
	for i := range limits {
		s, ch := &limits[i], &c.charges[i]
		if ch.begin(cost); s.perCall {
			ch.cost = 1
		}
		if s.param == "" {
			continue
		}
		if ch.key.Value, _ = findParam(opts, s.param); ch.key.Value == "" {
			ch.key.Value = carriedParam(ctx, s.param)
		}
		if s.limitBy != "" {
			ch.key.Plan = paramOf(ctx, opts, s.limitBy)
		}
		s.aim(ch)
	}
	if c.several {
		if err := c.spread(opts); err != nil {
			return err
		}
	}
	if len(c.plan.access) > 0 || path != nil && len(c.guard.rules.Load().onPath) > 0 {
		return c.checkAccess(ctx, opts, path)
	}
	return nil
}

func (c *call) grow(charges int) { c.charges = slices.Repeat([]charge{{budget: &c.budget}}, charges) }

func (s *step) aim(ch *charge) {
	if s.keyed.table != nil {
		s.keyed.table.HashKey(&ch.key, s.keyed.scope)
	}
}
