// Package gateway is a reverse proxy that holds the requests to one upstream to
// a guard's rules. [ForwardAuth] makes the same decisions for another proxy.
package gateway

import (
	"crypto/x509"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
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
	// IgnoreCase matches the paths in rules in any case.
	IgnoreCase bool
	// QuotaHeaders puts the RateLimit headers on admitted responses too.
	QuotaHeaders bool
}

// Gateway is an [http.Handler]. Its memory grows with the rules, and not with
// the paths that clients ask for. Make one with [New].
type Gateway struct {
	cfg      Config
	upstream *upstream
	guarded  http.Handler
	proxy    http.Handler

	following sync.Mutex
	version   atomic.Pointer[uint64] // of the rules that the upstream has followed
}

// New returns a gateway that follows the changes to the guard's rules.
func New(cfg Config) (*Gateway, error) {
	up, err := newUpstream(cfg)
	if err != nil {
		return nil, err
	}
	g := &Gateway{cfg: cfg, upstream: up, proxy: newProxy(cfg, up)}
	g.guarded = guarded(cfg, g.proxy.ServeHTTP)
	return g, nil
}

// Close releases the upstream's idle connections. It leaves the guard open.
func (g *Gateway) Close() { g.upstream.close() }

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if problem := unfit(r); problem != "" {
		g.cfg.fail(w, r, http.StatusBadRequest, problem)
		return
	}
	g.followRules()
	g.guarded.ServeHTTP(w, withoutDotSegments(r))
}

// guarded passes on a request that the rules of all its readings have admitted.
func guarded(cfg Config, next http.HandlerFunc) http.Handler {
	opts := []weirhttp.Option{
		weirhttp.WithoutRoutes(),
		weirhttp.WithTrustedProxies(cfg.TrustedProxies...),
	}
	if cfg.IgnoreCase {
		opts = append(opts, weirhttp.WithIgnoreCase())
	}
	if cfg.QuotaHeaders {
		opts = append(opts, weirhttp.WithQuotaHeaders())
	}
	return weirhttp.Middleware(cfg.Guard, opts...)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if req := (pattern.Request{Path: r.URL.Path, RawPath: r.URL.RawPath}); !req.Unreadable() {
			next(w, r)
			return
		}
		cfg.fail(w, r, http.StatusBadRequest, "servers read this path in different ways")
		weir.EntryFrom(r.Context()).End(weir.Ignored)
	}))
}

// followRules tells the upstream's breaker of each change to the rules.
func (g *Gateway) followRules() {
	followed := func(version uint64) bool { return g.version.Load() != nil && *g.version.Load() == version }
	if followed(g.cfg.Guard.Version()) {
		return
	}
	g.following.Lock()
	defer g.following.Unlock()
	if version := g.cfg.Guard.Version(); !followed(version) {
		g.upstream.follow(g.cfg)
		g.version.Store(&version)
	}
}
