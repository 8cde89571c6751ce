// Package retrier decides whether and when a call gets another attempt.
//
// It has three parts. The wait is capped exponential backoff with equal jitter. The
// [Budget] is a token bucket that successes fill, as in gRPC's retry throttling, so
// retries stop by themselves when nothing succeeds. The [Hedge] delay is a quantile of
// recent latencies, after "The Tail at Scale" by Dean and Barroso.
package retrier

import (
	"math/rand/v2"
	"time"
)

// Backoff returns the wait before a retry, counted from 1.
func Backoff(first, most time.Duration, retry int) time.Duration {
	wait := first
	for ; retry > 1 && wait < most; retry-- {
		wait *= 2
	}
	wait = min(wait, most)
	return wait - rand.N(wait/2+1)
}
