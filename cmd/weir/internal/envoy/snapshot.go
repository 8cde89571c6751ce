package envoy

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cmd/weir/internal/envoy/config"
	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/mask"
	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/rule"
)

const sampleEvery = 50 * time.Millisecond

// row is one limit on the dashboard, as a resource with one rule. It counts
// descriptors, whatever they cost. It is safe for concurrent use.
type row struct {
	name                      string
	hits                      *hits
	passed, refused, shadowed atomic.Uint64
	callers                   atomic.Pointer[callers] // made by the first
}

// callers finds the busiest values of a key.
type callers struct {
	key     string
	hottest *keytable.Table
}

func newRow(name string) *row { return &row{name: name, hits: newHits(name)} }

func (r *row) add(caller *rls.Entry, over, shadow bool, now time.Time) {
	switch {
	case !over:
		r.passed.Add(1)
	case shadow:
		r.passed.Add(1)
		r.shadowed.Add(1)
	default:
		r.refused.Add(1)
	}
	if caller == nil {
		return
	}
	if r.callers.Load() == nil {
		table := keytable.New(keytable.Rule{Param: "value", Spec: flow.Spec{Limit: 1, Per: time.Second}}, now.UnixNano())
		r.callers.CompareAndSwap(nil, &callers{strings.Clone(caller.Key), table})
	}
	key, hottest := keytable.Key{Value: caller.Value}, r.callers.Load().hottest
	hottest.HashKey(&key, 0)
	hottest.Observe(&key, now.UnixNano(), over)
}

// show masks every value but an address, as any other may have come from a header.
func show(key, value string) string {
	return mask.Policy{"header:remote_address", "header:masked_remote_address"}.Show("header:"+key, value)
}

func (s *Service) sampleRefusal(r *row, caller *rls.Entry, shadow bool, now time.Time) {
	due := s.stats.nextSample.Load()
	if now.UnixNano() < due || !s.stats.nextSample.CompareAndSwap(due, now.Add(sampleEvery).UnixNano()) {
		return
	}
	e := observe.Event{Kind: observe.EventRefusal, Resource: r.name, Rule: r.name, Reason: rule.ReasonFlow, Shadow: shadow}
	if caller != nil {
		e.Reason, e.Key = rule.ReasonHotspot, strings.Clone(show(caller.Key, caller.Value))
	}
	s.events.Publish(e)
}

// Subscribe is as a guard's.
func (s *Service) Subscribe(notify func(observe.Event), kinds ...observe.EventKind) (cancel func()) {
	return s.events.Subscribe(notify, kinds...)
}

// Snapshot describes the service as a guard would itself. A limit is listed among
// the resources once a request has met it.
func (s *Service) Snapshot() observe.Snapshot {
	l := s.loaded.Load()
	snapshot := observe.Snapshot{Time: time.Now(), Version: s.stats.loads.Load(), Sources: []observe.SourceStatus{l.status}}
	if node := s.node.Load(); node != nil && s.settings.Store != nil {
		snapshot.Store = new(cluster.Status(node.Status()))
	}
	seen := map[*row]bool{}
	for i, r := range l.rows {
		if !seen[r] {
			s.describe(&snapshot, r, l.config.Limits[i])
		}
		seen[r] = true
	}
	for _, r := range []*row{s.stats.override, s.stats.noLimit, s.stats.unknownDomain} {
		s.describe(&snapshot, r, nil)
	}
	slices.SortFunc(snapshot.Resources, func(a, b observe.ResourceStats) int { return cmp.Compare(a.Name, b.Name) })
	return snapshot
}

func (s *Service) describe(snapshot *observe.Snapshot, r *row, limit *config.Limit) {
	d := observe.Decisions{Passed: r.passed.Load(), Refused: r.refused.Load(), Shadowed: r.shadowed.Load()}
	resource := observe.ResourceStats{Name: r.name, Passed: d.Passed, Succeeded: d.Passed, Shadowed: d.Shadowed}
	stats := observe.RuleStats{Name: r.name, Kind: rule.KindFlow, Source: source, Resource: r.name, Decisions: d}
	if c := r.callers.Load(); c != nil {
		stats.Kind, stats.Param, resource.Refused.Hotspot = rule.KindHotspot, c.key, d.Refused
		stats.Hotspot = &hotspot.Stats{Hottest: hotspot.Stats(c.hottest.Stats(snapshot.Time.UnixNano())).Hottest}
		for i := range stats.Hotspot.Hottest {
			hot := &stats.Hotspot.Hottest[i]
			hot.Value = show(c.key, hot.Value)
		}
	} else {
		resource.Refused.Flow = d.Refused
	}
	if limit != nil {
		stats.Shadow = limit.Shadow || s.settings.Shadow
		snapshot.Rules = append(snapshot.Rules, stats)
		resource.Rules = []observe.ResourceRule{{Rule: r.name, Decisions: d}}
	}
	if d.Passed+d.Refused > 0 {
		snapshot.Resources = append(snapshot.Resources, resource)
	}
}
