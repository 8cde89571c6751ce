// Package memstore is a [cluster.Store] in the memory of one process. It is the
// default store of a guard, and lets a test run a whole fleet with no server.
package memstore

import (
	"context"
	"slices"
	"sync"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/ledger"
)

// DefaultMaxKeys is how many keys a store tracks, over all rules, unless it is
// given another number.
const DefaultMaxKeys = 2_000_000

// Store keeps a key in about 250 bytes, and a sliding log's in 16 more for each
// call. Recovered keys are dropped. When it is full, a new key replaces the one
// that has used the least of a random few, but never one with slots held.
//
// It starts no goroutine and works under testing/synctest. It is
// safe for concurrent use. Make one with [New].
type Store struct {
	clock   clock.Clock
	ledger  *ledger.Ledger
	roster  roster
	actions actions

	mu        sync.Mutex
	revisions []cluster.Revision // newest first
}

var _ cluster.Store = (*Store)(nil)

// Option configures a [Store].
type Option func(*Store)

// WithMaxKeys replaces [DefaultMaxKeys].
func WithMaxKeys(n int) Option {
	return func(s *Store) { s.ledger = ledger.New(max(1, n)) }
}

// WithHistory starts the store with revisions of the rules that were saved
// elsewhere, newest first. The store keeps their Data, which must not change.
func WithHistory(revisions []cluster.Revision) Option {
	return func(s *Store) { s.revisions = slices.Clone(revisions[:min(len(revisions), cluster.MaxHistory)]) }
}

// New returns an empty store.
func New(opts ...Option) *Store {
	s := &Store{clock: clock.New(), ledger: ledger.New(DefaultMaxKeys)}
	for _, opt := range opts {
		opt(s)
	}
	return s
}

// Do implements [cluster.Store]. Linked ops are all or nothing.
func (s *Store) Do(_ context.Context, ops []driver.Op) ([]driver.Result, error) {
	if err := driver.Validate(ops); err != nil {
		return nil, err
	}
	now := s.clock.Now()
	results := make([]driver.Result, len(ops))
	s.ledger.DoBatch(now, ops, results)
	return results, nil
}
