// Package limit is the one way to a flow or hotspot rule's state, wherever that is kept.
//
// A [Set] is one rule over all its resources, and gives each a [Limiter]. There
// are three of each: [Plain] for a local flow rule (package meter), [Keyed] for a
// local hotspot rule (package keytable), and [Cluster] for either in a fleet
// (package fleet). A [Bound] is a limiter with the terms of its rule's version.
//
// A [Call] has a [Charge] for each limit, and takes all of them or none. If it cannot
// and may wait, it does so in its [Host]'s room (package queue), uncharged. Whatever
// gives a limit room before its time goes through the host too, which wakes the waiters.
package limit

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/queue"
)

// Set is the state of one flow or hotspot rule, local or cluster, over all
// its resources. It is safe for concurrent use.
type Set interface {
	// Limiter returns the state of one resource. A shared rule is asked once,
	// for "". The guard drops a limiter without notice, once it is idle.
	Limiter(resource string) Limiter
	// Update takes a rule that continues the last one. It may take long.
	// limiters lists those that the guard holds at the time.
	Update(r *hotspot.Rule, limiters func() []Limiter, now int64)
	// Stats returns nil for a rule without keys.
	Stats(now int64) *hotspot.Stats
	// Bans counts the bans that this process has started.
	Bans() uint64
	// Counter returns the table that counts the hottest keys, or nil for a rule without keys.
	Counter() *keytable.Table
	// Close may be followed by calls that were already under way.
	Close()
}

// Limiter is one rule's state for one resource. It is safe for concurrent use.
type Limiter interface {
	// Quota reads the usage for c, as far as is known without a store.
	Quota(c *Charge, now int64) flow.Usage
	// Usage may go to the store.
	Usage(ctx context.Context, c *Charge, now int64) (flow.Usage, error)
	// Idle reports whether a new limiter for the resource would serve as well.
	Idle(now int64) bool

	// queueID names the queue of c's key.
	queueID(c *Charge) uint64
	// delay returns the least that c would wait behind calls that cost ahead in all, as
	// far as is known without a store. It charges nothing.
	delay(c *Charge, now, ahead int64) int64
	// observe is told of a refusal that taking has not counted among the hottest keys.
	observe(c *Charge, now int64)
	// correct changes the cost of a rate that c was charged at some moment. A negative
	// amount, at most c.Cost, is a refund, and a positive one a debt.
	correct(c *Charge, since meter.Moment, now, amount int64)
	// strike bans the key of a refused call if its own limit has no room, and returns what
	// is left of any ban. It may go to the store.
	strike(c *Charge, now int64) int64
	reset(ctx context.Context, c *Charge, at meter.Moment) error
}

// Bound is a limiter under one version of its rule. It is immutable once in use.
type Bound struct {
	// The limiter again if it is a local one, so that a call can go straight to it.
	Plain *meter.Limiter
	Keyed TableScope

	Shadow, PerCall, SkipMissing bool
	Slots, HasKeys, Remote       bool
	Conditional                  bool // its rule has a When or an Unless
	Calendar, Bans               bool
	MaxWait                      int64
	Limiter                      Limiter
	// Lifted, if it is set, turns true when the rule is no longer enforced.
	Lifted *atomic.Bool

	bans *localBans // of a local limiter
}

// Bind returns the terms of a valid rule. Give it a limiter with Use.
func Bind(r *hotspot.Rule) Bound {
	slots := r.Algorithm == flow.Concurrency
	return Bound{
		Shadow: r.Shadow, PerCall: r.PerCall || slots, SkipMissing: r.SkipMissing,
		Slots: slots, HasKeys: r.Param != "", Remote: r.Cluster != "", Conditional: r.Conditional(),
		Calendar: r.Algorithm == flow.Calendar, Bans: r.BanFor > 0, MaxWait: int64(*r.WithDefaults().MaxWait),
	}
}

func (b *Bound) lifted() bool { return b.Lifted != nil && b.Lifted.Load() }

// Use sets the limiter.
func (b *Bound) Use(l Limiter) {
	b.Limiter, b.Plain, b.Keyed = l, nil, TableScope{}
	switch local := l.(type) {
	case *Plain:
		b.Plain, b.bans = local.Meter, &local.bans
	case *Keyed:
		b.Keyed, b.bans = local.TableScope, &local.bans
	}
}

// Charge is one call's business with one limiter. It lives in a pooled record,
// so a limiter must not keep a pointer to it, and must set what it later reads.
type Charge struct {
	Bound *Bound
	Key   keytable.Key // hashed, for a local hotspot rule
	Cost  int64
	Grant meter.Grant // of a local limit
	// Rule is the caller's number for the rule.
	Rule int
	// Held says that the call is charged, and has not been refunded or settled.
	Held bool
	// Asked says that the call's last try got as far as taking this limit.
	Asked bool

	cluster *fleet.Call
}

// ChargeFor returns a charge that names a key, to read or reset it.
func ChargeFor(l Limiter, key keytable.Key) *Charge {
	c := &Charge{Key: key}
	if local, ok := l.(*Keyed); ok {
		local.Table.HashKey(&c.Key, local.Scope)
	}
	return c
}

// Host is what the limits of one guard share. It needs only its Clock, and is safe
// for concurrent use.
type Host struct {
	Clock *clock.Clock
	Room  queue.Room
	// PauseSeed must be set if calls have Pauses.
	PauseSeed maphash.Seed

	resets atomic.Uint64
	calls  sync.Pool
}

// Reset forgets what a key has used, and lifts any ban. It may go to the store.
func (h *Host) Reset(ctx context.Context, l Limiter, key keytable.Key) error {
	c := ChargeFor(l, key)
	defer h.wake(l, c)
	return l.reset(ctx, c, meter.Moment{Time: h.Clock.Now(), Resets: h.resets.Add(1)})
}

func (h *Host) wake(l Limiter, c *Charge) {
	if !h.Room.Empty() {
		h.Room.Wake(l.queueID(c))
	}
}
