package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/audit"
	"github.com/weir-go/weir/internal/rulerestore"
)

const (
	format = 1
	// MaxInForce bounds the actions in force.
	MaxInForce = 1000
	maxHistory = 200
)

// List is the document in the store. It must not be changed once it is read.
type List struct {
	Format int `json:"format"`
	// Actions may hold some that have expired since it was saved.
	Actions []Action `json:"actions"`
	// Resets is the latest resets, oldest first, for the guards that missed them.
	Resets []Action `json:"resets,omitempty"`
	// History is the last 200 records, newest first.
	History []Record `json:"history"`

	version cluster.Version
}

// Record is one thing that an operator did. It is plain data.
type Record struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	audit.Signature
	Text    string        `json:"text"`
	Changes []FieldChange `json:"changes"`
}

// InForce returns a copy of the actions that have not expired.
func (l *List) InForce(now time.Time) []Action { return inForce(l.Actions, now) }

func inForce(actions []Action, now time.Time) []Action {
	return slices.DeleteFunc(slices.Clone(actions), func(a Action) bool { return !a.InForce(now) })
}

// listStore reads each version of the list once, and puts it back if the store loses it.
type listStore struct {
	store cluster.RuleStore
	last  atomic.Pointer[List]
}

func newListStore(store cluster.ActionStore) *listStore {
	return &listStore{store: rulerestore.New(store.Actions(), func(cluster.Version) {})}
}

func (s *listStore) read(ctx context.Context) (*List, error) {
	version, err := s.store.RulesVersion(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the actions: %w", err)
	}
	if last := s.last.Load(); last != nil && last.version == version {
		return last, nil
	}
	list := &List{Format: format}
	if version != (cluster.Version{}) {
		revision, err := s.store.Rules(ctx, 0)
		if err == nil {
			list.version, err = revision.Version, json.Unmarshal(revision.Data, list)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the actions: %w", err)
		}
	}
	if list.Format != format {
		return nil, fmt.Errorf("the actions have format %d, want %d: this release of Weir reads no other", list.Format, format)
	}
	s.last.Store(list)
	return list, nil
}

// change saves what edit makes of a copy of the list, with its record. It runs edit
// again for as long as other operators get in first.
func (s *listStore) change(ctx context.Context, by audit.Signature, edit func(*List) (Record, error)) (Record, error) {
	for {
		was, err := s.read(ctx)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return Record{}, err
		}
		now := time.Now()
		next := List{Format: format, Actions: was.InForce(now), Resets: inForce(was.Resets, now)}
		record, err := edit(&next)
		if err != nil {
			return Record{}, err
		}
		record.ID, record.Time, record.Signature = newID(), now, by
		next.History = append([]Record{record}, was.History[:min(len(was.History), maxHistory-1)]...)
		data, err := json.Marshal(next)
		if err == nil {
			_, err = by.Sign(s.store).PutRules(ctx, cluster.Edit{Base: was.version, Note: audit.Summary(record.Text), Data: data})
		}
		if !errors.Is(err, cluster.ErrConflict) {
			return record, err
		}
	}
}
