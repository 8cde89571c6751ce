package rulerestore

import (
	"context"

	"github.com/weir-go/weir/cluster"
)

// keptStore is a whole store whose rules go through a [Keeper].
type keptStore struct {
	cluster.Store
	keeper *Keeper
}

// keptActionStore passes on the optional part of a store.
type keptActionStore struct {
	keptStore
	cluster.ActionStore
}

// Wrap gives a store's rules a [Keeper]. Wrapping it again changes nothing.
func Wrap(s cluster.Store) cluster.Store {
	switch s.(type) {
	case keptStore, keptActionStore:
		return s
	}
	kept := keptStore{s, New(s, func(cluster.Version) {})}
	if actions, ok := s.(cluster.ActionStore); ok {
		return keptActionStore{kept, actions}
	}
	return kept
}

func (s keptStore) RulesVersion(ctx context.Context) (cluster.Version, error) {
	return s.keeper.RulesVersion(ctx)
}

func (s keptStore) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	return s.keeper.Rules(ctx, number)
}

func (s keptStore) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	return s.keeper.PutRules(ctx, edit)
}
