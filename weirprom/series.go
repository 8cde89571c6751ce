package weirprom

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/metrics"
)

// series is a constant counter or gauge that shares its label pairs with others.
// The library's own makes them anew, which doubles the time to gather.
type series struct {
	metric *metrics.Metric
	desc   *prometheus.Desc
	value  float64
	labels [len(metrics.Values{})]*dto.LabelPair
}

func (s *series) Desc() *prometheus.Desc { return s.desc }

func (s *series) Write(out *dto.Metric) error {
	n := len(s.metric.Labels)
	out.Label = s.labels[:n:n]
	if s.metric.Kind == metrics.Counter {
		out.Counter = &dto.Counter{Value: &s.value}
	} else {
		out.Gauge = &dto.Gauge{Value: &s.value}
	}
	return nil
}

// scrape is a [metrics.Sink] for one collection.
type scrape struct {
	*Collector
	out   chan<- prometheus.Metric
	pairs map[[2]string]*dto.LabelPair // one for each name and value
}

func (s *scrape) Put(m *metrics.Metric, value float64, labels metrics.Values) {
	one := &series{metric: m, desc: s.descs[m.Index], value: value}
	for i, name := range m.Labels {
		key := [2]string{name, labels[i]}
		one.labels[i] = s.pairs[key]
		if one.labels[i] == nil {
			one.labels[i] = &dto.LabelPair{Name: new(name), Value: new(labels[i])}
			s.pairs[key] = one.labels[i]
		}
	}
	s.out <- one
}

// PutDuration never counts a call under a bound that it may have passed.
func (s *scrape) PutDuration(resource string, l weir.Latency) {
	buckets := make(map[float64]uint64, len(s.bounds))
	var count uint64
	rest := l.Buckets
	for _, bound := range s.bounds {
		for ; len(rest) > 0 && rest[0].Below.Seconds() <= bound; rest = rest[1:] {
			count += rest[0].Count
		}
		buckets[bound] = count
	}
	s.out <- prometheus.MustNewConstHistogram(s.descs[s.list.Duration.Index], l.Count, l.Seconds, buckets, resource)
}
