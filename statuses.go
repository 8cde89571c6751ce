package weir

import (
	"context"
	"errors"
	"slices"

	"github.com/weir-go/weir/internal/limit"
)

// NoAnswer is the status of a call that got none, for [Entry.Answered].
const NoAnswer = 0

// CountStatuses leaves charged only the calls that are answered with one of these HTTP
// statuses, or not at all. See [Entry.Answered].
func (b FlowBuilder) CountStatuses(codes ...int) FlowBuilder {
	b.rule.CountStatuses = withStatuses(b.rule.CountStatuses, codes)
	return b
}

// CountStatuses leaves charged only the calls that are answered with one of these HTTP
// statuses, or not at all, such as failed logins. See [Entry.Answered].
func (b HotspotBuilder) CountStatuses(codes ...int) HotspotBuilder {
	b.rule.CountStatuses = withStatuses(b.rule.CountStatuses, codes)
	return b
}

// withStatuses never returns nil, so that a list with none is a fault.
func withStatuses(earlier, codes []int) []int {
	return append(append([]int{}, earlier...), codes...)
}

// CountsStatuses reports whether a rule wants [Entry.Answered], so that an adapter can
// spare itself the work. It is false on an Entry from [EntryFrom].
func (e Entry) CountsStatuses() bool { return e.has&hasStatuses != 0 }

// Answered gives the HTTP status of the call's answer, before the call ends. The HTTP and
// gRPC adapters do so themselves. Only the first status counts.
//
// A rule with CountStatuses charges each call as it is admitted, so that calls made at once
// cannot outrun the count, and refunds it here unless it lists the status. The charge also
// stays with [NoAnswer], and if the caller has given up, as it may have learnt enough from
// the delay. A call that ends without a status stays charged, and raises a warning.
func (e Entry) Answered(status int) {
	if !e.borrow() {
		return
	}
	defer e.giveBack()
	c := e.call
	if c.plan.has&hasStatuses == 0 || c.answered {
		return
	}
	if errors.Is(c.ctx.Err(), context.Canceled) || endedByClient(c.ctx) {
		status = NoAnswer
	}
	c.takeAnswer(status)
}

// takeAnswer refunds each charge that awaited a status, or else lets it stand.
func (c *call) takeAnswer(status int) {
	c.answered = true
	refunded := -1 // a rule has a charge for each of a param's values
	for i := range c.limits.Charges {
		ch := &c.limits.Charges[i]
		s := &c.plan.limits[ch.Rule]
		switch statuses := s.def.limit.CountStatuses; {
		case statuses == nil || !ch.Held:
		case status == NoAnswer || slices.Contains(statuses, status):
			c.settleCharge(ch)
		default:
			c.limits.SettleOne(ch, 0)
			if ch.Rule != refunded {
				s.refunded.Inc(&c.Stripe)
				refunded = ch.Rule
			}
		}
	}
}

// settleCharges corrects the call's cost. A charge can be corrected only once, so one that
// awaits a status is left to takeAnswer.
func (c *call) settleCharges(actual int64) {
	c.settled, c.actual = true, actual
	if c.plan.has&hasStatuses == 0 || c.answered {
		c.limits.Settle(actual)
		return
	}
	for i := range c.limits.Charges {
		if ch := &c.limits.Charges[i]; c.plan.limits[ch.Rule].def.limit.CountStatuses == nil {
			c.settleCharge(ch)
		}
	}
}

func (c *call) settleCharge(ch *limit.Charge) {
	if c.settled && !ch.Bound.PerCall {
		c.limits.SettleOne(ch, c.actual)
	}
}

// finishUnanswered ends a call for which nothing gave a status.
func (c *call) finishUnanswered() {
	for i := range c.limits.Charges {
		d := c.plan.limits[c.limits.Charges[i].Rule].def
		if d.limit.CountStatuses != nil && c.ctx.Err() == nil {
			c.guard.Warn(Warning{
				Code: warnNoStatus, Rule: d.id,
				Problem: "a call ended without a status, so it stays charged under a rule that counts only some statuses",
				Fix:     "make it through an HTTP or gRPC adapter, or call Entry.Answered before it ends",
			})
		}
	}
	c.takeAnswer(NoAnswer)
}
