package weir

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/meter"
)

// StoreStatus describes a guard's store, and its place in the fleet.
type StoreStatus = cluster.Status

// WithStore makes the guard part of a fleet, whose instances share the limits of
// Cluster rules. Without it those rules hold for this guard alone, on an embedded
// store. A store that is down does not stop the guard from starting.
func WithStore(store cluster.Store, opts ...cluster.Option) Option {
	return func(c *config) error {
		if store == nil {
			return errors.New("weir: WithStore is nil, want a store")
		}
		c.store = storeConfig{store, opts}
		return nil
	}
}

type storeConfig struct {
	store cluster.Store
	opts  []cluster.Option
}

// fleetState is the guard's membership of a fleet. Guard.change guards changes to it.
type fleetState struct {
	node atomic.Pointer[fleet.Node]
}

// openFleet is called once, before the first rules load.
func (g *Guard) openFleet() error {
	if g.store.store == nil {
		return nil
	}
	cfg := fleet.Configure(g.store.opts...)
	cfg.OnOutage, cfg.Report = g.publishOutage, g.heartbeatReport
	node, err := fleet.Join(g.store.store, cfg)
	g.fleet.node.Store(node)
	return err
}

func (g *Guard) publishOutage(cause error) {
	e := Event{Kind: EventStore, Active: cause != nil}
	if e.Active {
		e.Error = cause.Error()
	}
	g.events.publish(e)
}

// newClusterSet is called under Guard.change.
func (g *Guard) newClusterSet(d *definition) limitSet {
	node := g.fleet.node.Load()
	if node == nil {
		cfg := fleet.Configure(cluster.WithHeartbeat(time.Minute))
		cfg.InProcess = true
		node, _ = fleet.Join(memstore.New(), cfg) // fails only on a bad option
		g.fleet.node.Store(node)
	}
	return clusterSet{node.NewLimiter(*d.limit)}
}

func (g *Guard) closeFleet() {
	if node := g.fleet.node.Load(); node != nil {
		node.Close()
	}
}

func (g *Guard) storeStatus() *StoreStatus {
	if node := g.fleet.node.Load(); node != nil {
		return new(StoreStatus(node.Status()))
	}
	return nil
}

// clusterSet is a flow or hotspot rule with a Cluster mode.
type clusterSet struct{ rule *fleet.Limiter }

func (s clusterSet) limiter(resource string) limiter {
	return clusterLimiter{s.rule.Resource(resource)}
}

func (s clusterSet) update(d *definition, _ int64)  { s.rule.Update(*d.limit) }
func (s clusterSet) stats(now int64) *hotspot.Stats { return s.rule.Stats(now) }
func (s clusterSet) close()                         { s.rule.Close() }

type clusterLimiter struct{ resource *fleet.Resource }

// clusterCall makes its record on first use, so that a local rule's charge stays small.
func (c *charge) clusterCall() *fleet.Call {
	if c.cluster == nil {
		c.cluster = &fleet.Call{Budget: c.budget}
	}
	c.cluster.Value, c.cluster.Plan, c.cluster.Cost = c.key.Value, c.key.Plan, c.cost
	return c.cluster
}

func (clusterLimiter) idle(int64) bool                { return true }
func (l clusterLimiter) observe(c *charge, now int64) { l.resource.Refused(c.clusterCall(), now) }

func (l clusterLimiter) delay(c *charge, now int64) int64 {
	return l.resource.Delay(c.clusterCall(), now)
}

func (l clusterLimiter) take(ctx context.Context, c *charge, now, patience int64) (wait int64, ok bool) {
	call := c.clusterCall()
	if c.queue {
		wait, ok = l.resource.Queue(ctx, call, patience)
	} else {
		wait, ok = l.resource.Take(ctx, call, now, patience)
	}
	if c.fromStore = call.Waited(); c.fromStore && !ok {
		c.usage = l.resource.Quota(call, now)
	}
	return wait, ok
}

// longestInStore returns the longest wait of the ith limit, which the store has
// refused, and of the cluster rates after it, which have not been asked.
func (c *call) longestInStore(ctx context.Context, i int, wait int64) int64 {
	for i++; i < c.plan.slotsAt && wait != meter.Never; i++ {
		if l, ok := c.plan.limits[i].limiter.(clusterLimiter); ok && !c.skips(i) {
			wait = max(wait, l.resource.DelayInStore(ctx, c.charges[i].clusterCall(), c.now))
		}
	}
	return wait
}

func (l clusterLimiter) correct(c *charge, now, amount int64) {
	if c.settling {
		l.resource.Settle(c.cluster, now, c.cost+amount)
	} else {
		l.resource.Release(c.cluster, now)
	}
}

func (l clusterLimiter) quota(c *charge, now int64) flow.Usage {
	return l.resource.Quota(c.clusterCall(), now)
}

func (l clusterLimiter) usage(ctx context.Context, c *charge, _ int64) (flow.Usage, error) {
	return l.resource.Usage(ctx, c.clusterCall())
}

func (l clusterLimiter) reset(ctx context.Context, c *charge, _ meter.Moment) error {
	return l.resource.Reset(ctx, c.clusterCall())
}
