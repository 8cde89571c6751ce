package fleet

import (
	"context"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/rule"
)

// Quota returns the usage that came with a call's decision, and never waits. It
// is that of the instance's share under Split and during an outage, and an
// estimate under Leased.
func (r *Resource) Quota(c *Call, now int64) flow.Usage {
	switch c.source {
	case fromLease:
		return r.lease.quota(now)
	case undecided, fromLimit:
		r.resolve(c)
		limit, t := c.target.limit, c.target.terms
		switch up := r.node.up(); {
		case up && r.lease != nil && limit.Limit > 0 && r.lease.knowsUsage(now):
			return r.lease.quota(now)
		case up && t.split() || !up && t.rule.OnStoreFailure != rule.Refuse:
			return withBan(r.local(c.op(driver.Read), now).Usage, c.banDelay(now))
		}
		return flow.Usage{Limit: limit.Limit, Per: r.limiter.ledger.Per(now, &limit), Used: limit.Capacity} // it was refused unasked
	}
	return c.usage
}

// Usage reads a call's key from the store, and charges nothing. Without a Plan or a
// Passed limit, the limit is the one that the key was last under. Under Split it reads the
// instance's share, and under Leased other instances' leases count as used.
// With the store down it returns [ErrUnavailable].
func (r *Resource) Usage(ctx context.Context, c *Call) (flow.Usage, error) {
	r.resolve(c)
	op, t := c.op(driver.Read), c.target.terms
	if _, chosen := t.limit(&c.Key); !chosen {
		op.Verb = driver.Peek
	}
	if t.split() {
		return r.local(op, r.node.Now()).Usage, nil
	}
	usage, err := r.request(ctx, c.appendBanOp([]driver.Op{op}, driver.Read))
	if err == nil && r.lease != nil {
		usage = r.lease.credit(usage, r.node.Now())
	}
	return usage, err
}

// Reset forgets what a call's key has used: in the whole fleet, or under Split
// in this instance. Calls in flight keep their slots. With the store down it
// resets the share, and returns [ErrUnavailable].
func (r *Resource) Reset(ctx context.Context, c *Call) error {
	r.resolve(c)
	op := c.op(driver.Reset)
	r.local(op, r.node.Now())
	if c.target.terms.split() {
		return nil
	}
	r.noteUnsynced(c, r.node.Now(), -flow.MaxLimit)
	c.liftInShare(r.node.Now())
	if r.lease != nil {
		r.lease.forget()
	}
	_, err := r.request(ctx, c.appendBanOp([]driver.Op{op}, driver.Reset))
	return err
}

// request runs an op on a key, and any second one on its ban.
func (r *Resource) request(ctx context.Context, ops []driver.Op) (flow.Usage, error) {
	if err := ctx.Err(); err != nil {
		return flow.Usage{}, err
	}
	request := r.node.ask(ctx, ops, nil, false)
	if first, last := request.result(0), request.result(len(ops)-1); first != nil && last != nil {
		if len(ops) == 1 {
			return first.Usage, nil
		}
		return withBan(first.Usage, int64(last.Wait)), nil
	}
	if err := ctx.Err(); err != nil {
		return flow.Usage{}, err
	}
	return flow.Usage{}, r.node.unavailable()
}
