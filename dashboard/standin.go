package dashboard

import (
	"context"
	"log/slog"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/fleetrules"
)

// standInStore shares the fleet's counts and actions, but has a roster and mailboxes of
// its own. A guard on it is no member of the fleet, and takes no share of a limit.
type standInStore struct {
	*memstore.Store
	fleet   cluster.Store
	actions cluster.RuleStore
}

func (s standInStore) Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	return s.fleet.Do(ctx, ops)
}

func (s standInStore) Actions() cluster.RuleStore { return s.actions }

// standIn answers for the fleet's rules while no instance that has them takes actions.
func (f *fleet) standIn(ctx context.Context) (cluster.ActionStore, func(), error) {
	current, err := fleetrules.Read(ctx, f.store, fleetrules.Current)
	if err != nil {
		return nil, nil, err
	}
	store := standInStore{memstore.New(memstore.WithMaxKeys(1)), f.store, f.actions.Actions()}
	guard, err := weir.New(
		weir.WithStore(store, cluster.WithID("(server)"), cluster.WithTimeout(pollTimeout)), weir.WithRules(current.Rules),
		weir.WithPublicParams(f.site.publicParams...), weir.WithLogger(slog.New(slog.DiscardHandler)))
	return store, func() { _ = guard.Close() }, err
}
