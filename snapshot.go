package weir

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/observe"
)

// What a guard tells of itself. Package observe describes the fields.
type (
	// Snapshot is a guard's statistics.
	Snapshot = observe.Snapshot
	// ResourceStats counts the calls to one resource.
	ResourceStats = observe.ResourceStats
	// Refusals counts refused calls by reason.
	Refusals = observe.Refusals
	// Decisions counts what one rule did.
	Decisions = observe.Decisions
	// ResourceRule is one rule on one resource.
	ResourceRule = observe.ResourceRule
	// RuleStats is one rule over all its resources.
	RuleStats = observe.RuleStats
	// SourceStatus describes a [Source].
	SourceStatus = observe.SourceStatus
	// Latency is a histogram of the time from admission to exit.
	Latency = observe.Latency
	// LatencyBucket is one bar of a [Latency].
	LatencyBucket = observe.LatencyBucket
)

// Snapshot reads the guard's statistics. Calls go on meanwhile.
func (g *Guard) Snapshot() Snapshot {
	s := Snapshot{Time: time.Now(), Store: g.storeStatus(), Actions: g.actionStatus(), DroppedEvents: g.events.Dropped()}
	s.PublicParams, s.CPUQuota = slices.Clone(g.mask), g.cpuQuota
	rs, resources := g.capture(&s)
	now := g.clock.Now()
	for i, d := range rs.defs {
		g.describe(&s.Rules[i], d, now)
	}
	s.Resources = make([]ResourceStats, 0, len(resources))
	for _, c := range resources {
		r, passed := c.node.stats()
		r.Rules = make([]ResourceRule, len(c.rules))
		for i, on := range c.rules {
			r.Rules[i] = on.describe(passed-c.plannedAt, now)
			s.Rules[rs.position[on.live]].Add(r.Rules[i].Decisions)
		}
		if c.node != g.overflow || r.Passed+r.Refused.Total()+r.Abandoned > 0 {
			s.Resources = append(s.Resources, r)
		}
	}
	s.Resources = append(s.Resources, g.untrackedBreakers(rs, now)...)
	g.withdrawDisproved(rs)
	s.Warnings = g.warnings.All()
	slices.SortStableFunc(s.Resources, func(a, b ResourceStats) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(s.Sources, func(a, b SourceStatus) int { return cmp.Compare(a.Name, b.Name) })
	return s
}

// capturedResource and capturedRule are what Guard.mu guards of a resource's counts.
type (
	capturedResource struct {
		node      *node
		plannedAt uint64
		rules     []capturedRule
	}
	capturedRule struct {
		*binding
		def     *definition
		carried uint64
		inPlan  bool
		state   *state // nil if each call borrows one
	}
)

// capture copies what the lock guards, and no more, as new resources wait for it.
func (g *Guard) capture(s *Snapshot) (rs *ruleSet, resources []capturedResource) {
	g.mu.Lock()
	defer g.mu.Unlock()
	rs = g.rules.Load()
	s.Version, s.EvictedResources, s.Rules = rs.version, g.evictions, make([]RuleStats, len(rs.defs))
	for _, source := range g.sources {
		s.Sources = append(s.Sources, source.SourceStatus)
	}
	for i, d := range rs.defs {
		s.Rules[i].Decisions = d.live.retired
	}
	resources = make([]capturedResource, 0, len(g.nodes)+1)
	for _, n := range g.nodes {
		resources = append(resources, n.capture(rs))
	}
	return rs, append(resources, g.overflow.capture(rs))
}

func (n *node) capture(rs *ruleSet) capturedResource {
	c := capturedResource{n, n.plannedAt, make([]capturedRule, 0, len(n.bindings))}
	add := func(b *binding, d *definition) {
		r := capturedRule{binding: b, def: d, carried: b.carried, inPlan: b.byName && !d.Disabled}
		if len(b.states) > 0 {
			r.state = b.states[len(b.states)-1]
		}
		c.rules = append(c.rules, r)
	}
	if p := n.plan.Load(); p != nil {
		for i := range p.steps {
			add(p.steps[i].binding, p.steps[i].def)
		}
	}
	for _, b := range n.bindings {
		if !b.byName {
			add(b, rs.defs[rs.position[b.live]])
		}
	}
	return c
}

// maxUntrackedBreakers bounds the resources that untrackedBreakers adds, as clients
// choose their names.
const maxUntrackedBreakers = 100

// untrackedBreakers lists the breakers that are not closed, and that belong to a
// request's path or to a resource past the cap.
func (g *Guard) untrackedBreakers(rs *ruleSet, now int64) (resources []ResourceStats) {
	for _, d := range rs.defs {
		if !d.kind.NeedsOwnState || d.Disabled {
			continue
		}
		for _, s := range d.live.states.spare() {
			r := ResourceRule{Rule: d.id}
			(*s.check.Load()).Report(&r, now)
			if _, tracked := g.byName.Load(s.key); tracked || r.Breaker == nil || r.Breaker.State == breaker.Closed {
				continue
			}
			if i := slices.IndexFunc(resources, func(r ResourceStats) bool { return r.Name == s.key }); i >= 0 {
				resources[i].Rules = append(resources[i].Rules, r)
			} else if len(resources) < maxUntrackedBreakers {
				resources = append(resources, ResourceStats{Name: s.key, Rules: []ResourceRule{r}})
			}
		}
	}
	return resources
}

func (g *Guard) describe(r *RuleStats, d *definition, now int64) {
	r.Name, r.Kind, r.Source, r.Resource = d.id, d.plain.Kind(), d.source, d.Resource
	r.Param, r.Shadow, r.Disabled = d.param, d.Shadow, d.Disabled
	if d.form.Joins() {
		r.Params = slices.Clone(d.form.Params)
	}
	r.ShadowedByAction = d.Shadow && d.given != nil && !d.given.Common().Shadow
	if d.engine != nil {
		d.engine.Report(r)
	} else {
		r.Hotspot, r.HotKeys = d.live.limits.Stats(now), g.hotKeys(d, now)
		r.Bans = d.live.limits.Bans()
	}
	if r.Hotspot != nil {
		if r.Hotspot.Evicted > 0 {
			g.warnOfKeyCap(d.id)
		}
		// The hot keys begin with the same ones, and were masked while they were whole.
		hottest := r.HotKeys[:min(len(r.HotKeys), len(r.Hotspot.Hottest))]
		r.Hotspot.Hottest = r.Hotspot.Hottest[:len(hottest)]
		for i, hot := range hottest {
			r.Hotspot.Hottest[i] = hotspot.Hot{Value: hot.Value, Calls: hot.Calls, Refused: hot.Refused}
		}
	}
}

// describe takes the calls that have passed under the resource's own plan.
func (c capturedRule) describe(planned uint64, now int64) ResourceRule {
	r := ResourceRule{Rule: c.def.id, Decisions: c.counts()}
	r.Passed += c.carried
	if c.inPlan {
		r.Passed += planned
	}
	if c.state != nil && c.def.limit == nil {
		(*c.state.check.Load()).Report(&r, now)
	}
	return r
}

// stats also returns the calls that passed under the node's own plans.
func (n *node) stats() (_ ResourceStats, passed uint64) {
	refused := func(r Reason) uint64 { return n.refused[counterOf(r)].Load() }
	r := ResourceStats{
		Name:      n.name(),
		Succeeded: n.ended[Success].Load(), Failed: n.ended[Failure].Load(), Ignored: n.ended[Ignored].Load(),
		Shadowed: n.shadowed.Load(), Abandoned: n.abandoned.Load(),
		Refused: Refusals{
			Flow: refused(ReasonFlow), Hotspot: refused(ReasonHotspot), Breaker: refused(ReasonBreaker),
			Overload: refused(ReasonOverload), Access: refused(ReasonAccess), Other: refused(ReasonCheck),
		},
	}
	passed = n.passed.Load() // after the calls that ended, so that it is never less
	r.Passed = passed + n.detoured.Load()
	r.InFlight = int(r.Passed - r.Succeeded - r.Failed - r.Ignored)
	r.Latency.Seconds = n.latency.Sum()
	for below, count := range n.latency.Buckets {
		r.Latency.Count += count
		r.Latency.Buckets = append(r.Latency.Buckets, LatencyBucket{Below: below, Count: count})
	}
	return r, passed
}
