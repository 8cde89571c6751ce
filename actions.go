package weir

import (
	"cmp"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/observe"
)

// ActionStatus says how a guard stands with operators' actions.
type ActionStatus = observe.ActionStatus

// WithActionStore takes operators' actions from this store, and not from that of
// [WithStore]. Use it when that one is no [cluster.ActionStore], or when there is none.
func WithActionStore(store cluster.ActionStore) Option {
	return func(c *config) error {
		if store == nil {
			return errors.New("weir: WithActionStore is nil, want a store")
		}
		c.actionStore = store
		return nil
	}
}

// Actions returns the store from which the guard takes operators' actions, such as a
// blocked key. It is that of [WithActionStore] or [WithStore]. A guard that has neither
// gets one of its own in memory, at the first call. A dashboard acts through it.
func (g *Guard) Actions() cluster.ActionStore {
	g.onCall.start.Do(func() { g.startAgent(memstore.New(memstore.WithMaxKeys(1)), true) })
	return g.onCall.store
}

// onCall is the guard's side of operators' actions. The zero value takes none.
type onCall struct {
	start sync.Once
	store cluster.ActionStore
	// private says that no other process can reach the store.
	private bool
	agent   atomic.Pointer[action.Agent]
	status  atomic.Pointer[ActionStatus]

	// Guarded by Guard.change.
	inForce []action.Action
	byRule  map[string][]action.Action
	// values has the value of each key with a limit of its own, once a call has shown it.
	values map[action.KeyID]string
	forced map[string]bool // resources
	// caughtUp has the ID of each missed reset that has since been made.
	caughtUp map[string]bool
}

// followActions is called once, when the first rules are in force.
func (g *Guard) followActions() {
	fleetStore, _ := g.store.store.(cluster.ActionStore)
	if store := cmp.Or(g.actionStore, fleetStore); store != nil {
		g.onCall.start.Do(func() { g.startAgent(store, false) })
	}
}

func (g *Guard) startAgent(store cluster.ActionStore, private bool) {
	id := "this process"
	if status := g.storeStatus(); status != nil {
		id = status.ID
	} else if !private {
		const length = 6
		id = "instance " + rand.Text()[:length]
	}
	g.onCall.store, g.onCall.private = store, private
	g.onCall.agent.Store(action.Follow(store, id, operated{g}))
}

// stopAgent must not hold g.change, which the agent takes.
func (g *Guard) stopAgent() {
	g.onCall.start.Do(func() { g.onCall.store = memstore.New(memstore.WithMaxKeys(1)) })
	if agent := g.onCall.agent.Load(); agent != nil {
		agent.Close()
	}
}

func (g *Guard) actionStatus() *ActionStatus {
	agent := g.onCall.agent.Load()
	if agent == nil {
		return nil
	}
	status := agent.Status()
	status.Private = g.onCall.private
	return &status
}

// operated is a guard as an [action.Guard].
type operated struct{ *Guard }

func (g operated) Status() action.Status {
	return *cmp.Or(g.onCall.status.Load(), new(ActionStatus))
}

func (g operated) StoreIsDown() bool {
	node := g.fleet.node.Load()
	return g.actionStore == nil && !g.onCall.private && node != nil && !node.Reachable()
}
