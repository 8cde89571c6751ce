// Package weirprom exposes a guard's statistics to Prometheus.
//
// The directory also holds a Grafana dashboard, grafana.json, and alert rules,
// alerts.yml, for these metrics.
package weirprom

import (
	"math"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/metrics"
)

// Collector is a [prometheus.Collector] that reads a snapshot at each scrape, so
// it adds nothing to a call and keeps no state. It is safe for concurrent use.
// Make one with [NewCollector].
//
// Labels hold the names of resources, rules and sources, and never a param's
// value. [weir.WithMaxResources] bounds the resources. To register several
// guards, tell them apart with [prometheus.WrapRegistererWith].
type Collector struct {
	snapshot func() weir.Snapshot
	bounds   []float64
	list     *metrics.List
	descs    []*prometheus.Desc // for each in the list
}

// Option configures [NewCollector].
type Option func(*Collector)

// WithBuckets sets the bounds of the latency histogram, in seconds and in any
// order. The default is 1 ms to 10 s in 9 steps. The guard's own buckets are an
// eighth wide, so a call that is that close under a bound may count above it.
func WithBuckets(seconds ...float64) Option {
	bounds := slices.DeleteFunc(slices.Clone(seconds), func(s float64) bool { return math.IsNaN(s) || math.IsInf(s, 0) })
	slices.Sort(bounds)
	bounds = slices.Compact(bounds)
	return func(c *Collector) { c.bounds = bounds }
}

// NewCollector returns a collector for the guard, ready to register.
func NewCollector(guard *weir.Guard, opts ...Option) *Collector {
	c := &Collector{snapshot: guard.Snapshot, bounds: metrics.DefaultBounds(), list: metrics.NewList()}
	for _, m := range c.list.All {
		c.descs = append(c.descs, prometheus.NewDesc("weir_"+m.Name, m.Help, m.Labels, nil))
	}
	for _, opt := range opts {
		opt(c)
	}
	return c
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	snapshot := c.snapshot()
	c.list.Read(&snapshot, &scrape{Collector: c, out: out, pairs: map[[2]string]*dto.LabelPair{}})
}
