package check

import (
	"sync/atomic"

	"github.com/weir-go/weir/internal/retrier"
	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/retry"
	"github.com/weir-go/weir/rule"
)

func retryKind() Kind { return Kind{Name: rule.KindRetry, Start: startRetry} }

type retryEngine struct {
	idleEngine
	rule retry.Rule
}

func startRetry(r rule.Rule, _ Engine, _ Env) Engine {
	return retryEngine{rule: r.(*retry.Rule).WithDefaults()}
}

func (e retryEngine) Bind(_ string, previous Check, _ int64) Check {
	if was, ok := previous.(*Retry); ok {
		return &Retry{Rule: e.rule, RetryState: was.RetryState}
	}
	return &Retry{Rule: e.rule, RetryState: new(RetryState)}
}

// Retry is a retry rule on one resource. It has no part in admission: the code that
// makes a call reads it once an attempt has failed.
type Retry struct {
	Pass
	// Rule has its defaults filled in.
	Rule retry.Rule
	*RetryState
}

// RetryState outlasts an edit of the rule.
type RetryState struct {
	Budget retrier.Budget
	Hedge  retrier.Hedge

	Retried, Hedged, OverBudget, Shadowed atomic.Uint64
}

// Report implements [Check].
func (r *Retry) Report(to *observe.ResourceRule, _ int64) {
	to.Retried += r.Retried.Load()
	to.Hedged += r.Hedged.Load()
	to.OverBudget += r.OverBudget.Load()
	to.Shadowed += r.Shadowed.Load()
}
