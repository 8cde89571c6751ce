package envoy

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	cutoffGrain = time.Millisecond
	// A caller that can wait longer than this for the store is left to the store's timeout.
	longestCutoff = time.Second
)

// cutoffs ends a request's wait for the store at half of its caller's deadline. The store's
// own timeout stretches while this process waits for a CPU, and Envoy's does not.
//
// Requests whose waits end in the same millisecond share a timer. One for each took 7% of
// the service's CPU. The zero value is ready, and it is safe for concurrent use.
type cutoffs struct{ latest atomic.Pointer[cutoff] }

type cutoff struct {
	context.Context
	at time.Time
}

// of returns a context that needs no cancelling.
func (c *cutoffs) of(caller context.Context) context.Context {
	deadline, ok := caller.Deadline()
	now := time.Now()
	wait := deadline.Sub(now) / 2
	if !ok || wait > longestCutoff {
		return context.Background()
	}
	at := now.Add(wait)
	if latest := c.latest.Load(); latest != nil && at.Sub(latest.at).Abs() < cutoffGrain {
		return latest
	}
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(wait, cancel)
	next := &cutoff{ctx, at}
	c.latest.Store(next)
	return next
}
