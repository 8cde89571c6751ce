package adaptive

import (
	"time"

	"github.com/weir-go/weir/internal/words"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

// DefaultTargetDelay is 20 ms, the TargetDelay of a rule that sets none.
const DefaultTargetDelay = shed.DefaultTargetDelay

// Rule sheds calls while the process, or what a resource depends on, is
// overloaded. It is plain data, and needs only a Resource.
type Rule struct {
	rule.Scope
	// MaxCPU holds the process under this fraction of the CPU that it may use.
	MaxCPU *float64 `json:"max_cpu,omitempty"`
	// TargetDelay is the standing queue delay that counts as overload.
	TargetDelay *time.Duration `json:"target_delay,omitempty"`
}

// ID returns the rule's identity.
func (r Rule) ID() string { return field.ID(r.Scope, rule.KindAdaptive) }

// Validate returns every fault of the rule.
func (r Rule) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope)
	f.Fraction("max_cpu", r.MaxCPU)
	f.Duration("target_delay", r.TargetDelay, time.Millisecond, time.Minute)
	return f.Of(rule.KindAdaptive, r.ID())
}

// Kind returns [rule.KindAdaptive].
func (Rule) Kind() rule.Kind { return rule.KindAdaptive }

// Params returns none.
func (Rule) Params() []string { return nil }

// Describe says what a valid rule does, in one line.
func (r Rule) Describe() string {
	c := words.Clauses{"shed calls under overload, lowest priority first"}
	c.AddIf(r.TargetDelay != nil, "a standing queue of %s is overload", words.Span(r.TargetDelay, 0))
	c.AddIf(r.MaxCPU != nil, "keep the CPU under %s", words.Percent(r.MaxCPU))
	return c.Join("; ")
}
