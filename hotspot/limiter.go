package hotspot

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ban"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
	"github.com/weir-go/weir/internal/queue"
	"github.com/weir-go/weir/rule"
)

// Limiter enforces one [Rule] in one process. It trades exactness past MaxKeys
// for bounded memory: a key that has fully recovered is dropped at no loss, and
// when there is none the keys that have used the least are forgotten, which
// Stats counts. Exhausted keys go last, and keys with calls in flight never do.
// The first time that a ban finds no room, it logs a warning to [slog.Default].
//
// It keeps a seeded 64-bit hash in place of each value, so a token-bucket key
// takes 32 to 48 bytes however long its value is, and two values share a limit
// with a chance of one in 2^64. It starts no goroutine, and is safe for
// concurrent use. Make one with [NewLimiter].
type Limiter struct {
	clock  clock.Clock
	table  *keytable.Table
	room   queue.Room
	bans   ban.List
	terms  atomic.Pointer[terms]
	update sync.Mutex
}

type terms struct {
	meter.Terms
	form        keytable.Form
	skipMissing bool
}

// Key says whose call it is. It is plain data, and the zero value is the key of
// the calls that lack the param.
type Key struct {
	// Value, Plan and Limit are the values of the rule's Param, LimitBy and LimitFrom.
	Value, Plan, Limit string
}

// NewLimiter returns an unused limiter. It ignores the rule's Scope, and needs
// its Param only to know "ip". The error for an invalid rule is a [rule.Faults],
// and a rule with conditions or a Cluster mode is invalid here.
func NewLimiter(r Rule) (*Limiter, error) {
	if err := r.validateAlone(); err != nil {
		return nil, err
	}
	l := &Limiter{clock: clock.New()}
	l.table = keytable.New(keytable.Rule(r), l.clock.Now())
	l.bans.OnFull = sync.OnceFunc(func() { slog.Warn("weir: "+ban.CapProblem, "fix", ban.CapFix, "code", ban.CapCode) })
	l.bans.Set(r.BanFor, field.Or(r.MaxKeys, DefaultMaxKeys))
	l.terms.Store(r.terms())
	return l, nil
}

func (r Rule) validateAlone() error {
	var f field.Faults
	f.NoConditions(r.Scope)
	r.Scope, r.Param = rule.Scope{Resource: "*"}, cmp.Or(r.Param, "key")
	f = append(f, r.Validate()...)
	f.Unanswered(r.CountStatuses)
	if len(r.MoreParams) > 0 {
		f.Add("param", "has several, want one: give this limiter keys from JoinKey, or use weir.NewLimiter")
	}
	if r.Cluster == rule.Exact {
		f.Add("cluster", "is set, want none: package cluster has the limiter for a fleet")
	}
	return f.Of(rule.KindHotspot, compile.Shape(r.Spec)).Err()
}

func (r Rule) terms() *terms { return &terms{compile.Terms(r.Spec), *r.form(), r.SkipMissing} }

func (t *terms) skips(value string, cost int) bool { return t.skipMissing && value == "" && cost >= 0 }

// hashed is small enough to be inlined, which keeps the key off the heap.
func (l *Limiter) hashed(k *Key) *keytable.Key {
	var key keytable.Key
	l.hash(&key, k)
	return &key
}

func (l *Limiter) hash(key *keytable.Key, k *Key) {
	key.Value, key.Plan, key.Passed = k.Value, k.Plan, keytable.ParsePassed(k.Limit)
	l.table.HashKey(key, 0)
}

// Allow reports whether a call of some cost may go ahead now, and charges it if
// so. It never waits. Under Concurrency, true must be followed by
// [Limiter.Release].
func (l *Limiter) Allow(k Key, cost int) bool {
	t := l.terms.Load()
	if t.skips(k.Value, cost) {
		return true
	}
	key := l.hashed(&k)
	if !l.room.Queued(key.Hash()) && !t.Bans {
		return l.table.Take(key, l.clock.Now(), t.Charge(cost), 0).OK()
	}
	return l.try(key, t.Charge(cost)) || l.wait(context.Background(), *key, queue.Need{Cost: t.Charge(cost)}) == nil
}

// try looks before it takes, so that a call that goes on to wait is not counted as refused.
func (l *Limiter) try(key *keytable.Key, charge int64) bool {
	now := l.clock.Now()
	return !l.room.Queued(key.Hash()) && l.bans.Left(key.Hash(), now) == 0 &&
		l.table.Delay(key, now, charge) == 0 && l.table.Take(key, now, charge, 0).OK()
}

func (l *Limiter) withBan(key keytable.Key) ban.Key {
	return ban.Key{List: &l.bans, Hash: key.Hash(), Limit: &oneKey{l.table, key}}
}

// Wait is [flow.Limiter.Wait] for one key. A call waits only behind those of its key.
func (l *Limiter) Wait(ctx context.Context, k Key, cost int) error {
	t := l.terms.Load()
	if err := ctx.Err(); err != nil || t.skips(k.Value, cost) {
		return err
	}
	key, charge := l.hashed(&k), t.Charge(cost)
	admitted := l.try(key, charge)
	if admitted {
		return nil
	}
	return l.wait(ctx, *key, queue.Need{Cost: charge, MaxWait: int64(t.MaxWait)})
}

func (l *Limiter) wait(ctx context.Context, key keytable.Key, n queue.Need) error {
	n.ID = key.Hash()
	refusal, err := l.withBan(key).WaitIn(ctx, &l.room, &l.clock, n)
	if refusal != nil {
		l.table.Observe(&key, l.clock.Now(), true)
		return (*flow.LimitError)(refusal)
	}
	return err
}

// oneKey is a key of the table as a [queue.Single].
type oneKey struct {
	table *keytable.Table
	key   keytable.Key
}

func (o *oneKey) Usage(now int64) meter.Usage { return meter.Usage(o.table.Usage(&o.key, now)) }

func (o *oneKey) Take(now, cost, maxWait int64) meter.Grant {
	return o.table.Take(&o.key, now, cost, maxWait)
}

func (o *oneKey) DelayBehind(now, ahead, cost int64) int64 {
	return o.table.DelayBehind(&o.key, now, ahead, cost)
}

// Release gives back one of a key's slots under Concurrency. With no slot held,
// and under any other algorithm, it does nothing.
func (l *Limiter) Release(k Key) {
	key := l.hashed(&k)
	l.table.Release(key)
	l.room.Wake(key.Hash())
}

// Usage reads how much of a key's limit is used, and charges nothing. Without a
// Plan or a Limit, the limit is the one that the key was last under.
func (l *Limiter) Usage(k Key) flow.Usage {
	return flow.Usage(l.withBan(*l.hashed(&k)).Usage(l.clock.Now()))
}

// Reset forgets what a key has used, and lifts any ban. Calls in flight keep their slots.
func (l *Limiter) Reset(k Key) {
	key := l.hashed(&k)
	l.table.Reset(key, meter.Moment{Time: l.clock.Now()})
	l.bans.Lift(key.Hash(), l.clock.Now())
	l.room.Wake(key.Hash())
}

// Stats counts the keys, and lists the hottest.
func (l *Limiter) Stats() Stats { return Stats(l.table.Stats(l.clock.Now())) }

// Update changes the rule and keeps what each key has used. It refuses what
// [NewLimiter] does, another Param or IPv6Prefix, and a change between Concurrency and a rate.
func (l *Limiter) Update(r Rule) error {
	if err := r.validateAlone(); err != nil {
		return err
	}
	l.update.Lock()
	defer l.update.Unlock()
	if t, next := l.terms.Load(), r.terms(); t.Slots != next.Slots || !t.form.Equal(next.form) {
		return errors.New("hotspot: a limiter cannot change its param, or between concurrency and a rate: make a new one")
	}
	l.table.Update(keytable.Rule(r), l.clock.Now())
	l.bans.Set(r.BanFor, field.Or(r.MaxKeys, DefaultMaxKeys))
	l.terms.Store(r.terms())
	l.room.WakeAll()
	return nil
}
