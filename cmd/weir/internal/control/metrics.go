package control

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/weirprom"
)

func metrics(guard *weir.Guard, more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), weirprom.NewCollector(guard))
	registry.MustRegister(more...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func newFleetCollector(store cluster.Store) fleetCollector {
	gauge := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("weir_server_"+name, help, nil, nil)
	}
	return fleetCollector{
		store:    store,
		up:       gauge("store_up", "1 if the store answered this scrape."),
		size:     gauge("instances", "Live instances in the fleet."),
		revision: gauge("rules_revision", "Number of the fleet's current rules, or 0 if it has none."),
	}
}

type fleetCollector struct {
	store              cluster.Store
	up, size, revision *prometheus.Desc
}

func (c fleetCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.up
	out <- c.size
	out <- c.revision
}

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	put := func(desc *prometheus.Desc, value int64) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value))
	}
	ctx, cancel := context.WithTimeout(context.Background(), healthTimeout)
	defer cancel()
	version, err := c.store.RulesVersion(ctx)
	var instances []cluster.Instance
	if err == nil {
		instances, err = c.store.Instances(ctx)
	}
	if err != nil {
		put(c.up, 0)
		return
	}
	put(c.up, 1)
	put(c.size, int64(len(instances)))
	put(c.revision, version.Number)
}
