package weir

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/retrier"
)

// A refusal that names no time is asked about again after a backoff between these.
const (
	firstPoll = 10 * time.Millisecond
	lastPoll  = 500 * time.Millisecond
)

// WaitOut makes a call wait out every refusal that time can cure, for as long as its
// context allows: limits whatever their MaxWait, overload, and open breakers. It is for a
// consumer, which should slow down and not drop. A call is still refused if waiting cannot
// help, or would pass its deadline.
func WaitOut() CallOption { return CallOption{kind: optionWaitOut} }

// errWaitOut makes a call start over in enterPatiently.
var errWaitOut = errors.New("weir: the call waits out refusals")

// enterPatiently asks until the call is admitted. Limits queue it, so only the other
// refusals come back here.
func (g *Guard) enterPatiently(ctx context.Context, handle *Resource, resource string, r *routed, opts []CallOption) (Entry, error) {
	opts, began := slices.Clone(opts), time.Now()
	opts = append(slices.DeleteFunc(opts, func(o CallOption) bool { return o.kind == optionWaitOut }), CallOption{})
	for polls := 1; ; polls++ {
		opts[len(opts)-1] = CallOption{kind: optionPatient, number: int(time.Since(began).Milliseconds())}
		entry, err := g.enter(ctx, handle, resource, r, opts)
		if entry.refusal == nil || !entry.refusal.deferred {
			return entry, err
		}
		// The backoff also keeps waiters from all coming back at one instant.
		wait := entry.refusal.RetryAfter + retrier.Backoff(firstPoll, lastPoll, polls)
		_ = clock.Sleep(ctx, wait) // the next try returns the context's error
	}
}

// defers reports whether the call waits out a refusal, which then counts nowhere.
func (c *call) defers(e *BlockError) bool {
	if !c.patient || c.noWait || e.Never {
		return false
	}
	deadline, timed := c.ctx.Deadline()
	return !timed || time.Until(deadline) > e.RetryAfter && e.Class() != ClassQuota
}
