package weir

import (
	"slices"

	"github.com/weir-go/weir/internal/stats"
)

// binding is one rule's counts on one resource, and the states that the resource's
// calls draw on. It outlasts a change to the rule.
type binding struct {
	refused, shadowed, refunded stats.Counter
	// passed counts the calls under other plans than the resource's own. A call that
	// passes that one has passed every rule, so the resource's counter serves them all.
	passed stats.Counter

	// Guarded by Guard.mu.
	live   *liveRule
	states []*state
	// pattern is the rule's when it was bound, and byName says that it covers the
	// resource's name, and not only some of its requests.
	pattern string
	byName  bool
	// carried counts the calls under the resource's earlier plans.
	carried uint64
}

// bind returns a rule's binding on a resource, made if need be. It needs Guard.mu.
func (n *node) bind(d *definition) *binding {
	b := d.live.bindings[n]
	if b == nil {
		b = &binding{live: d.live}
		d.live.bindings[n], n.bindings = b, append(n.bindings, b)
	}
	b.pattern = d.Resource
	d.met.Store(true)
	return b
}

// state returns the rule's state under a key, and holds it. It needs Guard.mu.
func (b *binding) state(key string, now int64) *state {
	if i := slices.IndexFunc(b.states, func(s *state) bool { return s.key == key }); i >= 0 {
		return b.states[i]
	}
	s := b.live.states.keep(key, now)
	b.states = append(b.states, s)
	return s
}

// idle reports whether the resource has nothing under this rule worth showing.
func (b *binding) idle(n *node, now int64) bool {
	return !slices.ContainsFunc(b.states, func(s *state) bool { return s.key == n.name() && !s.idle(now) })
}

func (b *binding) counts() Decisions {
	return Decisions{Passed: b.passed.Load(), Refused: b.refused.Load(), Shadowed: b.shadowed.Load(), Refunded: b.refunded.Load()}
}

// carryOver credits the rules of a plan that is ending with its calls. It needs Guard.mu.
func (n *node) carryOver(p *plan) {
	passed := n.passed.Load()
	for i := range p.steps {
		if s := &p.steps[i]; !s.def.Disabled {
			s.carried += passed - n.plannedAt
		}
	}
	n.plannedAt = passed
}

// unbind drops some of a resource's bindings, and keeps their counts for their rules.
// It needs Guard.mu.
func (n *node) unbind(now int64, gone func(*binding) bool) {
	n.bindings = slices.DeleteFunc(n.bindings, func(b *binding) bool {
		if !gone(b) {
			return false
		}
		b.live.retired.Add(b.counts())
		b.live.retired.Passed += b.carried
		delete(b.live.bindings, n)
		for _, s := range b.states {
			b.live.states.letGo(s, now)
		}
		return true
	})
}

// unbindStale drops the bindings of rules that are gone, or that cover something else now.
func (n *node) unbindStale(rs *ruleSet, now int64) {
	n.unbind(now, func(b *binding) bool {
		i, ok := rs.position[b.live]
		return !ok || rs.defs[i].Resource != b.pattern
	})
}
