package weir

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/stats"
)

// binding is one rule's state and counts for one resource. It outlasts a change
// to the rule.
type binding struct {
	limiter limit.Limiter
	check   check.Check // under the rule's latest version; guarded by Guard.mu

	refused, shadowed stats.Counter
	// passed is kept up only for the overflow. Elsewhere a call that passes has
	// passed every rule, so the resource's one counter serves them all.
	passed stats.Counter
}

// step is a binding under one version of its rule.
type step struct {
	check check.Check // nil for a limit

	// The limiter again if it is a local one, so that a call can go straight to it.
	plain *meter.Limiter
	keyed limit.Keyed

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
	// What the fast path reads comes first.
	node              *node
	mayWait, hasSlots bool
	hasBreaker        bool
	runsUserCode      bool // a check or a hook, which may panic
	fast              fastPath
	checks            []step

	// limits holds the enforced rates, then the enforced concurrency limits
	// from slotsAt, then the shadow ones from shadowsAt. Slots are taken last
	// and in one order, so that no call holds one while it sleeps, and two
	// calls cannot each wait for the other's.
	limits             []step
	slotsAt, shadowsAt int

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
	stageCheck stage = iota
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
	case d.limit == nil:
		return stageCheck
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

// rank orders the rules of one stage. Checks go by their kind. Of limits, hotspot
// goes before flow, and then slots go from narrow to wide, so that a call that
// queues for one holds none that others need.
func (d *definition) rank() (n int) {
	const (
		neverWaits = 1 << iota
		shared
		unkeyed
	)
	if d.limit == nil {
		return d.kind.Order
	}
	if d.param == "" {
		n += unkeyed
	}
	if d.holdsSlot() && d.limit.Shared {
		n += shared
	}
	if d.holdsSlot() && *d.limit.WithDefaults().MaxWait == 0 {
		n += neverWaits
	}
	return n
}

// newPlan binds the rules to a resource. It needs g.mu.
func (g *Guard) newPlan(n *node, defs []*definition, now int64) *plan {
	p := &plan{node: n, defs: defs, steps: make([]step, len(defs)), wanted: new(atomic.Pointer[wantedParams])}
	p.runsUserCode = len(g.hooks) > 0
	for i, d := range defs {
		s := g.newStep(d, n, now)
		p.steps[i] = s
		p.mayWait = p.mayWait || s.maxWait > 0
		p.hasSlots = p.hasSlots || s.holdsSlot
		if d.Disabled {
			continue
		}
		p.hasBreaker = p.hasBreaker || d.reason == ReasonBreaker
		p.runsUserCode = p.runsUserCode || d.reason == ReasonCheck
		for _, name := range d.params {
			if !slices.Contains(p.params, name) {
				p.params = append(p.params, name)
			}
		}
	}
	slices.SortStableFunc(p.steps, func(a, b step) int {
		return cmp.Or(cmp.Compare(a.def.stage(), b.def.stage()), cmp.Compare(a.def.rank(), b.def.rank()))
	})
	at := func(s stage) int {
		i, _ := slices.BinarySearchFunc(p.steps, s, func(a step, s stage) int { return cmp.Compare(a.def.stage(), s) })
		return i
	}
	p.checks = p.steps[:at(stageClusterHotspot)]
	p.limits = p.steps[at(stageClusterHotspot):at(stageDisabled)]
	p.slotsAt, p.shadowsAt = at(stageSlot)-at(stageClusterHotspot), at(stageShadow)-at(stageClusterHotspot)
	p.fast = p.findFastPath()
	return p
}

// newStep binds a rule to a resource, and keeps the state that it had there. It
// needs g.mu.
func (g *Guard) newStep(d *definition, n *node, now int64) step {
	b := d.live.bindings[n]
	if b == nil {
		b = new(binding)
		d.live.bindings[n] = b
	}
	s := step{binding: b, def: d, shadow: d.Shadow, param: d.param}
	switch {
	case d.limit == nil:
		b.check = d.engine.Bind(n.name(), b.check, now)
		s.check = b.check
		return s
	case b.limiter != nil:
	case d.limit.Shared:
		b.limiter = d.sharedLimiter()
	default:
		b.limiter = d.live.limits.Limiter(n.name())
	}
	switch local := b.limiter.(type) {
	case limit.Plain:
		s.plain = local.Meter
	case *limit.Keyed:
		s.keyed = *local
	}
	s.quota = quotaSource{limiter: b.limiter, scope: s.keyed.Scope, clock: &g.clock}
	s.limitBy, s.maxWait = d.limit.LimitBy, int64(*d.limit.WithDefaults().MaxWait)
	s.holdsSlot, s.skipMissing = d.holdsSlot(), d.limit.SkipMissing
	s.perCall = d.limit.PerCall || s.holdsSlot
	return s
}

// sharedLimiter needs Guard.mu.
func (d *definition) sharedLimiter() limit.Limiter {
	if d.live.shared == nil {
		d.live.shared = d.live.limits.Limiter("")
	}
	return d.live.shared
}

// decisions counts what the step's rule did, given the calls that its resource
// has passed.
func (s *step) decisions(passed uint64) Decisions {
	d := s.binding.decisions()
	d.Passed += s.passedBefore
	if !s.def.Disabled {
		d.Passed += passed - s.since
	}
	return d
}

func (b *binding) decisions() Decisions {
	return Decisions{Passed: b.passed.Load(), Refused: b.refused.Load(), Shadowed: b.shadowed.Load()}
}

// idle reports whether a new binding would serve as well.
func (s *step) idle(now int64) bool {
	if s.check != nil {
		return s.check.Idle(now)
	}
	return s.def.limit.Shared || s.limiter.Idle(now)
}
