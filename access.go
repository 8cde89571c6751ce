package weir

import (
	"github.com/weir-go/weir/access"
	"github.com/weir-go/weir/rule"
)

// Access starts a rule that admits or refuses calls by the value of a param.
func Access(resource, param string) AccessBuilder {
	return AccessBuilder{rule: access.Rule{Scope: rule.Scope{Resource: resource}, Param: param}}
}

// AccessBuilder builds an [access.Rule]. It is an immutable value. Make one
// with [Access].
type AccessBuilder struct {
	rule        access.Rule
	allow, deny *chain[string]
}

func (b AccessBuilder) addTo(r *Rules, _ *rule.Faults) {
	b.rule.Allow, b.rule.Deny = b.allow.all(), b.deny.all()
	r.Access = append(r.Access, b.rule)
}

// Allow admits only these exact values, addresses and CIDR ranges. A call that
// lacks the param is refused.
func (b AccessBuilder) Allow(values ...string) AccessBuilder {
	b.allow = b.allow.add(values...)
	return b
}

// Deny refuses these exact values, addresses and CIDR ranges. It wins over Allow.
func (b AccessBuilder) Deny(values ...string) AccessBuilder { b.deny = b.deny.add(values...); return b }

// Named sets the rule's identity, which keys its state, statistics and metrics.
func (b AccessBuilder) Named(id string) AccessBuilder { b.rule.Name = id; return b }

// Except leaves the resources that match these patterns alone.
func (b AccessBuilder) Except(patterns ...string) AccessBuilder {
	except(&b.rule.Scope, patterns)
	return b
}

// Shadow counts what the rule would refuse, and never refuses or waits.
func (b AccessBuilder) Shadow() AccessBuilder { b.rule.Shadow = true; return b }

// Disabled keeps the rule listed, but applies it to no call.
func (b AccessBuilder) Disabled() AccessBuilder { b.rule.Disabled = true; return b }
