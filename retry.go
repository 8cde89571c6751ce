package weir

import (
	"time"

	"github.com/weir-go/weir/retry"
	"github.com/weir-go/weir/rule"
)

// Retry starts a rule that repeats the failed calls to a resource. It needs no
// settings: a call gets three attempts, inside its deadline and a budget. It applies in
// [Do], [Wrap] and the client adapters. Of several that match, the one whose resource
// spells out the most applies.
func Retry(resource string) RetryBuilder {
	return RetryBuilder{retry.Rule{Scope: rule.Scope{Resource: resource}}}
}

// RetryBuilder builds a [retry.Rule]. It is an immutable value. Make one with [Retry].
type RetryBuilder struct {
	rule retry.Rule
}

func (b RetryBuilder) addTo(r *Rules, _ *rule.Faults) { r.Retry = append(r.Retry, b.rule) }

// Attempts is the most that a call gets, with the first. The default is 3.
func (b RetryBuilder) Attempts(n int) RetryBuilder { b.rule.Attempts = &n; return b }

// Backoff sets the wait before the first retry, which doubles up to most. Each wait is
// drawn from its upper half. The defaults are 50 ms and 2 s.
func (b RetryBuilder) Backoff(first, most time.Duration) RetryBuilder {
	b.rule.Backoff, b.rule.MaxBackoff = &first, &most
	return b
}

// Budget is the retries that each success earns. The default is 0.3.
func (b RetryBuilder) Budget(share float64) RetryBuilder { b.rule.Budget = &share; return b }

// Hedge sends a second attempt when the first has taken longer than 96% of recent calls
// did, and takes the first answer. The two run at once, on goroutines of their own.
func (b RetryBuilder) Hedge() RetryBuilder { b.rule.Hedge = true; return b }

// Named sets the rule's identity, which keys its state, statistics and metrics.
func (b RetryBuilder) Named(id string) RetryBuilder { b.rule.Name = id; return b }

// Except leaves the resources that match these patterns alone.
func (b RetryBuilder) Except(patterns ...string) RetryBuilder {
	except(&b.rule.Scope, patterns)
	return b
}

// Shadow counts the calls that would have been retried, and retries none.
func (b RetryBuilder) Shadow() RetryBuilder { b.rule.Shadow = true; return b }

// Disabled keeps the rule listed, but applies it to no call.
func (b RetryBuilder) Disabled() RetryBuilder { b.rule.Disabled = true; return b }
