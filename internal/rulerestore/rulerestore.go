// Package rulerestore keeps a fleet's rules from going back when their store
// loses data: it restarts empty or from an old snapshot, or fails over to a
// replica that lags.
//
// Each follower and server remembers the newest revision that it has seen. When
// the store has none, or one that was saved earlier, it saves its own again. The
// copy keeps the original's time, so when several restore different revisions,
// the latest edit ends on top. An edit or a rollback is saved later than all
// before it, so it is never undone.
package rulerestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster"
)

// retryEvery spaces the uploads of a process that may not write to its store.
const retryEvery = 2 * time.Second

// ErrLost marks a failure to restore.
var ErrLost = errors.New("the store has lost its rules")

// Keeper is a [cluster.RuleStore] that restores lost rules before anyone can find
// them missing. While it cannot, its methods fail. It holds one revision, and is
// safe for concurrent use. Make one with [New].
type Keeper struct {
	cluster.RuleStore
	restored func(lost cluster.Version)
	// confirmed is the version of newest, once that was read from the store.
	confirmed atomic.Pointer[cluster.Version]

	turn    chan struct{} // a lock on the rest, for which a wait can be cancelled
	newest  cluster.Revision
	refused refusal
}

// refusal is a restore that failed while the store had some version.
type refusal struct {
	version cluster.Version
	until   time.Time
	err     error
}

// New returns a keeper, which calls restored each time it has put rules back.
func New(store cluster.RuleStore, restored func(lost cluster.Version)) *Keeper {
	k := &Keeper{RuleStore: store, restored: restored, turn: make(chan struct{}, 1)}
	k.confirmed.Store(new(cluster.Version))
	return k
}

// RulesVersion implements [cluster.RuleStore].
func (k *Keeper) RulesVersion(ctx context.Context) (cluster.Version, error) {
	version, err := k.RuleStore.RulesVersion(ctx)
	confirmed := k.confirmed.Load()
	if err != nil || confirmed != nil && *confirmed == version {
		return version, err
	}
	current, err := k.current(ctx)
	return current.Version, err
}

// Rules implements [cluster.RuleStore].
func (k *Keeper) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	current, err := k.current(ctx)
	if err != nil {
		return cluster.Revision{}, err
	}
	if number != 0 {
		return k.RuleStore.Rules(ctx, number)
	}
	if current.Version == (cluster.Version{}) {
		return cluster.Revision{}, cluster.ErrNoRules
	}
	current.Data = slices.Clone(current.Data)
	return current, nil
}

// PutRules implements [cluster.RuleStore]. An edit of rules that had gone back
// meets the restored ones, and is a conflict.
func (k *Keeper) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	if err := k.lock(ctx); err != nil {
		return cluster.Version{}, err
	}
	defer k.unlock()
	if err := k.reconcile(ctx); err != nil {
		return cluster.Version{}, err
	}
	version, err := k.RuleStore.PutRules(ctx, edit)
	if err != nil {
		return cluster.Version{}, err
	}
	// Until the edit is read back, its time is the earliest that it can have.
	k.newest = cluster.Revision{Version: version, Saved: k.newest.Saved.Add(time.Microsecond), Data: slices.Clone(edit.Data)}
	k.confirmed.Store(nil)
	_ = k.reconcile(ctx) // the edit is saved, and the next call reads it again
	return version, nil
}

func (k *Keeper) lock(ctx context.Context) error {
	select {
	case k.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *Keeper) unlock() { <-k.turn }

func (k *Keeper) current(ctx context.Context) (cluster.Revision, error) {
	if err := k.lock(ctx); err != nil {
		return cluster.Revision{}, err
	}
	defer k.unlock()
	if err := k.reconcile(ctx); err != nil {
		return cluster.Revision{}, err
	}
	return k.newest, nil
}

// reconcile makes newest and the store's current revision the same one.
func (k *Keeper) reconcile(ctx context.Context) error {
	for ctx.Err() == nil {
		version, err := k.RuleStore.RulesVersion(ctx)
		confirmed := k.confirmed.Load()
		switch {
		case err != nil:
			return err
		case confirmed != nil && *confirmed == version:
			return nil
		case version == k.refused.version && time.Now().Before(k.refused.until):
			return k.refused.err
		}
		stored, err := k.RuleStore.Rules(ctx, 0)
		if err != nil && !errors.Is(err, cluster.ErrNoRules) {
			return err
		}
		behind, err := k.isBehind(ctx, stored)
		if err != nil {
			return err
		}
		if !behind {
			k.newest = stored
			k.confirmed.Store(&stored.Version)
			return nil
		}
		if err := k.restore(ctx, stored.Version); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// isBehind reports whether the store, with this current revision, has lost newest.
func (k *Keeper) isBehind(ctx context.Context, stored cluster.Revision) (bool, error) {
	if stored.Version == (cluster.Version{}) {
		return k.newest.Version != stored.Version, nil
	}
	if !stored.Saved.Before(k.newest.Saved) {
		return false, nil
	}
	// In a store that lets times go back, a later edit can seem earlier.
	history, err := k.RulesHistory(ctx)
	return !slices.ContainsFunc(history, func(r cluster.Revision) bool { return r.Version == k.newest.Version }), err
}

// restore returns nil too when someone else saved first.
func (k *Keeper) restore(ctx context.Context, base cluster.Version) error {
	lost := k.newest
	note := fmt.Sprintf("Restore revision %d, which the store lost", lost.Version.Number)
	version, err := k.RuleStore.PutRules(ctx, cluster.Edit{Base: base, Author: lost.Author, Note: note, Data: lost.Data, Saved: lost.Saved})
	if errors.Is(err, cluster.ErrConflict) {
		return nil
	}
	if err != nil {
		err = fmt.Errorf("%w, and revision %d cannot be put back: %w", ErrLost, lost.Version.Number, err)
		k.refused = refusal{base, time.Now().Add(retryEvery), err}
		return err
	}
	k.newest.Version = version
	k.confirmed.Store(nil)
	k.restored(lost.Version)
	return nil
}
