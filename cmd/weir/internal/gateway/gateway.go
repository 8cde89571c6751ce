// Package gateway is a reverse proxy that holds the requests to one upstream to
// a guard's rules.
package gateway

import (
	"crypto/x509"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/weirhttp"
)

// Config sets up a [Gateway]. It needs a Guard, an Upstream and a Logger.
type Config struct {
	Guard *weir.Guard
	// Sources names the guard's sources that may set the breaker on [Upstream].
	Sources  []string
	Upstream *url.URL
	Logger   *slog.Logger
	// Ready, unless it is nil, makes [Gateway.Serve] answer 503 until it is closed.
	Ready <-chan struct{}
	// RootCAs checks an HTTPS upstream's certificate. Nil is the system's.
	RootCAs *x509.CertPool
	// Timeout bounds the wait for a response's headers. Zero is no bound.
	Timeout time.Duration
	// StallTimeout bounds the time that an upload or a download may make no
	// progress, under [Gateway.Serve]. Zero is [DefaultStallTimeout].
	StallTimeout time.Duration
	// TrustedProxies may say who the client is, in X-Forwarded-For.
	TrustedProxies []netip.Prefix
	// RewriteHost sends the upstream its own name, and not the client's Host.
	RewriteHost bool
	// IgnoreCase matches rules against the path in lower case.
	IgnoreCase bool
	// QuotaHeaders puts the RateLimit headers on admitted responses too.
	QuotaHeaders bool
}

// Gateway is an [http.Handler]. Its memory grows with the rules, and not with
// the paths that clients ask for. Make one with [New].
type Gateway struct {
	cfg      Config
	upstream *upstream
	guard    func(http.Handler) http.Handler
	guarded  http.Handler
	proxy    http.Handler

	rebuild sync.Mutex
	routes  atomic.Pointer[routes]
}

// New returns a gateway that follows the changes to the guard's rules.
func New(cfg Config) (*Gateway, error) {
	up, err := newUpstream(cfg)
	if err != nil {
		return nil, err
	}
	opts := []weirhttp.Option{
		weirhttp.WithResource(func(r *http.Request) string { return r.Pattern }),
		weirhttp.WithTrustedProxies(cfg.TrustedProxies...),
	}
	if cfg.QuotaHeaders {
		opts = append(opts, weirhttp.WithQuotaHeaders())
	}
	g := &Gateway{cfg: cfg, upstream: up, guard: weirhttp.Middleware(cfg.Guard, opts...), proxy: newProxy(cfg, up)}
	g.guarded = g.guard(g.proxy)
	return g, nil
}

// Close releases the upstream's idle connections. It leaves the guard open.
func (g *Gateway) Close() { g.upstream.close() }

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if problem := unfit(r); problem != "" {
		http.Error(w, "Bad Request: "+problem, http.StatusBadRequest)
		return
	}
	r = withResolvedPath(r)
	table, method := g.currentRoutes(), routeMethod(r.Method)
	resources := func(path string) []string {
		if g.cfg.IgnoreCase {
			path = strings.ToLower(path)
		}
		return table.resources(method, path)
	}
	strict, loose, climbs := readings(r.URL)
	names := resources(loose)
	switch {
	case climbs || strict != loose && !slices.Equal(names, resources(strict)):
		// Servers differ on what such a path means, and here the rules would too.
		g.through(names, http.HandlerFunc(refuseAmbiguous)).ServeHTTP(w, r)
	case len(names) > 1:
		g.through(names, g.proxy).ServeHTTP(w, r)
	default:
		r.Pattern = names[0]
		g.guarded.ServeHTTP(w, r)
	}
}

// through guards a request as each of several resources in turn.
func (g *Gateway) through(names []string, last http.Handler) http.Handler {
	if len(names) == 0 {
		return last
	}
	next := g.guard(g.through(names[1:], last))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Pattern = names[0] // the middleware takes it for the resource
		next.ServeHTTP(w, r)
	})
}

func refuseAmbiguous(w http.ResponseWriter, r *http.Request) {
	weir.EntryFrom(r.Context()).End(weir.Ignored)
	http.Error(w, "Bad Request: servers read this path in different ways", http.StatusBadRequest)
}

func (g *Gateway) currentRoutes() *routes {
	if t := g.routes.Load(); t != nil && t.version == g.cfg.Guard.Version() {
		return t
	}
	g.rebuild.Lock()
	defer g.rebuild.Unlock()
	version := g.cfg.Guard.Version()
	if t := g.routes.Load(); t == nil || t.version != version {
		g.upstream.follow(g.cfg)
		g.routes.Store(newRoutes(version, g.cfg.Guard.Patterns()))
	}
	return g.routes.Load()
}

// routeMethod returns a method that patterns can name. Some servers take "post"
// for POST, and a route must hold under a method that a client made up.
func routeMethod(method string) string {
	if method = strings.ToUpper(method); pattern.ParseName(method + " /").IsRoute() {
		return method
	}
	return "OTHER"
}
