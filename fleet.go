package weir

import (
	"errors"
	"sync/atomic"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/report"
	"github.com/weir-go/weir/rule"
)

// StoreStatus describes a guard's store, and its place in the fleet.
type StoreStatus = cluster.Status

// WithStore makes the guard part of a fleet, whose instances share the limits of
// Cluster rules. Without it such a rule is an error. A store that is down does not stop the guard from starting.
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
	cfg.Loading = true
	node, err := fleet.Join(g.store.store, cfg)
	g.fleet.node.Store(node)
	return err
}

// announceLimits is called once, after the first rules have loaded.
func (g *Guard) announceLimits() {
	if node := g.fleet.node.Load(); node != nil {
		node.Announce()
	}
}

func (g *Guard) publishOutage(cause error) {
	e := Event{Kind: EventStore, Active: cause != nil}
	if e.Active {
		e.Error = cause.Error()
	}
	g.events.Publish(e)
}

// storeFaults lists the cluster rules of a guard that has no store. Each instance
// would admit the whole limit.
func (g *Guard) storeFaults(defs []*definition) (faults rule.Faults) {
	for _, d := range defs {
		if g.store.store == nil && d.limit != nil && d.limit.Cluster != "" && !d.Disabled {
			faults = append(faults, rule.Fault{
				Kind: d.plain.Kind(), Rule: d.id, Field: "cluster",
				Problem: "is set and there is no store, want weir.WithStore (--redis for weir gateway), or no cluster for a limit on each instance",
			})
		}
	}
	return faults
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
