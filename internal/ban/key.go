package ban

import (
	"context"
	"time"

	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/queue"
)

// Key is one key of a limiter that stands alone, with any ban on it. It is a [queue.Single].
type Key struct {
	List  *List
	Hash  uint64
	Limit queue.Single
}

// Take implements [queue.Single].
func (k Key) Take(now, cost, maxWait int64) meter.Grant {
	if k.List.Left(k.Hash, now) > 0 {
		return meter.Grant{Wait: k.DelayBehind(now, 0, cost)}
	}
	return k.Limit.Take(now, cost, maxWait)
}

// DelayBehind implements [queue.Single].
func (k Key) DelayBehind(now, ahead, cost int64) int64 {
	return max(k.List.Left(k.Hash, now), k.Limit.DelayBehind(now, ahead, cost))
}

// Usage implements [queue.Single].
func (k Key) Usage(now int64) meter.Usage {
	return k.Limit.Usage(now).WithBan(k.List.Left(k.Hash, now))
}

// WaitIn is [queue.Room.WaitFor]. It bans the key if the call would have had to wait
// longer than it may, and not just longer than its context.
func (k Key) WaitIn(ctx context.Context, room *queue.Room, c *clock.Clock, n queue.Need) (*queue.Refusal, error) {
	refusal, err := room.WaitFor(ctx, c, k, n)
	if refusal != nil && int64(refusal.RetryAfter) > n.MaxWait {
		now := c.Now()
		left := k.List.Strike(k.Hash, now, func() int64 { return k.Limit.DelayBehind(now, 0, n.Cost) })
		refusal.RetryAfter = max(refusal.RetryAfter, time.Duration(left))
	}
	return refusal, err
}
