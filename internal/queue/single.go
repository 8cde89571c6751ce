package queue

import (
	"context"
	"time"

	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/meter"
)

// Single is one local limit, or one key of it, for a limiter that stands alone.
type Single interface {
	Take(now, cost, maxWait int64) meter.Grant
	DelayBehind(now, ahead, cost int64) int64
	Usage(now int64) meter.Usage
}

// Refusal converts to a flow.LimitError, which describes its fields.
type Refusal struct {
	RetryAfter time.Duration
	Never      bool
}

// WaitFor is Wait for a call with one local limit. It returns a refusal, or the
// context's error, or neither.
func (r *Room) WaitFor(ctx context.Context, c *clock.Clock, limit Single, n Need) (*Refusal, error) {
	if usage := limit.Usage(c.Now()); usage.Per == 0 {
		n.Slots, n.Cost = max(1, int64(usage.Limit)), min(n.Cost, 1)
	}
	a, err := r.Wait(ctx, Call{Clock: c, Limits: single{limit, n.Cost}, Needs: []Need{n}}, Answer{})
	switch {
	case err != nil || !a.Refused:
		return nil, err
	case a.Wait == meter.Never || n.Slots > 0:
		return &Refusal{Never: a.Wait == meter.Never}, nil
	}
	return &Refusal{RetryAfter: time.Duration(a.Wait)}, nil
}

type single struct {
	limit Single
	cost  int64
}

func (s single) Delay(_ int, now, ahead int64) int64 { return s.limit.DelayBehind(now, ahead, s.cost) }

func (single) Spare() int64 { return 0 }
func (single) Sleeping()    {}

func (s single) Take(_ context.Context, t Turn) Answer {
	g := s.limit.Take(t.At, s.cost, 0)
	return Answer{Refused: !g.OK(), Wait: g.Wait}
}
