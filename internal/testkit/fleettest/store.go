// Package fleettest runs fleets of guards under load and faults, for tests and
// benchmarks.
package fleettest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/cluster/memstore"
)

// Store is a memstore that can be slow, fail, freeze and lose its data. It is
// safe for concurrent use. Make one with [NewStore].
type Store struct {
	cluster.RuleStore
	// Batches and Beats count the requests.
	Batches, Beats atomic.Int64

	mu      sync.Mutex
	inner   cluster.Store
	latency time.Duration
	err     error
	frozen  chan struct{}
	keys    map[string]bool
}

// NewStore returns a store that works.
func NewStore() *Store { return over(memstore.New()) }

func over(inner cluster.Store) *Store {
	return &Store{RuleStore: inner, inner: inner, keys: map[string]bool{}}
}

// Link returns a way to the store that has faults of its own.
func (s *Store) Link() *Store { return over(s) }

func (s *Store) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Slow delays each request.
func (s *Store) Slow(latency time.Duration) { s.set(func() { s.latency = latency }) }

// Fail makes each request return an error.
func (s *Store) Fail(err error) { s.set(func() { s.err = err }) }

// Freeze holds each request until Mend, whatever its context says.
func (s *Store) Freeze() { s.set(func() { s.frozen = make(chan struct{}) }) }

// Wipe loses the keys and the instances.
func (s *Store) Wipe() { s.set(func() { s.inner = memstore.New() }) }

// Mend ends Fail and Freeze.
func (s *Store) Mend() {
	s.set(func() {
		if s.frozen != nil {
			close(s.frozen)
		}
		s.err, s.frozen = nil, nil
	})
}

// Keys lists the keys that ops have named.
func (s *Store) Keys() (keys []string) {
	s.set(func() { keys = slices.Sorted(maps.Keys(s.keys)) })
	return keys
}

func through[T any](s *Store, request func(cluster.Store) (T, error)) (reply T, err error) {
	s.mu.Lock()
	inner, latency, err, frozen := s.inner, s.latency, s.err, s.frozen
	s.mu.Unlock()
	if err != nil {
		return reply, err
	}
	if frozen != nil {
		<-frozen
	}
	time.Sleep(latency / 2)
	defer time.Sleep(latency / 2)
	return request(inner)
}

// Do implements [cluster.Store].
func (s *Store) Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	s.Batches.Add(1)
	s.set(func() {
		for _, op := range ops {
			s.keys[op.Key] = true
		}
	})
	return through(s, func(inner cluster.Store) ([]driver.Result, error) { return inner.Do(ctx, ops) })
}

// Heartbeat implements [cluster.Store].
func (s *Store) Heartbeat(ctx context.Context, beat driver.Beat) (driver.Fleet, error) {
	s.Beats.Add(1)
	return through(s, func(inner cluster.Store) (driver.Fleet, error) { return inner.Heartbeat(ctx, beat) })
}

// Leave implements [cluster.Store].
func (s *Store) Leave(ctx context.Context, id string) error {
	_, err := through(s, func(inner cluster.Store) (struct{}, error) { return struct{}{}, inner.Leave(ctx, id) })
	return err
}

// Instances implements [cluster.Store].
func (s *Store) Instances(ctx context.Context) ([]cluster.Instance, error) {
	return through(s, func(inner cluster.Store) ([]cluster.Instance, error) { return inner.Instances(ctx) })
}
