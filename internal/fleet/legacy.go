package fleet

import (
	"context"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/meter"
)

// Take is [TakeAll] for one call.
func (r *Resource) Take(ctx context.Context, c *Call, now, maxWait int64) (wait int64, ok bool) {
	c.Resource, c.MaxWait = r, maxWait
	ok = TakeAll(ctx, []*Call{c}, now)
	return c.wait, ok
}

// Queue polls for a slot until the context ends or maxWait runs out.
func (r *Resource) Queue(ctx context.Context, c *Call, maxWait int64) (wait int64, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(maxWait, int64(flow.MaxWait))))
	defer cancel()
	c.Waiting = true
	defer func() { c.Waiting = false }()
	defer Withdraw([]*Call{c})
	for poll := time.Millisecond; ; poll = min(2*poll, pollGap) {
		wait, ok = r.Take(ctx, c, r.node.Now(), 0)
		if ok || wait == meter.Never {
			return wait, ok
		}
		if clock.Sleep(ctx, poll) != nil {
			return 1, false
		}
	}
}

// DelayInStore returns how long a call would wait for a rate, by asking the store,
// and charges nothing. It returns 0 where [Resource.Delay] knows as much.
func (r *Resource) DelayInStore(ctx context.Context, c *Call, now int64) int64 {
	r.resolve(c)
	if c.target.terms.split() || c.Cost < 0 || c.Cost > flow.MaxLimit || r.lease != nil && r.lease.active(now) {
		return 0
	}
	op := c.op(driver.Read)
	op.Cost = c.Cost
	request := r.node.ask(ctx, []driver.Op{op}, c.Budget, false)
	if result := request.result(0); result != nil {
		return int64(result.Wait)
	}
	return 0
}
