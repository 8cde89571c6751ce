// Package limit is the guard's one way to a flow or hotspot rule's state, wherever
// that is kept.
//
// A [Set] is one rule over all its resources, and gives each a [Limiter]. There
// are three of each: [Plain] for a local flow rule (package meter), [Keyed] for a
// local hotspot rule (package keytable), and [Cluster] for either in a fleet
// (package fleet). A [Charge] is one call's business with one limiter.
package limit

import (
	"context"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
)

// Set is the state of one flow or hotspot rule, local or cluster, over all
// its resources. It is safe for concurrent use.
type Set interface {
	// Limiter returns the state of one resource. A shared rule is asked once,
	// for "". The guard drops a limiter without notice, once it is idle.
	Limiter(resource string) Limiter
	// Update takes a rule that continues the last one. It may take long.
	// limiters lists those that the guard holds at the time.
	Update(r *hotspot.Rule, limiters func() []Limiter, now int64)
	// Stats returns nil for a rule without keys.
	Stats(now int64) *hotspot.Stats
	// Close may be followed by calls that were already under way.
	Close()
}

// Limiter is one rule's state for one resource. It is safe for concurrent use.
type Limiter interface {
	// Delay returns how long c would wait, as far as is known without a store,
	// and charges nothing.
	Delay(c *Charge, now int64) int64
	// Observe is told of a call that delay alone refused.
	Observe(c *Charge, now int64)
	// Take charges c unless it would wait longer than maxWait. It returns the
	// wait, as meter.Grant has it. For a rate the guard does the waiting. For
	// concurrency take does, and returns early when the context ends.
	Take(ctx context.Context, c *Charge, now, maxWait int64) (wait int64, ok bool)
	// Correct is called at most once after take admitted c. A negative amount,
	// at most c.Cost, is a refund, and a positive one a debt. For concurrency
	// any call releases the slot, and now may be stale.
	Correct(c *Charge, now, amount int64)
	// Quota reads the usage for c, as far as is known without a store.
	Quota(c *Charge, now int64) flow.Usage
	// Usage and Reset may go to the store.
	Usage(ctx context.Context, c *Charge, now int64) (flow.Usage, error)
	Reset(ctx context.Context, c *Charge, at meter.Moment) error
	// Idle reports whether a new limiter for the resource would serve as well.
	Idle(now int64) bool
}

// Charge is one call's business with one limiter. It lives in a pooled record,
// so a limiter must not keep a pointer to it, and must set what it later reads.
type Charge struct {
	Key      keytable.Key // hashed, for a local hotspot rule
	Cost     int64
	Held     bool  // Take admitted it, and correct has not been called
	Deferred bool  // it is to be taken again after a wait for another rule
	Due      int64 // when its turn comes, or 0 once that has been waited for
	Settling bool  // Correct is for a call that went ahead, not one that gave up
	Queue    bool  // Take is to queue for a concurrency slot

	Grant meter.Grant
	Since meter.Moment // when the call began; set for correct

	// A take that waited for a store sets these.
	FromStore bool
	Usage     flow.Usage
	cluster   *fleet.Call
	Budget    *fleet.Budget // the call's
}

// Begin readies a pooled charge for the next call.
func (c *Charge) Begin(cost int64) {
	c.Key.Value, c.Key.Plan = "", ""
	c.Cost, c.Held, c.Queue, c.FromStore = cost, false, false, false
}

// claim asks for n of the cost back.
func (c *Charge) claim(n int64) meter.Claim {
	if c.Settling {
		return meter.Claim{Grant: c.Grant, Since: c.Since, Unused: n, Cost: c.Cost}
	}
	return meter.Claim{Grant: c.Grant, Since: c.Since}
}
