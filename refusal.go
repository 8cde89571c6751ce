package weir

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir-go/weir/rule"
)

var (
	// ErrBlocked matches every refusal, through [errors.Is].
	ErrBlocked = errors.New("weir: blocked")
	// ErrNegativeCost is returned for a call whose [Cost] is below 0.
	ErrNegativeCost = errors.New("weir: cost is negative, want 0 or more")
)

// Reason says what refused a call, such as "flow".
type Reason = rule.Reason

// The reasons.
const (
	ReasonFlow     = rule.ReasonFlow
	ReasonHotspot  = rule.ReasonHotspot
	ReasonBreaker  = rule.ReasonBreaker
	ReasonOverload = rule.ReasonOverload
	ReasonAccess   = rule.ReasonAccess
	ReasonCheck    = rule.ReasonCheck
)

// Class says what a refusal means to the caller. Adapters choose a status by it.
type Class = rule.Class

// The classes.
const (
	ClassQuota       = rule.ClassQuota
	ClassUnavailable = rule.ClassUnavailable
	ClassDenied      = rule.ClassDenied
)

// countedReasons have a field each in [Refusals]. All others share the counter
// after theirs.
var countedReasons = [...]Reason{ReasonFlow, ReasonHotspot, ReasonBreaker, ReasonOverload, ReasonAccess}

func counterOf(r Reason) int {
	if i := slices.Index(countedReasons[:], r); i >= 0 {
		return i
	}
	return len(countedReasons)
}

// BlockError is a refusal. Each refused call gets its own.
type BlockError struct {
	Reason Reason
	// Never says that waiting cannot help: access is denied, the limit is 0, or
	// the cost is more than the limit holds.
	Never    bool
	Resource string
	// Rule is the name of the first rule that refused.
	Rule string
	// RetryAfter is the time until the call would pass all its rate limits
	// without waiting, if no other call came first, or until a breaker probes.
	// It is 0 when that cannot be known: with Never, for a concurrency limit,
	// for overload and for a breaker that is forced open.
	RetryAfter time.Duration

	deferred bool  // the call waits it out, so no caller sees it
	class    Class // unless it is that of the Reason

	response *Response

	// What it takes to read the quota, which few callers want.
	quota *quotaSource
	key   uint64
}

// Error names the resource and the rule, and never a param's value.
func (e *BlockError) Error() string {
	text := fmt.Sprintf("weir: %.200q blocked by %s rule %.200q", e.Resource, e.Reason, e.Rule)
	switch {
	case e.Never && e.Class() != ClassDenied:
		return text + ": the call can never fit its limit"
	case e.RetryAfter > 0:
		return text + ": retry after " + e.RetryAfter.String()
	}
	return text
}

// Is makes every BlockError match [ErrBlocked].
func (e *BlockError) Is(target error) bool { return target == ErrBlocked }

// Class returns what the refusal means to the caller.
func (e *BlockError) Class() Class { return cmp.Or(e.class, e.Reason.Class()) }

// refuse counts a refusal by the step, of a call with this value of its param. It
// returns e with the step's names filled in.
func (c *call) refuse(s *step, value string, e BlockError) *BlockError {
	return c.countRefusal(s, value, &e)
}

func (c *call) countRefusal(s *step, value string, e *BlockError) *BlockError {
	e.Reason, e.Resource, e.Rule = s.def.reason, c.Resource, s.def.id
	e.response = s.def.live.response.Load()
	if c.defers(e) {
		e.deferred = true
		return e
	}
	n := c.plan.node
	s.refused.Inc(&c.Stripe)
	n.refused[s.def.counter].Inc(&c.Stripe)
	n.touch(c.Now)
	c.sampleRefusal(s, value)
	return e
}

// shadow counts a call that the step would have refused.
func (c *call) shadow(s *step, value string) {
	s.shadowed.Inc(&c.Stripe)
	if !c.shadowed {
		c.shadowed = true
		c.plan.node.shadowed.Inc(&c.Stripe)
	}
	c.sampleRefusal(s, value)
}
