package weir

import (
	"slices"

	"github.com/weir-go/weir/rule"
)

// withCondition returns a copy in which the param has more values.
func withCondition(c rule.Conditions, param string, values []string) rule.Conditions {
	next := rule.Conditions{param: slices.Concat(c[param], values)}
	for other, values := range c {
		if other != param {
			next[other] = values
		}
	}
	return next
}

// When applies the rule only to calls whose param has one of these values. A value is
// exact, a pattern with "*", an address, a CIDR range, or "" for a missing param. With
// several params, all must match. Of several [ParamValues], any one may.
//
// The param "parent" is the resource of the call in flight around this one.
func (b FlowBuilder) When(param string, values ...string) FlowBuilder {
	b.rule.When = withCondition(b.rule.When, param, values)
	return b
}

// Unless leaves alone the calls whose param has one of these values, which are as for
// [FlowBuilder.When]. With several params, any one that matches is enough. Of several
// [ParamValues], each must.
func (b FlowBuilder) Unless(param string, values ...string) FlowBuilder {
	b.rule.Unless = withCondition(b.rule.Unless, param, values)
	return b
}

// When applies the rule only to some calls, as [FlowBuilder.When] does.
func (b HotspotBuilder) When(param string, values ...string) HotspotBuilder {
	b.rule.When = withCondition(b.rule.When, param, values)
	return b
}

// Unless leaves some calls alone, as [FlowBuilder.Unless] does.
func (b HotspotBuilder) Unless(param string, values ...string) HotspotBuilder {
	b.rule.Unless = withCondition(b.rule.Unless, param, values)
	return b
}

// When applies the rule only to some calls, as [FlowBuilder.When] does.
func (b AccessBuilder) When(param string, values ...string) AccessBuilder {
	b.rule.When = withCondition(b.rule.When, param, values)
	return b
}

// Unless leaves some calls alone, as [FlowBuilder.Unless] does.
func (b AccessBuilder) Unless(param string, values ...string) AccessBuilder {
	b.rule.Unless = withCondition(b.rule.Unless, param, values)
	return b
}

// When applies the rule only to some calls, as [FlowBuilder.When] does.
func (b AdaptiveBuilder) When(param string, values ...string) AdaptiveBuilder {
	b.rule.When = withCondition(b.rule.When, param, values)
	return b
}

// Unless leaves some calls alone, as [FlowBuilder.Unless] does.
func (b AdaptiveBuilder) Unless(param string, values ...string) AdaptiveBuilder {
	b.rule.Unless = withCondition(b.rule.Unless, param, values)
	return b
}

// When applies the rule only to some calls, as [FlowBuilder.When] does.
func (b BreakerBuilder) When(param string, values ...string) BreakerBuilder {
	b.rule.When = withCondition(b.rule.When, param, values)
	return b
}

// Unless leaves some calls alone, as [FlowBuilder.Unless] does.
func (b BreakerBuilder) Unless(param string, values ...string) BreakerBuilder {
	b.rule.Unless = withCondition(b.rule.Unless, param, values)
	return b
}

// When applies the rule only to some calls, as [FlowBuilder.When] does.
func (b TimeoutBuilder) When(param string, values ...string) TimeoutBuilder {
	b.rule.When = withCondition(b.rule.When, param, values)
	return b
}

// Unless leaves some calls alone, as [FlowBuilder.Unless] does.
func (b TimeoutBuilder) Unless(param string, values ...string) TimeoutBuilder {
	b.rule.Unless = withCondition(b.rule.Unless, param, values)
	return b
}

// When applies the rule only to some calls, as [FlowBuilder.When] does.
func (b RetryBuilder) When(param string, values ...string) RetryBuilder {
	b.rule.When = withCondition(b.rule.When, param, values)
	return b
}

// Unless leaves some calls alone, as [FlowBuilder.Unless] does.
func (b RetryBuilder) Unless(param string, values ...string) RetryBuilder {
	b.rule.Unless = withCondition(b.rule.Unless, param, values)
	return b
}

// When applies the rule only to some calls, as [FlowBuilder.When] does.
func (b CheckBuilder) When(param string, values ...string) CheckBuilder {
	b.rule.When = withCondition(b.rule.When, param, values)
	return b
}

// Unless leaves some calls alone, as [FlowBuilder.Unless] does.
func (b CheckBuilder) Unless(param string, values ...string) CheckBuilder {
	b.rule.Unless = withCondition(b.rule.Unless, param, values)
	return b
}
