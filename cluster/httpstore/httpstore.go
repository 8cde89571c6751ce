// Package httpstore is a [cluster.Store] for instances that cannot reach Redis.
// It talks to one or more control servers, which "weir server" runs.
package httpstore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

const (
	connectTimeout = 3 * time.Second
	requestTimeout = 30 * time.Second
)

// Store is a client of control servers that share one store. It stays with a
// server until that one fails, and then moves to the next. A charge or an edit
// that may have reached a server is never sent again, so it fails instead.
//
// It is safe for concurrent use, and keeps up to 64 idle connections to a server
// for a minute. Make one with [New].
type Store struct {
	servers []string
	token   string
	client  *http.Client
	current atomic.Int64
}

var _ cluster.Store = (*Store)(nil)

// Option configures a [Store].
type Option func(*Store)

// WithTransport sends requests through a transport of your own, such as one that
// trusts a private certificate authority.
func WithTransport(transport http.RoundTripper) Option {
	return func(s *Store) { s.client.Transport = transport }
}

// New returns a client of the servers at these URLs. It does not connect yet.
func New(servers []string, token string, opts ...Option) (*Store, error) {
	if len(servers) == 0 {
		return nil, errors.New("httpstore: no server, want at least one URL")
	}
	s := &Store{
		token: strings.TrimSpace(token), // one read from a file ends in a newline
		client: &http.Client{
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
				// A dial outlasts its request, so a frozen server would collect them.
				DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout,
			},
			Timeout: requestTimeout,
			// A redirect would turn a POST into a GET, or send it twice.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if s.token == "" {
		return nil, errors.New("httpstore: the token is empty, want the server's instance token")
	}
	for i, server := range servers {
		u, err := url.Parse(strings.TrimSpace(server))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return nil, fmt.Errorf("httpstore: server %d is not a URL such as https://weir.internal:7070", i+1)
		}
		s.servers = append(s.servers, strings.TrimRight(u.String(), "/"))
	}
	for _, opt := range opts {
		opt(s)
	}
	return s, nil
}

// Close closes the idle connections. The store stays usable.
func (s *Store) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

// Do implements [cluster.Store].
func (s *Store) Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	if err := driver.Validate(ops); err != nil {
		return nil, err
	}
	results, err := s.do(ctx, ops)
	if errors.Is(err, cluster.ErrInvalid) && slices.ContainsFunc(ops, isCalendar) {
		return s.doWithoutCalendars(ctx, ops, err)
	}
	return results, err
}

func isCalendar(op driver.Op) bool { return op.Limit.Algorithm == flow.Calendar }

// doWithoutCalendars is for a server that predates them, and has refused the whole batch.
// Only those ops fail, so that other rules stay exact while a fleet is upgraded.
func (s *Store) doWithoutCalendars(ctx context.Context, ops []driver.Op, refusal error) ([]driver.Result, error) {
	others := slices.DeleteFunc(slices.Clone(ops), isCalendar)
	for i := range others {
		others[i].Linked = false
	}
	answers, err := s.do(ctx, others)
	if err != nil {
		return nil, err
	}
	results := make([]driver.Result, len(ops))
	for i, op := range ops {
		if isCalendar(op) {
			results[i].Err = refusal.Error()
		} else {
			results[i], answers = answers[0], answers[1:]
		}
	}
	return results, nil
}

func (s *Store) do(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	results, err := call[[]driver.Result](ctx, s, doOps, ops)
	if err == nil && len(results) != len(ops) {
		return nil, fmt.Errorf("httpstore: the server answered %d ops with %d results", len(ops), len(results))
	}
	return results, err
}

// Heartbeat implements [cluster.Store].
func (s *Store) Heartbeat(ctx context.Context, beat driver.Beat) (driver.Fleet, error) {
	if err := beat.Validate(); err != nil {
		return driver.Fleet{}, err
	}
	return call[driver.Fleet](ctx, s, heartbeat, beat)
}

// Leave implements [cluster.Store].
func (s *Store) Leave(ctx context.Context, id string) error {
	_, err := call[struct{}](ctx, s, leave, leaving{id})
	return err
}

// Instances implements [cluster.Store].
func (s *Store) Instances(ctx context.Context) ([]cluster.Instance, error) {
	return call[[]cluster.Instance](ctx, s, instances, nil)
}
