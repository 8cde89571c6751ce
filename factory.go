package weir

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/rule"
)

// Limiter enforces one flow or hotspot rule on its own, local or cluster. It is
// safe for concurrent use. A local one takes under 1 KB beside the keys of its rule.
// Make one with [NewLimiter].
type Limiter struct {
	// Exactly one of these is set.
	local   *localLimiter
	guarded *guardedLimiter

	param string
	form  keytable.Form
	slots bool
	// unnamed has the slots whose key came from a context, which Release does not get.
	unnamed limit.Holders[CallOption]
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
	if spec.CountStatuses != nil {
		return nil, errors.New("weir: NewLimiter never learns a call's status, want a rule without CountStatuses: use New for it")
	}
	if scope.Conditional() && spec.Algorithm == flow.Concurrency {
		return nil, errors.New("weir: Limiter.Release cannot tell whether a call took a slot, want a Concurrency rule without When or Unless: use New for one with them")
	}
	if spec.MaxWait == nil {
		spec.MaxWait = new(flow.MaxWait)
	}
	d := define("", rules.All())[0]
	l := &Limiter{param: d.param, form: d.form, slots: d.holdsSlot()}
	if spec.Cluster == "" && !d.Shadow && !d.Disabled && !d.Conditional() && !d.form.Joins() && len(cfg.hooks)+len(cfg.checks) == 0 {
		l.local = newLocalLimiter(d, cfg.logger)
		return l, nil
	}
	cfg.initial = []Rule{rules}
	l.guarded, err = newGuardedLimiter(cfg, d)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// Allow reports whether a call may go ahead now, and charges it if so. It never
// waits, and never takes what a waiting call needs. Under a Concurrency rule, true
// must be followed by [Limiter.Release].
func (l *Limiter) Allow(opts ...CallOption) bool {
	if l.local != nil {
		return l.local.allow(opts)
	}
	return l.guarded.allow(l.namedKey(opts), opts)
}

// Wait blocks until a call may go ahead, and charges it then. It waits as long as the
// context allows unless the rule sets MaxWait, and its errors are those of
// [Guard.Entry]. Under a Concurrency rule, nil must be followed by [Limiter.Release],
// or by [Limiter.ReleaseContext] if the key came from the context.
func (l *Limiter) Wait(ctx context.Context, opts ...CallOption) (err error) {
	key := l.keyOf(ctx, opts)
	if l.local != nil {
		err = l.local.wait(ctx, key, opts)
	} else {
		err = l.guarded.enter(ctx, key, opts)
	}
	if err == nil && l.slots && !key.isEmpty() && l.namedKey(opts).isEmpty() {
		l.unnamed.Add(slotName(&l.form, key), key)
	}
	return err
}

// keyOf returns the rule's param, from the options or else from the context.
func (l *Limiter) keyOf(ctx context.Context, opts []CallOption) CallOption {
	switch {
	case l.param == "":
		return CallOption{}
	case !l.form.Joins():
		return resolveParam(ctx, opts, l.param, false)
	case !l.slots: // the guard finds a rate's key
		return CallOption{}
	}
	found := make([]CallOption, len(l.form.Params))
	for i, name := range l.form.Params {
		found[i] = resolveParam(ctx, opts, name, false)
	}
	return l.namedKey(found)
}

// namedKey returns the key that the options name. It is empty if they name no part of one.
func (l *Limiter) namedKey(opts []CallOption) CallOption {
	named := func(param string) bool { return !findOption(opts, param).isEmpty() }
	if !l.form.Joins() || !l.slots || !slices.ContainsFunc(l.form.Params, named) {
		return findOption(opts, l.param)
	}
	return l.guarded.def.joinedKeys(l.form.Params, opts)
}

// Release gives back one slot of a Concurrency rule, for the key that the options
// name. If they name none, it gives back the oldest slot whose key came from a context,
// or else one of the calls that had no key. With no slot held, and under any other rule,
// it does nothing.
func (l *Limiter) Release(opts ...CallOption) {
	switch {
	case !l.slots:
	case l.local != nil && l.local.bound.Plain != nil:
		l.local.host.ReleasePlain(&l.local.bound)
	default:
		l.releaseKey(opts)
	}
}

func (l *Limiter) releaseKey(opts []CallOption) {
	key := l.namedKey(opts)
	switch {
	case l.unnamed.Empty():
	case key.isEmpty():
		key, _ = l.unnamed.TakeOldest()
	default:
		l.unnamed.Take(slotName(&l.form, key))
	}
	if l.local != nil {
		l.local.release(key)
	} else {
		l.guarded.release(key)
	}
}

// ReleaseContext is [Limiter.Release] for the key that [Limiter.Wait] found with the
// same arguments. The context may have ended.
func (l *Limiter) ReleaseContext(ctx context.Context, opts ...CallOption) {
	l.Release(l.keyOf(ctx, opts))
}

// slotName tells apart the keys that hold slots.
func slotName(form *keytable.Form, key CallOption) string {
	if key.kind == optionValues {
		return strings.Join(slices.Insert(distinct(*key.values), 0, ""), "\x00")
	}
	return form.Group(key.value)
}

// Usage reads the key that the params name, and charges nothing.
func (l *Limiter) Usage(ctx context.Context, params ...CallOption) (Quota, error) {
	if l.local != nil {
		return l.local.usage(ctx, params)
	}
	return l.guarded.guard.Usage(ctx, l.guarded.def.id, l.guarded.resource.name, params...)
}

// Reset forgets what the key that the params name has used.
func (l *Limiter) Reset(ctx context.Context, params ...CallOption) error {
	if l.local != nil {
		return l.local.reset(ctx, params)
	}
	return l.guarded.guard.Reset(ctx, l.guarded.def.id, l.guarded.resource.name, params...)
}

// Close ends the goroutines of a cluster limiter, and leaves the fleet.
func (l *Limiter) Close() error {
	if l.local != nil {
		return nil
	}
	return l.guarded.guard.Close()
}
