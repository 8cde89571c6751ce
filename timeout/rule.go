// Package timeout holds the rule that bounds how long a call may take.
package timeout

import (
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

// Rule ends the context of each call to a resource a time after its admission, and
// counts a call that takes so long as a failure. It is plain data.
type Rule struct {
	rule.Scope
	// After bounds one attempt. Time spent waiting for a rule is not part of it.
	After time.Duration `json:"after"`
}

// Kind returns [rule.KindTimeout].
func (Rule) Kind() rule.Kind { return rule.KindTimeout }

// ID returns the rule's identity, such as "timeout:payments".
func (r Rule) ID() string { return field.ID(r.Scope, rule.KindTimeout) }

// Params returns none.
func (Rule) Params() []string { return nil }

// Validate returns every fault of the rule.
func (r Rule) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope)
	f.Duration("after", &r.After, time.Microsecond, rule.MaxDuration)
	return f.Of(rule.KindTimeout, r.ID())
}

// Describe says what a valid rule does, in one line.
func (r Rule) Describe() string {
	return "end each attempt after " + rule.FormatDuration(r.After) + ", as a failure"
}
