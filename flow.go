package weir

import (
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/rule"
)

// Flow starts a rule that limits the rate or the concurrency of the calls to a
// resource. It needs one algorithm.
func Flow(resource string) FlowBuilder {
	return FlowBuilder{rule: flow.Rule{Scope: rule.Scope{Resource: resource}}}
}

// FlowBuilder builds a [flow.Rule]. It is an immutable value. Make one with [Flow].
type FlowBuilder struct {
	rule   flow.Rule
	choice choice
}

func (b FlowBuilder) addTo(r *Rules, mistakes *rule.Faults) {
	faults := b.choice.check(&b.rule.Spec)
	r.Flow = append(r.Flow, b.rule)
	*mistakes = append(*mistakes, faults.Of(rule.KindFlow, b.rule.ID())...)
}

// TokenBucket starts full, and admits at most burst + rate × t in any span t.
func (b FlowBuilder) TokenBucket(limit int, per time.Duration) FlowBuilder {
	return b.with(flow.TokenBucket, limit, per)
}

// LeakyBucket spaces calls evenly, and queues them up to MaxWait.
func (b FlowBuilder) LeakyBucket(limit int, per time.Duration) FlowBuilder {
	return b.with(flow.LeakyBucket, limit, per)
}

// FixedWindow admits at most limit in each window. Windows align to UTC.
func (b FlowBuilder) FixedWindow(limit int, per time.Duration) FlowBuilder {
	return b.with(flow.FixedWindow, limit, per)
}

// SlidingWindow admits at most limit in any ten consecutive tenths of per.
func (b FlowBuilder) SlidingWindow(limit int, per time.Duration) FlowBuilder {
	return b.with(flow.SlidingWindow, limit, per)
}

// SlidingLog admits at most limit in any span of per, exactly.
func (b FlowBuilder) SlidingLog(limit int, per time.Duration) FlowBuilder {
	return b.with(flow.SlidingLog, limit, per)
}

// Concurrency admits at most limit calls between Entry and Exit, whatever they
// cost. Waiters are served in order.
func (b FlowBuilder) Concurrency(limit int) FlowBuilder { return b.with(flow.Concurrency, limit, 0) }

func (b FlowBuilder) with(a flow.Algorithm, limit int, per time.Duration) FlowBuilder {
	b.choice.set(&b.rule.Spec, flow.Spec{Algorithm: a, Limit: limit, Per: per})
	return b
}

// Burst sets a bucket's size: by default the limit for a token bucket, and 1
// for a leaky one.
func (b FlowBuilder) Burst(n int) FlowBuilder { b.rule.Burst = &n; return b }

// MaxWait lets a call queue for up to d: by default 500 ms for a leaky bucket,
// and 0 for the rest.
func (b FlowBuilder) MaxWait(d time.Duration) FlowBuilder { b.rule.MaxWait = &d; return b }

// WarmUp makes an idle bucket start at a third of its rate, and climb to the
// full rate over d of use.
func (b FlowBuilder) WarmUp(d time.Duration) FlowBuilder { b.rule.WarmUp = d; return b }

// PerCall charges one for each call, whatever its [Cost].
func (b FlowBuilder) PerCall() FlowBuilder { b.rule.PerCall = true; return b }

// Shared makes all the resources that match draw on one state.
func (b FlowBuilder) Shared() FlowBuilder { b.rule.Shared = true; return b }

// Cluster makes the limit hold for a whole fleet. The modes are in package cluster.
func (b FlowBuilder) Cluster(mode rule.Mode) FlowBuilder { b.rule.Cluster = mode; return b }

// OnStoreFailure says what a cluster rule does while its store is down.
func (b FlowBuilder) OnStoreFailure(p rule.Policy) FlowBuilder { b.rule.OnStoreFailure = p; return b }

// Named sets the rule's identity, which keys its state, statistics and metrics.
func (b FlowBuilder) Named(id string) FlowBuilder { b.rule.Name = id; return b }

// Except leaves the resources that match these patterns alone.
func (b FlowBuilder) Except(patterns ...string) FlowBuilder {
	except(&b.rule.Scope, patterns)
	return b
}

// Shadow counts what the rule would refuse, and never refuses or waits.
func (b FlowBuilder) Shadow() FlowBuilder { b.rule.Shadow = true; return b }

// Disabled keeps the rule listed, but applies it to no call.
func (b FlowBuilder) Disabled() FlowBuilder { b.rule.Disabled = true; return b }
