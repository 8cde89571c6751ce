package memstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/weir-go/weir/cluster"
)

func (s *Store) version() cluster.Version {
	if len(s.revisions) == 0 {
		return cluster.Version{}
	}
	return s.revisions[0].Version
}

// RulesVersion implements [cluster.RuleStore].
func (s *Store) RulesVersion(context.Context) (cluster.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version(), nil
}

// Rules implements [cluster.RuleStore].
func (s *Store) Rules(_ context.Context, number int64) (cluster.Revision, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.revisions {
		if number == 0 || r.Version.Number == number {
			r.Data = slices.Clone(r.Data)
			return r, nil
		}
	}
	return cluster.Revision{}, cluster.ErrNoRules
}

// PutRules implements [cluster.RuleStore].
func (s *Store) PutRules(_ context.Context, edit cluster.Edit) (cluster.Version, error) {
	if err := edit.Validate(); err != nil {
		return cluster.Version{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if edit.Base != s.version() {
		return cluster.Version{}, cluster.ErrConflict
	}
	next := cluster.Revision{
		Version: cluster.Version{Number: edit.Base.Number + 1, ID: rand.Text()},
		Saved:   cmp.Or(edit.Saved, time.Now()).Round(0), Author: edit.Author, Note: edit.Note, Data: slices.Clone(edit.Data),
	}
	if len(s.revisions) > 0 && next.Saved.Sub(s.revisions[0].Saved) < time.Microsecond {
		next.Saved = s.revisions[0].Saved.Add(time.Microsecond)
	}
	s.revisions = append([]cluster.Revision{next}, s.revisions[:min(len(s.revisions), cluster.MaxHistory-1)]...)
	return next.Version, nil
}

// RulesHistory implements [cluster.RuleStore].
func (s *Store) RulesHistory(context.Context) ([]cluster.Revision, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	history := slices.Clone(s.revisions)
	for i := range history {
		history[i].Data = nil
	}
	return history, nil
}
