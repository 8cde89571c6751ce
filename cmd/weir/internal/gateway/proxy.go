package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/weirhttp"
)

func newProxy(cfg Config, transport http.RoundTripper) http.Handler {
	logger := slog.New(newThrottle(cfg.Logger.Handler()))
	return &httputil.ReverseProxy{
		Rewrite:      cfg.rewrite,
		Transport:    transport,
		BufferPool:   new(buffers),
		ErrorLog:     slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) { writeError(w, r, err, logger) },
	}
}

// rewrite passes on what earlier proxies said of the client only if they are
// trusted. ReverseProxy has already dropped Forwarded and X-Forwarded-*.
func (c *Config) rewrite(r *httputil.ProxyRequest) {
	r.SetURL(c.Upstream)
	if !c.RewriteHost {
		r.Out.Host = r.In.Host
	}
	// After an upgrade to HTTP/2, the client's requests would pass unseen.
	if strings.Contains(strings.ToLower(r.Out.Header.Get("Upgrade")), "h2") {
		delete(r.Out.Header, "Upgrade")
		delete(r.Out.Header, "Connection")
	}
	if !c.trusts(r.In.RemoteAddr) {
		delete(r.Out.Header, "X-Real-Ip")
		r.SetXForwarded()
		return
	}
	r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	r.SetXForwarded()
	for _, name := range []string{"X-Forwarded-Host", "X-Forwarded-Proto", "Forwarded"} {
		if values := r.In.Header[name]; values != nil {
			r.Out.Header[name] = values
		}
	}
}

func (c *Config) trusts(peer string) bool {
	return slices.ContainsFunc(c.TrustedProxies, func(p netip.Prefix) bool {
		addr, _ := rule.ParseIP(peer)
		return p.Contains(addr)
	})
}

func writeError(w http.ResponseWriter, r *http.Request, err error, logger *slog.Logger) {
	entry, status := weir.EntryFrom(r.Context()), http.StatusBadGateway
	if errors.Is(err, weir.ErrBlocked) {
		entry.Settle(0) // a refused request uses no quota
		weirhttp.Refuse(w, r, err)
		return
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		status = http.StatusGatewayTimeout
	}
	if _, ok := errors.AsType[upstreamError](err); ok {
		logger.Warn("upstream failed", "error", err)
	} else {
		entry.End(weir.Ignored) // or any client could open a route's breaker
	}
	if errors.Is(err, errClientBody) {
		status = http.StatusBadRequest
	} else if errors.Is(err, errClientHeaders) {
		status = http.StatusRequestHeaderFieldsTooLarge
	}
	http.Error(w, http.StatusText(status), status)
}

const bufferSize = 32 << 10

// buffers spares the proxy an allocation of 32 KB for each response.
type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buf, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buf[:]
	}
	return make([]byte, bufferSize)
}

func (b *buffers) Put(buf []byte) { b.pool.Put((*[bufferSize]byte)(buf)) }

// throttle passes a line a second, so that an outage does not log each request.
type throttle struct {
	slog.Handler
	lines *flow.Limiter
}

func newThrottle(h slog.Handler) throttle {
	lines, _ := flow.NewLimiter(flow.Spec{Limit: 1, Per: time.Second}) // the spec is valid
	return throttle{h, lines}
}

func (t throttle) Handle(ctx context.Context, record slog.Record) error {
	if !t.lines.Allow(1) {
		return nil
	}
	return t.Handler.Handle(ctx, record)
}
