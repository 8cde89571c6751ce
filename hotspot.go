package weir

import (
	"maps"
	"slices"
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/rule"
)

// Hotspot starts a rule that limits each value of a param on its own, or with
// more params each combination of their values. It needs one algorithm.
func Hotspot(resource, param string, more ...string) HotspotBuilder {
	return HotspotBuilder{rule: hotspot.Rule{Scope: rule.Scope{Resource: resource}, Param: param, MoreParams: slices.Clone(more)}}
}

// HotspotBuilder builds a [hotspot.Rule]. It is an immutable value. Make one
// with [Hotspot].
type HotspotBuilder struct {
	rule      hotspot.Rule
	choice    choice
	overrides *chain[override]
}

type override struct {
	value string
	limit int
}

func (b HotspotBuilder) addTo(r *Rules, mistakes *rule.Faults) {
	faults := b.choice.check(&b.rule.Spec)
	if b.overrides != nil {
		b.rule.Overrides = map[string]int{}
	}
	for _, o := range b.overrides.all() {
		b.rule.Overrides[o.value] = o.limit
	}
	r.Hotspot = append(r.Hotspot, b.rule)
	*mistakes = append(*mistakes, faults.Of(rule.KindHotspot, b.rule.ID())...)
}

// Override gives one value a limit of its own. A Burst scales with the limit. A CIDR
// range gives the limit to each address in it, and the narrowest range wins. Write a key
// of several params with [hotspot.JoinKey].
func (b HotspotBuilder) Override(value string, limit int) HotspotBuilder {
	b.overrides = b.overrides.add(override{value, limit})
	return b
}

// LimitBy picks the limit by the value of a second param, such as a plan. Usage
// follows a key from plan to plan, an unknown plan gets the base limit, and an
// Override wins.
func (b HotspotBuilder) LimitBy(param string, limits map[string]int) HotspotBuilder {
	b.rule.LimitBy, b.rule.Limits = param, maps.Clone(limits)
	return b
}

// IPv6Prefix sets how many leading bits of an IPv6 "ip" make one key: from 16 to 128,
// and by default 64.
func (b HotspotBuilder) IPv6Prefix(bits int) HotspotBuilder { b.rule.IPv6Prefix = &bits; return b }

// MaxKeys bounds the values that the rule tracks. The default is 1,000,000.
func (b HotspotBuilder) MaxKeys(n int) HotspotBuilder { b.rule.MaxKeys = &n; return b }

// SkipMissing exempts calls that lack any param of the key. Otherwise that counts as one value.
func (b HotspotBuilder) SkipMissing() HotspotBuilder { b.rule.SkipMissing = true; return b }

// TokenBucket starts full, and admits at most burst + rate × t in any span t.
func (b HotspotBuilder) TokenBucket(limit int, per time.Duration) HotspotBuilder {
	return b.with(flow.TokenBucket, limit, per)
}

// LeakyBucket spaces calls evenly, and queues them up to MaxWait.
func (b HotspotBuilder) LeakyBucket(limit int, per time.Duration) HotspotBuilder {
	return b.with(flow.LeakyBucket, limit, per)
}

// FixedWindow admits at most limit in each window. Windows align to UTC.
func (b HotspotBuilder) FixedWindow(limit int, per time.Duration) HotspotBuilder {
	return b.with(flow.FixedWindow, limit, per)
}

// SlidingWindow admits at most limit in any ten consecutive tenths of per.
func (b HotspotBuilder) SlidingWindow(limit int, per time.Duration) HotspotBuilder {
	return b.with(flow.SlidingWindow, limit, per)
}

// SlidingLog admits at most limit in any span of per, exactly.
func (b HotspotBuilder) SlidingLog(limit int, per time.Duration) HotspotBuilder {
	return b.with(flow.SlidingLog, limit, per)
}

// Concurrency admits at most limit calls between Entry and Exit, whatever they
// cost. Waiters are served in order.
func (b HotspotBuilder) Concurrency(limit int) HotspotBuilder {
	return b.with(flow.Concurrency, limit, 0)
}

func (b HotspotBuilder) with(a flow.Algorithm, limit int, per time.Duration) HotspotBuilder {
	b.choice.set(&b.rule.Spec, flow.Spec{Algorithm: a, Limit: limit, Per: per})
	return b
}

// Burst sets a bucket's size: by default the limit for a token bucket, and 1
// for a leaky one.
func (b HotspotBuilder) Burst(n int) HotspotBuilder { b.rule.Burst = &n; return b }

// MaxWait lets a call queue for up to d: by default 500 ms for a leaky bucket,
// and 0 for the rest.
func (b HotspotBuilder) MaxWait(d time.Duration) HotspotBuilder { b.rule.MaxWait = &d; return b }

// WarmUp makes an idle bucket start at a third of its rate, and climb to the
// full rate over d of use.
func (b HotspotBuilder) WarmUp(d time.Duration) HotspotBuilder { b.rule.WarmUp = d; return b }

// PerCall charges one for each call, whatever its [Cost].
func (b HotspotBuilder) PerCall() HotspotBuilder { b.rule.PerCall = true; return b }

// Shared makes all the resources that match draw on one state.
func (b HotspotBuilder) Shared() HotspotBuilder { b.rule.Shared = true; return b }

// Cluster makes the limit hold for a whole fleet. The modes are in package cluster.
func (b HotspotBuilder) Cluster(mode rule.Mode) HotspotBuilder { b.rule.Cluster = mode; return b }

// OnStoreFailure says what a cluster rule does while its store is down.
func (b HotspotBuilder) OnStoreFailure(p rule.Policy) HotspotBuilder {
	b.rule.OnStoreFailure = p
	return b
}

// Named sets the rule's identity, which keys its state, statistics and metrics.
func (b HotspotBuilder) Named(id string) HotspotBuilder { b.rule.Name = id; return b }

// Except leaves the resources that match these patterns alone.
func (b HotspotBuilder) Except(patterns ...string) HotspotBuilder {
	except(&b.rule.Scope, patterns)
	return b
}

// Shadow counts what the rule would refuse, and never refuses or waits.
func (b HotspotBuilder) Shadow() HotspotBuilder { b.rule.Shadow = true; return b }

// Disabled keeps the rule listed, but applies it to no call.
func (b HotspotBuilder) Disabled() HotspotBuilder { b.rule.Disabled = true; return b }
