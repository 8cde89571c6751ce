package gateway

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir"
)

// Upstream is the resource of the breaker on the whole upstream. Breaker rules
// that name it replace the default one.
const Upstream = "upstream"

const (
	dialTimeout = 5 * time.Second
	maxIdle     = 1024
)

var (
	errClientBody    = errors.New("reading the request's body")
	errClientHeaders = errors.New("the request's headers are too large for the upstream")
)

// upstreamError is a failure that the client cannot have caused.
type upstreamError struct{ error }

func (e upstreamError) Unwrap() error { return e.error }

// upstream is a transport behind a breaker. The breaker has a guard of its own,
// or rules on "*" would meet each request twice.
type upstream struct {
	transport *http.Transport
	guard     *weir.Guard
	resource  *weir.Resource
	// any5xx is set under the user's own rules. The default breaker leaves a 500
	// alone, so that a bug in one route cannot shut the rest.
	any5xx atomic.Bool
}

func newUpstream(cfg Config) (*upstream, error) {
	guard, err := weir.New()
	if err != nil {
		return nil, err
	}
	guard.Subscribe(func(e weir.Event) {
		cfg.Logger.Warn("breaker on the upstream is "+string(e.To), "rule", e.Rule, "was", string(e.From))
	}, weir.EventBreaker)
	return &upstream{guard: guard, resource: guard.Resource(Upstream), transport: &http.Transport{
		DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: cfg.RootCAs},
		ForceAttemptHTTP2:     true,
		TLSHandshakeTimeout:   dialTimeout,
		ResponseHeaderTimeout: cfg.Timeout,
		ExpectContinueTimeout: time.Second,
		MaxIdleConnsPerHost:   maxIdle,
		IdleConnTimeout:       time.Minute,
		DisableCompression:    true, // bodies pass as they are
	}}, nil
}

// follow takes over the breaker rules that name the upstream.
func (u *upstream) follow(cfg Config) {
	var own weir.Rules
	for _, source := range cfg.Sources {
		for _, r := range cfg.Guard.Source(source).Rules().Breaker {
			if r.Resource == Upstream {
				own.Breaker = append(own.Breaker, r)
			}
		}
	}
	var rules weir.Rule = own
	if u.any5xx.Store(own.Len() > 0); own.Len() == 0 {
		rules = weir.Breaker(Upstream).ErrorRatio(0.5)
	}
	if err := u.guard.SetRules(rules); err != nil {
		cfg.Logger.Error("breaker on the upstream not changed", "error", err)
	}
}

func (u *upstream) close() {
	u.transport.CloseIdleConnections()
	_ = u.guard.Close() // it has no store that could fail
}

// RoundTrip judges the upstream by a response's headers, so a long stream holds
// no probe.
func (u *upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	entry, err := u.resource.Entry(r.Context())
	if err != nil {
		return nil, err // the proxy closes the body
	}
	var body *clientBody
	if r.Body != nil {
		body = &clientBody{ReadCloser: r.Body}
		r = r.WithContext(r.Context())
		r.Body = body
	}
	response, err := u.transport.RoundTrip(r)
	outcome := weir.Ignored
	switch {
	case err == nil:
		outcome = u.judge(response.StatusCode)
	case body != nil && body.failed.Load():
		err = fmt.Errorf("%w: %w", errClientBody, err)
	case strings.Contains(err.Error(), "request header list larger"): // HTTP/2's error has no exported type
		err = errClientHeaders
	case r.Header.Get("Upgrade") != "" && !strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		// The transport refuses any other upgrade if the upstream speaks HTTP/2.
	case r.Context().Err() == nil && (body == nil || !body.partway.Load()):
		outcome, err = weir.Failure, upstreamError{err}
	}
	entry.End(outcome)
	return response, err
}

func (u *upstream) judge(status int) weir.Outcome {
	if status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout || status >= http.StatusInternalServerError && u.any5xx.Load() {
		return weir.Failure
	}
	return weir.Success
}

// clientBody notes how far an upload came. An upstream may rightly hang up on
// one that is too slow or too large.
type clientBody struct {
	io.ReadCloser
	partway, failed atomic.Bool
}

func (b *clientBody) Read(p []byte) (int, error) {
	b.partway.Store(true)
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		b.partway.Store(false)
	} else if err != nil && !errors.Is(err, http.ErrBodyReadAfterClose) {
		b.failed.Store(true)
	}
	return n, err
}
