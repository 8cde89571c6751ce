package weirotel

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/internal/metrics"
	"github.com/weir-go/weir/rulefile"
	"github.com/weir-go/weir/weirprom"
)

const rules = `
flow:
  - {name: one, resource: scarce, limit: 1, per: 1m}
  - {name: paced, resource: paced, algorithm: leaky-bucket, limit: 10, per: 1s}
  - {name: trial, resource: trial, limit: 0, per: 1s, shadow: true}
hotspot:
  - {name: keyed, resource: keyed, param: user, limit: 0, per: 1s}
breaker: [{resource: flaky, error_ratio: 0.9}]
retry: [{resource: flaky, attempts: 2}]
timeout: [{resource: flaky, after: 1s}]
`

func start(t *testing.T, opts ...weir.Option) (*weir.Guard, sdkmetric.Reader) {
	t.Helper()
	parsed, err := rulefile.Parse([]byte(rules))
	require.NoError(t, err)
	reader := sdkmetric.NewManualReader()
	guard, err := NewGuard(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Meter("weir"), append(opts, weir.WithRules(parsed))...)
	require.NoError(t, err)
	t.Cleanup(func() { guard.Close() })
	return guard, reader
}

// call takes 2 ms, and fails on the resource "flaky".
func call(ctx context.Context, guard *weir.Guard, resources ...string) {
	for _, resource := range resources {
		_, _ = weir.Do(ctx, guard, resource, func(context.Context) (int, error) {
			time.Sleep(2 * time.Millisecond)
			if resource == "flaky" {
				return 0, errors.New("down")
			}
			return 0, nil
		}, weir.Param("user", "secret"))
	}
}

func encode(attributes ...attribute.KeyValue) string {
	return new(attribute.NewSet(attributes...)).Encoded(attribute.DefaultEncoder())
}

// collect names each series as an exporter to Prometheus would, and gives a histogram's count.
func collect(t *testing.T, reader sdkmetric.Reader) map[string]float64 {
	t.Helper()
	var all metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &all))
	series := map[string]float64{}
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			name := strings.ReplaceAll(m.Name, ".", "_") + map[string]string{"s": "_seconds"}[m.Unit]
			var points []metricdata.DataPoint[float64]
			switch data := m.Data.(type) {
			case metricdata.Sum[float64]:
				name, points = name+"_total", data.DataPoints
			case metricdata.Gauge[float64]:
				points = data.DataPoints
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					points = append(points, metricdata.DataPoint[float64]{Attributes: p.Attributes, Value: float64(p.Count)})
				}
			}
			for _, p := range points {
				series[name+" "+encode(p.Attributes.ToSlice()...)] = p.Value
			}
		}
	}
	return series
}

func TestTheMetricsAreThoseOfWeirprom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, reader := start(t, weir.WithStore(memstore.New()))
		call(t.Context(), guard, "scarce", "scarce", "paced", "trial", "flaky", "not UTF-8: \xff")
		synctest.Wait()
		registry := prometheus.NewRegistry()
		registry.MustRegister(weirprom.NewCollector(guard))
		families, err := registry.Gather()
		require.NoError(t, err)
		want := map[string]float64{}
		for _, family := range families {
			for _, m := range family.GetMetric() {
				var labels []attribute.KeyValue
				for _, l := range m.GetLabel() {
					labels = append(labels, attribute.String(l.GetName(), l.GetValue()))
				}
				want[family.GetName()+" "+encode(labels...)] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
		got := collect(t, reader)
		assert.Equal(t, want, got)
		assert.EqualValues(t, 1, got["weir_calls_total resource=scarce,result=refused"])

		require.NoError(t, guard.Close())
		synctest.Wait()
		assert.NotContains(t, collect(t, reader), "weir_rules_version ")
	})
}

func TestTheHistogramsResourcesAreBounded(t *testing.T) {
	d, err := newDurations(sdkmetric.NewMeterProvider().Meter("weir"), metrics.NewList().Duration)
	require.NoError(t, err)
	for i := range maxResources {
		require.NotEqual(t, d.overflow, d.optionsFor(strconv.Itoa(i)))
	}
	assert.Equal(t, d.overflow, d.optionsFor("one more"))
	assert.NotEqual(t, d.overflow, d.optionsFor("0"))
}

func TestRefusalsWaitsAndRetriesAreSpanEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, _ := start(t)
		ctx, span := sdktrace.NewTracerProvider().Tracer("test").Start(t.Context(), "request")
		call(ctx, guard, "scarce", "scarce", "paced", "paced", "trial", "keyed", "flaky")
		var events []string
		for _, e := range span.(sdktrace.ReadOnlySpan).Events() {
			events = append(events, fmt.Sprint(e.Name, " ", encode(e.Attributes...)))
		}
		require.Len(t, events, 5)
		assert.Equal(t, []string{
			"weir.refused weir.reason=flow,weir.resource=scarce,weir.retry_after=59.998,weir.rule=one",
			"weir.waited weir.abandoned=false,weir.resource=paced,weir.waited=0.098",
			"weir.shadowed weir.resource=trial",
			"weir.refused weir.reason=hotspot,weir.resource=keyed,weir.rule=keyed",
		}, events[:4])
		assert.Contains(t, events[4], "weir.retry weir.attempt=2,weir.hedge=false,weir.resource=flaky,weir.waited=")
	})
}
