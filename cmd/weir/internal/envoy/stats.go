package envoy

import (
	"math"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/weir-go/weir/cmd/weir/internal/envoy/config"
	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
	"github.com/weir-go/weir/internal/fleet"
)

// Statistics that are named after a request's values are bounded. Past either bound
// the hits count under the limit's own path.
const (
	maxValueMetrics = 10_000
	maxMetricName   = 512
)

// The rows that no limit in the config has.
const (
	overrideRow      = "(override)"
	noLimitRow       = "(no limit)"
	unknownDomainRow = "(unknown domain)"
)

// statistics is what the service has counted. It is safe for concurrent use.
type statistics struct {
	loads, loadErrors, serviceErrors, globalShadows atomic.Uint64

	override, noLimit, unknownDomain *row
	byValue                          *xsync.Map[string, *hits]
	valueMetrics                     atomic.Int64
	// nextSample is when the dashboard may be shown another refusal, in Unix nanoseconds.
	nextSample atomic.Int64
}

func newStatistics() *statistics {
	return &statistics{
		override: newRow(overrideRow), noLimit: newRow(noLimitRow), unknownDomain: newRow(unknownDomainRow),
		byValue: xsync.NewMap[string, *hits](),
	}
}

// The original's counters for a limit. They count cost, and not requests.
const (
	totalHits = iota
	withinLimit
	nearLimit
	overLimit
	shadowMode
	hitKinds
)

var hitNames = [hitKinds]string{"total_hits", "within_limit", "near_limit", "over_limit", "shadow_mode"}

// hits is the counters under one name. It is safe for concurrent use.
type hits struct {
	name   func() string // as the original spells it
	counts [hitKinds]atomic.Uint64
}

var ipv4 = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}`) })

func newHits(path string) *hits {
	return &hits{name: sync.OnceValue(func() string {
		name := strings.NewReplacer(":", "_", "|", "_").Replace(strings.ToValidUTF8(path, "?"))
		return ipv4().ReplaceAllStringFunc(name, func(ip string) string { return strings.ReplaceAll(ip, ".", "_") })
	})}
}

// add splits a cost that straddles a threshold, as the original does.
func (h *hits) add(count *fleet.Count, shadow bool, nearRatio float32) {
	limit, cost := int64(count.Usage.Limit), count.Cost
	near := int64(math.Floor(float64(float32(limit) * nearRatio)))
	after := int64(count.Usage.Used)
	if count.Over && after <= limit { // a bucket or a sliding window, which was not charged
		after = limit + cost
	}
	before := after - cost
	add := func(kind int, n int64) {
		if n > 0 {
			h.counts[kind].Add(uint64(n))
		}
	}
	add(totalHits, cost)
	add(nearLimit, min(after, limit)-max(near, before))
	if !count.Over {
		add(withinLimit, cost)
		return
	}
	over := after - max(limit, before)
	add(overLimit, over)
	if shadow {
		add(shadowMode, over)
	}
}

// rowsFor returns a row for each limit. One whose path stays keeps its counts.
func (*statistics) rowsFor(c *config.Config, old []*row) []*row {
	byName := make(map[string]*row, len(old))
	for _, r := range old {
		byName[r.name] = r
	}
	rows := make([]*row, len(c.Limits))
	for i, limit := range c.Limits {
		if byName[limit.Path] == nil {
			byName[limit.Path] = newRow(limit.Path)
		}
		rows[i] = byName[limit.Path]
	}
	return rows
}

func (s *statistics) hitsFor(m *config.Match, r *row) *hits {
	if m.Metric == "" || len(m.Metric) > maxMetricName {
		return r.hits
	}
	if h, ok := s.byValue.Load(m.Metric); ok {
		return h
	}
	if s.valueMetrics.Load() >= maxValueMetrics {
		return r.hits
	}
	h, had := s.byValue.LoadOrStore(m.Metric, newHits(m.Metric))
	if !had {
		s.valueMetrics.Add(1)
	}
	return h
}

// record counts one descriptor. It has no count unless it met a limit.
func (s *Service) record(l *loaded, request *rls.Request, m *config.Match, count *fleet.Count, now time.Time) {
	var r *row
	switch {
	case m.Limit == nil && l.config.Domain(request.Domain) == nil:
		r = s.stats.unknownDomain
	case m.Limit == nil:
		r = s.stats.noLimit
	case m.Limit.Path == "":
		r = s.stats.override
	default:
		r = l.rows[m.Limit.Index]
	}
	if count == nil {
		r.passed.Add(1)
		return
	}
	s.stats.hitsFor(m, r).add(count, m.Limit.Shadow, s.settings.NearLimitRatio)
	shadow := m.Limit.Shadow || s.settings.Shadow
	r.add(m.Caller, count.Over, shadow, now)
	if count.Over {
		s.sampleRefusal(r, m.Caller, shadow, now)
	}
}

// eachHits yields every set of counters. Several may have one name.
func (s *Service) eachHits(yield func(*hits) bool) {
	seen := map[*row]bool{}
	for _, r := range s.loaded.Load().rows {
		if !seen[r] && !yield(r.hits) {
			return
		}
		seen[r] = true
	}
	if h := s.stats.override.hits; h.counts[totalHits].Load() > 0 && !yield(h) {
		return
	}
	s.stats.byValue.Range(func(_ string, h *hits) bool { return yield(h) })
}
