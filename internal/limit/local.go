package limit

import (
	"context"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/ban"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
)

// NewLocal starts a valid rule that holds for this process. A flow rule is one
// without a Param. banCap is called for each ban that finds no room.
func NewLocal(r *hotspot.Rule, now int64, banCap func()) Set {
	bans := &ban.List{OnFull: banCap}
	if r.Param != "" || r.LimitFrom != "" {
		s := keyedSet{keytable.New(keytable.Rule(*r), now), bans}
		s.setBans(r)
		if r.Param == "" {
			return passedSet{s}
		}
		return s
	}
	s := &plainSet{rule: r, bans: bans, seed: maphash.MakeSeed()}
	s.bans.Set(r.BanFor, MaxCompact)
	s.meter.Store(compile.Meter(r.Spec, now))
	return s
}

// plainSet is a local flow rule. What was used is in its limiters.
type plainSet struct {
	meter atomic.Pointer[meter.Meter]
	bans  *ban.List
	seed  maphash.Seed

	mu      sync.Mutex
	rule    *hotspot.Rule
	compact *keytable.Table // by resource; nil until one needs it
}

func (s *plainSet) Update(r *hotspot.Rule, limiters func() []Limiter, now int64) {
	next := compile.Meter(r.Spec, now).After(s.meter.Load())
	s.meter.Store(next)
	s.bans.Set(r.BanFor, MaxCompact)
	for _, l := range limiters() {
		if plain, ok := l.(*Plain); ok {
			plain.Meter.SetMeter(next, now)
		}
	}
	s.mu.Lock()
	s.rule = r
	table := s.compact
	s.mu.Unlock()
	if table != nil {
		table.Update(compactRule(r), now)
	}
}

// MaxCompact bounds the resources of one local flow rule that have a compact state.
const MaxCompact = 150_000

func compactRule(r *hotspot.Rule) keytable.Rule {
	return keytable.Rule{Scope: r.Scope, Spec: r.Spec, MaxKeys: new(MaxCompact)}
}

// LimiterFor is [Set.Limiter] for a guard that may have more resources than it tracks.
// Asked for a compact limiter, a local flow rule keeps what was used as a hotspot rule
// does, in a tenth of the memory. It goes on doing so until that has recovered.
func LimiterFor(set Set, resource string, now int64, compact bool) Limiter {
	s, ok := set.(*plainSet)
	if !ok {
		return set.Limiter(resource)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if compact && s.compact == nil {
		s.compact = keytable.New(compactRule(s.rule), now)
	}
	if s.compact != nil {
		l := &Keyed{TableScope{s.compact, s.compact.Scope(resource)}, s.bansOf(resource)}
		if compact || l.Quota(ChargeFor(l, keytable.Key{}), now).Used > 0 {
			return l
		}
	}
	return s.Limiter(resource)
}

func (s *plainSet) Limiter(resource string) Limiter {
	return &Plain{s.meter.Load().NewLimiter(), rand.Uint64(), s.bansOf(resource)}
}

func (s *plainSet) bansOf(resource string) localBans {
	return localBans{s.bans, max(1, maphash.String(s.seed, resource))}
}

func (s *plainSet) Bans() uint64             { return s.bans.Started() }
func (*plainSet) Counter() *keytable.Table   { return nil }
func (*plainSet) Stats(int64) *hotspot.Stats { return nil }
func (*plainSet) Close()                     {}

// Plain is a local flow rule on one resource.
type Plain struct {
	Meter *meter.Limiter
	id    uint64
	bans  localBans
}

// Quota implements [Limiter].
func (l *Plain) Quota(c *Charge, now int64) flow.Usage {
	return l.bans.usage(c, now, l.Meter.Usage(now))
}

// Idle implements [Limiter].
func (l *Plain) Idle(now int64) bool { return l.Meter.Idle(now) }

func (l *Plain) queueID(*Charge) uint64 { return l.id }
func (*Plain) observe(*Charge, int64)   {}

func (l *Plain) delay(c *Charge, now, ahead int64) int64 {
	return max(l.Meter.DelayBehind(now, ahead, c.Cost), l.bans.left(c, now))
}

func (l *Plain) correct(c *Charge, since meter.Moment, now, amount int64) {
	if amount > 0 {
		l.Meter.Charge(now, amount)
	} else {
		l.Meter.Refund(now, c.claim(since, -amount))
		l.bans.corrected(c, now, amount)
	}
}

// claim asks for n of the cost back.
func (c *Charge) claim(since meter.Moment, n int64) meter.Claim {
	return meter.Claim{Grant: c.Grant.Unused(n, c.Cost), Since: since}
}

// Usage implements [Limiter].
func (l *Plain) Usage(_ context.Context, c *Charge, now int64) (flow.Usage, error) {
	return l.Quota(c, now), nil
}

func (l *Plain) reset(_ context.Context, c *Charge, at meter.Moment) error {
	l.Meter.Reset(at)
	l.bans.lift(c, at.Time)
	return nil
}

// keyedSet is a local hotspot rule. One table serves all its resources, so
// MaxKeys is the rule's total, and keys outlive an evicted resource.
type keyedSet struct {
	table *keytable.Table
	bans  *ban.List
}

func (s keyedSet) setBans(r *hotspot.Rule) {
	s.bans.Set(r.BanFor, field.Or(r.MaxKeys, hotspot.DefaultMaxKeys))
}

func (s keyedSet) Limiter(resource string) Limiter {
	return &Keyed{TableScope{s.table, s.table.Scope(resource)}, localBans{list: s.bans}}
}

func (s keyedSet) Update(r *hotspot.Rule, _ func() []Limiter, now int64) {
	s.table.Update(keytable.Rule(*r), now)
	s.setBans(r)
}

func (s keyedSet) Bans() uint64                   { return s.bans.Started() }
func (s keyedSet) Counter() *keytable.Table       { return s.table }
func (s keyedSet) Stats(now int64) *hotspot.Stats { return new(hotspot.Stats(s.table.Stats(now))) }
func (keyedSet) Close()                           {}

// passedSet is a local flow rule with LimitFrom. Only a table can give each call another
// limit, so each resource is a key in one.
type passedSet struct{ keyedSet }

func (passedSet) Counter() *keytable.Table   { return nil }
func (passedSet) Stats(int64) *hotspot.Stats { return nil }

// Keyed is a local hotspot rule on one resource.
type Keyed struct {
	TableScope
	bans localBans
}

// TableScope is one resource's keys in a table.
type TableScope struct {
	Table *keytable.Table
	Scope keytable.Scope
}

// Quota implements [Limiter].
func (l *Keyed) Quota(c *Charge, now int64) flow.Usage {
	return l.bans.usage(c, now, meter.Usage(l.Table.Usage(&c.Key, now)))
}

// Idle implements [Limiter].
func (*Keyed) Idle(int64) bool { return true }

func (*Keyed) queueID(c *Charge) uint64       { return c.Key.Hash() }
func (l *Keyed) observe(c *Charge, now int64) { l.Table.Observe(&c.Key, now, true) }

func (l *Keyed) delay(c *Charge, now, ahead int64) int64 {
	return max(l.Table.DelayBehind(&c.Key, now, ahead, c.Cost), l.bans.left(c, now))
}

func (l *Keyed) correct(c *Charge, since meter.Moment, now, amount int64) {
	if amount > 0 {
		l.Table.Charge(&c.Key, now, amount)
	} else {
		l.Table.Refund(&c.Key, now, c.claim(since, -amount))
		l.bans.corrected(c, now, amount)
	}
}

// Usage implements [Limiter].
func (l *Keyed) Usage(_ context.Context, c *Charge, now int64) (flow.Usage, error) {
	return l.Quota(c, now), nil
}

func (l *Keyed) reset(_ context.Context, c *Charge, at meter.Moment) error {
	l.Table.Reset(&c.Key, at)
	l.bans.lift(c, at.Time)
	return nil
}
