package hotspot

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
	"github.com/weir-go/weir/rule"
)

// Limiter enforces one [Rule] in one process. It trades exactness past MaxKeys
// for bounded memory: a key that has fully recovered is dropped at no loss, and
// when there is none the keys that have used the least are forgotten, which
// Stats counts. Exhausted keys go last, and keys with calls in flight never do.
//
// It keeps a seeded 64-bit hash in place of each value, so a token-bucket key
// takes 32 to 48 bytes however long its value is, and two values share a limit
// with a chance of one in 2^64. It starts no goroutine, and is safe for
// concurrent use. Make one with [NewLimiter].
type Limiter struct {
	clock  clock.Clock
	table  *keytable.Table
	terms  atomic.Pointer[terms]
	update sync.Mutex
}

type terms struct {
	meter.Terms
	param       string
	skipMissing bool
}

// Key says whose call it is. It is plain data, and the zero value is the key of
// the calls that lack the param.
type Key struct {
	// Value and Plan are the values of the rule's Param and LimitBy.
	Value, Plan string
}

// NewLimiter returns an unused limiter. It ignores the rule's Scope, and needs
// its Param only to know "ip". The error for an invalid rule is a [rule.Faults],
// and a rule with a Cluster mode is invalid here.
func NewLimiter(r Rule) (*Limiter, error) {
	if err := r.validateAlone(); err != nil {
		return nil, err
	}
	l := &Limiter{clock: clock.New()}
	l.table = keytable.New(keytable.Rule(r), l.clock.Now())
	l.terms.Store(r.terms())
	return l, nil
}

func (r Rule) validateAlone() error {
	r.Scope, r.Param = rule.Scope{Resource: "*"}, cmp.Or(r.Param, "key")
	f := field.Faults(r.Validate())
	if r.Cluster == rule.Exact {
		f.Add("cluster", "is set, want none: package cluster has the limiter for a fleet")
	}
	return f.Of(rule.KindHotspot, field.Shape(r.Algorithm, r.Per)).Err()
}

func (r Rule) terms() *terms { return &terms{compile.Terms(r.Spec), r.Param, r.SkipMissing} }

func (t *terms) skips(k Key, cost int) bool { return t.skipMissing && k.Value == "" && cost >= 0 }

func (l *Limiter) aim(k Key) *keytable.Key {
	key := keytable.Key{Value: k.Value, Plan: k.Plan}
	l.table.HashKey(&key, 0)
	return &key
}

// Allow reports whether a call of some cost may go ahead now, and charges it if
// so. It never waits. Under Concurrency, true must be followed by
// [Limiter.Release].
func (l *Limiter) Allow(k Key, cost int) bool {
	t := l.terms.Load()
	return t.skips(k, cost) || l.table.Take(l.aim(k), l.clock.Now(), t.Charge(cost), 0).OK()
}

// Wait is [flow.Limiter.Wait] for one key.
func (l *Limiter) Wait(ctx context.Context, k Key, cost int) error {
	t := l.terms.Load()
	if t.skips(k, cost) {
		return ctx.Err()
	}
	refusal, err := t.Wait(ctx, &l.clock, line{l, l.aim(k)}, cost)
	if refusal != nil {
		return (*flow.LimitError)(refusal)
	}
	return err
}

// line is one key of the table.
type line struct {
	*Limiter
	key *keytable.Key
}

func (l line) Take(now, cost, patience int64) meter.Grant {
	return l.table.Take(l.key, now, cost, patience)
}

func (l line) Queue(ctx context.Context, patience int64) meter.Grant {
	return l.table.Queue(ctx, l.key, l.clock.Now(), patience)
}

func (l line) Refund(now int64, c meter.Claim) { l.table.Refund(l.key, now, c) }

// Release gives back one of a key's slots under Concurrency. With no slot held,
// and under any other algorithm, it does nothing.
func (l *Limiter) Release(k Key) {
	l.table.Release(l.aim(k))
}

// Usage reads how much of a key's limit is used, and charges nothing. Without a
// Plan, the limit is the one that the key was last under.
func (l *Limiter) Usage(k Key) flow.Usage { return l.table.Usage(l.aim(k), l.clock.Now()) }

// Reset forgets what a key has used. Calls in flight keep their slots.
func (l *Limiter) Reset(k Key) { l.table.Reset(l.aim(k), meter.After(l.clock.Now())) }

// Stats counts the keys, and lists the hottest.
func (l *Limiter) Stats() Stats { return Stats(l.table.Stats(l.clock.Now())) }

// Update changes the rule and keeps what each key has used. It refuses what
// [NewLimiter] does, another Param, and a change between Concurrency and a rate.
func (l *Limiter) Update(r Rule) error {
	if err := r.validateAlone(); err != nil {
		return err
	}
	l.update.Lock()
	defer l.update.Unlock()
	if t, next := l.terms.Load(), r.terms(); t.Slots != next.Slots || t.param != next.param {
		return errors.New("hotspot: a limiter cannot change its param, or between concurrency and a rate: make a new one")
	}
	l.table.Update(keytable.Rule(r), l.clock.Now())
	l.terms.Store(r.terms())
	return nil
}
