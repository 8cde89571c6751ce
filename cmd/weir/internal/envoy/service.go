// Package envoy is a replacement for envoyproxy/ratelimit, Envoy's rate-limit service.
//
// Package rls has the protocol, and package config finds each descriptor's limit. A
// [fleet.Counter] does the counting, in a store or during an outage on the instance's
// share. The service has no guard, but reports to the fleet's dashboard as one does.
package envoy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cmd/weir/internal/envoy/config"
	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/events"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/report"
	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/rule"
)

const (
	// DefaultStoreTimeout is half of the 20 ms for which Envoy waits by default.
	DefaultStoreTimeout = 10 * time.Millisecond

	maxDescriptors = 1000
	// maxShares bounds the keys that are kept ready for an outage, at about 350 bytes each.
	maxShares = 250_000
)

// Settings sets up a [Service]. It needs a Path and a Logger.
type Settings struct {
	// Path is the config's folder, or its one file.
	Path                         string
	IgnoreDotFiles, MergeDomains bool
	// StartWithoutConfig lets the service start while the config cannot be loaded.
	StartWithoutConfig bool

	// Store is nil for limits that hold in this process alone.
	Store        cluster.Store
	StoreOptions []cluster.Option
	KeyPrefix    string

	// Shadow admits every request, and Quota puts every descriptor in quota mode.
	Shadow, Quota bool
	// SpareOthers charges only the descriptors that are over, if any is.
	SpareOthers bool
	// Headers names those for the limit, what remains and the reset. Nil sends none.
	Headers         *[3]string
	DynamicMetadata bool
	NearLimitRatio  float32

	HealthNeedsConfig, HealthNeedsStore bool
	Logger                              *slog.Logger
}

// Service answers rate-limit requests. It is safe for concurrent use. Make one with [New].
type Service struct {
	settings Settings
	store    cluster.Store
	node     atomic.Pointer[fleet.Node]
	counter  *fleet.Counter
	loaded   atomic.Pointer[loaded]
	stats    *statistics
	events   events.Bus
	cutoffs  cutoffs
}

// New loads the config and joins the fleet. A store that is down does not stop it.
func New(settings Settings) (*Service, error) {
	s := &Service{settings: settings, store: settings.Store, stats: newStatistics()}
	s.loaded.Store(new(loaded))
	s.events.LogTo(settings.Logger)
	err := s.load(s.read())
	if err != nil && !settings.StartWithoutConfig {
		return nil, err
	}
	s.announce(err)

	cfg, policy := fleet.Configure(settings.StoreOptions...), rule.Share
	if s.store == nil {
		s.store, cfg, policy = memstore.New(), fleet.Configure(cluster.WithTimeout(time.Minute)), rule.Admit
	}
	cfg.OnOutage, cfg.Report = s.publishOutage, report.New(s).Heartbeat
	node, err := fleet.Join(s.store, cfg)
	if err != nil {
		return nil, err
	}
	s.node.Store(node)
	s.counter = node.NewCounter("envoy", maxShares, policy)
	return s, nil
}

// Close leaves the fleet.
func (s *Service) Close() {
	s.node.Load().Close()
	s.events.Close()
}

func (s *Service) publishOutage(cause error) {
	e := observe.Event{Kind: observe.EventStore, Active: cause != nil}
	if e.Active {
		e.Error = cause.Error()
	}
	s.events.Publish(e)
}

// Healthy reports whether the service should be sent requests.
func (s *Service) Healthy() bool {
	c := s.loaded.Load().config
	if s.settings.HealthNeedsConfig && (c == nil || c.Empty()) {
		return false
	}
	return !s.settings.HealthNeedsStore || s.node.Load().Status().Up
}

// Decide charges a request's descriptors, each on its own. It fails only on a
// request that makes no sense, or before there is a config.
func (s *Service) Decide(ctx context.Context, request *rls.Request) (*rls.Response, error) {
	l := s.loaded.Load()
	matches, err := l.match(request)
	if err != nil {
		s.stats.serviceErrors.Add(1)
		return nil, err
	}
	counts := make([]fleet.Count, 0, len(matches))
	for i, m := range matches {
		if limited(m) {
			cost := int64(min(request.Cost(&request.Descriptors[i]), flow.MaxLimit))
			counts = append(counts, fleet.Count{Key: s.settings.KeyPrefix + m.Key, Limit: m.Limit.Rate, Cost: cost})
		}
	}
	ctx = s.cutoffs.of(ctx)
	var budget fleet.Budget
	if s.settings.SpareOthers && len(counts) > 1 {
		s.spareOthers(ctx, counts, &budget)
	}
	s.counter.Count(ctx, counts, &budget)

	response := &rls.Response{Statuses: make([]rls.Status, len(matches))}
	now := time.Now()
	for i := range matches {
		m := &matches[i]
		var count *fleet.Count
		if limited(*m) {
			count, counts = &counts[0], counts[1:]
		}
		response.Statuses[i] = statusOf(m.Limit, count, now)
		s.record(l, request, m, count, now)
	}
	s.conclude(request, matches, response)
	return response, nil
}

func limited(m config.Match) bool { return m.Limit != nil && !m.Limit.Unlimited }

func (l *loaded) match(request *rls.Request) ([]config.Match, error) {
	switch n := len(request.Descriptors); {
	case request.Domain == "":
		return nil, errors.New("rate limit domain must not be empty")
	case n == 0:
		return nil, errors.New("rate limit descriptor list must not be empty")
	case n > maxDescriptors:
		return nil, fmt.Errorf("the request has %d descriptors, want at most %d", n, maxDescriptors)
	case l.config == nil:
		return nil, errors.New("no rate limit configuration loaded")
	}
	matches, domain := make([]config.Match, len(request.Descriptors)), l.config.Domain(request.Domain)
	if domain == nil {
		return matches, nil
	}
	for i := range matches {
		switch d := &request.Descriptors[i]; {
		case d.NegativeHits:
			return nil, errors.New("is_negative_hits is not supported")
		case d.Override != nil:
			limit, err := config.Override(d.Override)
			if err != nil {
				return nil, err
			}
			matches[i] = domain.Overridden(d.Entries, limit)
		default:
			matches[i] = domain.Match(d.Entries)
		}
	}
	dropReplaced(matches)
	return matches, nil
}

func dropReplaced(matches []config.Match) {
	replaced := map[string]bool{}
	for _, m := range matches {
		if m.Limit != nil {
			for _, name := range m.Limit.Replaces {
				replaced[name] = true
			}
		}
	}
	for i, m := range matches {
		if limited(m) && replaced[m.Limit.Name] {
			matches[i] = config.Match{}
		}
	}
}

// spareOthers reads every counter first. If a cost does not fit, it zeroes those that do.
func (s *Service) spareOthers(ctx context.Context, counts []fleet.Count, budget *fleet.Budget) {
	looks := make([]fleet.Count, len(counts))
	for i, c := range counts {
		looks[i] = fleet.Count{Key: c.Key, Limit: c.Limit}
	}
	s.counter.Count(ctx, looks, budget)
	anyOver := false
	for i := range looks {
		looks[i].Over = looks[i].Over || counts[i].Cost > int64(looks[i].Usage.Remaining)
		anyOver = anyOver || looks[i].Over
	}
	for i := range counts {
		if anyOver && !looks[i].Over {
			counts[i].Cost = 0
		}
	}
}

// statusOf has no count for a descriptor that has no limit, or is unlimited.
func statusOf(limit *config.Limit, count *fleet.Count, now time.Time) rls.Status {
	switch {
	case limit == nil:
		return rls.Status{Code: rls.OK}
	case count == nil:
		return rls.Status{Code: rls.OK, Remaining: math.MaxUint32}
	}
	status := rls.Status{Code: rls.OK, Limit: &limit.Limit, Remaining: uint32(count.Usage.Remaining)}
	reset := count.Usage.Reset
	if count.Over {
		status.Remaining, reset = 0, cmp.Or(count.Usage.Refill, reset)
	}
	if count.Over && !limit.Shadow {
		status.Code = rls.OverLimit
	}
	status.ResetSeconds = max(1, int64((reset+time.Second-1)/time.Second))
	if limit.Rate.Algorithm == flow.FixedWindow {
		length := int64(limit.Rate.Per / time.Second)
		status.ResetSeconds = length - now.Unix()%length
	}
	return status
}
