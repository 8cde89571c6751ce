package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"
)

// HeapFloor is the bytes that a server holds on to while it serves.
//
// A proxy keeps little and allocates much, so it would collect garbage dozens of
// times a second. A higher GOGC would cure that by multiplying the memory of
// large hotspot tables too; this adds a fixed amount.
const HeapFloor = 16 << 20

const (
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	drainPoll      = 10 * time.Millisecond
)

// Serve answers on a listener, with TLS unless that is nil, until the context
// ends. It then takes no more connections, gives the requests in flight the drain
// time to finish, WebSockets too, and cuts off the rest.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener, tlsConfig *tls.Config, drain time.Duration) error {
	defer runtime.KeepAlive(make([]byte, HeapFloor))

	requests, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	var inFlight atomic.Int64
	handler := cutOffStalls(g.cfg.whenReady(g), cmp.Or(g.cfg.StallTimeout, DefaultStallTimeout))
	// There is no limit on the whole of a body or a response, as they may be streams.
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			inFlight.Add(1)
			defer inFlight.Add(-1)
			handler.ServeHTTP(w, r)
		}),
		BaseContext: func(net.Listener) context.Context { return requests },
		TLSConfig:   tlsConfig, ErrorLog: slog.NewLogLogger(newThrottle(g.cfg.Logger.Handler()), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
	}
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	defer server.Close()

	drained := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		defer close(drained)
		g.cfg.Logger.Info("draining", "requests", inFlight.Load())
		grace, cancel := context.WithTimeout(requests, drain)
		defer cancel()
		_ = server.Shutdown(grace) // it fails when the time is over, which is logged below
		// Shutdown does not wait for the connections that were upgraded.
		for inFlight.Load() > 0 && grace.Err() == nil {
			time.Sleep(drainPoll)
		}
		if left := inFlight.Load(); left > 0 {
			g.cfg.Logger.Warn("the time to drain is over", "cut_off", left)
		}
	})()

	serve := server.Serve
	if tlsConfig != nil {
		serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	err := serve(listener)
	if !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	<-drained
	return nil
}
