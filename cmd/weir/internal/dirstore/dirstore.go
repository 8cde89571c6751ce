// Package dirstore is the store of a control server that has no Redis. Limits
// and instances are in memory, and each revision of the rules is a file.
package dirstore

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
)

// Store shows an edit only once it is on disk. It is safe for concurrent use.
// Make one with [Open].
type Store struct {
	*memstore.Store
	dir  string
	lock *flock.Flock
	// rules is replaced whole, so that no reader waits for the disk.
	rules atomic.Pointer[memstore.Store]

	mu        sync.Mutex
	revisions []cluster.Revision // newest first
}

// Open creates the directory if need be, and keeps other processes out of it
// until Close.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{Store: memstore.New(), dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another server is using %s: servers can share only Redis", dir)
	}
	s.revisions, err = load(dir)
	if err != nil {
		_ = s.Close() // err says more
		return nil, err
	}
	s.rules.Store(s.inMemory())
	return s, nil
}

// Close lets another process open the directory.
func (s *Store) Close() error { return s.lock.Close() }

func (s *Store) inMemory() *memstore.Store {
	return memstore.New(memstore.WithMaxKeys(1), memstore.WithHistory(s.revisions))
}

// PutRules implements [cluster.RuleStore].
func (s *Store) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.inMemory()
	version, err := next.PutRules(ctx, edit)
	if err != nil {
		return cluster.Version{}, err
	}
	revision, err := next.Rules(ctx, version.Number)
	if err == nil {
		err = save(s.dir, revision)
	}
	if err != nil {
		return cluster.Version{}, fmt.Errorf("saving the rules: %w", err)
	}
	s.rules.Store(next)
	s.revisions = slices.Insert(s.revisions, 0, revision)
	if len(s.revisions) > cluster.MaxHistory {
		// A file that stays is ignored.
		_ = os.Remove(pathOf(s.dir, s.revisions[cluster.MaxHistory].Version.Number))
		s.revisions = slices.Delete(s.revisions, cluster.MaxHistory, len(s.revisions))
	}
	return version, nil
}

// RulesVersion implements [cluster.RuleStore].
func (s *Store) RulesVersion(ctx context.Context) (cluster.Version, error) {
	return s.rules.Load().RulesVersion(ctx)
}

// Rules implements [cluster.RuleStore].
func (s *Store) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	return s.rules.Load().Rules(ctx, number)
}

// RulesHistory implements [cluster.RuleStore].
func (s *Store) RulesHistory(ctx context.Context) ([]cluster.Revision, error) {
	return s.rules.Load().RulesHistory(ctx)
}
