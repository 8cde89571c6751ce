package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/blame"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/weirhttp"
)

func newProxy(cfg Config, up *upstream) http.Handler {
	target := cfg.target()
	logger := slog.New(newThrottle(cfg.Logger.Handler()))
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			judged := up.judged.Load()
			r.Out.URL.RawQuery = judged.query(r.In.URL.RawQuery)
			r.SetURL(target)
			cfg.rewriteHeaders(r)
			judged.dropLookalikes(r.Out.Header)
		},
		Transport:    up,
		BufferPool:   new(buffers),
		ErrorLog:     slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) { cfg.writeError(w, r, err, logger) },
	}
}

func (c *Config) rewriteHeaders(r *httputil.ProxyRequest) {
	if !c.RewriteHost {
		r.Out.Host = r.In.Host
	}
	// After an upgrade to HTTP/2, the client's requests would pass unseen.
	if strings.Contains(strings.ToLower(r.Out.Header.Get("Upgrade")), "h2") {
		delete(r.Out.Header, "Upgrade")
		delete(r.Out.Header, "Connection")
	}
	setForwarded(r, clientaddr.Proxies{Ranges: c.TrustedProxies})
}

func (c *Config) writeError(w http.ResponseWriter, r *http.Request, err error, logger *slog.Logger) {
	entry, status := weir.EntryFrom(r.Context()), http.StatusBadGateway
	if refusal, ok := errors.AsType[*weir.BlockError](err); ok {
		entry.Settle(0) // a refused request uses no quota
		weirhttp.Refuse(w, r, c.Guard.Adopt(*refusal))
		return
	}
	if blame.IsTimeout(err) {
		status = http.StatusGatewayTimeout
	}
	if client, ok := errors.AsType[clientError](err); ok {
		status = client.status
	}
	if _, ok := errors.AsType[upstreamError](err); ok {
		logger.Warn("upstream failed", "error", err)
	} else {
		entry.Answered(weir.NoAnswer) // the upstream may have acted on what it got
		entry.End(weir.Ignored)       // or any client could open a route's breaker
	}
	c.fail(w, r, status, "")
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
