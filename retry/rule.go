// Package retry holds the rule that repeats failed calls, within a budget that keeps
// retries from overloading what they call.
package retry

import (
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

// The values of the fields of a [Rule] that are not set.
const (
	DefaultAttempts   = 3
	DefaultBackoff    = 50 * time.Millisecond
	DefaultMaxBackoff = 2 * time.Second
	DefaultBudget     = 0.3
)

const maxAttempts = 100

// Rule repeats the failed calls to a resource. It is plain data, and needs only a
// Resource.
type Rule struct {
	rule.Scope
	// Attempts counts the first one too.
	Attempts *int `json:"attempts,omitempty"`
	// Backoff is the longest wait before the first retry. It doubles with each retry,
	// up to MaxBackoff, and each wait is drawn from its upper half.
	Backoff    *time.Duration `json:"backoff,omitempty"`
	MaxBackoff *time.Duration `json:"max_backoff,omitempty"`
	// Budget is the retries that each success earns, so a resource that is down soon
	// gets none.
	Budget *float64 `json:"budget,omitempty"`
	// Hedge sends a second attempt when the first has taken longer than 96% of recent
	// calls did, and takes the first answer. It draws on the same budget.
	Hedge bool `json:"hedge,omitempty"`
}

// WithDefaults returns the rule with every field filled in.
func (r Rule) WithDefaults() Rule {
	r.Attempts, r.Budget = new(field.Or(r.Attempts, DefaultAttempts)), new(field.Or(r.Budget, DefaultBudget))
	r.Backoff = new(field.Or(r.Backoff, min(DefaultBackoff, field.Or(r.MaxBackoff, DefaultBackoff))))
	r.MaxBackoff = new(field.Or(r.MaxBackoff, max(DefaultMaxBackoff, *r.Backoff)))
	return r
}

// Kind returns [rule.KindRetry].
func (Rule) Kind() rule.Kind { return rule.KindRetry }

// ID returns the rule's identity, such as "retry:payments".
func (r Rule) ID() string { return field.ID(r.Scope, rule.KindRetry) }

// Params returns none.
func (Rule) Params() []string { return nil }

// Validate returns every fault of the rule.
func (r Rule) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope)
	f.Int("attempts", r.Attempts, 1, maxAttempts)
	f.Duration("backoff", r.Backoff, 0, rule.MaxDuration)
	f.Duration("max_backoff", r.MaxBackoff, field.Or(r.Backoff, 0), rule.MaxDuration)
	f.Fraction("budget", r.Budget)
	if r.Hedge && field.Or(r.Attempts, DefaultAttempts) == 1 {
		f.Add("hedge", "is set, want at least 2 attempts: the hedge is one of them")
	}
	return f.Of(rule.KindRetry, r.ID())
}

// Describe says what a valid rule does, in one line.
func (r Rule) Describe() string {
	r = r.WithDefaults()
	if *r.Attempts == 1 {
		return "make one attempt, and no retry"
	}
	var c words.Clauses
	c.Add("make up to %s, with a backoff from %s to %s", words.Count(*r.Attempts, "attempt"), rule.FormatDuration(*r.Backoff), rule.FormatDuration(*r.MaxBackoff))
	c.Add("retries are at most %s of successes", words.Percent(r.Budget))
	c.AddIf(r.Hedge, "hedge a slow attempt with a second")
	return c.Join("; ")
}
