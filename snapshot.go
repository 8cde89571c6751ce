package weir

import (
	"cmp"
	"slices"
	"time"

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
	s := Snapshot{Time: time.Now(), Store: g.storeStatus(), DroppedEvents: g.events.Dropped()}
	s.PublicParams, s.CPUQuota = slices.Clone(g.mask), g.cpuQuota
	s.Warnings = g.warnings.All()
	rs, plans, overflow := g.capture(&s)
	now := g.clock.Now()

	totals := make(map[*liveRule]*Decisions, len(rs.defs))
	for i, d := range rs.defs {
		g.describe(&s.Rules[i], d, now)
		totals[d.live] = &s.Rules[i].Decisions
	}
	s.Resources = make([]ResourceStats, 0, len(plans)+1)
	for _, p := range append(plans, overflow) {
		r := p.node.stats()
		r.Rules = make([]ResourceRule, len(p.steps))
		active := r.Passed+r.Refused.Total()+r.Abandoned > 0
		for i := range p.steps {
			passed := r.Passed
			if p == overflow {
				passed = 0 // its bindings count for themselves
			}
			p.steps[i].describe(&r.Rules[i], passed, now)
			totals[p.steps[i].def.live].Add(r.Rules[i].Decisions)
			active = active || r.Rules[i].Decisions != Decisions{}
		}
		if p != overflow || active {
			s.Resources = append(s.Resources, r)
		}
	}
	slices.SortStableFunc(s.Resources, func(a, b ResourceStats) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(s.Sources, func(a, b SourceStatus) int { return cmp.Compare(a.Name, b.Name) })
	return s
}

// capture copies what the lock guards, and no more, as new resources wait for it.
func (g *Guard) capture(s *Snapshot) (rs *ruleSet, plans []*plan, overflow *plan) {
	g.mu.Lock()
	defer g.mu.Unlock()
	rs, overflow = g.rules.Load(), &plan{node: g.overflow}
	s.Version, s.EvictedResources, s.Rules = rs.version, g.evictions, make([]RuleStats, len(rs.defs))
	for _, source := range g.sources {
		s.Sources = append(s.Sources, source.SourceStatus)
	}
	for i, d := range rs.defs {
		s.Rules[i].Decisions = d.live.retired
		if b := d.live.bindings[g.overflow]; b != nil {
			overflow.steps = append(overflow.steps, step{binding: b, def: d, check: b.check})
		}
	}
	plans = make([]*plan, len(g.nodes), len(g.nodes)+1)
	for i, n := range g.nodes {
		plans[i] = n.plan.Load()
	}
	return rs, plans, overflow
}

func (g *Guard) describe(r *RuleStats, d *definition, now int64) {
	r.Name, r.Kind, r.Source, r.Resource = d.id, d.plain.Kind(), d.source, d.Resource
	r.Param, r.Shadow, r.Disabled = d.param, d.Shadow, d.Disabled
	if d.engine != nil {
		d.engine.Report(r)
	} else {
		r.Hotspot = d.live.limits.Stats(now)
	}
	if r.Hotspot != nil {
		for i := range r.Hotspot.Hottest {
			hot := &r.Hotspot.Hottest[i]
			hot.Value = g.mask.Show(d.param, hot.Value)
		}
	}
}

func (s *step) describe(r *ResourceRule, passed uint64, now int64) {
	r.Rule, r.Decisions = s.def.id, s.decisions(passed)
	if s.check != nil {
		s.check.Report(r, now)
	}
}

func (n *node) stats() ResourceStats {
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
	r.Passed = n.passed.Load() // after the calls that ended, so that it is never less
	r.InFlight = int(r.Passed - r.Succeeded - r.Failed - r.Ignored)
	r.Latency.Seconds = n.latency.Sum()
	for below, count := range n.latency.Buckets {
		r.Latency.Count += count
		r.Latency.Buckets = append(r.Latency.Buckets, LatencyBucket{Below: below, Count: count})
	}
	return r
}
