package weir

import (
	"context"
	"slices"
	"time"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/rule"
)

// checksSource is the source under which a [Snapshot] lists the program's checks.
const checksSource = "(checks)"

// CheckFunc decides one call, on the caller's goroutine. It must be safe for
// concurrent use. If it panics, the call holds nothing and the panic goes on.
type CheckFunc func(ctx context.Context, call Call) Verdict

// Call is the call that a [CheckFunc] decides. It is valid only until the function
// returns.
type Call struct{ call *check.Call }

// Resource returns the name that the call was made to.
func (c Call) Resource() string { return c.call.Resource }

// Cost returns the call's [Cost].
func (c Call) Cost() int { return c.call.Request.Cost() }

// Priority returns the call's priority, or else that of its context.
func (c Call) Priority() Priority { return c.call.Request.Priority() }

// Param returns a param's value from the call or its context, or "". Of a name
// that the request repeats it returns the first.
func (c Call) Param(name string) string {
	if values := c.call.Request.Values(name); values != nil {
		return values[0]
	}
	return c.call.Request.Param(name)
}

// Values returns every value of a param. Use it to refuse by a header, which a
// client can repeat.
func (c Call) Values(name string) []string {
	if values := c.call.Request.Values(name); values != nil {
		return slices.Clone(values)
	}
	return []string{c.call.Request.Param(name)}
}

// Verdict is a [CheckFunc]'s answer. The zero value admits the call.
type Verdict struct {
	// Refuse, unless it is empty, refuses the call with this class.
	Refuse Class
	// RetryAfter says when a refused call may pass, if that is known.
	RetryAfter time.Duration
	// Done, unless it is nil, is called once for a call that the check admitted: when
	// the call ends, or with [Ignored] if a later rule refuses it.
	Done func(Outcome)
}

// Check starts a check of your own on a resource or a pattern. Give it to
// [WithChecks]. Its refusals have [ReasonCheck], and show under the name in
// statistics, events and metrics.
func Check(resource, name string, decide CheckFunc) CheckBuilder {
	b := CheckBuilder{check.Custom{Scope: rule.Scope{Resource: resource, Name: name}}}
	if decide != nil {
		b.rule.Decide = func(c *check.Call) (check.Verdict, func(Outcome)) {
			v := decide(c.Request.Context(), Call{c})
			return check.Verdict{Refuse: v.Refuse, RetryAfter: max(0, v.RetryAfter)}, v.Done
		}
	}
	return b
}

// CheckBuilder builds a check. It is an immutable value. Make one with [Check].
type CheckBuilder struct{ rule check.Custom }

// Params names the params that the check reads, so that adapters supply them.
// Events show the first as the refused call's key.
func (b CheckBuilder) Params(names ...string) CheckBuilder {
	b.rule.Reads = slices.Concat(b.rule.Reads, names)
	return b
}

// Except leaves the resources that match these patterns alone.
func (b CheckBuilder) Except(patterns ...string) CheckBuilder {
	except(&b.rule.Scope, patterns)
	return b
}

// Shadow counts what the check would refuse, and never refuses.
func (b CheckBuilder) Shadow() CheckBuilder { b.rule.Shadow = true; return b }

// WithChecks adds checks of your own. A call meets them in this order, after access
// rules, adaptive rules and breakers, and before any limit is charged. They are
// code, so they last as long as the guard, whatever becomes of its rules.
func WithChecks(checks ...CheckBuilder) Option {
	return func(c *config) error {
		for _, b := range checks {
			c.checks = append(c.checks, &b.rule)
		}
		return nil
	}
}

func (g *Guard) installChecks() error {
	checks := slices.Values(g.checks)
	if faults := validate(checks); len(faults) > 0 {
		return faults
	}
	status := SourceStatus{Name: checksSource, Rules: len(g.checks), Changed: time.Now()}
	return g.install(sourceState{SourceStatus: status, defs: define(checksSource, checks)})
}
