// Package fleetrules keeps one set of rules for a whole fleet in a store.
//
// Each instance calls [Follow]. Editors call [Update], or [Read] and then
// [Write], and two of them never overwrite each other. The store keeps the last
// [cluster.MaxHistory] revisions, which [cluster.RuleStore] lists and [Rollback]
// brings back. A revision is a rules file in JSON, with the format's version.
package fleetrules

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/rulefile"
)

// Revision is one state of the fleet's rules. It is plain data. The zero value
// is that of a store with no rules.
type Revision struct {
	Version cluster.Version
	Saved   time.Time
	Note    string
	Rules   weir.Rules
}

// Current is the number that stands for the newest revision.
const Current = 0

// Editors that conflict back off exponentially, with full jitter.
const (
	firstPause   = time.Millisecond
	longestPause = 100 * time.Millisecond
)

// Read returns the revision with a number, or the [Current] one. A store with no
// rules has the zero Revision as its current one; any other number that it lacks
// is [cluster.ErrNoRules].
//
// If the revision cannot be understood, the error is a [rulefile.Faults] and the
// Revision lacks only its Rules, so that it can still be replaced.
func Read(ctx context.Context, store cluster.RuleStore, number int64) (Revision, error) {
	stored, err := store.Rules(ctx, number)
	if number == Current && errors.Is(err, cluster.ErrNoRules) {
		return Revision{}, nil
	}
	if err != nil {
		return Revision{}, err
	}
	rules, err := rulefile.ParseNamed(fmt.Sprintf("revision %d", stored.Version.Number), stored.Data)
	return Revision{stored.Version, stored.Saved, stored.Note, rules}, err
}

// Write validates the rules and saves them in place of all the fleet's rules. It
// returns [cluster.ErrConflict] unless base is still the current version, and
// the faults of [weir.Collect] for invalid rules.
func Write(ctx context.Context, store cluster.RuleStore, base cluster.Version, note string, rules ...weir.Rule) (cluster.Version, error) {
	collected, err := weir.Collect(rules...)
	if err != nil {
		return cluster.Version{}, err
	}
	data, err := rulefile.JSON(collected)
	if err != nil {
		return cluster.Version{}, err
	}
	// Nothing is saved that the instances could not read, such as too many rules.
	if _, err := rulefile.Parse(data); err != nil {
		return cluster.Version{}, err
	}
	return store.PutRules(ctx, cluster.Edit{Base: base, Note: note, Data: data})
}

// Update changes the current rules. When another editor gets in between, it
// calls change again on that editor's rules, until the context ends. An error
// from change is returned, and nothing is saved.
func Update(ctx context.Context, store cluster.RuleStore, note string, change func(*weir.Rules) error) (cluster.Version, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		current, err := Read(ctx, store, Current)
		if err == nil {
			err = change(&current.Rules)
		}
		if err != nil {
			return cluster.Version{}, err
		}
		version, err := Write(ctx, store, current.Version, note, current.Rules)
		if !errors.Is(err, cluster.ErrConflict) {
			return version, err
		}
		select {
		case <-ctx.Done():
			return cluster.Version{}, errors.Join(err, ctx.Err())
		case <-time.After(rand.N(pause)):
		}
	}
}

// Rollback saves the rules of an earlier revision as a new one, so that it can
// itself be undone. Its base is that of [Write].
func Rollback(ctx context.Context, store cluster.RuleStore, base cluster.Version, number int64) (cluster.Version, error) {
	if number <= Current {
		return cluster.Version{}, cluster.ErrNoRules
	}
	old, err := Read(ctx, store, number)
	if err != nil {
		return cluster.Version{}, err
	}
	return Write(ctx, store, base, fmt.Sprintf("Roll back to revision %d", number), old.Rules)
}
