package memstore

import (
	"cmp"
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
	groups  []driver.Group // one has no name while an instance sends none
	checkAt int64          // no member expires before this
	sweepAt int64
}

type member struct {
	cluster.Instance
	group                        string
	offset, groupOffset, expires int64
}

// prune drops the expired members, and closes the gaps in the offsets.
func (r *roster) prune(now int64) {
	if now < r.checkAt {
		return
	}
	maps.DeleteFunc(r.members, func(_ string, m *member) bool { return m.expires <= now })
	r.checkAt, r.weight, r.groups = math.MaxInt64, 0, nil
	for _, m := range slices.SortedFunc(maps.Values(r.members), func(a, b *member) int { return cmp.Compare(a.offset, b.offset) }) {
		r.checkAt = min(r.checkAt, m.expires)
		r.place(m)
	}
}

// place puts a member last in the fleet, and in its group.
func (r *roster) place(m *member) {
	m.offset, m.groupOffset = r.weight, r.count(m, 1)
	r.weight += int64(m.Weight)
}

// count adds a member to its group, or with a sign of -1 takes it out. It returns
// the weight that the group had.
func (r *roster) count(m *member, sign int) int64 {
	i := r.find(m.group)
	if i < 0 {
		i, r.groups = len(r.groups), append(r.groups, driver.Group{Name: m.group})
	}
	g := r.groups[i]
	r.groups[i].Size, r.groups[i].Weight = g.Size+sign, g.Weight+int64(sign*m.Weight)
	if g.Size+sign == 0 {
		r.groups = slices.Delete(r.groups, i, i+1)
	}
	return g.Weight
}

func (r *roster) find(group string) int {
	return slices.IndexFunc(r.groups, func(g driver.Group) bool { return g.Name == group })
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
		m = &member{Instance: cluster.Instance{Weight: beat.Weight}, group: beat.Group}
		r.members[beat.ID] = m
		r.place(m)
	} else if m.group != beat.Group {
		r.count(m, -1)
		m.group = beat.Group
		m.groupOffset = r.count(m, 1)
	}
	m.Instance = cluster.Instance{ID: beat.ID, Weight: beat.Weight, LastSeen: time.Unix(0, now), Report: slices.Clone(beat.Report)}
	m.expires = now + int64(beat.TTL)
	r.checkAt = min(r.checkAt, m.expires)
	fleet := driver.Fleet{Size: len(r.members), Weight: r.weight, Offset: m.offset, Joined: !known}
	if r.find("") < 0 {
		fleet.Groups, fleet.GroupOffset = slices.Clone(r.groups), m.groupOffset
	}
	return fleet, nil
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
