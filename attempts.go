package weir

import (
	"context"
	"strings"
	"time"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/retrier"
)

// Attempts makes a call as its [Retry] rule says. It is for those who write an adapter
// for a client: [Do], [Wrap] and Weir's own adapters use it already.
type Attempts[T any] struct {
	// Enter asks the guard for each attempt after the first.
	Enter func(ctx context.Context) (Entry, error)
	// Run makes one attempt, and sees to it that the entry ends. Under Hedge, two run at once.
	Run func(ctx context.Context, entry Entry) Attempt[T]
	// Free, unless it is nil, ends the call of a value that holds one open, such as a
	// response. The caller still gets the value if a rule refuses the next attempt.
	Free func(T)
	// Sequential forbids a hedge, for a call that may be repeated only once it has failed.
	Sequential bool
}

// Attempt is how one attempt ended. It is plain data.
type Attempt[T any] struct {
	Value T
	Err   error
	// Failed says that the attempt was a [Failure], and OverQuota that it met a limit of
	// the dependency's. Either is a reason for another.
	Failed, OverQuota bool
	// Permanent says that it must not be repeated.
	Permanent bool
	// RetryAfter is how long the dependency asked to be left alone.
	RetryAfter time.Duration

	nestedGaveUp bool // a call that it made has had its retries
}

func (a *Attempt[T]) answered() bool { return !a.Failed && !a.OverQuota }

// Retries reports whether the call has a [Retry] rule. If not, an adapter can spare
// itself an [Attempts].
func (e Entry) Retries() bool { return e.has&hasRetry != 0 }

// Hedges reports whether that rule has Hedge.
func (e Entry) Hedges() bool { return e.has&hasHedge != 0 }

// Do makes the first attempt under an entry that the guard has just admitted, and more
// if it fails. It returns the last one's result, even if a rule refuses the next.
func (a Attempts[T]) Do(ctx context.Context, first Entry) Attempt[T] {
	if !first.Retries() {
		return a.Run(ctx, first)
	}
	return a.do(ctx, first.takeRetries(), first)
}

func (a Attempts[T]) do(ctx context.Context, r retries, first Entry) Attempt[T] {
	if first.Hedges() && !a.Sequential {
		last, made := a.hedge(ctx, r, first)
		return a.retry(ctx, r, last, made)
	}
	return a.retry(ctx, r, a.Run(ctx, first), 1)
}

// retry goes on from the attempts that have been made.
func (a Attempts[T]) retry(ctx context.Context, r retries, last Attempt[T], made int) Attempt[T] {
	if !last.answered() && !last.Permanent && r.shadow != nil {
		r.shadow.Shadowed.Add(1)
	}
	if r.rule == nil {
		return last
	}
	for ; !last.answered(); made++ {
		if last.OverQuota {
			r.rule.Budget.Discount()
		}
		wait, ok := r.next(ctx, made, last.Permanent || last.nestedGaveUp, last.RetryAfter)
		if !ok {
			break
		}
		a.free(last)
		entry, err := a.enterAfter(ctx, wait)
		if err != nil {
			r.rule.Budget.GiveBack()
			break
		}
		entry.call.repeatable = true
		r.rule.Retried.Add(1)
		entry.tellRepeat(ctx, Repeat{Resource: r.resource, Attempt: made + 1, Waited: wait})
		last = a.Run(ctx, entry)
	}
	if !last.answered() {
		giveUp(ctx)
	}
	return last
}

func (a Attempts[T]) enterAfter(ctx context.Context, wait time.Duration) (Entry, error) {
	if err := clock.Sleep(ctx, wait); err != nil {
		return Entry{}, err
	}
	return a.Enter(ctx)
}

func (a Attempts[T]) free(unused Attempt[T]) {
	if a.Free != nil {
		a.Free(unused.Value)
	}
}

// retryRules is the retry rules of a plan that apply. Either may be nil.
type retryRules struct{ rule, shadow *check.Retry }

// findAttemptRules notes the rules of a plan that act after admission.
func (p *plan) findAttemptRules() {
	p.has, p.retries = 0, retryRules{}
	for i := range p.checks {
		switch rule := p.checks[i].check.(type) {
		case *check.Timeout:
			if !p.checks[i].shadow {
				p.has |= hasTimeout
			}
		case *check.Retry:
			p.has |= hasRetry
			p.retries.offer(rule)
		}
	}
	if r := p.retries.rule; r != nil && r.Rule.Hedge {
		p.has |= hasHedge
	}
	for i := range p.limits {
		if p.limits[i].def.limit.CountStatuses != nil {
			p.has |= hasStatuses
		}
	}
}

// finishAttempt returns the outcome of a call that has rules which act after admission.
func (c *call) finishAttempt(outcome Outcome) Outcome {
	if c.plan.has&hasStatuses != 0 && !c.answered {
		c.finishUnanswered()
	}
	if outcome == Failure && !c.repeatable {
		c.warnOfUnusedRetry()
	}
	if c.Timeout > 0 {
		return c.judgeTimeout(outcome)
	}
	return outcome
}

// offer keeps the rule whose resource spells out the most, and of two such the one
// that has conditions.
func (r *retryRules) offer(next *check.Retry) {
	spelled := func(of *check.Retry) int { return 2*len(of.Rule.Resource) - 3*strings.Count(of.Rule.Resource, "*") }
	place := &r.rule
	if next.Rule.Shadow {
		place = &r.shadow
	}
	if *place == nil || spelled(next) > spelled(*place) ||
		spelled(next) == spelled(*place) && next.Rule.Conditional() && !(*place).Rule.Conditional() {
		*place = next
	}
}

// retries is what a call keeps of its first entry, whose record is recycled when it ends.
type retries struct {
	retryRules
	guard    *Guard
	node     *node
	resource string
	began    int64 // the first attempt
}

// takeRetries needs an entry that has not been shared yet.
func (e Entry) takeRetries() retries {
	c := e.call
	c.repeatable = true
	return retries{retryRules: c.plan.retries, guard: c.guard, node: c.plan.node, resource: c.Resource, began: c.Start}
}

// next returns the wait before another attempt, and charges it to the budget.
func (r *retries) next(ctx context.Context, made int, permanent bool, retryAfter time.Duration) (wait time.Duration, ok bool) {
	rule := &r.rule.Rule
	if permanent || made >= *rule.Attempts || retryAfter > MaxPushback || ctx.Err() != nil {
		return 0, false
	}
	wait = retrier.Backoff(*rule.Backoff, *rule.MaxBackoff, made)
	deadline, bounded := ctx.Deadline()
	if retryAfter > 0 {
		// The backoff spreads those who were all told the same time, if there is time for it.
		wait += retryAfter
		if bounded && time.Until(deadline) <= wait {
			wait = retryAfter
		}
	}
	return wait, (!bounded || time.Until(deadline) > wait) && r.spend()
}

func (r *retries) spend() bool {
	ok := r.rule.Budget.Take(*r.rule.Rule.Budget, &r.node.ended[Success], r.guard.clock.Now())
	if !ok {
		r.rule.OverBudget.Add(1)
	}
	return ok
}

// warnOfUnusedRetry is for a failed call that no [Attempts] is making. A pattern is
// meant to cover such calls too.
func (c *call) warnOfUnusedRetry() {
	if r := c.plan.retries.rule; r != nil && !strings.Contains(r.Rule.Resource, "*") {
		c.guard.Warn(Warning{
			Code: "retry-unused", Rule: r.Rule.ID(), Problem: "a call failed that the rule cannot repeat, as it came through Entry, a stream or a server",
			Fix: "make the call with weir.Do, weir.Wrap, weirhttp.Transport or the unary gRPC client",
		})
	}
}
