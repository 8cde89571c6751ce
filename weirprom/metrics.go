package weirprom

import "github.com/prometheus/client_golang/prometheus"

type metric struct {
	desc   *prometheus.Desc
	kind   prometheus.ValueType
	labels []string // ascending, as the registry wants them
}

// metrics is everything that a Collector exposes.
type metrics struct {
	all []*prometheus.Desc

	calls, finished, inFlight, duration, decisions                *metric
	retries, timeouts                                             *metric
	breakerState, breakerOpened, breakerDropping                  *metric
	shedding, cpu, cpuQuota, queueLength, queueDelay, targetDelay *metric
	resourceShedding, resourceLimit                               *metric
	hotspotKeys, hotspotEvicted                                   *metric
	ruleInfo, version, sourceInfo, sourceOK                       *metric
	storeUp, storeOutages, storeRoundTrips, storeFallbacks        *metric
	instances, share                                              *metric
	evictedResources, droppedEvents, warning, actions             *metric
}

func newMetrics() *metrics {
	const counter, gauge, histogram = prometheus.CounterValue, prometheus.GaugeValue, prometheus.UntypedValue
	m := new(metrics)
	add := func(kind prometheus.ValueType, name, help string, labels ...string) *metric {
		desc := prometheus.NewDesc("weir_"+name, help, labels, nil)
		m.all = append(m.all, desc)
		return &metric{desc, kind, labels}
	}
	m.calls = add(counter, "calls_total", "Calls by result: passed, refused, or abandoned while they waited.", "resource", "result")
	m.finished = add(counter, "calls_finished_total", "Admitted calls that ended, by result: success, failure or ignored.", "resource", "result")
	m.inFlight = add(gauge, "calls_in_flight", "Admitted calls that have not ended.", "resource")
	m.duration = add(histogram, "call_duration_seconds", "Time from admission to exit, without streams.", "resource")
	m.decisions = add(counter, "decisions_total", "Calls under a rule by result: passed, refused, or shadowed (it would have refused).", "resource", "result", "rule")

	m.breakerState = add(gauge, "breaker_state", "0 closed, 1 half-open, 2 open, 3 forced open, 4 forced closed, 5 throttling.", "resource", "rule")
	m.breakerOpened = add(counter, "breaker_opened_total", "Times that the breaker opened.", "resource", "rule")
	m.breakerDropping = add(gauge, "breaker_dropping_ratio", "Share of calls that an adaptive breaker refuses. Absent while it refuses none.", "resource", "rule")
	m.retries = add(counter, "retries_total", "Further attempts by result: retried, hedged, or over_budget (not made).", "resource", "result", "rule")
	m.timeouts = add(counter, "timeouts_total", "Attempts that outlasted a timeout rule.", "resource", "rule")

	m.shedding = add(gauge, "adaptive_shedding", "1 while the rule sheds for the load on the whole process.", "rule")
	m.cpu = add(gauge, "adaptive_cpu_ratio", "Share of its CPU quota that the process uses.", "rule")
	m.cpuQuota = add(gauge, "adaptive_cpu_quota_cores", "Cores that the process may use.", "rule")
	m.queueLength = add(gauge, "adaptive_queue_length", "Goroutines that wait for a processor.", "rule")
	m.queueDelay = add(gauge, "adaptive_queue_delay_seconds", "Time that a request waits for a processor.", "rule")
	m.targetDelay = add(gauge, "adaptive_target_delay_seconds", "Standing queue delay that counts as overload.", "rule")
	m.resourceShedding = add(gauge, "adaptive_resource_shedding", "1 while the rule sheds for a queue inside the resource. Absent while it needs no limit.", "resource", "rule")
	m.resourceLimit = add(gauge, "adaptive_resource_limit", "Concurrency found for the resource. Absent while it needs no limit.", "resource", "rule")

	m.hotspotKeys = add(gauge, "hotspot_keys", "Keys that the rule tracks in this process.", "rule")
	m.hotspotEvicted = add(counter, "hotspot_evicted_keys_total", "Keys forgotten before they had recovered.", "rule")

	m.ruleInfo = add(gauge, "rule_info", "1 for each loaded rule. Its mode is enforce, shadow or disabled.", "kind", "mode", "rule", "source")
	m.version = add(gauge, "rules_version", "Rises with each change of rules in this process.")
	m.sourceInfo = add(gauge, "rules_source_info", "1 for each source of rules, with the version in force.", "source", "version")
	m.sourceOK = add(gauge, "rules_source_ok", "0 if the source's latest change was not applied.", "source")

	m.storeUp = add(gauge, "store_up", "0 during an outage of the store.")
	m.storeOutages = add(counter, "store_outages_total", "Outages of the store.")
	m.storeRoundTrips = add(counter, "store_round_trips_total", "Batches, heartbeats and probes sent to the store.")
	m.storeFallbacks = add(counter, "store_fallbacks_total", "Calls that a cluster rule decided without the store.")
	m.instances = add(gauge, "fleet_instances", "Size of the fleet, as last known.")
	m.share = add(gauge, "fleet_share_ratio", "This instance's part of the fleet's weight.")

	m.actions = add(gauge, "actions", "Operators' actions in force, by result: applied or failed.", "result")
	m.warning = add(gauge, "warning", "1 for each set-up that cannot work. The log and the dashboard name the fix.", "code", "rule")
	m.evictedResources = add(counter, "evicted_resources_total", "Idle resources that made room for others.")
	m.droppedEvents = add(counter, "dropped_events_total", "Changes of state that slow observers missed.")
	return m
}
