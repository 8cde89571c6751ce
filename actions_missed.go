package weir

import (
	"context"
	"slices"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/keytable"
)

// countsLocally reports whether a limit's counts are in this process, and not in a store.
func (d *definition) countsLocally() bool {
	return d.limit.Cluster == "" || d.limit.Cluster == cluster.Split
}

// oweResets takes the resets that the guard missed while it was cut off from the store.
// One that names a key waits in byRule for a call that shows the key's value. It needs
// g.change.
func (g *Guard) oweResets(missed []action.Action) {
	on, rs := &g.onCall, g.rules.Load()
	done := on.caughtUp
	on.caughtUp = map[string]bool{}
	for _, a := range missed {
		d := rs.byID[a.Rule]
		switch {
		case done[a.ID] || d == nil || d.limit == nil || !d.countsLocally(): // the store's counts were reset in time
			on.caughtUp[a.ID] = true
		case a.Key == action.Key{}:
			g.catchUp(d, a, "")
		default:
			on.byRule[a.Rule] = append(on.byRule[a.Rule], a)
		}
	}
}

// catchUpOnKey makes the resets that are owed for a key. It needs g.change.
func (g *Guard) catchUpOnKey(d *definition, id action.KeyID, value string) {
	g.onCall.byRule[d.id] = slices.DeleteFunc(g.onCall.byRule[d.id], func(a action.Action) bool {
		owed := a.Kind == action.Reset && a.Key.ID == id
		if owed {
			g.catchUp(d, a, value)
		}
		return owed
	})
}

func (g *Guard) catchUp(d *definition, a action.Action, value string) {
	g.onCall.caughtUp[a.ID] = true
	t := &target{guard: g, def: d, resource: a.Resource, key: keytable.Key{Value: value}}
	if t.borrowAll() != nil {
		return // it has no state for the resource
	}
	defer t.release()
	_, _ = t.survey(context.Background(), true) // only a store can fail
}
