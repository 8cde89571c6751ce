package fleet

import (
	"context"
	"strconv"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/ledger"
	"github.com/weir-go/weir/rule"
)

// Counter counts keys whose limits come with each call, and each on its own: unlike
// [TakeAll] it gives nothing back when one is over. That is how Envoy's rate-limit
// service counts. It keeps the instance's share of a bounded number of keys, and is
// safe for concurrent use. Make one with [Node.NewCounter].
type Counter struct{ resource *Resource }

// Count is one key's part in a call to [Counter.Count].
//
// A fixed window is charged whether the cost fits or not, and is over once it holds
// more than its limit. Any other rate would never recover that way from a caller that
// keeps trying. So it is charged only while something remains, for up to a limit's worth
// of debt, and a cost of 0 is over when nothing does.
type Count struct {
	Key   string
	Limit driver.Limit
	// Cost is from 0 to [flow.MaxLimit].
	Cost int64

	// Over and Usage are the answer. During an outage Usage is that of the share.
	Over  bool
	Usage flow.Usage

	target target
}

// NewCounter returns the instance's part of the fleet's counter with this name. The
// policy is Share, or else Admit for a store that cannot fail.
func (n *Node) NewCounter(name string, maxKeys int, policy rule.Policy) *Counter {
	l := n.NewLimiter(hotspot.Rule{
		Scope: rule.Scope{Resource: name}, MaxKeys: &maxKeys,
		Spec: flow.Spec{Per: time.Second, Cluster: rule.Exact, OnStoreFailure: policy},
	})
	n.Announce()
	return &Counter{l.Resource(name)}
}

// Count answers each count, in order. It makes one round trip for each batch of them, and
// one more for a debt. When the budget or the context ends first, the share answers.
func (c *Counter) Count(ctx context.Context, counts []Count, budget *Budget) {
	for len(counts) > 0 {
		n := min(len(counts), driver.MaxBatch)
		c.countBatch(ctx, counts[:n], budget)
		counts = counts[n:]
	}
}

func (c *Counter) countBatch(ctx context.Context, counts []Count, budget *Budget) {
	var room [fewRules]driver.Op
	ops, node := room[:0], c.resource.node
	for i := range counts {
		ops = append(ops, c.opFor(&counts[i]))
	}
	request := node.ask(ctx, ops, budget, false)
	now := node.Now()
	for i := range counts {
		count, op := &counts[i], &ops[i]
		if op.Verb == driver.Take {
			c.take(count, op, &request, i, now)
			c.overdraw(ctx, count, budget)
		} else {
			count.judge(c.charge(&count.target, op, &request, i, now))
		}
	}
}

func (c *Counter) opFor(count *Count) driver.Op {
	r, limit := c.resource, count.Limit
	if limit.Limit == 0 { // under which a store would count nothing
		limit.Limit, limit.Capacity = 1, 1
	}
	// A key keeps one algorithm and period, and may move between limits.
	var room [128]byte
	name := strconv.AppendInt(append(room[:0], limit.Algorithm...), int64(limit.Per), 10)
	name = append(append(name, 0), count.Key...)
	terms := r.limiter.terms.Load()
	count.target = target{terms: terms, key: terms.key(&r.digest, &keytable.Key{Value: string(name)}), limit: limit}
	op := driver.Op{Verb: driver.Charge, Key: count.target.key, Limit: limit, Cost: count.Cost}
	if limit.Algorithm != flow.FixedWindow && count.Cost > 0 && count.Limit.Limit > 0 {
		op.Verb = driver.Take
	}
	return op
}

// judge takes in the usage after a charge.
func (count *Count) judge(usage flow.Usage) {
	if count.Limit.Limit == 0 {
		usage.Limit, usage.Remaining = 0, 0
	}
	count.Usage, count.Over = usage, usage.Remaining == 0
	if count.Limit.Algorithm == flow.FixedWindow {
		count.Over = usage.Used > usage.Limit
	}
}

// charge returns the usage after a request's ith op: the store's, or else the share's.
func (c *Counter) charge(t *target, op *driver.Op, request *request, i int, now int64) flow.Usage {
	r, result := c.resource, request.result(i)
	if result == nil {
		r.node.fallbacks.Add(1)
		usage := r.local(*op, now).Usage
		if !request.sent() { // a store that is only late charges it too
			r.limiter.ledger.NoteUnsynced(now, t.key, t.limit, op.Cost)
		}
		return usage
	}
	loss := r.follow(now, t, ledger.Reply{Result: result, SentAt: request.sentAt, Charged: op.Cost}, result.Usage)
	if loss.Used > 0 {
		r.limiter.ledger.NoteAdmitted(now, t.key, t.limit, op.Cost)
		r.node.post(restoreOp(t, loss, op.Cost))
	}
	if loss.Used == 0 && !r.node.distrusts(now) {
		return result.Usage
	}
	// The store is forgetting keys, so the one that has less left decides.
	r.node.fallbacks.Add(1)
	own := r.local(*op, now).Usage
	if own.Limit-own.Used < result.Usage.Limit-result.Usage.Used {
		return own
	}
	return result.Usage
}

func (c *Counter) take(count *Count, op *driver.Op, request *request, i int, now int64) {
	r, t := c.resource, count.target
	call := &Call{Resource: r, Cost: count.Cost, target: &t}
	if result := request.result(i); result != nil {
		r.accept(call, op, result, request.sentAt, now)
	} else {
		r.fallBack(call, op, request.at(i), now)
	}
	count.Over, count.Usage = !call.held, call.usage
}

// overdraw charges a cost that was refused while something remained. A budget whose
// costs are reported after the work would otherwise never run out.
func (c *Counter) overdraw(ctx context.Context, count *Count, budget *Budget) {
	if !count.Over || count.Usage.Remaining == 0 {
		return
	}
	t, node := &count.target, c.resource.node
	cost := min(count.Cost, int64(count.Usage.Remaining)+int64(t.limit.Capacity))
	op := driver.Op{Verb: driver.Charge, Key: t.key, Limit: t.limit, Cost: cost}
	request := node.ask(ctx, []driver.Op{op}, budget, false)
	count.Usage = c.charge(t, &op, &request, 0, node.Now())
}
