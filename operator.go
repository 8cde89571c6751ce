package weir

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/pattern"
)

// Usage reads one key of one flow or hotspot rule, and charges nothing. The rule is
// given by its name, and the key by the params that a call would have. This instance
// need not have served the resource.
//
// The resource may be empty if the rule is Shared, or has no "*". A route such as
// "/login" stands for whichever method has been used, and it is an error if several have.
func (g *Guard) Usage(ctx context.Context, rule, resource string, params ...CallOption) (Quota, error) {
	t, err := g.findTarget(ctx, rule, resource, params)
	if err != nil {
		return Quota{}, err
	}
	defer t.release()
	quota, used, err := t.read(ctx)
	if err == nil && len(used) > 1 && len(pattern.Spellings(t.resource)) > 1 {
		return Quota{}, fmt.Errorf("weir: rule %q has state for %.200q under several methods or routes: say which of %.200q", rule, t.resource, used)
	}
	return quota, err
}

// Reset forgets what one key of one rule has used, as to unlock an account. Its
// arguments are those of [Guard.Usage], and a route such as "/login" stands for
// each method. Calls in flight keep their slots, and can still settle a debt.
// Their refunds are void, as the charge is gone.
func (g *Guard) Reset(ctx context.Context, rule, resource string, params ...CallOption) error {
	t, err := g.findTarget(ctx, rule, resource, params)
	if err != nil {
		return err
	}
	defer t.release()
	if t.unsure {
		_, used, err := t.read(ctx)
		if err != nil {
			return err
		}
		if len(used) == 0 {
			return fmt.Errorf("weir: rule %q has nothing to reset for %.200q: if that is a path, give its route as the router names it", rule, resource)
		}
	}
	for _, s := range t.states {
		err = errors.Join(err, g.limits.Reset(ctx, s.limiter, t.key))
	}
	return err
}

// target is the states that an operator may mean, the likeliest first.
type target struct {
	guard    *Guard
	def      *definition
	resource string
	key      keytable.Key
	states   []*state
	// unsure says that the route may have a name that its path does not tell: on another
	// instance, or behind a StripPrefix.
	unsure bool
}

func (g *Guard) findTarget(ctx context.Context, rule, resource string, params []CallOption) (*target, error) {
	rs := g.rules.Load()
	d := rs.byID[rule]
	if d == nil || d.limit == nil {
		return nil, fmt.Errorf("weir: no flow or hotspot rule is named %.200q", rule)
	}
	key, err := keyFor(ctx, rule, &d.form, d.pickers(), params)
	if err != nil {
		return nil, err
	}
	t := &target{guard: g, def: d, resource: resource, key: key}
	return t, t.borrow(rs)
}

// borrow holds the target's states until release, unless it returns an error.
func (t *target) borrow(rs *ruleSet) error {
	keys, err := t.stateKeys(rs)
	if err != nil {
		return err
	}
	for _, key := range keys {
		s := t.def.live.states.borrow(stateKey(key), t.guard.clock.Now(), false)
		if s == nil {
			t.release()
			return fmt.Errorf("weir: rule %q is at its cap of %d states, and has none for %.200q", t.def.id, maxSpares, key)
		}
		t.states = append(t.states, s)
	}
	return nil
}

func (t *target) stateKeys(rs *ruleSet) (keys []string, err error) {
	d := t.def
	switch {
	case d.limit.Shared:
		return []string{""}, nil
	case t.resource == "" && d.wild:
		return nil, fmt.Errorf("weir: rule %q has state for each resource that matches %q: say which", d.id, d.Resource)
	case t.resource == "":
		t.resource = d.Resource
	}
	served := false
	for _, name := range pattern.Spellings(t.resource) {
		n, _ := t.guard.byName.Load(name)
		if rs.covers(d, name) || d.live.states.find(name) != nil {
			keys, served = append(keys, name), served || n != nil
		}
	}
	if !strings.Contains(t.resource, "/") || t.resource == d.Resource || served && d.wild {
		return t.orError(keys)
	}
	// It may be a path, whose state goes by a route or by the rule's own pattern.
	routes, renamed := []string{d.Resource}, false
	for s := range d.live.states.all() {
		if d.wild && (strings.ContainsAny(s.key, "{*") || strings.HasSuffix(s.key, "/")) {
			routes = append(routes, s.key)
		}
		renamed = renamed || d.wild && strings.Contains(s.key, " /") && !rs.covers(d, s.key)
	}
	routes = pattern.RoutesOf(t.resource, routes)
	known := len(routes) > 1
	if d.wild && d.limit.Cluster != "" && !known {
		routes = append(routes, mountsOf(t.resource)...) // another instance may have served it
	}
	if len(keys) == 0 && !slices.Contains(routes, d.Resource) {
		return t.orError(nil)
	}
	t.unsure = d.wild && (d.limit.Cluster != "" || renamed) && !known && !strings.Contains(t.resource, "{")
	for _, key := range append(routes, d.Resource) {
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// mountsOf returns the subtrees of a ServeMux that hold a path: "/" and "/a/" for "/a/b".
func mountsOf(request string) (mounts []string) {
	const deepest = 3
	path := pattern.WithoutMethod(request)
	for i := range len(path) {
		if path[i] == '/' && len(mounts) < deepest {
			mounts = append(mounts, path[:i+1])
		}
	}
	return mounts
}

func (t *target) orError(keys []string) ([]string, error) {
	if len(keys) == 0 {
		return nil, fmt.Errorf("weir: rule %q does not cover the resource %.200q", t.def.id, t.resource)
	}
	return keys, nil
}

func (t *target) release() {
	for _, s := range t.states {
		s.release()
	}
}

// read returns the quota of the first state that has been used, or else of the
// first, and the keys of all that have been used.
func (t *target) read(ctx context.Context) (quota Quota, used []string, err error) {
	for i, s := range t.states {
		usage, err := s.limiter.Usage(ctx, limit.ChargeFor(s.limiter, t.key), t.guard.clock.Now())
		if err != nil {
			return Quota{Rule: t.def.id}, nil, err
		}
		inUse := usage.Used > 0 || usage.Banned > 0
		if i == 0 || inUse && len(used) == 0 {
			quota = Quota{t.def.id, usage}
		}
		if inUse {
			used = append(used, s.key)
		}
	}
	return quota, used, nil
}

// keyFor returns the key of a rule that an operator's params name.
func keyFor(ctx context.Context, rule string, form *keytable.Form, pickers pickers, params []CallOption) (key keytable.Key, err error) {
	pick := pickers.resolve(ctx, params)
	key.Plan, key.Passed = pick.Plan, pick.Passed
	if len(form.Params) == 0 {
		return key, nil
	}
	values := make([]string, len(form.Params))
	for i, param := range form.Params {
		values[i] = field.Canonical(param, paramOf(ctx, params, param))
		if _, given := findParam(params, param); values[i] == "" && !given {
			return key, fmt.Errorf("weir: rule %q needs the param %q", rule, param)
		}
	}
	key.Value = form.Key(values...)
	return key, nil
}
