package weir

import (
	"context"

	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/limit"
)

// LimitFrom takes each resource's limit from a param of the call, in decimal digits.
// Usage stays when it changes, and a call that has no valid one gets the base limit.
// Clients must not be able to set the param.
func (b FlowBuilder) LimitFrom(param string) FlowBuilder { b.rule.LimitFrom = param; return b }

// LimitFrom takes each key's limit from a param of the call, in decimal digits. Usage
// stays when it changes, and a call that has no valid one gets its plan's limit or the
// base limit. An Override wins. Clients must not be able to set the param.
func (b HotspotBuilder) LimitFrom(param string) HotspotBuilder { b.rule.LimitFrom = param; return b }

// pickers names the params that pick one of a rule's limits. Either may be "".
type pickers struct{ limitBy, limitFrom string }

func (d *definition) pickers() pickers {
	if d.limit == nil {
		return pickers{}
	}
	return pickers{d.limit.LimitBy, d.limit.LimitFrom}
}

// pick reads options that have been gathered from the context already.
func (p *pickers) pick(opts []CallOption) (pick limit.Pick) {
	if p.limitBy != "" {
		pick.Plan = findOption(opts, p.limitBy).first()
	}
	if p.limitFrom != "" {
		pick.Passed = findOption(opts, p.limitFrom).passed()
	}
	return pick
}

// resolve reads the options, or else the context.
func (p *pickers) resolve(ctx context.Context, opts []CallOption) (pick limit.Pick) {
	if p.limitBy != "" {
		pick.Plan = resolveParam(ctx, opts, p.limitBy, false).first()
	}
	if p.limitFrom != "" {
		pick.Passed = resolveParam(ctx, opts, p.limitFrom, false).passed()
	}
	return pick
}

func (o CallOption) passed() keytable.Passed {
	if o.kind == optionValues {
		return keytable.LowestPassed(*o.values)
	}
	return keytable.ParsePassed(o.value)
}
