package breaker

import (
	"fmt"
	"time"

	"github.com/weir-go/weir/internal/words"

	"github.com/weir-go/weir/internal/circuit"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/rule"
)

// The values of the fields of a [Rule] that are not set: 20, 10 s and 5 s.
const (
	DefaultMinCalls = circuit.DefaultMinCalls
	DefaultWindow   = circuit.DefaultWindow
	DefaultOpenFor  = circuit.DefaultOpenFor
)

const (
	maxCalls  = 1<<31 - 1
	maxProbes = 10_000
)

// Rule stops calls to a resource that is failing. It is plain data. It needs
// Adaptive or a threshold, and opens when any threshold is reached.
type Rule struct {
	rule.Scope
	// Adaptive sends as many calls as the resource can usefully take, and drops the
	// rest, lowest priority first. Failures that load does not cause drop nothing.
	Adaptive bool `json:"adaptive,omitempty"`
	// ErrorRatio is a share of the calls that ended in the window.
	ErrorRatio *float64 `json:"error_ratio,omitempty"`
	// ErrorCount is a number of failures in the window.
	ErrorCount *int `json:"error_count,omitempty"`
	// ConsecutiveErrors is a number of failures with no success between them.
	ConsecutiveErrors *int `json:"consecutive_errors,omitempty"`
	// SlowRatio is a share of the calls in the window that took longer than
	// SlowerThan. A call counts from the moment it has, even if it never ends.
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
	// Refusal is the HTTP response to the calls that the rule refuses.
	Refusal *rule.Response `json:"refusal,omitempty"`
}

// ID returns the rule's identity, such as "breaker:payments". It holds no
// setting, so that an open breaker stays open through any edit.
func (r Rule) ID() string { return field.ID(r.Scope, rule.KindBreaker) }

func (r Rule) hasThreshold() bool {
	return r.ErrorRatio != nil || r.ErrorCount != nil || r.ConsecutiveErrors != nil || r.SlowRatio != nil
}

func (r Rule) checkAdaptiveOnly(f *field.Faults) {
	if !r.Adaptive {
		f.Add("error_ratio", "is missing, want at least one of error_ratio, error_count, consecutive_errors, slow_ratio, adaptive")
		return
	}
	refuse := func(name string, set bool) {
		if set {
			f.Add(name, "is set, want it only beside a threshold: an adaptive breaker on its own never opens")
		}
	}
	refuse("min_calls", r.MinCalls != nil)
	refuse("window", r.Window != nil)
	refuse("open_for", r.OpenFor != nil)
	refuse("max_open_for", r.MaxOpenFor != nil)
	refuse("probes", r.Probes != nil)
	refuse("probe_timeout", r.ProbeTimeout != nil)
}

// Response returns the Refusal.
func (r Rule) Response() *rule.Response { return r.Refusal }

// Validate returns every fault of the rule.
func (r Rule) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope)
	response.Check(&f, r.Refusal)
	if !r.hasThreshold() {
		r.checkAdaptiveOnly(&f)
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

// Kind returns [rule.KindBreaker].
func (Rule) Kind() rule.Kind { return rule.KindBreaker }

// Params returns none.
func (Rule) Params() []string { return nil }

// Describe says what a valid rule does, in one line.
func (r Rule) Describe() string {
	window := words.Span(r.Window, DefaultWindow)
	calls := fmt.Sprintf("at least %s in %s", words.Count(field.Or(r.MinCalls, DefaultMinCalls), "call"), window)
	failures := words.Count(field.Or(r.ErrorCount, 0), "failure")
	if r.MinCalls != nil {
		failures += " among " + calls
	} else {
		failures += " in " + window
	}
	var when words.Clauses
	when.AddIf(r.ErrorRatio != nil, "when %s of %s fail", words.Percent(r.ErrorRatio), calls)
	when.AddIf(r.ErrorCount != nil, "after %s", failures)
	when.AddIf(r.ConsecutiveErrors != nil, "after %s in a row", words.Count(field.Or(r.ConsecutiveErrors, 0), "failure"))
	when.AddIf(r.SlowRatio != nil, "when %s of %s take over %s", words.Percent(r.SlowRatio), calls, words.Span(r.SlowerThan, 0))

	var c words.Clauses
	c.AddIf(r.Adaptive, "while calls fail, send only as many as are served, dropping the lowest priority first")
	c.AddIf(r.hasThreshold(), "stop calls for %s %s", words.Span(r.OpenFor, DefaultOpenFor), when.Join(", or "))
	c.AddIf(r.MaxOpenFor != nil, "each failed probe doubles the pause, up to %s", words.Span(r.MaxOpenFor, 0))
	c.AddIf(r.Probes != nil, "resume after %s", words.Count(field.Or(r.Probes, 0), "good probe"))
	c.AddIf(r.ProbeTimeout != nil, "a probe has %s to end", words.Span(r.ProbeTimeout, 0))
	return c.Join("; ")
}
