package weir

import (
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/limit"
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
	if len(c.limits.Charges) == 0 {
		return quotas
	}
	now := c.guard.clock.Now()
	var last *definition
	for i := range c.limits.Charges {
		ch := &c.limits.Charges[i]
		if ch.Bound.Shadow {
			break
		}
		s := &c.plan.limits[ch.Rule]
		q := Quota{s.def.id, ch.Bound.Limiter.Quota(ch, now)}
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

func newQuotaSource(l limit.Limiter, clock *clock.Clock) quotaSource {
	source := quotaSource{limiter: l, clock: clock}
	if local, ok := l.(*limit.Keyed); ok {
		source.scope = local.Scope
	}
	return source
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
