package weir

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/rule"
)

// maxForced bounds the names that are forced under one rule.
const maxForced = 10_000

// ForceBreaker holds every breaker on a resource in [breaker.ForcedOpen] or
// [breaker.ForcedClosed], through any change to its rule, until [breaker.Closed]
// releases it. It holds from the resource's first call, if it has had none.
//
// A route or a path such as "/pay" stands for each method. A rule's own pattern,
// such as "/api/*", stands for every breaker of that rule.
func (g *Guard) ForceBreaker(resource string, state breaker.State) error {
	if state != breaker.ForcedOpen && state != breaker.ForcedClosed && state != breaker.Closed {
		return fmt.Errorf("weir: cannot force a breaker to %.40q, want forced-open, forced-closed or closed", state)
	}
	rules, shown := g.rules.Load().breakersOn(resource), false
	if len(rules) == 0 || len(resource) > rule.MaxNameLength {
		return fmt.Errorf("weir: no breaker guards the resource %.200q", resource)
	}
	defer g.forces.Add(1)
	for _, d := range rules {
		found, err := d.live.states.force(resource, state, g.clock.Now())
		if err != nil {
			return err
		}
		shown = shown || found
	}
	if !shown && state != breaker.Closed {
		g.planFor(resource) // so that a snapshot shows it before its first call
	}
	return nil
}

// releaseBreakers undoes a force under every rule that has it, even one that is disabled.
func (g *Guard) releaseBreakers(rs *ruleSet, resource string) {
	defer g.forces.Add(1)
	for _, d := range rs.defs {
		if names := d.live.states.forced.byName.Load(); names != nil && (*names)[resource] != "" {
			_, _ = d.live.states.force(resource, breaker.Closed, g.clock.Now()) // only a new name can fail
		}
	}
}

// breakersOn returns the breaker rules that guard a resource under any spelling.
func (rs *ruleSet) breakersOn(resource string) (rules []*definition) {
	for _, name := range pattern.Spellings(resource) {
		for _, mem := range rs.match(name).members {
			if d := rs.defs[mem.rule]; d.reason == ReasonBreaker && !d.Disabled && !slices.Contains(rules, d) {
				rules = append(rules, d)
			}
		}
	}
	return rules
}

// forcedBreakers is what operators have asked of one breaker rule, by the names
// that they gave. The zero value forces none. Changes need stateTable.mu.
type forcedBreakers struct {
	byName atomic.Pointer[map[string]breaker.State] // replaced, and never changed
}

// holds reports whether an operator named this very request.
func (f *forcedBreakers) holds(method, path string) bool {
	byName := f.byName.Load()
	return byName != nil && ((*byName)[path] != "" || (*byName)[method+" "+path] != "")
}

// stateOf returns what was asked for a key, under its narrowest name, or "".
func (f *forcedBreakers) stateOf(key, rulePattern string) breaker.State {
	if byName := f.byName.Load(); byName != nil {
		for _, name := range [...]string{key, pattern.WithoutMethod(key), rulePattern} {
			if state := (*byName)[name]; state != "" {
				return state
			}
		}
	}
	return ""
}

func (f *forcedBreakers) applyTo(s *state, rulePattern string, now int64) {
	if state := f.stateOf(s.key, rulePattern); state != "" && state != breaker.Closed {
		(*s.check.Load()).(*check.Breaker).Force(state, now)
	}
}

// force records an operator's call, and reports whether a breaker was there for it.
func (t *stateTable) force(resource string, state breaker.State, now int64) (found bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	covers := func(key string) bool {
		return key == resource || pattern.WithoutMethod(key) == resource || resource == t.def.Resource
	}
	next := map[string]breaker.State{}
	if old := t.forced.byName.Load(); old != nil {
		maps.Copy(next, *old)
	}
	maps.DeleteFunc(next, func(name string, _ breaker.State) bool { return covers(name) })
	// A release is recorded only as an exception to a wider name.
	if state != breaker.Closed || next[pattern.WithoutMethod(resource)] != "" || next[t.def.Resource] != "" {
		next[resource] = state
	}
	switch {
	case len(next) > maxForced:
		return false, fmt.Errorf("weir: rule %q has %d forced breakers, which is the most: release some", t.def.id, maxForced)
	case len(next) == 0:
		t.forced.byName.Store(nil)
	default:
		t.forced.byName.Store(&next)
	}
	for _, s := range t.byKey {
		if covers(s.key) {
			found = true
			(*s.check.Load()).(*check.Breaker).Force(state, now)
		}
	}
	return found, nil
}
