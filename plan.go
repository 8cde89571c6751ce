package weir

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/internal/circuit"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/internal/stats"
	"github.com/weir-go/weir/rule"
)

// binding is one rule's state and counts for one resource. It outlasts a change
// to the rule.
type binding struct {
	limiter limiter
	breaker *circuit.Breaker
	gate    *shed.Gate

	refused, shadowed stats.Counter
	// passed is kept up only for the overflow. Elsewhere a call that passes has
	// passed every rule, so the resource's one counter serves them all.
	passed stats.Counter
}

// step is a binding under one version of its rule.
type step struct {
	// The limiter again if it is a local one, so that a call can go straight to it.
	plain *meter.Limiter
	keyed keyedLimiter

	shadow, perCall, skipMissing, holdsSlot bool
	maxWait                                 int64
	param, limitBy                          string

	*binding
	def                 *definition
	quota               quotaSource
	passedBefore, since uint64 // the binding's count when the resource's was since
}

// plan is the way of a call through the rules of one resource. It is immutable,
// but for its cache.
type plan struct {
	// What the short way reads comes first.
	node              *node
	mayWait, hasSlots bool
	short             shortWay

	// limits holds the enforced rates, then the enforced concurrency limits
	// from slotsAt, then the shadow ones from shadowsAt. Slots are taken last
	// and in one order, so that no call holds one while it sleeps, and two
	// calls cannot each wait for the other's.
	limits                  []step
	slotsAt, shadowsAt      int
	access, gates, breakers []step

	params []string
	steps  []step        // all the above, then the disabled
	defs   []*definition // in the order of the rule set
	wanted *atomic.Pointer[wantedParams]
}

// wantedParams is a plan's params, and those of a rule set's access rules on paths.
type wantedParams struct {
	version uint64
	names   []string
}

// stage places a rule in a plan.
type stage int

const (
	stageAccess stage = iota
	stageGate
	stageBreaker
	// A caller that a cluster hotspot rule refuses must not hold the tokens of local
	// rules for each round trip.
	stageClusterHotspot
	stageRate
	stageClusterRate
	stageSlot
	stageClusterSlot
	stageShadow
	stageDisabled
)

func (d *definition) stage() stage {
	switch {
	case d.Disabled:
		return stageDisabled
	case d.list != nil:
		return stageAccess
	case d.adaptive != nil:
		return stageGate
	case d.breaker != nil:
		return stageBreaker
	case d.Shadow:
		return stageShadow
	}
	s := stageRate
	if d.holdsSlot() {
		s = stageSlot
	}
	if d.limit.Cluster != "" {
		if d.param != "" && s == stageRate {
			return stageClusterHotspot
		}
		s++
	}
	return s
}

// breadth orders the limits of one stage: hotspot before flow, and then slots from
// narrow to wide, so that a call in line for one holds none that others need.
func (d *definition) breadth() (n int) {
	if d.kind == rule.KindFlow {
		n += 4
	}
	if d.limit != nil && d.holdsSlot() {
		if d.limit.Shared {
			n += 2
		}
		if *d.limit.WithDefaults().MaxWait == 0 {
			n++
		}
	}
	return n
}

// newPlan binds the rules to a resource. It needs g.mu.
func (g *Guard) newPlan(n *node, defs []*definition, now int64) *plan {
	p := &plan{node: n, defs: defs, steps: make([]step, len(defs)), wanted: new(atomic.Pointer[wantedParams])}
	for i, d := range defs {
		s := step{binding: g.bind(d, n, now), def: d, shadow: d.Shadow, param: d.param}
		switch local := s.limiter.(type) {
		case plainLimiter:
			s.plain = local.Limiter
		case *keyedLimiter:
			s.keyed = *local
		}
		if l := d.limit; l != nil {
			s.quota = quotaSource{limiter: s.limiter, scope: s.keyed.scope, clock: &g.clock}
			s.limitBy, s.maxWait = l.LimitBy, int64(*l.WithDefaults().MaxWait)
			s.holdsSlot = d.holdsSlot()
			s.perCall, s.skipMissing = l.PerCall || s.holdsSlot, l.SkipMissing
			p.mayWait = p.mayWait || s.maxWait > 0
			p.hasSlots = p.hasSlots || s.holdsSlot
		}
		for _, name := range [...]string{s.param, s.limitBy} {
			if name != "" && !d.Disabled && !slices.Contains(p.params, name) {
				p.params = append(p.params, name)
			}
		}
		p.steps[i] = s
	}
	slices.SortStableFunc(p.steps, func(a, b step) int {
		return cmp.Or(cmp.Compare(a.def.stage(), b.def.stage()), cmp.Compare(a.def.breadth(), b.def.breadth()))
	})
	at := func(s stage) int {
		i, _ := slices.BinarySearchFunc(p.steps, s, func(a step, s stage) int { return cmp.Compare(a.def.stage(), s) })
		return i
	}
	p.access = p.steps[:at(stageGate)]
	p.gates = p.steps[at(stageGate):at(stageBreaker)]
	p.breakers = p.steps[at(stageBreaker):at(stageClusterHotspot)]
	p.limits = p.steps[at(stageClusterHotspot):at(stageDisabled)]
	p.slotsAt, p.shadowsAt = at(stageSlot)-at(stageClusterHotspot), at(stageShadow)-at(stageClusterHotspot)
	p.short = p.findShortWay()
	return p
}

// bind returns a rule's binding for a resource, made if need be. It needs g.mu.
func (g *Guard) bind(d *definition, n *node, now int64) *binding {
	live := d.live
	if b := live.bindings[n]; b != nil {
		return b
	}
	b := new(binding)
	switch {
	case d.breaker != nil:
		b.breaker = circuit.New(circuit.Rule(*d.breaker), now, func(from, to breaker.State) {
			g.events.publish(Event{Kind: EventBreaker, Resource: n.name(), Rule: d.id, From: from, To: to, Shadow: g.inShadow(d.id)})
		})
	case live.shedder != nil:
		b.gate = live.shedder.NewGate(n.name())
	case d.limit != nil && d.limit.Shared:
		b.limiter = d.sharedLimiter()
	case d.limit != nil:
		b.limiter = live.limits.limiter(n.name())
	}
	live.bindings[n] = b
	return b
}

// sharedLimiter needs Guard.mu.
func (d *definition) sharedLimiter() limiter {
	if d.live.shared == nil {
		d.live.shared = d.live.limits.limiter("")
	}
	return d.live.shared
}

// decisions counts what the step's rule did, given the calls that its resource
// has passed.
func (s *step) decisions(passed uint64) Decisions {
	d := s.binding.decisions()
	if d.Passed += s.passedBefore; !s.def.Disabled {
		d.Passed += passed - s.since
	}
	return d
}

func (b *binding) decisions() Decisions {
	return Decisions{Passed: b.passed.Load(), Refused: b.refused.Load(), Shadowed: b.shadowed.Load()}
}

// idle reports whether a new binding would serve as well.
func (s *step) idle(now int64) bool {
	if s.def.kind == rule.KindBreaker {
		status := s.breaker.Status(now)
		return status.State == breaker.Closed && status.Failures+status.Slow == 0
	}
	return s.limiter == nil || s.def.limit.Shared || s.limiter.idle(now)
}
