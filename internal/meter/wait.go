package meter

import (
	"context"
	"time"

	"github.com/weir-go/weir/internal/clock"
)

// Line is a limit that a call can wait for, such as a [Limiter].
type Line interface {
	Take(now, cost, patience int64) Grant
	Queue(ctx context.Context, patience int64) Grant
	Refund(now int64, c Claim)
}

// Terms is the part of a spec that a meter leaves to its caller. It is plain data.
type Terms struct {
	MaxWait time.Duration
	PerCall bool
	// Slots is whether the limit is one of concurrency.
	Slots bool
}

// Refusal converts to a flow.LimitError, which describes its fields.
type Refusal struct {
	RetryAfter time.Duration
	Never      bool
}

// Charge returns what a call of some cost is charged.
func (t *Terms) Charge(cost int) int64 {
	if t.PerCall && cost >= 0 {
		return 1
	}
	return int64(cost)
}

// Wait charges a call and waits for its turn. It returns a refusal, or the
// context's error, or neither. With either, the call has cost nothing.
func (t *Terms) Wait(ctx context.Context, c *clock.Clock, line Line, cost int) (*Refusal, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	now := c.Now()
	g := line.Take(now, t.Charge(cost), c.Patience(ctx, now, int64(t.MaxWait)))
	switch {
	case g.Wait == Never:
		return &Refusal{Never: true}, nil
	case g.Wait == 0, t.Slots && t.MaxWait > 0 && line.Queue(ctx, int64(t.MaxWait)).OK():
		return nil, nil
	case t.Slots && ctx.Err() != nil:
		return nil, ctx.Err()
	case t.Slots:
		return new(Refusal), nil
	case !g.OK():
		return &Refusal{RetryAfter: time.Duration(g.Wait)}, nil
	}
	err := clock.Sleep(ctx, time.Duration(g.Wait))
	if err != nil {
		line.Refund(c.Now(), Claim{Grant: g, Since: Moment{Time: now}})
	}
	return nil, err
}
