package weir

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/report"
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
	cfg.OnOutage, cfg.Report = g.publishOutage, report.New(g).Heartbeat
	node, err := fleet.Join(g.store.store, cfg)
	g.fleet.node.Store(node)
	return err
}

func (g *Guard) publishOutage(cause error) {
	e := Event{Kind: EventStore, Active: cause != nil}
	if e.Active {
		e.Error = cause.Error()
	}
	g.events.Publish(e)
}

// newClusterSet is called under Guard.change.
func (g *Guard) newClusterSet(d *definition) limit.Set {
	node := g.fleet.node.Load()
	if node == nil {
		cfg := fleet.Configure(cluster.WithHeartbeat(time.Minute))
		cfg.InProcess = true
		node, _ = fleet.Join(memstore.New(), cfg) // fails only on a bad option
		g.fleet.node.Store(node)
	}
	return limit.NewCluster(node, d.limit)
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
