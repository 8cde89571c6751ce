package cluster

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
	"github.com/weir-go/weir/rule"
)

// Limiter enforces one limit for a whole fleet. Under [Exact] each key, such as
// a user's ID, has the limit to itself. [Leased] and [Split] have only the key "".
//
// It keeps the instance's share of up to a million keys, at about 250 bytes
// each, and lasts as long as its member. It is safe for concurrent use. Make one
// with [Member.NewLimiter].
type Limiter struct {
	node     *fleet.Node
	resource *fleet.Resource
	mode     Mode
	terms    meter.Terms

	mu   sync.Mutex
	held map[string][]*fleet.Call // by key; nil for a rate
}

// NewLimiter returns a limiter. Those in a fleet that have one name, mode, algorithm
// and period draw on one limit. The spec's mode is [Exact] by default. The error
// for an invalid name or spec is a [rule.Faults].
func (m *Member) NewLimiter(name string, s flow.Spec) (*Limiter, error) {
	s.Cluster = cmp.Or(s.Cluster, Exact)
	r := hotspot.Rule{Scope: rule.Scope{Resource: name}, Spec: s}
	if err := (flow.Rule{Scope: r.Scope, Spec: s}).Validate().Err(); err != nil {
		return nil, err
	}
	if s.Cluster == Exact {
		r.Param = "key"
	}
	l := &Limiter{
		node: m.node, resource: m.node.NewLimiter(r).Resource(name),
		mode: s.Cluster, terms: compile.Terms(s),
	}
	m.node.Announce()
	if l.terms.Slots {
		l.held = map[string][]*fleet.Call{}
	}
	return l, nil
}

func (l *Limiter) call(key string, cost int) (*fleet.Call, error) {
	if key != "" && l.mode != Exact {
		return nil, fmt.Errorf("cluster: a %s limiter has no keys, want the key \"\"", l.mode)
	}
	return &fleet.Call{Value: key, Cost: l.terms.Charge(cost)}, nil
}

// Take charges a call of some cost if it may go ahead now, and otherwise returns a
// [*flow.LimitError]. It waits only for the store, and returns the context's error
// if that ends first. An outage is no error: the spec's [Policy] decides. Under
// Concurrency, nil must be followed by [Limiter.Release].
func (l *Limiter) Take(ctx context.Context, key string, cost int) error {
	return l.take(ctx, key, cost, 0)
}

// Wait is Take for a call that can wait for its turn: as long as the context
// allows, unless the spec sets MaxWait. A turn that would come too late is refused
// at once. A call that gets an error costs nothing.
func (l *Limiter) Wait(ctx context.Context, key string, cost int) error {
	return l.take(ctx, key, cost, l.terms.MaxWait)
}

func (l *Limiter) take(ctx context.Context, key string, cost int, maxWait time.Duration) error {
	c, err := l.call(key, cost)
	err = cmp.Or(err, ctx.Err())
	if err != nil {
		return err
	}
	now := l.node.Now()
	wait, ok := l.resource.Take(ctx, c, now, l.node.Patience(ctx, now, int64(maxWait)))
	if !ok && l.held != nil && wait != meter.Never && maxWait > 0 {
		wait, ok = l.resource.Queue(ctx, c, int64(maxWait))
	}
	switch {
	case !ok:
		return cmp.Or(ctx.Err(), l.refusal(wait))
	case l.held != nil:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.held[key] = append(l.held[key], c)
	case wait > 0:
		err = clock.Sleep(ctx, time.Duration(wait))
		if err != nil {
			l.resource.Release(c, l.node.Now())
		}
	}
	return err
}

func (l *Limiter) refusal(wait int64) error {
	if wait == meter.Never || l.held != nil {
		return &flow.LimitError{Never: wait == meter.Never}
	}
	return &flow.LimitError{RetryAfter: time.Duration(wait)}
}

// Release gives back one of a key's slots under Concurrency. With no slot held by
// this limiter, and under any other algorithm, it does nothing.
func (l *Limiter) Release(key string) {
	l.mu.Lock()
	held := l.held[key]
	if len(held) > 1 {
		l.held[key] = held[1:]
	} else {
		delete(l.held, key)
	}
	l.mu.Unlock()
	if len(held) > 0 {
		l.resource.Release(held[0], l.node.Now())
	}
}

// Usage reads a key from the store, and charges nothing. Under [Split] it reads
// the instance's share, and under [Leased] other instances' leases count as used.
// With the store down it returns [ErrUnavailable].
func (l *Limiter) Usage(ctx context.Context, key string) (flow.Usage, error) {
	c, err := l.call(key, 0)
	if err != nil {
		return flow.Usage{}, err
	}
	return l.resource.Usage(ctx, c)
}

// Reset forgets what a key has used: in the whole fleet, or under [Split] in this
// instance. Calls in flight keep their slots. With the store down it resets the
// instance's share, and returns [ErrUnavailable].
func (l *Limiter) Reset(ctx context.Context, key string) error {
	c, err := l.call(key, 0)
	if err != nil {
		return err
	}
	return l.resource.Reset(ctx, c)
}
