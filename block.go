package weir

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir-go/weir/internal/meter"
)

var (
	// ErrBlocked matches every refusal, through [errors.Is].
	ErrBlocked = errors.New("weir: blocked")
	// ErrNegativeCost is returned for a call whose [Cost] is below 0.
	ErrNegativeCost = errors.New("weir: cost is negative, want 0 or more")
)

// Reason is the kind of rule that refused a call. The zero value is none.
type Reason uint8

// The reasons.
const (
	ReasonFlow Reason = iota + 1
	ReasonHotspot
	ReasonBreaker
	ReasonOverload
	ReasonAccess
	reasons
)

// String returns "flow", "hotspot", "breaker", "overload" or "access".
func (r Reason) String() string {
	if r >= reasons {
		r = 0
	}
	return [reasons]string{"none", "flow", "hotspot", "breaker", "overload", "access"}[r]
}

// MarshalText returns the reason's name.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a reason's name.
func (r *Reason) UnmarshalText(text []byte) error {
	for *r = range reasons {
		if r.String() == string(text) {
			return nil
		}
	}
	*r = 0
	return fmt.Errorf("weir: unknown reason %.40q", text)
}

// BlockError is a refusal. Treat it as read-only: calls that are refused alike
// within 20 µs may share one, whose RetryAfter is then up to 0.1% long.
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

	// What it takes to read the quota, which few callers want.
	quota *quotaSource
	key   uint64
}

// Error names the resource and the rule, and never a param's value.
func (e *BlockError) Error() string {
	text := fmt.Sprintf("weir: %.200q blocked by %s rule %.200q", e.Resource, e.Reason, e.Rule)
	switch {
	case e.Never && e.Reason != ReasonAccess:
		return text + ": the call can never fit its limit"
	case e.RetryAfter > 0:
		return text + ": retry after " + e.RetryAfter.String()
	}
	return text
}

// Is makes every BlockError match [ErrBlocked].
func (e *BlockError) Is(target error) bool { return target == ErrBlocked }

// errorBatch is how many refusals are allocated at once. Refusing must stay
// cheap under a flood, and a kept error pins only its few neighbours.
const errorBatch = 8

const maxRetrySlack = 20 * time.Microsecond

// refuse counts a refusal by the step, and returns it.
func (c *call) refuse(s *step, value string, wait int64) *BlockError {
	return c.refuseKey(s, value, wait, nil, 0)
}

func (c *call) refuseKey(s *step, value string, wait int64, quota *quotaSource, key uint64) *BlockError {
	never, retryAfter := false, time.Duration(wait)
	if wait == meter.Never {
		never, retryAfter = true, 0
	}
	// A flood asks the same thing over and over, and can have the same answer.
	e := c.lastError
	if c.lastRefuser != s.def || e.key != key || e.quota != quota || e.Never != never || e.Resource != c.resource ||
		uint64(e.RetryAfter-retryAfter) > min(uint64(retryAfter)/1024, uint64(maxRetrySlack)) {
		if len(c.spareErrors) == 0 {
			c.spareErrors = make([]BlockError, errorBatch)
		}
		e, c.spareErrors = &c.spareErrors[0], c.spareErrors[1:]
		e.Reason, e.Never, e.Resource, e.Rule = s.def.reason, never, c.resource, s.def.id
		e.RetryAfter, e.quota, e.key = retryAfter, quota, key
		c.lastError, c.lastRefuser = e, s.def
	}
	n := c.plan.node
	s.refused.Inc(&c.stripe)
	n.refused[e.Reason].Inc(&c.stripe)
	n.touch(c.now)
	c.sampleRefusal(s, value)
	return e
}

// shadow counts a call that the step would have refused.
func (c *call) shadow(s *step, value string) {
	if c.rechecking {
		return
	}
	s.shadowed.Inc(&c.stripe)
	if !c.shadowed {
		c.shadowed = true
		c.plan.node.shadowed.Inc(&c.stripe)
	}
	c.sampleRefusal(s, value)
}
