// Package dirstore is the store of a control server that has no Redis. Limits
// and instances are in memory, and each revision of the rules or of the operators'
// actions is a file.
package dirstore

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
)

// Store shows an edit only once it is on disk. It is safe for concurrent use.
// Make one with [Open].
type Store struct {
	memory
	*document // the rules
	actions   *document
	lock      *flock.Flock
}

// memory is one level deeper than the document, so that its rules are hidden.
type memory struct{ *memstore.Store }

// Open creates the directory if need be, and keeps other processes out of it
// until Close.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{memory: memory{memstore.New()}, lock: flock.New(filepath.Join(dir, "lock"))}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another server is using %s: servers can share only Redis", dir)
	}
	s.document, err = openDocument(files{dir, "rules", "partial"})
	if err == nil {
		s.actions, err = openDocument(files{dir, "actions", "partial-actions"})
	}
	if err != nil {
		_ = s.Close() // err says more
		return nil, err
	}
	return s, nil
}

// Close lets another process open the directory.
func (s *Store) Close() error { return s.lock.Close() }

// Actions implements [cluster.ActionStore].
func (s *Store) Actions() cluster.RuleStore { return s.actions }
