package weir

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/condition"
)

// A plan keeps the first so many variants that its calls meet. A call that meets
// another makes it anew, in its own record.
const maxVariants = 16

// conditionals is the rules of a plan that have a When or an Unless. A call that some
// of them skip takes a variant of the plan without those, so that nothing after this
// file knows of conditions. It is safe for concurrent use.
type conditionals struct {
	rules    []conditional
	variants [maxVariants]atomic.Pointer[variant] // filled from the first
}

// variant is a plan less some of its steps.
type variant struct {
	skipped []int
	plan    plan
}

type conditional struct {
	step       int // in plan.steps
	conditions []plannedCondition
}

type plannedCondition struct {
	*condition.Condition
	as    string // the name under which the plan's calls give the param
	watch *paramWatch
}

// findConditionals returns nil if there are none. The plan's steps must be in their order.
func (p *plan) findConditionals() *conditionals {
	var rules []conditional
	for i := range p.steps {
		s := &p.steps[i]
		d := s.def
		if d.Disabled || len(d.conditions) == 0 {
			continue
		}
		r := conditional{step: i}
		for j := range d.conditions {
			c := plannedCondition{&d.conditions[j], d.conditions[j].Param, &d.conditionWatches[j]}
			if at := slices.Index(d.reads, c.Param); s.ownPath && d.wildcards[at] != "" {
				c.as = d.ownParams[at]
			}
			r.conditions = append(r.conditions, c)
		}
		rules = append(rules, r)
	}
	if rules == nil {
		return nil
	}
	return &conditionals{rules: rules}
}

// narrow returns the plan without the rules whose conditions the call does not meet.
func (c *call) narrow(p *plan, opts []CallOption) *plan {
	all := p.conditionals
	c.skipped = c.skipped[:0]
	for i := range all.rules {
		if r := &all.rules[i]; !c.meets(r, opts) {
			c.skipped = append(c.skipped, r.step)
		}
	}
	if len(c.skipped) == 0 {
		return p
	}
	for i := range all.variants {
		v := all.variants[i].Load()
		if v == nil {
			v = &variant{skipped: slices.Clone(c.skipped)}
			p.without(v.skipped, &v.plan)
			all.variants[i].CompareAndSwap(nil, v) // if it fails, a later call keeps this variant
		}
		if slices.Equal(v.skipped, c.skipped) {
			return &v.plan
		}
	}
	if c.narrowed == nil {
		c.narrowed = new(plan)
	}
	return p.without(c.skipped, c.narrowed)
}

// without makes v the plan less some steps, which are in ascending order. It uses
// v's memory again. Flags such as hasSlots stay as they are, as they only spare work.
func (p *plan) without(skipped []int, v *plan) *plan {
	steps, defs, watched := v.steps[:0], v.defs[:0], v.watched[:0]
	for i := range p.steps {
		if len(skipped) > 0 && skipped[0] == i {
			skipped = skipped[1:]
		} else {
			steps, defs = append(steps, p.steps[i]), append(defs, p.steps[i].def)
		}
	}
	for _, w := range p.watched {
		if !w.seen.Load() && slices.Contains(defs, w.def) {
			watched = append(watched, w)
		}
	}
	*v = *p
	v.steps, v.defs, v.watched, v.conditionals, v.isOwn = steps, defs, watched, nil, false
	v.index()
	return v
}

// meets reports whether all of a rule's conditions hold.
func (c *call) meets(r *conditional, opts []CallOption) bool {
	for i := range r.conditions {
		if !c.holds(&r.conditions[i], opts) {
			return false
		}
	}
	return true
}

// holds is true if the condition holds for any of the param's values, so that to repeat
// a header can only bring a request under more rules.
func (c *call) holds(cond *plannedCondition, opts []CallOption) bool {
	o := lastOption(opts, cond.as)
	inherited := !gives(o)
	if inherited {
		// A look at the nearest context spares most calls the copies that resolveParam makes.
		around := carrierOf(c.ctx)
		switch carried := lastOption(around.options(), cond.as); {
		case carried != nil && carried.kind == optionParam:
			o = carried
		case around != nil || cond.IsParent:
			_, outbound := findNumber(opts, optionOutbound)
			o = new(resolveParam(c.ctx, opts, cond.as, c.isRequest || outbound))
		case o == nil:
			o = &CallOption{}
		}
	}
	if !cond.watch.seen.Load() {
		cond.watch.observeCondition(c.guard, o)
	}
	switch {
	case o.kind == optionValues:
		return slices.ContainsFunc(*o.values, cond.Holds)
	case cond.Holds(o.value):
		return true
	case !exemptsAddresses(cond.Condition):
		return false
	}
	// An unlisted balancer whose own address is exempt must not exempt all behind it.
	claims := ownParam(opts, clientaddr.UnverifiedParam)
	if inherited {
		claims = resolveParam(c.ctx, nil, clientaddr.UnverifiedParam, false).value
	}
	return claims != "" && slices.ContainsFunc(strings.Fields(claims), cond.Holds)
}

func exemptsAddresses(c *condition.Condition) bool { return c.Unless && c.Param == clientaddr.Param }
