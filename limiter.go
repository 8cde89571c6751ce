package weir

import (
	"context"
	"sync/atomic"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
)

// limitSet is the state of one flow or hotspot rule, local or cluster, over all
// its resources. It is safe for concurrent use.
type limitSet interface {
	// limiter returns the state of one resource. A shared rule is asked once,
	// for "". The guard drops a limiter without notice, once it is idle.
	limiter(resource string) limiter
	// update takes a definition that continues the last one. It may take long.
	update(d *definition, now int64)
	// stats returns nil for a rule without keys.
	stats(now int64) *hotspot.Stats
	// close may be followed by calls that were already under way.
	close()
}

// limiter is one rule's state for one resource. It is safe for concurrent use.
type limiter interface {
	// delay returns how long c would wait, as far as is known without a store,
	// and charges nothing.
	delay(c *charge, now int64) int64
	// observe is told of a call that delay alone refused.
	observe(c *charge, now int64)
	// take charges c unless it would wait longer than patience. It returns the
	// wait, as meter.Grant has it. For a rate the guard does the waiting. For
	// concurrency take does, and returns early when the context ends.
	take(ctx context.Context, c *charge, now, patience int64) (wait int64, ok bool)
	// correct is called at most once after take admitted c. A negative amount,
	// at most c.cost, is a refund, and a positive one a debt. For concurrency
	// any call releases the slot, and now may be stale.
	correct(c *charge, now, amount int64)
	// quota reads the usage for c, as far as is known without a store.
	quota(c *charge, now int64) flow.Usage
	// usage and reset may go to the store.
	usage(ctx context.Context, c *charge, now int64) (flow.Usage, error)
	reset(ctx context.Context, c *charge, at meter.Moment) error
	// idle reports whether a new limiter for the resource would serve as well.
	idle(now int64) bool
}

// charge is one call's business with one limiter. It lives in a pooled record,
// so a limiter must not keep a pointer to it, and must set what it later reads.
type charge struct {
	key      keytable.Key // aimed, for a local hotspot rule
	cost     int64
	held     bool  // take admitted it, and correct has not been called
	deferred bool  // it is to be taken again after a wait for another rule
	due      int64 // when its turn comes, or 0 once that has been waited for
	settling bool  // correct is for a call that went ahead, not one that gave up
	queue    bool  // take is to wait in line for a concurrency slot

	grant meter.Grant
	since meter.Moment // when the call began; set for correct

	// A take that waited for a store sets these.
	fromStore bool
	usage     flow.Usage
	cluster   *fleet.Call
	budget    *fleet.Budget // the call's
}

func (c *charge) begin(cost int64) {
	c.key.Value, c.key.Plan = "", ""
	c.cost, c.held, c.queue, c.fromStore = cost, false, false, false
}

// claim asks for n of the cost back.
func (c *charge) claim(n int64) meter.Claim {
	if c.settling {
		return meter.Claim{Grant: c.grant, Since: c.since, Unused: n, Cost: c.cost}
	}
	return meter.Claim{Grant: c.grant, Since: c.since}
}

// plainSet is a local flow rule. What was used is in its limiters.
type plainSet struct{ meter atomic.Pointer[meter.Meter] }

func newPlainSet(d *definition, now int64) *plainSet {
	s := new(plainSet)
	s.update(d, now)
	return s
}

func (s *plainSet) limiter(string) limiter          { return plainLimiter{s.meter.Load().NewLimiter()} }
func (s *plainSet) update(d *definition, now int64) { s.meter.Store(compile.Meter(d.limit.Spec, now)) }
func (*plainSet) stats(int64) *hotspot.Stats        { return nil }
func (*plainSet) close()                            {}

type plainLimiter struct{ *meter.Limiter }

func (plainLimiter) observe(*charge, int64)                  {}
func (l plainLimiter) delay(c *charge, now int64) int64      { return l.Delay(now, c.cost) }
func (l plainLimiter) quota(_ *charge, now int64) flow.Usage { return flow.Usage(l.Usage(now)) }
func (l plainLimiter) idle(now int64) bool                   { return l.Idle(now) }

func (l plainLimiter) take(ctx context.Context, c *charge, now, patience int64) (int64, bool) {
	if c.queue {
		c.grant = l.Queue(ctx, patience)
	} else {
		c.grant = l.Take(now, c.cost, patience)
	}
	return c.grant.Wait, c.grant.OK()
}

func (l plainLimiter) correct(c *charge, now, amount int64) {
	if amount > 0 {
		l.Charge(now, amount)
	} else {
		l.Refund(now, c.claim(-amount))
	}
}

func (l plainLimiter) usage(_ context.Context, _ *charge, now int64) (flow.Usage, error) {
	return flow.Usage(l.Usage(now)), nil
}

func (l plainLimiter) reset(_ context.Context, _ *charge, at meter.Moment) error {
	l.Reset(at)
	return nil
}

// keyedSet is a local hotspot rule. One table serves all its resources, so
// MaxKeys is the rule's total, and keys outlive an evicted resource.
type keyedSet struct{ table *keytable.Table }

func (s keyedSet) limiter(resource string) limiter {
	return &keyedLimiter{s.table, s.table.Scope(resource)}
}

func (s keyedSet) update(d *definition, now int64) { s.table.Update(keytable.Rule(*d.limit), now) }
func (s keyedSet) stats(now int64) *hotspot.Stats  { return new(hotspot.Stats(s.table.Stats(now))) }
func (keyedSet) close()                            {}

type keyedLimiter struct {
	table *keytable.Table
	scope keytable.Scope
}

func (l *keyedLimiter) observe(c *charge, now int64)          { l.table.Observe(&c.key, now, true) }
func (l *keyedLimiter) delay(c *charge, now int64) int64      { return l.table.Delay(&c.key, now, c.cost) }
func (l *keyedLimiter) quota(c *charge, now int64) flow.Usage { return l.table.Usage(&c.key, now) }
func (*keyedLimiter) idle(int64) bool                         { return true }

func (l *keyedLimiter) take(ctx context.Context, c *charge, now, patience int64) (int64, bool) {
	if c.queue {
		c.grant = l.table.Queue(ctx, &c.key, now, patience)
	} else {
		c.grant = l.table.Take(&c.key, now, c.cost, patience)
	}
	return c.grant.Wait, c.grant.OK()
}

func (l *keyedLimiter) correct(c *charge, now, amount int64) {
	if amount > 0 {
		l.table.Charge(&c.key, now, amount)
	} else {
		l.table.Refund(&c.key, now, c.claim(-amount))
	}
}

func (l *keyedLimiter) usage(_ context.Context, c *charge, now int64) (flow.Usage, error) {
	return l.quota(c, now), nil
}

func (l *keyedLimiter) reset(_ context.Context, c *charge, at meter.Moment) error {
	l.table.Reset(&c.key, at)
	return nil
}
