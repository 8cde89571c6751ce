// Package weirotel reports a guard to OpenTelemetry: the metrics that package
// weirprom has, and an event on the caller's span for each refusal, wait and retry.
//
//	guard, err := weirotel.NewGuard(otel.Meter("weir"), weir.WithRules(rules...))
//
// It uses OpenTelemetry's API alone, and starts no span.
package weirotel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/metrics"
)

// NewGuard is [weir.New] for a guard that has [SpanEvents], and reports its metrics to
// the meter until it is closed. Give each of several guards a meter with its own name.
//
// Counters and gauges are read from a snapshot at each collection. OpenTelemetry has no
// such way for a histogram, so each call that ends records its duration.
func NewGuard(meter metric.Meter, opts ...weir.Option) (*weir.Guard, error) {
	list := metrics.NewList()
	durations, err := newDurations(meter, list.Duration)
	if err != nil {
		return nil, fmt.Errorf("weirotel: %w", err)
	}
	hook := SpanEvents()
	hook.OnExit = durations.record
	guard, err := weir.New(slices.Concat(opts, []weir.Option{weir.WithHook(hook)})...)
	if err != nil {
		return nil, err
	}
	registration, err := observe(meter, list, guard)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("weirotel: %w", err), guard.Close())
	}
	go func() {
		<-guard.Done()
		_ = registration.Unregister() // there is no one to tell
	}()
	return guard, nil
}

// nameOf leaves out the suffixes that an exporter to Prometheus puts back.
func nameOf(m *metrics.Metric) (name, unit string) {
	name, inSeconds := strings.CutSuffix(strings.TrimSuffix(m.Name, "_total"), "_seconds")
	if inSeconds {
		unit = "s"
	}
	return "weir." + name, unit
}

func observe(meter metric.Meter, list *metrics.List, guard *weir.Guard) (metric.Registration, error) {
	instruments := make([]metric.Float64Observable, len(list.All))
	var observed []metric.Observable
	for i, m := range list.All {
		name, unit := nameOf(m)
		var err error
		switch m.Kind {
		case metrics.Counter:
			instruments[i], err = meter.Float64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(m.Help))
		case metrics.Gauge:
			instruments[i], err = meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(m.Help))
		case metrics.Histogram:
			continue
		}
		if err != nil {
			return nil, err
		}
		observed = append(observed, instruments[i])
	}
	return meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		list.Read(new(guard.Snapshot()), collection{observer, instruments})
		return nil
	}, observed...)
}

// collection is a [metrics.Sink] for one run of the callback.
type collection struct {
	observer    metric.Observer
	instruments []metric.Float64Observable // by a metric's index
}

func (c collection) Put(m *metrics.Metric, value float64, labels metrics.Values) {
	attributes := make([]attribute.KeyValue, len(m.Labels))
	for i, name := range m.Labels {
		attributes[i] = attribute.String(name, labels[i])
	}
	c.observer.ObserveFloat64(c.instruments[m.Index], value, metric.WithAttributeSet(attribute.NewSet(attributes...)))
}

// PutDuration does nothing, as the calls have recorded theirs.
func (collection) PutDuration(string, weir.Latency) {}
