package limit

import (
	"context"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/meter"
)

// NewCluster starts a valid rule that holds for the node's fleet.
func NewCluster(node *fleet.Node, r *hotspot.Rule) Set { return clusterSet{node.NewLimiter(*r)} }

// clusterSet is a flow or hotspot rule with a Cluster mode.
type clusterSet struct{ rule *fleet.Limiter }

func (s clusterSet) Limiter(resource string) Limiter {
	return Cluster{s.rule.Resource(resource)}
}

func (s clusterSet) Update(r *hotspot.Rule, _ func() []Limiter, _ int64) { s.rule.Update(*r) }
func (s clusterSet) Stats(now int64) *hotspot.Stats                      { return s.rule.Stats(now) }
func (s clusterSet) Close()                                              { s.rule.Close() }

// Cluster is a cluster rule on one resource.
type Cluster struct{ resource *fleet.Resource }

// clusterCall makes its record on first use, so that a local rule's charge stays small.
func (c *Charge) clusterCall() *fleet.Call {
	if c.cluster == nil {
		c.cluster = &fleet.Call{Budget: c.Budget}
	}
	c.cluster.Value, c.cluster.Plan, c.cluster.Cost = c.Key.Value, c.Key.Plan, c.Cost
	return c.cluster
}

func (Cluster) Idle(int64) bool                { return true }
func (l Cluster) Observe(c *Charge, now int64) { l.resource.Refused(c.clusterCall(), now) }

func (l Cluster) Delay(c *Charge, now int64) int64 {
	return l.resource.Delay(c.clusterCall(), now)
}

func (l Cluster) Take(ctx context.Context, c *Charge, now, maxWait int64) (wait int64, ok bool) {
	call := c.clusterCall()
	if c.Queue {
		wait, ok = l.resource.Queue(ctx, call, maxWait)
	} else {
		wait, ok = l.resource.Take(ctx, call, now, maxWait)
	}
	if c.FromStore = call.Waited(); c.FromStore && !ok {
		c.Usage = l.resource.Quota(call, now)
	}
	return wait, ok
}

func (l Cluster) Correct(c *Charge, now, amount int64) {
	if c.Settling {
		l.resource.Settle(c.cluster, now, c.Cost+amount)
	} else {
		l.resource.Release(c.cluster, now)
	}
}

func (l Cluster) Quota(c *Charge, now int64) flow.Usage {
	return l.resource.Quota(c.clusterCall(), now)
}

func (l Cluster) Usage(ctx context.Context, c *Charge, _ int64) (flow.Usage, error) {
	return l.resource.Usage(ctx, c.clusterCall())
}

func (l Cluster) Reset(ctx context.Context, c *Charge, _ meter.Moment) error {
	return l.resource.Reset(ctx, c.clusterCall())
}

// DelayInStore is Delay that asks the store.
func (l Cluster) DelayInStore(ctx context.Context, c *Charge, now int64) int64 {
	return l.resource.DelayInStore(ctx, c.clusterCall(), now)
}
