package circuit

import (
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

// The defaults, which package breaker describes.
const (
	DefaultMinCalls = 20
	DefaultWindow   = 10 * time.Second
	DefaultOpenFor  = 5 * time.Second

	defaultProbeTimeout = 10 * time.Second
)

// Rule converts from a breaker.Rule, which describes its fields.
type Rule struct {
	rule.Scope
	Adaptive                      bool
	ErrorRatio                    *float64
	ErrorCount, ConsecutiveErrors *int
	SlowRatio                     *float64
	SlowerThan                    *time.Duration
	MinCalls                      *int
	Window, OpenFor, MaxOpenFor   *time.Duration
	Probes                        *int
	ProbeTimeout                  *time.Duration
	Refusal                       *rule.Response
}

// settings is a rule with its defaults filled in. A zero threshold is off.
type settings struct {
	errorRatio, slowRatio   float64
	errorCount, consecutive uint64
	ratioCalls, countCalls  uint64
	slowerThan, window      int64
	openFor, maxOpenFor     int64
	probeTimeout            int64
	probes                  uint32
	probeTimeoutGrows       bool
}

func (r Rule) settings() settings {
	openFor := field.Or(r.OpenFor, DefaultOpenFor)
	return settings{
		errorRatio:        field.Or(r.ErrorRatio, 0),
		slowRatio:         field.Or(r.SlowRatio, 0),
		errorCount:        uint64(field.Or(r.ErrorCount, 0)),
		consecutive:       uint64(field.Or(r.ConsecutiveErrors, 0)),
		ratioCalls:        uint64(field.Or(r.MinCalls, DefaultMinCalls)),
		countCalls:        uint64(field.Or(r.MinCalls, 0)),
		slowerThan:        int64(field.Or(r.SlowerThan, 0)),
		window:            int64(field.Or(r.Window, DefaultWindow)),
		openFor:           int64(openFor),
		maxOpenFor:        int64(field.Or(r.MaxOpenFor, openFor)),
		probeTimeout:      int64(field.Or(r.ProbeTimeout, defaultProbeTimeout)),
		probes:            uint32(field.Or(r.Probes, 1)),
		probeTimeoutGrows: r.ProbeTimeout == nil,
	}
}

// judge reports whether the counts reach a threshold, and else whether more
// successes alone could make them, by reaching MinCalls.
func (s *settings) judge(c counts, streak uint64) (trip, near bool) {
	byErrors, bySlow := reaches(c.failures, c.ended, s.errorRatio), reaches(c.slow, c.timed, s.slowRatio)
	byCount := s.errorCount > 0 && c.failures >= s.errorCount
	trip = byErrors && c.ended >= s.ratioCalls || bySlow && c.timed >= s.ratioCalls ||
		byCount && c.ended >= s.countCalls || s.consecutive > 0 && streak >= s.consecutive
	return trip, byErrors || bySlow || byCount
}

// reaches divides, because 0.07 × 100 is more than 7 in floating point.
func reaches(part, whole uint64, ratio float64) bool {
	return ratio > 0 && part > 0 && float64(part)/float64(whole) >= ratio
}
