package weirotel

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/puzpuzpuz/xsync/v4"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/metrics"
)

// maxResources bounds the histogram's series, which an SDK keeps for good.
const maxResources = 10_000

// durations records the latency histogram. It is safe for concurrent use.
type durations struct {
	histogram metric.Float64Histogram
	label     string
	// options spares each call the making of its attributes.
	options  *xsync.Map[string, []metric.RecordOption]
	count    atomic.Int64
	overflow []metric.RecordOption
}

func newDurations(meter metric.Meter, m *metrics.Metric) (*durations, error) {
	name, unit := nameOf(m)
	histogram, err := meter.Float64Histogram(name,
		metric.WithUnit(unit), metric.WithDescription(m.Help), metric.WithExplicitBucketBoundaries(metrics.DefaultBounds()...))
	d := &durations{histogram: histogram, label: m.Labels[0], options: xsync.NewMap[string, []metric.RecordOption]()}
	d.overflow = d.newOptions(weir.OverflowResource)
	return d, err
}

func (d *durations) newOptions(resource string) []metric.RecordOption {
	return []metric.RecordOption{metric.WithAttributeSet(attribute.NewSet(attribute.String(d.label, metrics.Label(resource))))}
}

func (d *durations) record(ctx context.Context, r weir.Result) {
	if r.Latency > 0 { // a stream has none
		d.histogram.Record(ctx, r.Latency.Seconds(), d.optionsFor(r.Resource)...)
	}
}

func (d *durations) optionsFor(resource string) []metric.RecordOption {
	if options, ok := d.options.Load(resource); ok {
		return options
	}
	if d.count.Load() >= maxResources {
		return d.overflow
	}
	resource = strings.Clone(resource)
	options, had := d.options.LoadOrStore(resource, d.newOptions(resource))
	if !had {
		d.count.Add(1)
	}
	return options
}
