package memstore

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

const sweepEvery = int64(time.Second)

// roster is the live instances. A heartbeat takes constant time, except when
// one of them may have gone.
type roster struct {
	mu      sync.Mutex
	members map[string]*member
	weight  int64
	checkAt int64 // no member expires before this
	sweepAt int64
}

type member struct {
	cluster.Instance
	offset, expires int64
}

// prune drops the expired members, and closes the gaps in the offsets.
func (r *roster) prune(now int64) {
	if now < r.checkAt {
		return
	}
	maps.DeleteFunc(r.members, func(_ string, m *member) bool { return m.expires <= now })
	r.checkAt = math.MaxInt64
	var weight int64
	for _, m := range r.members {
		r.checkAt, weight = min(r.checkAt, m.expires), weight+int64(m.Weight)
	}
	if weight == r.weight {
		return
	}
	r.weight = 0
	for _, m := range r.members {
		m.offset = r.weight
		r.weight += int64(m.Weight)
	}
}

func (r *roster) remove(id string, now int64) {
	delete(r.members, id)
	r.checkAt = 0
	r.prune(now)
}

// Heartbeat implements [cluster.Store]. It also drops recovered keys.
func (s *Store) Heartbeat(_ context.Context, beat driver.Beat) (driver.Fleet, error) {
	if err := beat.Validate(); err != nil {
		return driver.Fleet{}, err
	}
	r, now := &s.roster, s.clock.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if now >= r.sweepAt {
		r.sweepAt = now + sweepEvery
		s.ledger.Sweep(now)
	}
	r.prune(now)
	m, known := r.members[beat.ID]
	if known && m.Weight != beat.Weight {
		r.remove(beat.ID, now)
		m = nil
	}
	if m == nil {
		if r.members == nil {
			r.members = make(map[string]*member)
		}
		m = &member{offset: r.weight}
		r.members[beat.ID] = m
		r.weight += int64(beat.Weight)
	}
	m.Instance = cluster.Instance{ID: beat.ID, Weight: beat.Weight, LastSeen: time.Unix(0, now), Report: slices.Clone(beat.Report)}
	m.expires = now + int64(beat.TTL)
	r.checkAt = min(r.checkAt, m.expires)
	return driver.Fleet{Size: len(r.members), Weight: r.weight, Offset: m.offset, Joined: !known}, nil
}

// Leave implements [cluster.Store].
func (s *Store) Leave(_ context.Context, id string) error {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	s.roster.remove(id, s.clock.Now())
	return nil
}

// Instances implements [cluster.Store].
func (s *Store) Instances(context.Context) ([]cluster.Instance, error) {
	r := &s.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prune(s.clock.Now())
	var list []cluster.Instance
	for _, m := range r.members {
		instance := m.Instance
		instance.Report = slices.Clone(instance.Report)
		list = append(list, instance)
	}
	slices.SortFunc(list, func(a, b cluster.Instance) int { return strings.Compare(a.ID, b.ID) })
	return list, nil
}
