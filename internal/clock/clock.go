// Package clock gives the time as monotonic nanoseconds.
package clock

import (
	"context"
	"time"
)

// Clock counts from the Unix time at which it was made, so that windows align
// to UTC, but follows the monotonic clock from then on. It is immutable. Make
// one with [New].
type Clock struct {
	epoch time.Time
	unix  int64
}

// New starts a clock.
func New() Clock {
	now := time.Now()
	return Clock{epoch: now, unix: now.UnixNano()}
}

// Now reads only the monotonic clock, which is half the work of [time.Now].
func (c *Clock) Now() int64 { return c.unix + int64(time.Since(c.epoch)) }

// Patience returns how many nanoseconds past now a caller can wait: at most
// limit, and less than what is left of the context's deadline.
func (c *Clock) Patience(ctx context.Context, now, limit int64) int64 {
	if deadline, ok := ctx.Deadline(); ok {
		left := max(0, int64(deadline.Sub(c.epoch))) - (now - c.unix)
		return max(0, min(limit, left-1))
	}
	return limit
}

// Time returns a reading as a time, for a deadline.
func (c *Clock) Time(reading int64) time.Time { return c.epoch.Add(time.Duration(reading - c.unix)) }

// Sleep waits for d, or returns the context's error when that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
