package weir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/mask"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

// These bound one guard's answer to a look-up.
const (
	maxFindings     = 50
	maxUsagePerRule = 50
)

var errNotSeen = errors.New("it has not seen this key lately, and cannot find it by its ID: type the key's value")

// Find serves an operator's request.
func (g operated) Find(ctx context.Context, r action.Request) ([]action.Finding, error) {
	rs := g.rules.Load()
	switch d := rs.byID[r.Rule]; {
	case r.Kind.OnBreaker():
		return nil, g.checkBreaker(rs, r)
	case r.Rule == "":
		return g.findUnderAll(ctx, rs, r)
	case d == nil:
		return nil, action.NewUnknown("no rule is named", r.Rule, slices.Sorted(maps.Keys(rs.byID)))
	case r.Kind == action.Shadow:
		return nil, d.unfitFor(action.Action{Kind: r.Kind})
	case d.limit == nil && (r.Verb == action.VerbReset || !d.hasKeys()):
		return nil, action.Mistakef("the rule %.200q is of kind %s, which counts nothing for a key: want a hotspot or flow rule", d.id, d.plain.Kind())
	default:
		f, err := g.findUnder(ctx, d, r)
		if errors.Is(err, errNotSeen) {
			return nil, action.Mistake(err.Error())
		}
		return []action.Finding{f}, err
	}
}

func (g *Guard) checkBreaker(rs *ruleSet, r action.Request) error {
	breakers := rs.breakersOn(r.Resource)
	if slices.ContainsFunc(breakers, func(d *definition) bool { return d.knows(r.Resource) }) {
		if r.Kind == action.Auto && slices.ContainsFunc(breakers, func(d *definition) bool { return d.forces(r.Resource) }) {
			return action.Mistakef("the breaker on %.200q is forced under a wider name, or by code: undo that", r.Resource)
		}
		return inShadow(breakers, r.Kind)
	}
	var names []string
	for _, d := range rs.defs {
		if d.reason == ReasonBreaker && !d.Disabled {
			names = append(names, d.Resource)
			for s := range d.live.states.all() {
				names = append(names, s.key)
			}
		}
	}
	return action.NewUnknown("no breaker guards", r.Resource, names)
}

// knows reports whether a breaker rule names a resource, or has a breaker for it. A
// wildcard alone would take any misspelling.
func (d *definition) knows(resource string) bool {
	if !d.wild || resource == d.Resource {
		return true
	}
	var routes []string
	for s := range d.live.states.all() {
		if s.key == resource || pattern.WithoutMethod(s.key) == resource {
			return true
		}
		if strings.Contains(s.key, "{") {
			routes = append(routes, s.key)
		}
	}
	return strings.Contains(resource, "/") && len(pattern.RoutesOf(resource, routes)) > 0
}

// forces reports whether a breaker rule holds a resource in a forced state.
func (d *definition) forces(resource string) bool {
	state := d.live.states.forced.stateOf(resource, d.Resource)
	return state != "" && state != breaker.Closed
}

// findUnderAll looks under each rule whose key the request gives.
func (g *Guard) findUnderAll(ctx context.Context, rs *ruleSet, r action.Request) (findings []action.Finding, _ error) {
	var params []string
	given := r.Params
	for _, d := range rs.defs {
		if !d.hasKeys() || len(findings) == maxFindings {
			continue
		}
		params, r.Params = append(params, d.params...), maps.Clone(given)
		maps.DeleteFunc(r.Params, func(name, _ string) bool { return !slices.Contains(d.params, name) })
		if len(given) > 0 && d.missingParam(r.Params) != "" {
			continue
		}
		f, err := g.findUnder(ctx, d, r)
		if err == nil {
			findings = append(findings, f)
		} else if !errors.Is(err, errNotSeen) {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(params, name) {
			return nil, action.NewUnknown("no rule has the param", name, params)
		}
	}
	if len(findings) == 0 && len(given) == 0 {
		return nil, action.NewUnknown("no instance has lately seen the key with the ID", r.Key.String(), nil)
	}
	return findings, nil
}

func (g *Guard) findUnder(ctx context.Context, d *definition, r action.Request) (action.Finding, error) {
	key, err := g.keyOf(ctx, d, r.Subject)
	if err != nil {
		return action.Finding{}, err
	}
	f := action.Finding{Rule: d.id, Limits: d.limit != nil}
	if d.hasKeys() {
		f.Key = action.Key{ID: action.IDOf(d.param, key.Value), Param: d.param, Shown: d.showKey(g.mask, key.Value, true)}
		f.Refused, f.Refusals = d.live.refusals.Of(key.Value, g.clock.Now())
	}
	if r.Verb == action.VerbCheck {
		return f, d.unfitFor(action.Action{Kind: r.Kind, Key: f.Key, Limit: r.Limit})
	}
	if d.keys[f.Key.ID].wanted {
		g.learnKey(d, key.Value)
	}
	if d.limit == nil {
		return f, nil
	}
	t := &target{guard: g, def: d, resource: r.Resource, key: key}
	if err := t.borrowAll(); err != nil {
		return f, errors.New(strings.TrimPrefix(err.Error(), "weir: "))
	}
	defer t.release()
	unserved := r.Rule != "" && r.Resource != "" && !t.served()
	if unserved && d.limit.Shared {
		return f, t.unknownResource()
	}
	f.Usage, err = t.survey(ctx, r.Verb == action.VerbReset)
	if err != nil {
		f.Problem = err.Error()
	} else if unserved && idle(f.Usage[0]) {
		return f, t.unknownResource()
	}
	return f, nil
}

// served reports whether the rule names the target's resource, or this guard has had calls
// to it. A wildcard alone would take any misspelling.
func (t *target) served() bool {
	d, tracked := t.def, t.resources()
	switch {
	case !d.limit.Shared && !d.wild: // borrow has refused any other
		return true
	case !d.limit.Shared:
		return slices.ContainsFunc(t.states, func(s *state) bool { return slices.Contains(tracked, s.key) })
	}
	rs := t.guard.rules.Load()
	return t.resource == d.Resource || slices.ContainsFunc(pattern.Spellings(t.resource), func(name string) bool { return rs.covers(d, name) })
}

// resources lists the tracked resources that have met the rule.
func (t *target) resources() (names []string) {
	t.guard.mu.Lock()
	defer t.guard.mu.Unlock()
	for n := range t.def.live.bindings {
		names = append(names, n.name())
	}
	slices.Sort(names)
	return names
}

func (t *target) unknownResource() error {
	return action.NewUnknown(fmt.Sprintf("the rule %.200q has counted no such call to", t.def.id), t.resource, t.resources())
}

func idle(u action.Usage) bool { return u.Used == 0 && (u.Remaining > 0 || u.Limit == 0) }

// missingParam returns a part of the rule's key that is not given, or "".
func (d *definition) missingParam(given map[string]string) string {
	for _, name := range d.form.Params {
		if _, ok := given[name]; !ok {
			return name
		}
	}
	return ""
}

// keyOf returns the key that an operator names, in its one spelling.
func (g *Guard) keyOf(ctx context.Context, d *definition, s action.Subject) (key keytable.Key, err error) {
	byID := s.Key != action.KeyID{}
	switch {
	case !d.hasKeys() && (byID || len(s.Params) > 0):
		return key, action.Mistakef("the rule %.200q has no keys, want no param", d.id)
	case !d.hasKeys():
		return key, nil
	case byID:
		value, found := g.recentValue(d, s.Key)
		if !found {
			return key, errNotSeen
		}
		return keytable.Key{Value: value}, nil
	}
	var opts []CallOption
	for _, name := range slices.Sorted(maps.Keys(s.Params)) {
		if err := g.checkParam(d, name, s.Params[name]); err != nil {
			return key, err
		}
		opts = append(opts, Param(name, s.Params[name]))
	}
	if name := d.missingParam(s.Params); name != "" {
		return key, action.Mistakef("the rule %.200q needs %s=VALUE", d.id, name)
	}
	key, err = keyFor(ctx, d.id, &d.form, d.pickers(), opts)
	key.Value = d.keyValue(key.Value)
	return key, err
}

// checkParam refuses a value that would name a key that no call has.
func (g *Guard) checkParam(d *definition, name, value string) error {
	_, seen := g.recentValue(d, action.IDOf(name, value))
	switch {
	case !slices.Contains(d.params, name):
		return action.Mistakef("the rule %.200q has no param %.200q%s", d.id, name, words.Suggest(name, d.params))
	case seen || value == "":
	case strings.HasPrefix(value, mask.Prefix):
		return action.Mistakef("the value of %s is a mask, want the value itself, or the key's ID from weir ctl keys", name)
	case name == keytable.AddressParam && !isAddressKey(&d.form, value):
		return action.Mistakef("%s is %.60q, want one address, such as 203.0.113.9: for a range, add an access rule", name, value)
	}
	return nil
}

func isAddressKey(form *keytable.Form, value string) bool {
	if prefix, err := netip.ParsePrefix(value); err == nil {
		return !prefix.IsSingleIP() && form.Owner(prefix.Addr()).String() == value
	}
	_, ok := rule.ParseIP(value)
	return ok
}

// borrowAll is borrow, but with no resource a rule with a pattern means all its states.
func (t *target) borrowAll() error {
	if t.resource != "" || !t.def.wild || t.def.limit.Shared {
		return t.borrow(t.guard.rules.Load())
	}
	for s := range t.def.live.states.all() {
		if s.hold() {
			t.states = append(t.states, s)
		}
	}
	slices.SortFunc(t.states, func(a, b *state) int { return strings.Compare(a.key, b.key) })
	return nil
}

// survey lists the states in which the key has used something, or else the first. It
// may also reset them.
func (t *target) survey(ctx context.Context, reset bool) (used []action.Usage, _ error) {
	g, local := t.guard, t.def.countsLocally()
	if len(t.states) == 0 && !local {
		return nil, errors.New("it has served no resource of this rule: say which")
	}
	var unused []action.Usage
	for _, s := range t.states {
		usage, err := s.limiter.Usage(ctx, limit.ChargeFor(s.limiter, t.key), g.clock.Now())
		if err == nil && reset {
			err = g.limits.Reset(ctx, s.limiter, t.key)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return used, err
		}
		u := action.Usage{Resource: s.key, Local: local, Limit: usage.Limit, Used: usage.Used, Remaining: usage.Remaining, Reset: usage.Reset.Seconds()}
		u.Banned = usage.Banned.Seconds()
		if usage.Per > 0 {
			u.Per = rule.FormatDuration(usage.Per)
		}
		if idle(u) && unused == nil {
			unused = []action.Usage{u}
		} else if !idle(u) && len(used) < maxUsagePerRule {
			used = append(used, u)
		}
	}
	if len(used) == 0 {
		return unused, nil
	}
	return used, nil
}
