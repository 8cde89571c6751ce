package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// The requests to the control server and the demo are short, so every part of one
// has a limit.
const (
	headerTimeout  = 5 * time.Second
	requestTimeout = 30 * time.Second
	replyTimeout   = time.Minute
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	shutdownGrace  = 3 * time.Second
)

// site is a socket that a command listens on.
type site struct {
	net.Listener
	tls *tls.Config
}

// openSite serves TLS when it is given a certificate.
func openSite(address, certFile, keyFile string) (s site, err error) {
	if (certFile == "") != (keyFile == "") {
		return site{}, usagef("--tls-cert and --tls-key go together, want both or neither")
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return site{}, usagef("--listen is %q, want host:port, such as 127.0.0.1:7070 or :7070", address)
	}
	if certFile != "" {
		pair, err := loadKeyPair(certFile, keyFile)
		if err != nil {
			return site{}, fmt.Errorf("loading the TLS certificate: %w", err)
		}
		s.tls = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.current(), nil }}
	}
	s.Listener, err = net.Listen("tcp", address)
	return s, err
}

func (s site) onLoopback() bool { return s.Addr().(*net.TCPAddr).IP.IsLoopback() }

// url is one that a browser on this machine can open.
func (s site) url() string {
	scheme, host := "http", s.Addr().String()
	if s.tls != nil {
		scheme = "https"
	}
	if addr := s.Addr().(*net.TCPAddr); addr.IP.IsUnspecified() {
		host = fmt.Sprintf("localhost:%d", addr.Port)
	}
	return scheme + "://" + host
}

// serve runs until the context ends, and then lets requests finish for a while.
func (s site) serve(ctx context.Context, handler http.Handler, logger *slog.Logger) error {
	server := &http.Server{
		Handler: handler, TLSConfig: s.tls, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: replyTimeout,
		IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() {
		if s.tls != nil {
			failed <- server.ServeTLS(s.Listener, "", "")
		} else {
			failed <- server.Serve(s.Listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	err := server.Shutdown(grace)
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}
