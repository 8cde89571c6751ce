package cluster

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/queue"
	"github.com/weir-go/weir/rule"
)

// Limiter enforces one limit for a whole fleet. Under [Exact] each key, such as
// a user's ID, has the limit to itself. [Leased] and [Split] have only the key "".
//
// It keeps the instance's share of up to a million keys, at about 300 bytes
// each, and lasts as long as its member. It is safe for concurrent use. Make one
// with [Member.NewLimiter].
type Limiter struct {
	host  limit.Host
	bound limit.Bound
	mode  Mode
	usual queue.Durations // how long slots are held
	held  limit.Holders[*limit.Call]
}

// NewLimiter returns a limiter. Those in a fleet that have one name, mode, algorithm
// and period draw on one limit. The spec's mode is [Exact] by default. The error
// for an invalid name or spec is a [rule.Faults].
func (m *Member) NewLimiter(name string, s flow.Spec) (*Limiter, error) {
	s.Cluster = cmp.Or(s.Cluster, Exact)
	r := hotspot.Rule{Scope: rule.Scope{Resource: name}, Spec: s}
	plain := flow.Rule{Scope: r.Scope, Spec: s}
	faults := field.Faults(plain.Validate())
	faults.Unanswered(s.CountStatuses)
	faults.Unpassed(s.LimitFrom)
	if err := faults.Of(rule.KindFlow, plain.ID()).Err(); err != nil {
		return nil, err
	}
	if s.Cluster == Exact {
		r.Param = "key"
	}
	r.MaxWait = new(field.Or(s.MaxWait, flow.MaxWait))
	l := &Limiter{bound: limit.Bind(&r), mode: s.Cluster}
	l.host.Clock = m.node.Clock()
	l.bound.Use(limit.NewCluster(m.node, &r).Limiter(name))
	m.node.Announce()
	return l, nil
}

func (l *Limiter) checkKey(key string) error {
	if key != "" && l.mode != Exact {
		return fmt.Errorf("cluster: a %s limiter has no keys, want the key \"\"", l.mode)
	}
	return nil
}

// Take charges a call of some cost if it may go ahead now, and otherwise returns a
// [*flow.LimitError]. It waits only for the store, and returns the context's error
// if that ends first. In an outage the spec's [Policy] decides, and a refusal by
// [Refuse] also matches [ErrUnavailable]. Under Concurrency, nil must be followed by
// [Limiter.Release].
func (l *Limiter) Take(ctx context.Context, key string, cost int) error {
	return l.take(ctx, key, cost, true)
}

// Wait is Take for a call that can wait for its turn: as long as the context
// allows, unless the spec sets MaxWait. A turn that would come too late is refused
// at once. A call is charged when it goes, so one that gets an error costs nothing.
func (l *Limiter) Wait(ctx context.Context, key string, cost int) error {
	return l.take(ctx, key, cost, false)
}

func (l *Limiter) take(ctx context.Context, key string, cost int, noWait bool) error {
	if err := cmp.Or(l.checkKey(key), ctx.Err()); err != nil {
		return err
	}
	if cost < 0 {
		return &flow.LimitError{Never: true}
	}
	c := l.host.NewCall()
	c.Add(&l.bound, 0, key, limit.Pick{}, int64(cost))
	refusal, err := c.Admit(ctx, &l.usual, noWait)
	if refusal.Charge != nil {
		err = refusal.LimitError()
	}
	if refusal.Unavailable {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if err == nil && l.bound.Slots {
		l.held.Add(key, c)
	} else {
		c.Recycle()
	}
	return err
}

// Release gives back one of a key's slots under Concurrency. With no slot held by
// this limiter, and under any other algorithm, it does nothing.
func (l *Limiter) Release(key string) {
	c, ok := l.held.Take(key)
	if ok {
		l.usual.Add(l.host.Clock.Now() - c.Now)
		c.ReleaseSlots()
		c.Recycle()
	}
}

// Usage reads a key from the store, and charges nothing. Under [Split] it reads
// the instance's share, and under [Leased] other instances' leases count as used.
// With the store down it returns [ErrUnavailable].
func (l *Limiter) Usage(ctx context.Context, key string) (flow.Usage, error) {
	if err := l.checkKey(key); err != nil {
		return flow.Usage{}, err
	}
	return l.bound.Limiter.Usage(ctx, &limit.Charge{Key: keytable.Key{Value: key}}, l.host.Clock.Now())
}

// Reset forgets what a key has used: in the whole fleet, or under [Split] in this
// instance. Calls in flight keep their slots. With the store down it resets the
// instance's share, and returns [ErrUnavailable].
func (l *Limiter) Reset(ctx context.Context, key string) error {
	if err := l.checkKey(key); err != nil {
		return err
	}
	return l.host.Reset(ctx, l.bound.Limiter, keytable.Key{Value: key})
}
