package weir

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/rule"
)

// Snapshot is a guard's statistics. It is plain data that encodes as JSON.
// Counts are exact and run from the start, but are read one after another while
// calls go on, so two of them may differ by the calls made meanwhile.
type Snapshot struct {
	Time time.Time `json:"time"`
	// Version is that of [Guard.Version].
	Version uint64         `json:"version"`
	Sources []SourceStatus `json:"sources"`
	// Resources is sorted by name. An evicted resource's counts start again.
	Resources []ResourceStats `json:"resources"`
	// Rules includes those that never matched a call.
	Rules []RuleStats `json:"rules"`
	// Store is nil unless the guard is part of a fleet.
	Store *StoreStatus `json:"store,omitempty"`
	// EvictedResources counts idle resources that made room for others.
	EvictedResources uint64 `json:"evicted_resources"`
	// DroppedEvents counts the changes of state that slow observers missed.
	DroppedEvents uint64 `json:"dropped_events"`
}

// ResourceStats counts the calls to one resource. It is plain data.
type ResourceStats struct {
	Name    string   `json:"name"`
	Passed  uint64   `json:"passed"`
	Refused Refusals `json:"refused"`
	// Shadowed counts the calls that a shadow rule would have refused.
	Shadowed uint64 `json:"shadowed"`
	// Abandoned counts the calls whose context ended while they waited.
	Abandoned uint64 `json:"abandoned"`
	// Succeeded, Failed, Ignored and InFlight add up to Passed.
	Succeeded uint64  `json:"succeeded"`
	Failed    uint64  `json:"failed"`
	Ignored   uint64  `json:"ignored"`
	InFlight  int     `json:"in_flight"`
	Latency   Latency `json:"latency"`
	// Rules is in the order in which a call meets them.
	Rules []ResourceRule `json:"rules,omitempty"`
}

// Refusals counts refused calls by reason. It is plain data.
type Refusals struct {
	Flow     uint64 `json:"flow"`
	Hotspot  uint64 `json:"hotspot"`
	Breaker  uint64 `json:"breaker"`
	Overload uint64 `json:"overload"`
	Access   uint64 `json:"access"`
}

// Total sums the reasons.
func (r Refusals) Total() uint64 { return r.Flow + r.Hotspot + r.Breaker + r.Overload + r.Access }

// Decisions counts what one rule did. It is plain data.
type Decisions struct {
	// Passed counts the calls under the rule that every rule admitted.
	Passed  uint64 `json:"passed"`
	Refused uint64 `json:"refused"`
	// Shadowed counts the calls that the rule would have refused, were it not
	// in shadow mode.
	Shadowed uint64 `json:"shadowed"`
}

func (d *Decisions) add(other Decisions) {
	d.Passed += other.Passed
	d.Refused += other.Refused
	d.Shadowed += other.Shadowed
}

// ResourceRule is one rule on one resource. It is plain data.
type ResourceRule struct {
	Rule string `json:"rule"`
	Decisions
	// Breaker and Adaptive are set for rules of their kind.
	Breaker  *breaker.Status      `json:"breaker,omitempty"`
	Adaptive *adaptive.GateStatus `json:"adaptive,omitempty"`
}

// RuleStats is one rule over all its resources. It is plain data.
type RuleStats struct {
	Name     string    `json:"name"`
	Kind     rule.Kind `json:"kind"`
	Source   string    `json:"source"`
	Resource string    `json:"resource"`
	Param    string    `json:"param,omitempty"`
	Shadow   bool      `json:"shadow,omitempty"`
	Disabled bool      `json:"disabled,omitempty"`
	Decisions
	// Hotspot and Adaptive are set for rules of their kind. The hottest values
	// are as [Guard.Mask] shows them.
	Hotspot  *hotspot.Stats   `json:"hotspot,omitempty"`
	Adaptive *adaptive.Status `json:"adaptive,omitempty"`
}

// Resource returns the statistics of one resource, or zero ones.
func (s Snapshot) Resource(name string) ResourceStats {
	i, found := slices.BinarySearchFunc(s.Resources, name, func(r ResourceStats, name string) int { return cmp.Compare(r.Name, name) })
	if !found {
		return ResourceStats{}
	}
	return s.Resources[i]
}

// Rule returns the statistics of one rule, or zero ones.
func (s Snapshot) Rule(name string) RuleStats {
	if i := slices.IndexFunc(s.Rules, func(r RuleStats) bool { return r.Name == name }); i >= 0 {
		return s.Rules[i]
	}
	return RuleStats{}
}

// Snapshot reads the guard's statistics. Calls go on meanwhile.
func (g *Guard) Snapshot() Snapshot {
	s := Snapshot{Time: time.Now(), Store: g.storeStatus(), DroppedEvents: g.events.dropped.Load()}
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
			r.Rules[i] = p.steps[i].describe(passed, now)
			totals[p.steps[i].def.live].add(r.Rules[i].Decisions)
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
			overflow.steps = append(overflow.steps, step{binding: b, def: d})
		}
	}
	plans = make([]*plan, len(g.nodes), len(g.nodes)+1)
	for i, n := range g.nodes {
		plans[i] = n.plan.Load()
	}
	return rs, plans, overflow
}

func (g *Guard) describe(r *RuleStats, d *definition, now int64) {
	r.Name, r.Kind, r.Source, r.Resource = d.id, d.kind, d.source, d.Resource
	r.Param, r.Shadow, r.Disabled = d.param, d.Shadow, d.Disabled
	if d.live.shedder != nil {
		r.Adaptive = new(adaptive.Status(d.live.shedder.Status()))
	}
	if d.live.limits != nil {
		r.Hotspot = d.live.limits.stats(now)
	}
	if r.Hotspot != nil {
		for i := range r.Hotspot.Hottest {
			hot := &r.Hotspot.Hottest[i]
			hot.Value = g.Mask(d.param, hot.Value)
		}
	}
}

func (s *step) describe(passed uint64, now int64) ResourceRule {
	r := ResourceRule{Rule: s.def.id, Decisions: s.decisions(passed)}
	if s.breaker != nil {
		r.Breaker = new(breaker.Status(s.breaker.Status(now)))
	}
	if s.gate != nil {
		r.Adaptive = new(adaptive.GateStatus(s.gate.Status()))
	}
	return r
}

func (n *node) stats() ResourceStats {
	r := ResourceStats{
		Name:      n.name(),
		Succeeded: n.ended[Success].Load(), Failed: n.ended[Failure].Load(), Ignored: n.ended[Ignored].Load(),
		Shadowed: n.shadowed.Load(), Abandoned: n.abandoned.Load(),
		Refused: Refusals{
			Flow: n.refused[ReasonFlow].Load(), Hotspot: n.refused[ReasonHotspot].Load(),
			Breaker: n.refused[ReasonBreaker].Load(), Overload: n.refused[ReasonOverload].Load(),
			Access: n.refused[ReasonAccess].Load(),
		},
	}
	r.Passed = n.passed.Load() // after the calls that ended, so that it is never less
	r.InFlight = int(r.Passed - r.Succeeded - r.Failed - r.Ignored)
	r.Latency = readLatency(&n.latency)
	return r
}
