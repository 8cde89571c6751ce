// Package rulerestore puts a fleet's rules back into a store that has lost its data.
// The instances still enforce them, and the next edit of the empty store would
// otherwise leave them with that one edit alone.
package rulerestore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/cluster"
)

type store struct {
	cluster.Store
	last     atomic.Pointer[cluster.Revision]
	download sync.Mutex
}

// Wrap returns a store that remembers the last rules that it saved or saw, and
// restores them before anyone can find them missing. Wrapping it again
// changes nothing.
func Wrap(s cluster.Store) cluster.Store {
	if _, kept := s.(*store); kept {
		return s
	}
	return &store{Store: s}
}

func (s *store) RulesVersion(ctx context.Context) (cluster.Version, error) {
	last := s.last.Load()
	version, err := s.Store.RulesVersion(ctx)
	switch empty := version == (cluster.Version{}); {
	case err != nil:
	case empty && last != nil:
		note := fmt.Sprintf("Restore revision %d, which the store lost", last.Version.Number)
		if version, err = s.put(ctx, cluster.Edit{Note: note, Data: last.Data}); errors.Is(err, cluster.ErrConflict) {
			return s.Store.RulesVersion(ctx)
		}
	case !empty && (last == nil || last.Version != version) && s.download.TryLock():
		defer s.download.Unlock()
		// If this fails, the next look at the version tries again.
		if current, err := s.Store.Rules(ctx, 0); err == nil {
			s.last.CompareAndSwap(last, &current)
		}
	}
	return version, err
}

func (s *store) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	if _, err := s.RulesVersion(ctx); err != nil {
		return cluster.Revision{}, err
	}
	return s.Store.Rules(ctx, number)
}

func (s *store) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	if _, err := s.RulesVersion(ctx); err != nil {
		return cluster.Version{}, err
	}
	return s.put(ctx, edit)
}

func (s *store) put(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	version, err := s.Store.PutRules(ctx, edit)
	if err == nil {
		s.last.Store(&cluster.Revision{Version: version, Data: edit.Data})
	}
	return version, err
}
