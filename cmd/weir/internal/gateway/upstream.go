package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/internal/blame"
)

// Upstream is the resource of the breaker on the whole upstream. Breaker rules
// that name it replace the default one.
const Upstream = "upstream"

// SchemeH2C is that of an upstream that speaks HTTP/2 without TLS.
const SchemeH2C = "h2c"

const (
	dialTimeout = 5 * time.Second
	maxIdle     = 1024
)

// clientError is a request that failed by its own fault.
type clientError struct {
	error
	status int
}

// upstreamError is a failure that the client cannot have caused.
type upstreamError struct{ error }

func (e upstreamError) Unwrap() error { return e.error }

// upstream is a transport behind the user's breakers on [Upstream], or else behind
// a [watchdog]. The breakers have a guard of their own, or rules on "*" would meet
// each request twice.
type upstream struct {
	transport *http.Transport
	watchdog  *watchdog
	guard     *weir.Guard
	resource  *weir.Resource
	hasRules  atomic.Bool
	judged    atomic.Pointer[judged]

	following sync.Mutex
	forced    breaker.State // as an operator last had it
}

// target returns the upstream's URL as the transport takes it.
func (c *Config) target() *url.URL {
	target := *c.Upstream
	if target.Scheme == SchemeH2C {
		target.Scheme = "http"
	}
	return &target
}

func newUpstream(cfg Config) (*upstream, error) {
	guard, err := weir.New()
	if err != nil {
		return nil, err
	}
	guard.Subscribe(func(e weir.Event) {
		cfg.Logger.Warn("breaker on the upstream is "+string(e.To), "rule", e.Rule, "was", string(e.From))
	}, weir.EventBreaker)
	transport := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: cfg.RootCAs},
		ForceAttemptHTTP2:     true,
		TLSHandshakeTimeout:   dialTimeout,
		ResponseHeaderTimeout: cfg.Timeout,
		ExpectContinueTimeout: time.Second,
		MaxIdleConnsPerHost:   maxIdle,
		IdleConnTimeout:       time.Minute,
		DisableCompression:    true, // bodies pass as they are
	}
	if cfg.Upstream.Scheme == SchemeH2C {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	u := &upstream{transport: transport, watchdog: newWatchdog(cfg, transport), guard: guard, resource: guard.Resource(Upstream), forced: breaker.Closed}
	u.judged.Store(newJudged(nil))
	cfg.Guard.Subscribe(func(e weir.Event) {
		if e.Kind == weir.EventAction || e.Resource == Upstream {
			u.follow(cfg)
		}
	}, weir.EventAction, weir.EventBreaker)
	return u, nil
}

// follow takes over the breaker rules that name the upstream, and notes the params
// that the other rules read. Operators act on the main guard, so it also copies
// what they have done to those breakers there.
func (u *upstream) follow(cfg Config) {
	u.following.Lock()
	defer u.following.Unlock()
	main := cfg.Guard.Snapshot()
	var own weir.Rules
	var params []string
	for _, source := range cfg.Sources {
		rules := cfg.Guard.Source(source).Rules()
		params = append(params, paramsOf(rules)...)
		for _, r := range rules.Breaker {
			if r.Resource == Upstream {
				r.Shadow = r.Shadow || main.Rule(r.ID()).Shadow
				own.Breaker = append(own.Breaker, r)
			}
		}
	}
	u.judged.Store(newJudged(params))
	if err := u.guard.SetRules(own); err != nil {
		cfg.Logger.Error("breaker on the upstream not changed", "error", err)
		return
	}
	for _, r := range main.Resource(Upstream).Rules {
		if r.Breaker == nil || r.Breaker.State == breaker.Closed && u.forced == breaker.Closed {
			continue
		}
		if err := u.guard.ForceBreaker(Upstream, r.Breaker.State); err != nil {
			cfg.Logger.Error("breaker on the upstream not forced: it needs a rule of its own", "error", err)
		} else {
			u.forced = r.Breaker.State
		}
	}
	// A rule on trial, or for only some requests, must not take the default's protection away.
	u.hasRules.Store(slices.ContainsFunc(own.Breaker, func(r breaker.Rule) bool { return !r.Shadow && !r.Conditional() }))
}

func (u *upstream) close() {
	u.watchdog.close()
	u.transport.CloseIdleConnections()
	_ = u.guard.Close() // it has no store that could fail
}

// RoundTrip judges the upstream by a response's headers, so a long stream holds
// no probe. The proxy closes the body of a request that is refused.
func (u *upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	watched := !u.hasRules.Load()
	if watched {
		if err := u.watchdog.admit(); err != nil {
			return nil, err
		}
	}
	entry, err := u.resource.Entry(r.Context())
	if err != nil {
		return nil, err
	}
	response, err := u.send(r, entry)
	_, unanswered := errors.AsType[upstreamError](err)
	switch {
	case unanswered || err == nil && response.StatusCode >= http.StatusInternalServerError:
		entry.End(weir.Failure)
	case err == nil:
		entry.End(weir.Success)
	default:
		entry.End(weir.Ignored)
	}
	if err == nil {
		u.watchdog.answered()
	} else if watched {
		u.watchdog.lost(r.Context())
	}
	return response, err
}

// send says in its error's type whose fault a failure is, where that is known.
func (u *upstream) send(r *http.Request, entry weir.Entry) (*http.Response, error) {
	r, upload := blame.Watch(r, entry)
	response, err := u.transport.RoundTrip(r)
	broken := upload.Err()
	switch {
	case err == nil:
		return response, nil
	case blame.IsTimeout(broken):
		return nil, clientError{broken, http.StatusRequestTimeout}
	case broken != nil:
		return nil, clientError{broken, http.StatusBadRequest}
	case blame.HeadersTooLarge(err):
		return nil, clientError{err, http.StatusRequestHeaderFieldsTooLarge}
	case errors.Is(r.Context().Err(), context.Canceled), blame.Unsendable(r, err): // a deadline is a timeout rule's
		return nil, err
	case upload.Partway(): // an upstream may rightly hang up on an upload that is too slow or too large
		return nil, err
	}
	return nil, upstreamError{err}
}
