package fleet

import (
	"context"
	"crypto/sha256"
	"sync/atomic"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/rule"
)

// Resource is a [Limiter] for one resource. It can be dropped at any time, at no
// loss. It is safe for concurrent use. Its times are those of [Node.Now], in
// nanoseconds, and its waits are those of a [meter.Grant].
type Resource struct {
	limiter *Limiter
	node    *Node
	digest  [sha256.Size]byte
	scope   keytable.Scope         // among the hottest keys
	only    atomic.Pointer[target] // of a flow rule
	lease   *lease                 // nil unless it is Leased
}

// target is the key that a call counts against, and its limit.
type target struct {
	terms *terms
	key   string
	limit driver.Limit
}

func (r *Resource) resolve(c *Call) {
	c.Resource = r
	t := r.limiter.terms.Load()
	if c.banOf != nil {
		c.keyed = target{t, c.banOf.target.key + banSuffix, t.base}
		c.target = &c.keyed
		return
	}
	if t.rule.Param != "" || t.rule.LimitFrom != "" {
		limit, _ := t.limit(&c.Key)
		c.keyed = target{t, t.key(&r.digest, &c.Key), limit}
		c.target = &c.keyed
		return
	}
	c.target = r.only.Load()
	if c.target == nil || c.target.terms != t {
		c.target = &target{t, t.key(&r.digest, &keytable.Key{}), t.base}
		r.only.Store(c.target)
	}
}

func (t *terms) split() bool { return t.rule.Cluster == rule.Split }

func (t *terms) shares() bool {
	return t.rule.OnStoreFailure != rule.Admit && t.rule.OnStoreFailure != rule.Refuse
}

// tracked reports whether the share follows the store. Under Refuse it stands in
// only for keys that the store has lost.
func (t *terms) tracked() bool { return t.rule.OnStoreFailure != rule.Admit }

func (t *terms) holdsSlots() bool { return t.base.Algorithm == flow.Concurrency }

// fits reports whether the whole fleet could ever admit a cost.
func fits(l *driver.Limit, cost int64) bool {
	switch {
	case l.Limit == 0 || cost < 0:
		return false
	case l.Algorithm == flow.LeakyBucket:
		return cost <= int64(max(l.Limit, l.Capacity))
	}
	return cost <= int64(l.Capacity) || l.Algorithm == flow.Concurrency
}

// RoundTrip is [Node.RoundTrip].
func (r *Resource) RoundTrip() int64 { return r.node.RoundTrip() }

// local runs an op on the instance's share.
func (r *Resource) local(op driver.Op, now int64) driver.Result { return r.onShare(op, now, false) }

// onShare charges nothing in a trial.
func (r *Resource) onShare(op driver.Op, now int64, trial bool) (result driver.Result) {
	share, whole := r.limiter.share.Load(), op.Limit
	op.Limit = share.of(whole)
	if whole.Algorithm == flow.Concurrency {
		op.Patience, op.TTL = 0, driver.MaxTTL // its holders cannot die alone
		if op.Verb == driver.Take {
			return r.takeLocalSlot(op, now)
		}
		return r.limiter.ledger.Do(now, &op)
	}
	if op.Verb == driver.Take {
		result = r.limiter.ledger.TakeShare(now, &op, share.wholeCalls(whole, op.Cost), trial)
	} else {
		result = r.limiter.ledger.Do(now, &op)
	}
	// Under Split a share is the limit itself, and its times are the true ones.
	if op.Limit != whole && whole.Algorithm != flow.Calendar && (!r.limiter.terms.Load().split() || share.underOneCall(&whole)) {
		capToRule(&result, &whole, op.Cost, now)
	}
	return result
}

// Delay returns how long a call would wait, as far as is known without the
// store, and charges nothing.
func (r *Resource) Delay(c *Call, now int64) int64 {
	t := r.limiter.terms.Load()
	limit, _ := t.limit(&c.Key)
	up := r.node.up()
	switch {
	case limit.Limit == 0:
		return meter.Never
	case t.holdsSlots() || up && !t.split() || !up && !t.shares() || !fits(&limit, c.Cost):
		return 0
	}
	r.resolve(c)
	if !t.split() && r.node.lingering.Load() != nil && c.patient() || t.split() && !r.limiter.ready.Load() {
		return 0 // the store has yet to speak
	}
	op := c.op(driver.Take)
	op.Cost = c.Cost
	return max(int64(r.onShare(op, now, true).Wait), c.banDelay(now))
}

// DelayInStore returns how long a call would wait for a rate, by asking the store,
// and charges nothing. It returns 0 where [Resource.Delay] knows as much.
func (r *Resource) DelayInStore(ctx context.Context, c *Call, now int64) int64 {
	r.resolve(c)
	if c.target.terms.split() || c.Cost < 0 || c.Cost > flow.MaxLimit || r.lease != nil && r.lease.active(now) {
		return 0
	}
	op := c.op(driver.Read)
	op.Cost = c.Cost
	return r.longestWait(ctx, c, c.appendBanOp([]driver.Op{op}, driver.Read)...)
}

// longestWait returns 0 for reads that the store does not answer.
func (r *Resource) longestWait(ctx context.Context, c *Call, reads ...driver.Op) (wait int64) {
	request := r.node.ask(ctx, reads, c.Budget, false)
	for i := range reads {
		if result := request.result(i); result != nil {
			wait = max(wait, int64(result.Wait))
		}
	}
	return wait
}

// Limit returns the whole fleet's limit for a call's key.
func (r *Resource) Limit(c *Call) driver.Limit {
	t := r.limiter.terms.Load()
	limit, _ := t.limit(&c.Key)
	return limit
}

// Refused counts a call that [TakeAll] has not counted: one that was refused without
// being asked, or gave up waiting.
func (r *Resource) Refused(c *Call, now int64, asked bool) {
	if !asked {
		c.source = undecided
	}
	if !asked && !r.node.up() {
		r.node.fallbacks.Add(1)
	}
	if r.limiter.hottest != nil {
		r.observe(c, now, true)
	}
}

func (r *Resource) observe(c *Call, now int64, refused bool) {
	r.limiter.hottest.HashKey(&c.Key, r.scope)
	r.limiter.hottest.Observe(&c.Key, now, refused)
}
