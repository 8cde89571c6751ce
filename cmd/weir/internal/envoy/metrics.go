package envoy

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
)

// metrics has the original's Prometheus names. It is safe for concurrent use.
type metrics struct {
	service      *Service
	requests     prometheus.Counter
	responseTime prometheus.Histogram
}

func newMetrics(s *Service) *metrics {
	method := prometheus.Labels{"grpc_method": rls.Method}
	return &metrics{
		service: s,
		requests: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "ratelimit_service_total_requests", Help: "Requests over gRPC.", ConstLabels: method,
		}),
		responseTime: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "ratelimit_service_response_time_seconds", Help: "Time to decide a request over gRPC.", ConstLabels: method,
			Buckets: append([]float64{.0005, .001, .0025}, prometheus.DefBuckets...),
		}),
	}
}

// decide is the service's Decide, counted and timed.
func (m *metrics) decide(ctx context.Context, request *rls.Request) (*rls.Response, error) {
	began := time.Now()
	response, err := m.service.Decide(ctx, request)
	m.requests.Inc()
	m.responseTime.Observe(time.Since(began).Seconds())
	return response, err
}

func (m *metrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.requests, m.responseTime, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// Describe sends nothing, as a limit's series have the label key2 only if it is that deep.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	put := func(kind prometheus.ValueType, name, help string, value uint64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, float64(value))
	}
	const counter = prometheus.CounterValue
	stats := m.service.stats
	put(counter, "ratelimit_service_config_load_success", "Configs that were loaded.", stats.loads.Load(), nil)
	put(counter, "ratelimit_service_config_load_error", "Configs that could not be loaded.", stats.loadErrors.Load(), nil)
	put(counter, "ratelimit_service_global_shadow_mode", "Requests that only SHADOW_MODE admitted.", stats.globalShadows.Load(), nil)
	var fallbacks uint64
	if m.service.settings.Store != nil {
		status := m.service.node.Load().Status()
		var up uint64
		if status.Up {
			up = 1
		}
		fallbacks = status.Fallbacks
		put(prometheus.GaugeValue, "weir_store_up", "0 during an outage of the store.", up, nil)
	}
	for kind, value := range map[string]uint64{"service_error": stats.serviceErrors.Load(), "redis_error": fallbacks} {
		put(counter, "ratelimit_service_should_rate_limit_error", "Requests that failed, and descriptors that were decided without Redis.",
			value, prometheus.Labels{"err_type": kind})
	}
	m.collectLimits(out)
}

// collectLimits labels a limit with the first three parts of its name, and adds up
// the limits that share them.
func (m *metrics) collectLimits(out chan<- prometheus.Metric) {
	labels := [...]string{"domain", "key1", "key2"}
	sums := map[[len(labels)]string]*[hitKinds]uint64{}
	for h := range m.service.eachHits {
		var values [len(labels)]string
		copy(values[:], strings.Split(h.name(), "."))
		if sums[values] == nil {
			sums[values] = new([hitKinds]uint64)
		}
		for kind := range hitKinds {
			sums[values][kind] += h.counts[kind].Load()
		}
	}
	for kind, name := range hitNames {
		const help = "Cost of the descriptors that met a limit."
		name = "ratelimit_service_rate_limit_" + name
		shallow, deep := prometheus.NewDesc(name, help, labels[:2], nil), prometheus.NewDesc(name, help, labels[:], nil)
		for values, sum := range sums {
			if values[2] == "" {
				out <- prometheus.MustNewConstMetric(shallow, prometheus.CounterValue, float64(sum[kind]), values[:2]...)
			} else {
				out <- prometheus.MustNewConstMetric(deep, prometheus.CounterValue, float64(sum[kind]), values[:]...)
			}
		}
	}
}
