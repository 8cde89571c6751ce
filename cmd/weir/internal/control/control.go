// Package control is the control server's handler: the fleet's dashboard, its
// rules, its store over HTTP, metrics and health, each behind the right token. It
// also has the admin address of a lone process.
package control

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/httpstore"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/internal/jsonhttp"
	"github.com/weir-go/weir/internal/rulerestore"
	"github.com/weir-go/weir/weirhttp"
)

const (
	requestTimeout = 30 * time.Second
	healthTimeout  = 2 * time.Second
)

// Config is a server's settings.
type Config struct {
	Store cluster.Store
	// Tokens come from [Tokens.Complete].
	Tokens    Tokens
	Dashboard []dashboard.Option
	// Logger gets a line for each change of the rules, failed save and outage.
	Logger *slog.Logger
}

// New returns the handler. It keeps nothing but the dashboard's history, and
// its goroutines end with the context.
func New(ctx context.Context, c Config) (http.Handler, error) {
	// With no rules, the guard only counts and times the server's own requests.
	guard, err := weir.New()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = guard.Close() })

	t, store := c.Tokens, rulerestore.Wrap(logged(c.Store, c.Logger))
	api, file := httpstore.Handler(store), rulesFile{store, t}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", health(store))
	mux.Handle("GET /metrics", t.require(metrics(guard, newFleetCollector(store)), Viewer))
	mux.Handle("GET /rules", t.require(http.HandlerFunc(file.get)))
	mux.Handle("PUT /rules", t.require(logFailedSaves(c.Logger, http.HandlerFunc(file.put))))
	mux.Handle("PUT /v1/", t.require(logFailedSaves(c.Logger, api)))
	mux.Handle("/v1/", t.require(api, Instance))
	page := dashboard.Fleet(ctx, store, append(c.Dashboard, dashboard.WithAccess(t.Role), dashboard.WithAuthor(t.Name))...)
	for _, pattern := range pagePatterns() {
		mux.Handle(pattern, logFailedSaves(c.Logger, page))
	}

	counted, origins := weirhttp.Middleware(guard)(mux), http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if origins.Check(r) != nil {
			jsonhttp.Fail(w, http.StatusForbidden, "a page of another site cannot change anything here")
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		counted.ServeHTTP(w, r.WithContext(ctx))
	}), nil
}

// health needs no token, so it does not say why the store is down.
func health(store cluster.RuleStore) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
		defer cancel()
		if _, err := store.RulesVersion(ctx); err != nil {
			jsonhttp.Fail(w, http.StatusServiceUnavailable, "the store is down")
			return
		}
		jsonhttp.Write(w, http.StatusOK, map[string]string{"status": "ok"})
	}
}
