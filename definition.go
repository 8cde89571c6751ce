package weir

import (
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/weir-go/weir/access"
	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/circuit"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

// definition is one version of one rule, compiled. It is immutable once it has
// its live state.
type definition struct {
	rule.Scope
	id      string
	kind    rule.Kind
	reason  Reason
	source  string
	param   string // of an access or hotspot rule
	pattern pattern.Pattern
	except  []pattern.Pattern

	plain    plainRule
	limit    *hotspot.Rule // a flow rule is one without a Param
	breaker  *breaker.Rule
	adaptive *adaptive.Rule
	list     *access.List

	live *liveRule
}

// liveRule is the state of a rule that outlasts a change to it.
type liveRule struct {
	limits  limitSet
	shared  limiter // of a Shared rule
	shedder *shed.Shedder
	samples atomic.Pointer[meter.Limiter] // paces refusal events

	// Guarded by Guard.mu.
	bindings map[*node]*binding
	retired  Decisions // of bindings that are gone
}

func define(source string, rules Rules) []*definition {
	defs := make([]*definition, 0, rules.Len())
	add := func(d *definition) {
		d.id, d.source, d.pattern = d.plain.ID(), source, pattern.Compile(d.Resource)
		for _, text := range d.Except {
			d.except = append(d.except, pattern.Compile(text))
		}
		defs = append(defs, d)
	}
	for _, r := range rules.Access {
		add(&definition{Scope: r.Scope, plain: r, kind: rule.KindAccess, reason: ReasonAccess, param: r.Param, list: access.New(r)})
	}
	for _, r := range rules.Adaptive {
		add(&definition{Scope: r.Scope, plain: r, kind: rule.KindAdaptive, reason: ReasonOverload, adaptive: &r})
	}
	for _, r := range rules.Breaker {
		add(&definition{Scope: r.Scope, plain: r, kind: rule.KindBreaker, reason: ReasonBreaker, breaker: &r})
	}
	for _, r := range rules.Hotspot {
		add(&definition{Scope: r.Scope, plain: r, kind: rule.KindHotspot, reason: ReasonHotspot, param: r.Param, limit: &r})
	}
	for _, r := range rules.Flow {
		add(&definition{Scope: r.Scope, plain: r, kind: rule.KindFlow, reason: ReasonFlow, limit: &hotspot.Rule{Scope: r.Scope, Spec: r.Spec}})
	}
	return defs
}

func (d *definition) excepts(name pattern.Name) bool {
	return slices.ContainsFunc(d.except, func(p pattern.Pattern) bool { return p.Match(name) })
}

func (d *definition) equals(old *definition) bool { return reflect.DeepEqual(d.plain, old.plain) }

func (d *definition) holdsSlot() bool { return d.limit.Algorithm == flow.Concurrency }

// continues reports whether d counts the same thing as old, which has its name.
func (d *definition) continues(old *definition) bool {
	switch {
	case d.kind != old.kind || d.param != old.param:
		return false
	case d.adaptive != nil:
		return d.Disabled == old.Disabled // a disabled one runs no goroutine
	case d.limit != nil:
		return d.holdsSlot() == old.holdsSlot() && d.limit.Shared == old.limit.Shared && d.limit.Cluster == old.limit.Cluster
	}
	return true
}

// loosens reports whether d raises the limit of old, which it continues.
func (d *definition) loosens(old *definition) bool {
	return d.limit != nil && d.limit.Limit > old.limit.Limit
}

// start gives a definition fresh state.
func (g *Guard) start(d *definition, now int64) {
	d.live = &liveRule{bindings: map[*node]*binding{}}
	switch {
	case d.adaptive != nil && !d.Disabled:
		d.live.shedder = g.newShedder(d)
	case d.limit != nil && d.limit.Cluster != "":
		d.live.limits = g.newClusterSet(d)
	case d.kind == rule.KindHotspot:
		d.live.limits = keyedSet{keytable.New(keytable.Rule(*d.limit), now)}
	case d.kind == rule.KindFlow:
		d.live.limits = newPlainSet(d, now)
	}
}

// apply brings the state that d inherited up to date with it.
func (g *Guard) apply(d *definition) {
	now := g.clock.Now()
	if d.live.shedder != nil {
		d.live.shedder.Update(shed.Rule(*d.adaptive))
	}
	if d.live.limits != nil {
		d.live.limits.update(d, now)
	}
	if plain, ok := d.live.limits.(*plainSet); ok {
		for _, l := range g.limitersOf(d) {
			l.(plainLimiter).SetMeter(plain.meter.Load(), now)
		}
	}
}

// limitersOf returns each limiter of a rule once.
func (g *Guard) limitersOf(d *definition) (all []limiter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if d.live.shared != nil {
		return []limiter{d.live.shared}
	}
	for _, b := range d.live.bindings {
		all = append(all, b.limiter)
	}
	return all
}

// applyToBreakers needs Guard.mu, which keeps a breaker from being made from the
// old definition afterwards.
func (d *definition) applyToBreakers(now int64) {
	for _, b := range d.live.bindings {
		b.breaker.Update(circuit.Rule(*d.breaker), now)
	}
}

// stop ends the goroutines of a rule. Calls in flight can still exit.
func (l *liveRule) stop() {
	if l.shedder != nil {
		l.shedder.Close()
	}
	if l.limits != nil {
		l.limits.close()
	}
}
