// Package observe holds what a guard tells of itself: snapshots and events. All
// of it is plain data that encodes as JSON. Package weir has an alias for each
// type, so few programs import this one.
package observe

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/rule"
)

// Snapshot is a guard's statistics. It is plain data that encodes as JSON.
// Counts are exact and run from the start, but are read one after another while
// calls go on, so two of them may differ by the calls made meanwhile.
type Snapshot struct {
	Time time.Time `json:"time"`
	// Version counts the changes to the guard's rules, from any source.
	Version uint64         `json:"version"`
	Sources []SourceStatus `json:"sources"`
	// Resources is sorted by name. An evicted resource's counts start again.
	Resources []ResourceStats `json:"resources"`
	// Rules includes those that never matched a call.
	Rules []RuleStats `json:"rules"`
	// Warnings lists the set-ups that cannot work, oldest first.
	Warnings []Warning `json:"warnings,omitempty"`
	// Store is nil unless the guard is part of a fleet.
	Store *cluster.Status `json:"store,omitempty"`
	// Actions is nil unless the guard takes operators' actions.
	Actions *ActionStatus `json:"actions,omitempty"`
	// EvictedResources counts idle resources that made room for others.
	EvictedResources uint64 `json:"evicted_resources"`
	// DroppedEvents counts the changes of state that slow observers missed.
	DroppedEvents uint64 `json:"dropped_events"`
	// PublicParams and CPUQuota are what weir.WithPublicParams and weir.WithCPUQuota gave.
	PublicParams []string `json:"public_params,omitempty"`
	CPUQuota     float64  `json:"cpu_quota,omitempty"`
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
	// Other counts every other reason, such as a check of the program's own.
	Other uint64 `json:"other,omitempty"`
}

// Total sums the reasons.
func (r Refusals) Total() uint64 {
	return r.Flow + r.Hotspot + r.Breaker + r.Overload + r.Access + r.Other
}

// Decisions counts what one rule did. It is plain data.
type Decisions struct {
	// Passed counts the calls under the rule that every rule admitted.
	Passed  uint64 `json:"passed"`
	Refused uint64 `json:"refused"`
	// Shadowed counts the calls that the rule would have refused, timed out or retried,
	// were it not in shadow mode.
	Shadowed uint64 `json:"shadowed"`
	// Refunded counts the calls whose status a rule with CountStatuses does not list.
	Refunded uint64 `json:"refunded,omitempty"`
	// TimedOut counts the attempts that outlasted a timeout rule.
	TimedOut uint64 `json:"timed_out,omitempty"`
	// Retried and Hedged count a retry rule's further attempts, and OverBudget those
	// that its budget did not allow.
	Retried    uint64 `json:"retried,omitempty"`
	Hedged     uint64 `json:"hedged,omitempty"`
	OverBudget uint64 `json:"over_budget,omitempty"`
}

// Add adds other to d.
func (d *Decisions) Add(other Decisions) {
	d.Passed += other.Passed
	d.Refused += other.Refused
	d.Shadowed += other.Shadowed
	d.Refunded += other.Refunded
	d.TimedOut += other.TimedOut
	d.Retried += other.Retried
	d.Hedged += other.Hedged
	d.OverBudget += other.OverBudget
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
	// Params lists those of a key that has several. Param then has them all, with commas.
	Params []string `json:"params,omitempty"`
	// ShadowedByAction says that Shadow is an operator's doing, and not the rule's own.
	ShadowedByAction bool `json:"shadowed_by_action,omitempty"`
	Decisions
	// Bans counts those that this guard has started under a rule with BanFor, in shadow mode too.
	Bans uint64 `json:"bans,omitempty"`
	// Hotspot and Adaptive are set for rules of their kind. The hottest values
	// are masked if they can be secrets.
	Hotspot  *hotspot.Stats   `json:"hotspot,omitempty"`
	Adaptive *adaptive.Status `json:"adaptive,omitempty"`
	// HotKeys is the hottest values again, with their IDs and their resources.
	HotKeys []HotKey `json:"hot_keys,omitempty"`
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

// SourceStatus describes one origin of rules. It is plain data.
type SourceStatus struct {
	Name    string    `json:"name"`
	Version string    `json:"version,omitempty"`
	Rules   int       `json:"rules"`
	Changed time.Time `json:"changed,omitzero"`
	// Error is why the latest change was not applied, or "" if it was.
	Error string `json:"error,omitempty"`
}
