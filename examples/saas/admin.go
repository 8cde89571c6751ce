package main

import (
	"maps"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirprom"
)

// admin is for operators. No rule guards it, so it answers under overload.
func (s *service) admin() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(weirprom.NewCollector(s.guard))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /usage/{tenant}", s.usage)
	mux.HandleFunc("POST /unlock/{account}/{ip}", s.unlock)
	mux.HandleFunc("GET /trial", func(w http.ResponseWriter, _ *http.Request) { reply(w, s.trial.report()) })
	return mux
}

func (s *service) usage(w http.ResponseWriter, r *http.Request) {
	t, found := findTenant(r.PathValue("tenant"))
	if !found {
		http.NotFound(w, r)
		return
	}
	quota, err := s.guard.Usage(r.Context(), "per-month", "", t.params()...)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	reply(w, map[string]int{"limit": quota.Limit, "used": quota.Used})
}

func (s *service) unlock(w http.ResponseWriter, r *http.Request) {
	account, ip := weir.Param("account", canonical(r.PathValue("account"))), weir.Param("ip", r.PathValue("ip"))
	if err := s.guard.Reset(r.Context(), "lockout", "", ip, account); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// trial counts, by tenant, this replica's sample of the calls that a shadow rule
// would have refused. The zero value is ready.
type trial struct {
	mu       sync.Mutex
	byTenant map[string]int
}

func (t *trial) observe(e weir.Event) {
	if !e.Shadow {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byTenant == nil {
		t.byTenant = map[string]int{}
	}
	t.byTenant[e.Key]++
}

func (t *trial) report() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	report := map[string]int{}
	maps.Copy(report, t.byTenant)
	return report
}
