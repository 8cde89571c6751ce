package limit

import (
	"context"
	"sync/atomic"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
)

// NewLocal starts a valid rule that holds for this process. A flow rule is one
// without a Param.
func NewLocal(r *hotspot.Rule, now int64) Set {
	if r.Param != "" {
		return keyedSet{keytable.New(keytable.Rule(*r), now)}
	}
	s := new(plainSet)
	s.meter.Store(compile.Meter(r.Spec, now))
	return s
}

// plainSet is a local flow rule. What was used is in its limiters.
type plainSet struct{ meter atomic.Pointer[meter.Meter] }

func (s *plainSet) Update(r *hotspot.Rule, limiters func() []Limiter, now int64) {
	next := compile.Meter(r.Spec, now)
	s.meter.Store(next)
	for _, l := range limiters() {
		l.(Plain).Meter.SetMeter(next, now)
	}
}

func (s *plainSet) Limiter(string) Limiter   { return Plain{s.meter.Load().NewLimiter()} }
func (*plainSet) Stats(int64) *hotspot.Stats { return nil }
func (*plainSet) Close()                     {}

// Plain is a local flow rule on one resource.
type Plain struct{ Meter *meter.Limiter }

func (Plain) Observe(*Charge, int64)                  {}
func (l Plain) Delay(c *Charge, now int64) int64      { return l.Meter.Delay(now, c.Cost) }
func (l Plain) Quota(_ *Charge, now int64) flow.Usage { return flow.Usage(l.Meter.Usage(now)) }
func (l Plain) Idle(now int64) bool                   { return l.Meter.Idle(now) }

func (l Plain) Take(ctx context.Context, c *Charge, now, maxWait int64) (int64, bool) {
	if c.Queue {
		c.Grant = l.Meter.Queue(ctx, maxWait)
	} else {
		c.Grant = l.Meter.Take(now, c.Cost, maxWait)
	}
	return c.Grant.Wait, c.Grant.OK()
}

func (l Plain) Correct(c *Charge, now, amount int64) {
	if amount > 0 {
		l.Meter.Charge(now, amount)
	} else {
		l.Meter.Refund(now, c.claim(-amount))
	}
}

func (l Plain) Usage(_ context.Context, _ *Charge, now int64) (flow.Usage, error) {
	return flow.Usage(l.Meter.Usage(now)), nil
}

func (l Plain) Reset(_ context.Context, _ *Charge, at meter.Moment) error {
	l.Meter.Reset(at)
	return nil
}

// keyedSet is a local hotspot rule. One table serves all its resources, so
// MaxKeys is the rule's total, and keys outlive an evicted resource.
type keyedSet struct{ table *keytable.Table }

func (s keyedSet) Limiter(resource string) Limiter {
	return &Keyed{s.table, s.table.Scope(resource)}
}

func (s keyedSet) Update(r *hotspot.Rule, _ func() []Limiter, now int64) {
	s.table.Update(keytable.Rule(*r), now)
}

func (s keyedSet) Stats(now int64) *hotspot.Stats { return new(hotspot.Stats(s.table.Stats(now))) }
func (keyedSet) Close()                           {}

// Keyed is a local hotspot rule on one resource.
type Keyed struct {
	Table *keytable.Table
	Scope keytable.Scope
}

func (l *Keyed) Observe(c *Charge, now int64)          { l.Table.Observe(&c.Key, now, true) }
func (l *Keyed) Delay(c *Charge, now int64) int64      { return l.Table.Delay(&c.Key, now, c.Cost) }
func (l *Keyed) Quota(c *Charge, now int64) flow.Usage { return l.Table.Usage(&c.Key, now) }
func (*Keyed) Idle(int64) bool                         { return true }

func (l *Keyed) Take(ctx context.Context, c *Charge, now, maxWait int64) (int64, bool) {
	if c.Queue {
		c.Grant = l.Table.Queue(ctx, &c.Key, now, maxWait)
	} else {
		c.Grant = l.Table.Take(&c.Key, now, c.Cost, maxWait)
	}
	return c.Grant.Wait, c.Grant.OK()
}

func (l *Keyed) Correct(c *Charge, now, amount int64) {
	if amount > 0 {
		l.Table.Charge(&c.Key, now, amount)
	} else {
		l.Table.Refund(&c.Key, now, c.claim(-amount))
	}
}

func (l *Keyed) Usage(_ context.Context, c *Charge, now int64) (flow.Usage, error) {
	return l.Quota(c, now), nil
}

func (l *Keyed) Reset(_ context.Context, c *Charge, at meter.Moment) error {
	l.Table.Reset(&c.Key, at)
	return nil
}
