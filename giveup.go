package weir

import (
	"context"
	"sync/atomic"
)

// GaveUp reports whether a call made with a server's context has failed for good under a
// [Retry] rule. If the request then fails, the server adapters tell its client not to
// retry, so that only the hop next to a failure does.
func GaveUp(ctx context.Context) bool {
	c := carrierOf(ctx)
	for c != nil && !c.hasGivenUp() {
		c = carrierOf(c.Context)
	}
	return c != nil
}

func (c *carrier) hasGivenUp() bool { return atomic.LoadUint32(&c.gaveUp) != 0 }

// mayBeRetried reports whether the carrier stands for work that a caller may repeat.
func (c *carrier) mayBeRetried() bool { return c.served || c.attempt }

// giveUp marks the requests and the attempts that ctx is under.
func giveUp(ctx context.Context) {
	for c := carrierOf(ctx); c != nil; c = carrierOf(c.Context) {
		if c.mayBeRetried() {
			atomic.StoreUint32(&c.gaveUp, 1)
		}
	}
}

// isNested reports whether ctx is under a request or an attempt.
func isNested(ctx context.Context) bool {
	c := carrierOf(ctx)
	for c != nil && !c.mayBeRetried() {
		c = carrierOf(c.Context)
	}
	return c != nil
}
