package weir

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/meter"
)

// Quota is how much of one rule's limit a caller has left. It is plain data.
type Quota struct {
	Rule string
	flow.Usage
}

// Quota returns the rate limit that has the least left for this call, or else
// its concurrency limit that has. On the Entry that came with a refusal it
// returns the limit that refused. It reports false when there is none.
func (e Entry) Quota() (Quota, bool) {
	var buf [4]Quota
	quotas := e.AppendQuotas(buf[:0])
	if len(quotas) == 0 {
		return Quota{}, false
	}
	least := quotas[0]
	for _, q := range quotas[1:] {
		if (q.Per == 0) == (least.Per == 0) && (q.Remaining < least.Remaining || q.Remaining == least.Remaining && q.Reset > least.Reset) {
			least = q
		}
	}
	return least, true
}

// AppendQuotas appends every limit that the call is held to, rates first, and
// leaves out shadow rules. Of several [ParamValues] it gives the one that has the
// least left. It never waits for a store.
func (e Entry) AppendQuotas(quotas []Quota) []Quota {
	if e.refusal != nil {
		if q, ok := e.refusal.Quota(); ok {
			return append(quotas, q)
		}
	}
	if !e.borrow() {
		return quotas
	}
	defer e.giveBack()
	c := e.call
	if c.plan.shadowsAt == 0 {
		return quotas
	}
	now := c.guard.clock.Now()
	var last *definition
	for i := range c.plan.shadowsAt {
		if c.skips(i) {
			continue
		}
		s := &c.plan.limits[i]
		q := Quota{s.def.id, s.limiter.Quota(&c.charges[i], now)}
		if s.def != last {
			quotas, last = append(quotas, q), s.def
		} else if other := &quotas[len(quotas)-1]; q.Remaining < other.Remaining {
			*other = q
		}
	}
	return quotas
}

// quotaSource is where a refusal reads its quota: a limiter, or else known.
type quotaSource struct {
	limiter limit.Limiter
	scope   keytable.Scope
	clock   *clock.Clock
	known   flow.Usage
}

// Quota returns the limit that refused the call. It reports false unless the
// reason is flow or hotspot.
func (e *BlockError) Quota() (Quota, bool) {
	switch from := e.quota; {
	case from == nil:
		return Quota{}, false
	case from.limiter == nil:
		return Quota{e.Rule, from.known}, true
	default:
		return Quota{e.Rule, from.limiter.Quota(&limit.Charge{Key: keytable.KeyOf(e.key, from.scope)}, from.clock.Now())}, true
	}
}

// Usage reads one key of one flow or hotspot rule, and charges nothing. The
// rule is given by its name, and the key by the params that a call would have.
// The resource may be empty if the rule is Shared, or has no "*".
func (g *Guard) Usage(ctx context.Context, rule, resource string, params ...CallOption) (Quota, error) {
	limiters, key, err := g.findKey(ctx, rule, resource, params)
	if err != nil {
		return Quota{}, err
	}
	if len(limiters) > 1 {
		return Quota{}, fmt.Errorf("weir: rule %q has state for %.200q under several methods: say which", rule, resource)
	}
	usage, err := limiters[0].Usage(ctx, chargeFor(limiters[0], key), g.clock.Now())
	return Quota{rule, usage}, err
}

// Reset forgets what one key of one rule has used, as to unlock an account. Its
// arguments are those of [Guard.Usage], and a route such as "/login" stands for
// each method. Calls in flight keep their slots, and can still settle a debt.
// Their refunds are void, as the charge is gone.
func (g *Guard) Reset(ctx context.Context, rule, resource string, params ...CallOption) error {
	limiters, key, err := g.findKey(ctx, rule, resource, params)
	for _, l := range limiters {
		err = errors.Join(err, l.Reset(ctx, chargeFor(l, key), meter.Moment{Time: g.clock.Now(), Resets: g.resets.Add(1)}))
	}
	return err
}

func chargeFor(l limit.Limiter, key keytable.Key) *limit.Charge {
	ch := &limit.Charge{Key: key}
	if local, ok := l.(*limit.Keyed); ok {
		local.Table.HashKey(&ch.Key, local.Scope)
	}
	return ch
}

func (g *Guard) findKey(ctx context.Context, rule, resource string, params []CallOption) (limiters []limit.Limiter, key keytable.Key, err error) {
	d := g.rules.Load().byID[rule]
	if d == nil || d.limit == nil {
		return nil, key, fmt.Errorf("weir: no flow or hotspot rule is named %.200q", rule)
	}
	if d.param != "" {
		key.Value = paramOf(ctx, params, d.param)
		if d.limit.LimitBy != "" {
			key.Plan = paramOf(ctx, params, d.limit.LimitBy)
		}
		if _, given := findParam(params, d.param); key.Value == "" && !given {
			return nil, key, fmt.Errorf("weir: rule %q needs the param %q", rule, d.param)
		}
	}
	limiters, err = g.findLimiters(d, resource)
	return limiters, key, err
}

func (g *Guard) findLimiters(d *definition, resource string) (limiters []limit.Limiter, err error) {
	if d.limit.Shared {
		g.mu.Lock()
		defer g.mu.Unlock()
		return []limit.Limiter{d.sharedLimiter()}, nil
	}
	if resource == "" {
		// Under a cluster rule, only another instance may have seen the route's method.
		resource = d.Resource
		if len(d.pattern) > 1 || d.limit.Cluster != "" && resource[0] == '/' {
			return nil, fmt.Errorf("weir: rule %q has state for each resource that matches %q: say which", d.id, resource)
		}
	}
	for _, p := range g.plansFor(resource) {
		for _, s := range p.steps {
			if s.def.id == d.id && s.limiter != nil {
				limiters = append(limiters, s.limiter)
			}
		}
	}
	if len(limiters) == 0 {
		return nil, fmt.Errorf("weir: rule %q does not cover the resource %.200q", d.id, resource)
	}
	return limiters, nil
}
