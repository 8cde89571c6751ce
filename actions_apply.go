package weir

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/rule"
)

// amendment is what actions do to one rule. The zero value is nothing.
type amendment struct {
	// given is the rule as its source has it. The definition's own is the amended copy.
	given rule.Rule
	// keys is the keys that a call must look out for.
	keys map[action.KeyID]keyWatch
}

type keyWatch struct {
	blocked bool
	// wanted says that the key has a limit of its own or is owed a reset, which needs its value.
	wanted bool
}

// Apply replaces the actions in force.
func (g operated) Apply(actions, missed []action.Action) {
	g.change.Lock()
	defer g.change.Unlock()
	if g.closed {
		return
	}
	on := &g.onCall
	was, values := on.inForce, map[action.KeyID]string{}
	on.inForce, on.byRule = actions, map[string][]action.Action{}
	for _, a := range actions {
		on.byRule[a.Rule] = append(on.byRule[a.Rule], a)
		if value, known := on.values[a.Key.ID]; known && a.Kind == action.Limit {
			values[a.Key.ID] = value
		}
	}
	on.values = values
	g.oweResets(missed)
	g.amendRules()
	for _, a := range was {
		if !slices.ContainsFunc(actions, func(other action.Action) bool { return other.ID == a.ID }) {
			g.events.Publish(Event{Kind: EventAction, Action: a.String()})
		}
	}
	g.reviewActions(was)
}

// amendRules brings each source's rules in line with the actions. It needs g.change.
func (g *Guard) amendRules() {
	g.mu.Lock()
	sources := slices.Collect(maps.Values(g.sources))
	g.mu.Unlock()
	for _, source := range sources {
		if defs := g.amend(source.defs); !slices.Equal(defs, source.defs) {
			source.defs = defs
			g.replace(source)
		}
	}
}

// amend returns the definitions as the actions in force make them. Those that are so
// already stay the same. It needs g.change.
func (g *Guard) amend(defs []*definition) []*definition {
	defs = slices.Clone(defs)
	for i, d := range defs {
		actions := slices.DeleteFunc(slices.Clone(g.onCall.byRule[d.id]), func(a action.Action) bool { return d.unfitFor(a) != nil })
		if len(actions) == 0 && d.given == nil {
			continue
		}
		plain, change := g.amended(cmp.Or(d.given, d.plain), actions)
		if !reflect.DeepEqual(plain, d.plain) || !reflect.DeepEqual(change, d.amendment) {
			defs[i] = define(d.source, slices.Values([]rule.Rule{plain}))[0]
			defs[i].amendment = change
		}
	}
	return defs
}

func (g *Guard) amended(given rule.Rule, actions []action.Action) (rule.Rule, amendment) {
	if len(actions) == 0 {
		return given, amendment{}
	}
	shallow := reflect.New(reflect.TypeOf(given).Elem())
	shallow.Elem().Set(reflect.ValueOf(given).Elem())
	plain, keys, limits := shallow.Interface().(rule.Rule), map[action.KeyID]keyWatch{}, map[string]int{}
	for _, a := range actions {
		value, known := g.onCall.values[a.Key.ID]
		switch watch := keys[a.Key.ID]; {
		case a.Kind == action.Shadow:
			plain.Common().Shadow = true
		case a.Kind == action.Block:
			keys[a.Key.ID] = keyWatch{blocked: true, wanted: watch.wanted}
		case known && a.Kind == action.Limit:
			limits[value] = *a.Limit
		default:
			keys[a.Key.ID] = keyWatch{blocked: watch.blocked, wanted: true}
		}
	}
	if r, ok := plain.(*hotspot.Rule); ok && len(limits) > 0 {
		r.Overrides = overriding(r, limits)
	}
	return plain, amendment{given, keys}
}

// overriding drops the rule's own overrides of these keys, however it spells them.
func overriding(r *hotspot.Rule, limits map[string]int) map[string]int {
	all, form := maps.Clone(limits), keytable.Rule(*r).Form()
	for value, limit := range r.Overrides {
		if _, replaced := limits[form.Group(form.Canonical(value))]; !replaced {
			all[value] = limit
		}
	}
	return all
}

// unfitFor returns why an action cannot be applied to the rule, or nil.
func (d *definition) unfitFor(a action.Action) error {
	switch {
	case a.Kind != action.Shadow && a.Kind != action.Block && a.Kind != action.Reset && (a.Kind != action.Limit || a.Limit == nil):
		return fmt.Errorf("this release of Weir has no action %.40q", a.Kind)
	case d.Disabled:
		return fmt.Errorf("the rule %.200q is disabled", d.id)
	case a.Kind == action.Shadow:
		return nil
	case !d.hasKeys():
		return fmt.Errorf("the rule %.200q has no keys, want a rule with a param", d.id)
	case a.Key.Param != d.param:
		return fmt.Errorf("the rule %.200q is now by %s, and not by %s", d.id, d.param, a.Key.Param)
	case a.Kind == action.Block, a.Kind == action.Reset:
		return nil
	case d.limit == nil:
		return fmt.Errorf("the rule %.200q has no limit, want a hotspot rule", d.id)
	case int64(*a.Limit) > int64(d.limit.HighestLimit()):
		return fmt.Errorf("the limit is %d, want at most %d under this rule", *a.Limit, d.limit.HighestLimit())
	}
	return nil
}

// reviewActions forces the breakers, and notes which actions cannot be applied. It runs
// after each change of the actions or the rules, and needs g.change.
func (g *Guard) reviewActions(known []action.Action) {
	on, rs := &g.onCall, g.rules.Load()
	before := operated{g}.Status()
	status, forced := ActionStatus{InForce: len(on.inForce)}, map[string]bool{}
	for _, a := range on.inForce {
		forced[a.Resource] = a.Kind.OnBreaker()
	}
	for resource, was := range on.forced {
		if was && !forced[resource] {
			g.releaseBreakers(rs, resource)
		}
	}
	on.forced = forced
	for _, a := range on.inForce {
		problem := ""
		if err := g.enforce(rs, a); err != nil {
			problem = err.Error()
			if status.Problems == nil {
				status.Problems = map[string]string{}
			}
			status.Problems[a.ID] = problem
		}
		if problem != before.Problems[a.ID] || !slices.ContainsFunc(known, func(other action.Action) bool { return other.ID == a.ID }) {
			g.events.Publish(Event{Kind: EventAction, Action: a.String(), Active: true, Error: problem})
		}
	}
	on.status.Store(&status)
}

// enforce forces an action's breakers. It returns why the action is not applied, or nil.
func (g *Guard) enforce(rs *ruleSet, a action.Action) error {
	if !a.Kind.OnBreaker() {
		if d := rs.byID[a.Rule]; d != nil {
			return d.unfitFor(a)
		}
		return fmt.Errorf("it has no rule named %.200q", a.Rule)
	}
	state := breaker.ForcedClosed
	if a.Kind == action.Open {
		state = breaker.ForcedOpen
	}
	return cmp.Or(g.ForceBreaker(a.Resource, state), inShadow(rs.breakersOn(a.Resource), a.Kind))
}

// inShadow returns an error if opening these breakers would refuse no call.
func inShadow(breakers []*definition, kind action.Kind) error {
	if kind == action.Open && !slices.ContainsFunc(breakers, func(d *definition) bool { return !d.Shadow }) {
		return errors.New("the breaker is in shadow mode, so it refuses no call")
	}
	return nil
}
