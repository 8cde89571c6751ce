package breaker

import (
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

// The values of the fields of a [Rule] that are not set.
const (
	DefaultMinCalls = 20
	DefaultWindow   = 10 * time.Second
	DefaultOpenFor  = 5 * time.Second
)

const (
	defaultProbeTimeout = 10 * time.Second

	maxCalls  = 1<<31 - 1
	maxProbes = 10_000
)

// Rule stops calls to a resource that is failing. It is plain data. It needs
// at least one threshold, and opens when any of them is reached.
type Rule struct {
	rule.Scope
	// ErrorRatio is a share of the calls that ended in the window.
	ErrorRatio *float64 `json:"error_ratio,omitempty"`
	// ErrorCount is a number of failures in the window.
	ErrorCount *int `json:"error_count,omitempty"`
	// ConsecutiveErrors is a number of failures with no success between them.
	ConsecutiveErrors *int `json:"consecutive_errors,omitempty"`
	// SlowRatio is a share of the calls in the window that took longer than
	// SlowerThan.
	SlowRatio  *float64       `json:"slow_ratio,omitempty"`
	SlowerThan *time.Duration `json:"slower_than,omitempty"`
	// MinCalls is how many calls the window must hold before it can open the
	// breaker. Unset, the ratios need 20 and ErrorCount needs none.
	MinCalls *int `json:"min_calls,omitempty"`
	// Window slides in tenths. The default is 10 s.
	Window *time.Duration `json:"window,omitempty"`
	// OpenFor is the time from opening to the first probe. The default is 5 s.
	OpenFor *time.Duration `json:"open_for,omitempty"`
	// MaxOpenFor makes each failed probe double the open time, up to this.
	MaxOpenFor *time.Duration `json:"max_open_for,omitempty"`
	// Probes is how many trial calls must succeed to close. The default is 1.
	Probes *int `json:"probes,omitempty"`
	// ProbeTimeout is how long a probe holds its place before another may run.
	// Unset, it starts at 10 s and doubles whenever a probe outlasts it, so that
	// long calls can still close the breaker.
	ProbeTimeout *time.Duration `json:"probe_timeout,omitempty"`
}

// ID returns the rule's identity, such as "breaker:payments". It holds no
// setting, so that an open breaker stays open through any edit.
func (r Rule) ID() string { return field.ID(r.Scope, rule.KindBreaker) }

// Validate returns every fault of the rule.
func (r Rule) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope)
	if r.ErrorRatio == nil && r.ErrorCount == nil && r.ConsecutiveErrors == nil && r.SlowRatio == nil {
		f.Add("error_ratio", "is missing, want at least one of error_ratio, error_count, consecutive_errors, slow_ratio")
	}
	f.Fraction("error_ratio", r.ErrorRatio)
	f.Int("error_count", r.ErrorCount, 1, maxCalls)
	f.Int("consecutive_errors", r.ConsecutiveErrors, 1, maxCalls)
	f.Fraction("slow_ratio", r.SlowRatio)
	f.Duration("slower_than", r.SlowerThan, time.Microsecond, rule.MaxDuration)
	if (r.SlowRatio == nil) != (r.SlowerThan == nil) {
		f.Add("slower_than", "and slow_ratio go together, want both or neither")
	}
	f.Int("min_calls", r.MinCalls, 0, maxCalls)
	f.Duration("window", r.Window, time.Millisecond, rule.MaxDuration)
	f.Duration("open_for", r.OpenFor, time.Millisecond, rule.MaxDuration)
	f.Duration("max_open_for", r.MaxOpenFor, field.Or(r.OpenFor, DefaultOpenFor), rule.MaxDuration)
	f.Int("probes", r.Probes, 1, maxProbes)
	f.Duration("probe_timeout", r.ProbeTimeout, time.Millisecond, rule.MaxDuration)
	return f.Of(rule.KindBreaker, r.ID())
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
	byRatio := reaches(c.failures, c.calls, s.errorRatio) || reaches(c.slow, c.calls, s.slowRatio)
	byCount := s.errorCount > 0 && c.failures >= s.errorCount
	trip = byRatio && c.calls >= s.ratioCalls || byCount && c.calls >= s.countCalls ||
		s.consecutive > 0 && streak >= s.consecutive
	return trip, byRatio || byCount
}

// reaches divides, because 0.07 × 100 is more than 7 in floating point.
func reaches(part, whole uint64, ratio float64) bool {
	return ratio > 0 && part > 0 && float64(part)/float64(whole) >= ratio
}
