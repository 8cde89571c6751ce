package weir

import (
	"time"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/rule"
)

// Breaker starts a rule that stops calls to a resource while it is failing. It
// needs Adaptive or a threshold, and opens when any threshold is reached.
func Breaker(resource string) BreakerBuilder {
	return BreakerBuilder{breaker.Rule{Scope: rule.Scope{Resource: resource}}}
}

// BreakerBuilder builds a [breaker.Rule]. It is an immutable value. Make one
// with [Breaker].
type BreakerBuilder struct {
	rule breaker.Rule
}

func (b BreakerBuilder) addTo(r *Rules, _ *rule.Faults) {
	r.Breaker = append(r.Breaker, b.rule)
}

// Adaptive needs no threshold. While calls fail it sends as many as the resource can
// usefully take, and drops the rest, lowest priority first. Failures that load does
// not cause drop nothing.
func (b BreakerBuilder) Adaptive() BreakerBuilder { b.rule.Adaptive = true; return b }

// ErrorRatio opens the breaker when this share of the window's calls failed.
func (b BreakerBuilder) ErrorRatio(ratio float64) BreakerBuilder {
	b.rule.ErrorRatio = &ratio
	return b
}

// ErrorCount opens the breaker at n failures in the window.
func (b BreakerBuilder) ErrorCount(n int) BreakerBuilder { b.rule.ErrorCount = &n; return b }

// ConsecutiveErrors opens the breaker at n failures in a row.
func (b BreakerBuilder) ConsecutiveErrors(n int) BreakerBuilder {
	b.rule.ConsecutiveErrors = &n
	return b
}

// SlowRatio opens the breaker when this share of the window's calls took longer
// than slowerThan.
func (b BreakerBuilder) SlowRatio(ratio float64, slowerThan time.Duration) BreakerBuilder {
	b.rule.SlowRatio, b.rule.SlowerThan = &ratio, &slowerThan
	return b
}

// MinCalls is how many calls the window must hold before it can open the
// breaker. By default the ratios need 20, and ErrorCount needs none.
func (b BreakerBuilder) MinCalls(n int) BreakerBuilder { b.rule.MinCalls = &n; return b }

// Window is how far back calls count. The default is 10 s.
func (b BreakerBuilder) Window(d time.Duration) BreakerBuilder { b.rule.Window = &d; return b }

// OpenFor is the time from opening to the first probe. The default is 5 s.
func (b BreakerBuilder) OpenFor(d time.Duration) BreakerBuilder { b.rule.OpenFor = &d; return b }

// MaxOpenFor makes each failed probe double the open time, up to d.
func (b BreakerBuilder) MaxOpenFor(d time.Duration) BreakerBuilder { b.rule.MaxOpenFor = &d; return b }

// Probes is how many trial calls must succeed to close. The default is 1.
func (b BreakerBuilder) Probes(n int) BreakerBuilder { b.rule.Probes = &n; return b }

// ProbeTimeout is how long a probe holds its place before another may run. By
// default it starts at 10 s, and doubles whenever a probe outlasts it.
func (b BreakerBuilder) ProbeTimeout(d time.Duration) BreakerBuilder {
	b.rule.ProbeTimeout = &d
	return b
}

// Named sets the rule's identity, which keys its state, statistics and metrics.
func (b BreakerBuilder) Named(id string) BreakerBuilder { b.rule.Name = id; return b }

// Except leaves the resources that match these patterns alone.
func (b BreakerBuilder) Except(patterns ...string) BreakerBuilder {
	except(&b.rule.Scope, patterns)
	return b
}

// Shadow counts what the rule would refuse, and never refuses or waits.
func (b BreakerBuilder) Shadow() BreakerBuilder { b.rule.Shadow = true; return b }

// Disabled keeps the rule listed, but applies it to no call.
func (b BreakerBuilder) Disabled() BreakerBuilder { b.rule.Disabled = true; return b }
