// Package metrics is the one list of a guard's metrics, and reads their values from a
// snapshot. Packages weirprom and weirotel each put them in their own library's terms.
package metrics

// Kind is a metric's type.
type Kind uint8

// The kinds.
const (
	Counter Kind = iota
	Gauge
	Histogram
)

// Metric describes a family of series. It is immutable.
type Metric struct {
	// Index is its place in [List.All].
	Index int
	Kind  Kind
	// Name is Prometheus's, after "weir_".
	Name, Help string
	// Labels ascend, as Prometheus's registry wants them.
	Labels []string
}

// DefaultBounds returns those of the latency histogram, in seconds.
func DefaultBounds() []float64 { return []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 10} }

// List is every metric. It is immutable. Make one with [NewList].
type List struct {
	All []*Metric
	// Duration is the only histogram.
	Duration *Metric

	calls, finished, inFlight, decisions                                   *Metric
	retries, timeouts, refunds                                             *Metric
	breakerState, breakerOpened, breakerDropping                           *Metric
	shedding, cpu, cpuQuota, queueLength, queueDelay, targetDelay          *Metric
	resourceShedding, resourceLimit, resourceBottleneck, memory, shedShare *Metric
	hotspotKeys, hotspotEvicted, bans                                      *Metric
	ruleInfo, version, sourceInfo, sourceOK                                *Metric
	storeUp, storeOutages, storeRoundTrips, storeFallbacks                 *Metric
	instances, share                                                       *Metric
	evictedResources, droppedEvents, warning, actions                      *Metric
}

// NewList returns the list.
func NewList() *List {
	m := new(List)
	add := func(kind Kind, name, help string, labels ...string) *Metric {
		metric := &Metric{len(m.All), kind, name, help, labels}
		m.All = append(m.All, metric)
		return metric
	}
	m.calls = add(Counter, "calls_total", "Calls by result: passed, refused, or abandoned while they waited.", "resource", "result")
	m.finished = add(Counter, "calls_finished_total", "Admitted calls that ended, by result: success, failure or ignored.", "resource", "result")
	m.inFlight = add(Gauge, "calls_in_flight", "Admitted calls that have not ended.", "resource")
	m.Duration = add(Histogram, "call_duration_seconds", "Time from admission to exit, without streams.", "resource")
	m.decisions = add(Counter, "decisions_total", "Calls under a rule by result: passed, refused, or shadowed (it would have refused).", "resource", "result", "rule")

	m.breakerState = add(Gauge, "breaker_state", "0 closed, 1 half-open, 2 open, 3 forced open, 4 forced closed, 5 throttling.", "resource", "rule")
	m.breakerOpened = add(Counter, "breaker_opened_total", "Times that the breaker opened.", "resource", "rule")
	m.breakerDropping = add(Gauge, "breaker_dropping_ratio", "Share of calls that an adaptive breaker refuses. Absent while it refuses none.", "resource", "rule")
	m.retries = add(Counter, "retries_total", "Further attempts by result: retried, hedged, or over_budget (not made).", "resource", "result", "rule")
	m.timeouts = add(Counter, "timeouts_total", "Attempts that outlasted a timeout rule.", "resource", "rule")
	m.refunds = add(Counter, "status_refunds_total", "Calls that a limit gave back because it does not count their status. Absent until the first.", "resource", "rule")

	m.shedding = add(Gauge, "adaptive_shedding", "1 while the rule sheds for the load on the whole process.", "rule")
	m.cpu = add(Gauge, "adaptive_cpu_ratio", "Share of its CPU quota that the process uses.", "rule")
	m.cpuQuota = add(Gauge, "adaptive_cpu_quota_cores", "Cores that the process may use.", "rule")
	m.queueLength = add(Gauge, "adaptive_queue_length", "Goroutines that wait for a processor.", "rule")
	m.queueDelay = add(Gauge, "adaptive_queue_delay_seconds", "Time that a request waits for a processor.", "rule")
	m.targetDelay = add(Gauge, "adaptive_target_delay_seconds", "The queue delay to allow.", "rule")
	m.resourceShedding = add(Gauge, "adaptive_resource_shedding", "1 while the rule sheds the resource for a dependency, a stall or memory. Absent while it needs no limit.", "resource", "rule")
	m.resourceLimit = add(Gauge, "adaptive_resource_limit", "Concurrency found for the resource's dependency, which others may share. Absent while it needs no limit.", "resource", "rule")
	m.resourceBottleneck = add(Gauge, "adaptive_resource_bottleneck", "The same number for the resources that share a dependency. Absent while it needs no limit.", "resource", "rule")
	m.memory = add(Gauge, "adaptive_memory_ratio", "Share of its memory limit that is live, or 0 with no limit.", "rule")
	m.shedShare = add(Gauge, "adaptive_shed_ratio", "A resource's or a tenant's part of a bottleneck's recent refusals, for the 8 with the most.", "cause", "resource", "rule", "tenant")

	m.bans = add(Counter, "bans_total", "Bans that this process has started. Absent until the first.", "rule")
	m.hotspotKeys = add(Gauge, "hotspot_keys", "Keys that the rule tracks in this process.", "rule")
	m.hotspotEvicted = add(Counter, "hotspot_evicted_keys_total", "Keys forgotten before they had recovered.", "rule")

	m.ruleInfo = add(Gauge, "rule_info", "1 for each loaded rule. Its mode is enforce, shadow or disabled.", "kind", "mode", "rule", "source")
	m.version = add(Gauge, "rules_version", "Rises with each change of rules in this process.")
	m.sourceInfo = add(Gauge, "rules_source_info", "1 for each source of rules, with the version in force.", "source", "version")
	m.sourceOK = add(Gauge, "rules_source_ok", "0 if the source's latest change was not applied.", "source")

	m.storeUp = add(Gauge, "store_up", "0 during an outage of the store.")
	m.storeOutages = add(Counter, "store_outages_total", "Outages of the store.")
	m.storeRoundTrips = add(Counter, "store_round_trips_total", "Batches, heartbeats and probes sent to the store.")
	m.storeFallbacks = add(Counter, "store_fallbacks_total", "Calls that a cluster rule decided without the store.")
	m.instances = add(Gauge, "fleet_instances", "Size of the fleet, as last known.")
	m.share = add(Gauge, "fleet_share_ratio", "This instance's part of the fleet's weight.")

	m.warning = add(Gauge, "warning", "1 for each set-up that cannot work. The log and the dashboard name the fix.", "code", "rule")
	m.actions = add(Gauge, "actions", "Operators' actions in force, by result: applied or failed.", "result")
	m.evictedResources = add(Counter, "evicted_resources_total", "Idle resources that made room for others.")
	m.droppedEvents = add(Counter, "dropped_events_total", "Changes of state that slow observers missed.")
	return m
}
