package weir

import (
	"maps"
	"time"

	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

// Adaptive starts a rule that sheds calls under overload. It needs no settings.
func Adaptive(resource string) AdaptiveBuilder {
	return AdaptiveBuilder{adaptive.Rule{Scope: rule.Scope{Resource: resource}}}
}

// AdaptiveBuilder builds an [adaptive.Rule]. It is an immutable value. Make one
// with [Adaptive].
type AdaptiveBuilder struct {
	rule adaptive.Rule
}

func (b AdaptiveBuilder) addTo(r *Rules, _ *rule.Faults) {
	r.Adaptive = append(r.Adaptive, b.rule)
}

// MaxCPU holds the process under this fraction of the CPU that it may use.
func (b AdaptiveBuilder) MaxCPU(fraction float64) AdaptiveBuilder {
	b.rule.MaxCPU = &fraction
	return b
}

// TargetDelay is the queue delay to allow. Shedding begins at about three times that.
func (b AdaptiveBuilder) TargetDelay(d time.Duration) AdaptiveBuilder {
	b.rule.TargetDelay = &d
	return b
}

// FairBy sheds first from the values of a param, such as a tenant, that use more than
// a fair share of what is full. Without it, resources share fairly.
func (b AdaptiveBuilder) FairBy(param string) AdaptiveBuilder { b.rule.FairBy = param; return b }

// WeightBy gives each value of FairBy as many shares as the value of a second param,
// such as a plan, has in weights. An unknown plan gets 1.
func (b AdaptiveBuilder) WeightBy(param string, weights map[string]int) AdaptiveBuilder {
	b.rule.WeightBy, b.rule.Weights = param, maps.Clone(weights)
	return b
}

// Named sets the rule's identity, which keys its state, statistics and metrics.
func (b AdaptiveBuilder) Named(id string) AdaptiveBuilder { b.rule.Name = id; return b }

// Except leaves the resources that match these patterns alone.
func (b AdaptiveBuilder) Except(patterns ...string) AdaptiveBuilder {
	except(&b.rule.Scope, patterns)
	return b
}

// Shadow counts what the rule would refuse, and never refuses or waits.
func (b AdaptiveBuilder) Shadow() AdaptiveBuilder { b.rule.Shadow = true; return b }

// Disabled keeps the rule listed, but applies it to no call.
func (b AdaptiveBuilder) Disabled() AdaptiveBuilder { b.rule.Disabled = true; return b }

// WithCPUQuota states how many cores the process may use, for a sandbox that
// shows more than it grants. By default adaptive rules detect it.
func WithCPUQuota(cores float64) Option {
	return func(c *config) error {
		c.cpuQuota = cores
		return shed.CheckQuota("weir", cores)
	}
}
