package limit

import (
	"context"
	"encoding/binary"
	"hash/maphash"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
)

// NewCluster starts a valid rule that holds for the node's fleet.
func NewCluster(node *fleet.Node, r *hotspot.Rule) Set {
	return &clusterSet{node.NewLimiter(*r), keytable.Rule(*r).Form(), maphash.MakeSeed()}
}

// clusterSet is a flow or hotspot rule with a Cluster mode.
type clusterSet struct {
	rule *fleet.Limiter
	form keytable.Form
	seed maphash.Seed
}

func (s *clusterSet) Limiter(resource string) Limiter {
	return &Cluster{s.rule.Resource(resource), s, maphash.String(s.seed, resource)}
}

func (s *clusterSet) Update(r *hotspot.Rule, _ func() []Limiter, _ int64) { s.rule.Update(*r) }
func (s *clusterSet) Stats(now int64) *hotspot.Stats                      { return s.rule.Stats(now) }
func (s *clusterSet) Bans() uint64                                        { return s.rule.Bans() }
func (s *clusterSet) Close()                                              { s.rule.Close() }

// Cluster is a cluster rule on one resource.
type Cluster struct {
	resource *fleet.Resource
	set      *clusterSet
	scope    uint64 // keeps its queues apart from those of other resources
}

// callOf makes its record on first use, so that a local rule's charge stays small.
func (l *Cluster) callOf(c *Charge) *fleet.Call {
	if c.cluster == nil {
		c.cluster = new(fleet.Call)
	}
	call := c.cluster
	call.Resource, call.Key, call.Cost = l.resource, c.Key, c.Cost
	return call
}

// Idle implements [Limiter].
func (*Cluster) Idle(int64) bool { return true }

func (l *Cluster) observe(c *Charge, now int64) { l.resource.Refused(l.callOf(c), now, c.Asked) }

func (l *Cluster) queueID(c *Charge) uint64 {
	var buf [keytable.UsualLength]byte
	return maphash.Bytes(l.set.seed, l.set.form.AppendKey(binary.BigEndian.AppendUint64(buf[:0], l.scope), &c.Key))
}

// delay counts only what this instance has ahead, and that at the full rate.
func (l *Cluster) delay(c *Charge, now, ahead int64) int64 {
	wait := l.resource.Delay(l.callOf(c), now)
	if ahead == 0 || wait == meter.Never {
		return wait
	}
	limit := l.resource.Limit(c.cluster)
	switch {
	case limit.Algorithm == flow.Concurrency:
		return wait
	case c.Bound.MaxWait == 0: // it has no queue of its own, and may have all its room
		return meter.Spacing(max(0, ahead+c.Cost-int64(limit.Capacity)), int64(limit.Limit), int64(limit.Per))
	case limit.IsBucket():
		return meter.Spacing(ahead, int64(limit.Limit), int64(limit.Per))
	}
	return meter.Product(ahead/int64(limit.Limit), int64(limit.Per))
}

func (l *Cluster) correct(c *Charge, _ meter.Moment, now, amount int64) {
	l.resource.Settle(c.cluster, now, c.Cost+amount)
}

// Quota implements [Limiter].
func (l *Cluster) Quota(c *Charge, now int64) flow.Usage { return l.resource.Quota(l.callOf(c), now) }

// Usage implements [Limiter].
func (l *Cluster) Usage(ctx context.Context, c *Charge, _ int64) (flow.Usage, error) {
	return l.resource.Usage(ctx, l.callOf(c))
}

func (l *Cluster) reset(ctx context.Context, c *Charge, _ meter.Moment) error {
	return l.resource.Reset(ctx, l.callOf(c))
}

func (s *clusterSet) Counter() *keytable.Table { return s.rule.Hottest() }
