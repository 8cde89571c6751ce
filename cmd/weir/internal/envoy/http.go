package envoy

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/pprof"
	"slices"
	"sync"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
	"github.com/weir-go/weir/dashboard"
)

// HTTP returns the handler of /json and /healthcheck.
func (s *Server) HTTP() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/json", s.serveJSON)
	mux.HandleFunc("/healthcheck", s.serveHealth)
	return mux
}

// serveJSON answers 400 for any error, as the original does.
func (s *Server) serveJSON(w http.ResponseWriter, r *http.Request) {
	response, err := s.decideJSON(r.Context(), http.MaxBytesReader(w, r.Body, rls.MaxRequestBytes))
	var text []byte
	if err == nil {
		text, err = response.MarshalJSON()
	}
	if err != nil {
		http.Error(w, "Bad Request: "+err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if response.Code == rls.OverLimit {
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_, _ = w.Write(text) // it fails when the client has gone
}

func (s *Server) decideJSON(ctx context.Context, body io.Reader) (*rls.Response, error) {
	text, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	request := new(rls.Request)
	if err := request.UnmarshalJSON(text); err != nil {
		return nil, err
	}
	return s.service.Decide(ctx, request)
}

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	reply, _ := s.health.Check(r.Context(), &healthpb.HealthCheckRequest{Service: healthName}) // the name is known
	if reply.GetStatus() != healthpb.HealthCheckResponse_SERVING {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	fmt.Fprint(w, "OK")
}

const debugIndex = `/debug/pprof/: profiles
/metrics: statistics for Prometheus
/rlconfig: the limits that are loaded
/stats: statistics by their statsd names
/weir/: the dashboard
`

// Debug returns the handler of the debug port. Its dashboard runs until the context ends.
func (s *Server) Debug(ctx context.Context) http.Handler {
	// Each instance would read all the others' reports every second, for nobody.
	page := sync.OnceValue(func() http.Handler { return dashboard.Fleet(ctx, s.service.store, dashboard.WithTitle("envoy")) })
	if s.service.settings.Store == nil {
		page()
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, debugIndex) })
	mux.HandleFunc("/rlconfig", s.serveConfig)
	mux.HandleFunc("/stats", s.serveStats)
	mux.Handle("/metrics", s.Metrics())
	mux.HandleFunc("/weir/", func(w http.ResponseWriter, r *http.Request) { page().ServeHTTP(w, r) })
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

func (s *Server) serveConfig(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if c := s.service.loaded.Load().config; c != nil {
		for _, limit := range c.Limits {
			fmt.Fprintln(w, limit)
		}
	}
}

func (s *Server) serveStats(w http.ResponseWriter, _ *http.Request) {
	const prefix = "ratelimit.service."
	stats := s.service.stats
	all := map[string]uint64{
		prefix + "config_load_success":                  stats.loads.Load(),
		prefix + "config_load_error":                    stats.loadErrors.Load(),
		prefix + "global_shadow_mode":                   stats.globalShadows.Load(),
		prefix + "call.should_rate_limit.service_error": stats.serviceErrors.Load(),
	}
	for h := range s.service.eachHits {
		for kind, name := range hitNames {
			all[prefix+"rate_limit."+h.name()+"."+name] += h.counts[kind].Load()
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for _, name := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(w, "%s: %d\n", name, all[name])
	}
}
