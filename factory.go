package weir

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/rule"
)

// Limiter enforces one flow or hotspot rule on its own, local or cluster. It is
// safe for concurrent use, and has the memory bound of its rule. Make one with
// [NewLimiter].
type Limiter struct {
	guard    *Guard
	resource *Resource
	id       string
	param    string

	// A local rule is asked directly, which skips the guard's statistics.
	plain *meter.Limiter
	keyed limit.Keyed
	rule  *hotspot.Rule
	slots bool

	mu   sync.Mutex
	held map[string][]Entry // the slots of a rule that is not asked directly, by key
}

// NewLimiter makes a limiter from one [Flow] or [Hotspot] rule. The rule's
// resource only names it. For a cluster rule, give it [WithStore] and close it
// when done; a local one starts nothing.
func NewLimiter(r Rule, opts ...Option) (*Limiter, error) {
	cfg, err := configure(opts)
	if err != nil {
		return nil, err
	}
	rules, err := Collect(r)
	if err != nil {
		return nil, err
	}
	var scope *rule.Scope
	var spec *flow.Spec
	switch only := rules.Len() == 1 && len(cfg.initial) == 0; {
	case only && len(rules.Flow) == 1:
		scope, spec = &rules.Flow[0].Scope, &rules.Flow[0].Spec
	case only && len(rules.Hotspot) == 1:
		scope, spec = &rules.Hotspot[0].Scope, &rules.Hotspot[0].Spec
	default:
		return nil, errors.New("weir: NewLimiter wants exactly one flow or hotspot rule: use New for others")
	}
	if len(scope.Except) > 0 {
		return nil, errors.New("weir: NewLimiter has one resource, want a rule without Except")
	}
	if spec.MaxWait == nil {
		spec.MaxWait = new(flow.MaxWait)
	}
	cfg.initial = []Rule{rules}
	g, err := newGuard(cfg)
	if err != nil {
		return nil, err
	}
	l := &Limiter{guard: g, resource: g.Resource(scope.Resource)}
	steps := l.resource.plan().steps
	s := steps[slices.IndexFunc(steps, func(s step) bool { return s.def.limit != nil })]
	l.id, l.param, l.rule = s.def.id, s.def.param, s.def.limit
	switch stage := s.def.stage(); {
	case (stage == stageRate || stage == stageSlot) && len(cfg.hooks)+len(cfg.checks) == 0:
		l.plain, l.keyed, l.slots = s.plain, s.keyed, s.holdsSlot
	case s.holdsSlot:
		l.held = map[string][]Entry{}
	}
	return l, nil
}

// Allow reports whether a call may go ahead now, and charges it if so. It never
// waits. Under a Concurrency rule, true must be followed by [Limiter.Release].
func (l *Limiter) Allow(opts ...CallOption) bool {
	if l.plain != nil && len(opts) == 0 {
		if l.slots {
			return l.plain.TakeSlot()
		}
		return l.plain.Take(l.guard.clock.Now(), 1, 0).OK()
	}
	return l.allowWith(opts)
}

func (l *Limiter) allowWith(opts []CallOption) bool {
	if l.plain == nil && (l.keyed.Table == nil || hasSeveralValues(opts)) {
		var buf [4]CallOption
		return l.enter(context.Background(), append(append(buf[:0], opts...), CallOption{kind: optionNoWait})) == nil
	}
	cost := int64(1)
	if n, ok := findNumber(opts, optionCost); ok && (!l.rule.PerCall || n < 0) {
		cost = int64(n)
	}
	now := l.guard.clock.Now()
	if l.plain != nil {
		return l.plain.Take(now, cost, 0).OK()
	}
	var key keytable.Key
	if !l.hashKey(&key, opts) {
		return cost >= 0
	}
	return l.keyed.Table.Take(&key, now, cost, 0).OK()
}

// hashKey reports false for a call that the rule skips.
func (l *Limiter) hashKey(key *keytable.Key, opts []CallOption) bool {
	key.Value = ownParam(opts, l.param)
	if l.rule.LimitBy != "" {
		key.Plan = ownParam(opts, l.rule.LimitBy)
	}
	l.keyed.Table.HashKey(key, l.keyed.Scope)
	return key.Value != "" || !l.rule.SkipMissing
}

// Wait blocks until a call may go ahead, and charges it. It waits as long as the
// context allows unless the rule sets MaxWait, and its errors are those of
// [Guard.Entry]. Under a Concurrency rule, nil must be followed by
// [Limiter.Release].
func (l *Limiter) Wait(ctx context.Context, opts ...CallOption) error { return l.enter(ctx, opts) }

func (l *Limiter) enter(ctx context.Context, opts []CallOption) error {
	entry, err := l.resource.Entry(ctx, opts...)
	if err == nil && l.slots {
		for i := range entry.call.plan.limits {
			entry.call.charges[i].Held = false // the slot is now Release's to give back
		}
	}
	if err != nil || l.held == nil {
		entry.End(Success)
		return err
	}
	key := l.slotKey(ctx, opts)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[key] = append(l.held[key], entry)
	return nil
}

func (l *Limiter) slotKey(ctx context.Context, opts []CallOption) string {
	if l.param == "" {
		return ""
	}
	if values := findValues(opts, l.param); values != nil {
		return fmt.Sprintf("%q", distinct(values))
	}
	return keytable.Group(l.rule.Param, paramOf(ctx, opts, l.param))
}

// Release gives back one slot of a Concurrency rule, for the key that the
// options name. With no slot held, and under any other rule, it does nothing.
func (l *Limiter) Release(opts ...CallOption) {
	switch {
	case l.slots && l.plain != nil:
		l.plain.Release()
	case l.slots && findValues(opts, l.param) != nil:
		for _, value := range distinct(findValues(opts, l.param)) {
			l.Release(Param(l.param, value))
		}
	case l.slots:
		var key keytable.Key
		l.hashKey(&key, opts)
		l.keyed.Table.Release(&key)
	case l.held != nil:
		l.releaseHeld(opts)
	}
}

func (l *Limiter) releaseHeld(opts []CallOption) {
	key := l.slotKey(context.Background(), opts)
	var entry Entry
	l.mu.Lock()
	if held := l.held[key]; len(held) > 0 {
		entry = held[len(held)-1]
		l.held[key] = held[:len(held)-1]
		if len(held) == 1 && key != "" {
			delete(l.held, key)
		}
	}
	l.mu.Unlock()
	entry.End(Success)
}

// Usage reads the key that the params name, and charges nothing.
func (l *Limiter) Usage(ctx context.Context, params ...CallOption) (Quota, error) {
	return l.guard.Usage(ctx, l.id, l.resource.name, params...)
}

// Reset forgets what the key that the params name has used.
func (l *Limiter) Reset(ctx context.Context, params ...CallOption) error {
	return l.guard.Reset(ctx, l.id, l.resource.name, params...)
}

// Close ends the goroutines of a cluster limiter, and leaves the fleet.
func (l *Limiter) Close() error { return l.guard.Close() }
