package metrics

import (
	"cmp"
	"slices"

	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/rule"
)

// Values are those of a metric's labels, in order.
type Values [4]string

// Sink takes the series of one snapshot.
type Sink interface {
	// Put takes one of a counter or a gauge.
	Put(m *Metric, value float64, labels Values)
	// PutDuration takes one of [List.Duration].
	PutDuration(resource string, l observe.Latency)
}

// Read gives the sink each series of a snapshot, whose rules it may reorder. No label
// holds a param's value.
func (l *List) Read(snapshot *observe.Snapshot, sink Sink) {
	s := scrape{List: l, sink: sink, rules: map[string]ruleView{}}
	s.guard(snapshot)
	for i := range snapshot.Rules {
		s.rule(&snapshot.Rules[i])
	}
	for i := range snapshot.Resources {
		r := &snapshot.Resources[i]
		name := Label(r.Name)
		if i > 0 && r.Name == snapshot.Resources[i-1].Name {
			name += marker // the overflow, after a resource that took its name
		}
		s.resource(name, r)
	}
}

// scrape turns one snapshot into series.
type scrape struct {
	*List
	sink  Sink
	rules map[string]ruleView
}

type ruleView struct {
	kind   rule.Kind
	label  string
	shadow bool
}

func (s *scrape) put(m *Metric, value float64, labels ...string) {
	var values Values
	copy(values[:], labels)
	s.sink.Put(m, value, values)
}

func (s *scrape) guard(snapshot *observe.Snapshot) {
	s.put(s.version, float64(snapshot.Version))
	s.put(s.evictedResources, float64(snapshot.EvictedResources))
	s.put(s.droppedEvents, float64(snapshot.DroppedEvents))
	for _, source := range snapshot.Sources {
		name := Label(source.Name)
		s.put(s.sourceInfo, 1, name, Label(source.Version))
		s.put(s.sourceOK, oneIf(source.Error == ""), name)
	}
	for _, w := range snapshot.Warnings {
		s.put(s.warning, 1, Label(w.Code), Label(w.Rule))
	}
	if actions := snapshot.Actions; actions != nil {
		s.put(s.actions, float64(actions.InForce-len(actions.Problems)), "applied")
		s.put(s.actions, float64(len(actions.Problems)), "failed")
	}
	if store := snapshot.Store; store != nil {
		s.put(s.storeUp, oneIf(store.Up))
		s.put(s.storeOutages, float64(store.Outages))
		s.put(s.storeRoundTrips, float64(store.RoundTrips))
		s.put(s.storeFallbacks, float64(store.Fallbacks))
		s.put(s.instances, float64(store.Instances))
		s.put(s.share, store.Share)
	}
}

func (s *scrape) rule(r *observe.RuleStats) {
	name, mode := Label(r.Name), "enforce"
	if r.Disabled {
		mode = "disabled"
	} else if r.Shadow {
		mode = "shadow"
	}
	s.rules[r.Name] = ruleView{label: name, shadow: r.Shadow, kind: r.Kind}
	s.put(s.ruleInfo, 1, string(r.Kind), mode, name, Label(r.Source))
	if r.Bans > 0 {
		s.put(s.bans, float64(r.Bans), name)
	}
	if h := r.Hotspot; h != nil {
		s.put(s.hotspotKeys, float64(h.Keys), name)
		s.put(s.hotspotEvicted, float64(h.Evicted), name)
	}
	if a := r.Adaptive; a != nil {
		s.put(s.shedding, oneIf(a.Shedding), name)
		s.put(s.cpu, a.CPU, name)
		s.put(s.cpuQuota, a.CPUQuota, name)
		s.put(s.queueLength, float64(a.Queue), name)
		s.put(s.queueDelay, a.Delay.Seconds(), name)
		s.put(s.targetDelay, a.TargetDelay.Seconds(), name)
		s.put(s.memory, a.Memory, name)
		s.shed(name, a.Bottlenecks)
	}
}

// shed puts who is refused most. A tenant that two dependencies shed has one series, with its greater part.
func (s *scrape) shed(rule string, bottlenecks []adaptive.Bottleneck) {
	type series struct{ cause, resource, tenant string }
	parts := map[series]float64{}
	for _, b := range bottlenecks {
		for _, share := range b.Shed {
			key := series{cause: string(b.Cause), resource: Label(share.Name)}
			if share.Tenant {
				key.resource, key.tenant = "", Label(cmp.Or(share.Name, "(new values)"))
			}
			parts[key] = max(parts[key], share.Refusals)
		}
	}
	for key, part := range parts {
		s.put(s.shedShare, part, key.cause, key.resource, rule, key.tenant)
	}
}

// resource puts each metric's series in the order of their labels, which spares
// the registry a sort that is a quarter of its work.
func (s *scrape) resource(name string, r *observe.ResourceStats) {
	if r.Abandoned > 0 {
		s.put(s.calls, float64(r.Abandoned), name, "abandoned")
	}
	s.put(s.calls, float64(r.Passed), name, "passed")
	s.put(s.calls, float64(r.Refused.Total()), name, "refused")
	s.put(s.finished, float64(r.Failed), name, "failure")
	if r.Ignored > 0 {
		s.put(s.finished, float64(r.Ignored), name, "ignored")
	}
	s.put(s.finished, float64(r.Succeeded), name, "success")
	s.put(s.inFlight, float64(r.InFlight), name)
	s.sink.PutDuration(name, r.Latency)

	slices.SortFunc(r.Rules, func(a, b observe.ResourceRule) int { return cmp.Compare(a.Rule, b.Rule) })
	for _, on := range r.Rules {
		rule := s.rules[on.Rule]
		s.put(s.decisions, float64(on.Passed), name, "passed", rule.label)
		s.health(name, rule.label, on)
		s.attempts(name, rule, on.Decisions)
	}
	// The result that can rise starts at 0, or rate() would miss its first step.
	for _, on := range r.Rules {
		if rule := s.rules[on.Rule]; !rule.shadow || on.Refused > 0 {
			s.put(s.decisions, float64(on.Refused), name, "refused", rule.label)
		}
	}
	for _, on := range r.Rules {
		if rule := s.rules[on.Rule]; rule.shadow || on.Shadowed > 0 {
			s.put(s.decisions, float64(on.Shadowed), name, "shadowed", rule.label)
		}
	}
}

func (s *scrape) attempts(resource string, of ruleView, d observe.Decisions) {
	switch of.kind {
	case rule.KindRetry:
		s.put(s.retries, float64(d.Hedged), resource, "hedged", of.label)
		s.put(s.retries, float64(d.OverBudget), resource, "over_budget", of.label)
		s.put(s.retries, float64(d.Retried), resource, "retried", of.label)
	case rule.KindTimeout:
		s.put(s.timeouts, float64(d.TimedOut), resource, of.label)
	}
	if d.Refunded > 0 {
		s.put(s.refunds, float64(d.Refunded), resource, of.label)
	}
}

func (s *scrape) health(resource, rule string, r observe.ResourceRule) {
	if b := r.Breaker; b != nil {
		s.put(s.breakerState, stateNumber(b.State), resource, rule)
		s.put(s.breakerOpened, float64(b.Opened), resource, rule)
		if b.Dropping > 0 {
			s.put(s.breakerDropping, b.Dropping, resource, rule)
		}
	}
	if a := r.Adaptive; a != nil && (a.Limit > 0 || a.Shedding) {
		s.put(s.resourceShedding, oneIf(a.Shedding), resource, rule)
		s.put(s.resourceLimit, float64(a.Limit), resource, rule)
		s.put(s.resourceBottleneck, float64(a.Bottleneck), resource, rule)
	}
}

func stateNumber(state breaker.State) float64 {
	switch state {
	case breaker.HalfOpen:
		return 1
	case breaker.Open:
		return 2
	case breaker.ForcedOpen:
		return 3
	case breaker.ForcedClosed:
		return 4
	case breaker.Throttling:
		return 5
	}
	return 0
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
