// Package rulebook edits the rules in a store one at a time, for an editor who
// must not see the secrets in them.
package rulebook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/rulefile"
)

// Book holds the last revision that it read. It is safe for concurrent use.
type Book struct {
	Store cluster.RuleStore
	Mask  Mask
	// Owner returns the other source that has a rule with this name, or "". A
	// guard refuses a whole revision that takes such a name.
	Owner func(name string) string

	last atomic.Pointer[Page]
}

// Page is one revision. It must not be changed.
type Page struct {
	Version cluster.Version
	Entries []Entry
	// Unreadable is why the revision's rules cannot be understood.
	Unreadable error
}

// Current returns the newest revision. It downloads each only once.
func (b *Book) Current(ctx context.Context) (*Page, error) {
	version, err := b.Store.RulesVersion(ctx)
	if err != nil || version == (cluster.Version{}) {
		return new(Page), err
	}
	if last := b.last.Load(); last != nil && last.Version == version {
		return last, nil
	}
	r, err := fleetrules.Read(ctx, b.Store, fleetrules.Current)
	page := &Page{Version: r.Version, Entries: Entries(r.Rules)}
	if errors.As(err, new(rulefile.Faults)) {
		page.Unreadable, err = unreadable(r.Version), nil
	}
	if err == nil && r.Version != (cluster.Version{}) {
		b.last.Store(page)
	}
	return page, err
}

// unreadable leaves out the faults, which quote the document and so its secrets.
func unreadable(v cluster.Version) error {
	return Faults{{Problem: fmt.Sprintf("revision %d is not a valid rules file: roll back to an earlier one", v.Number)}}
}

// Add saves a new rule.
func (b *Book) Add(ctx context.Context, form Form) (cluster.Version, error) {
	return b.change(ctx, func(entries []Entry) ([]Entry, string, error) {
		added, err := b.accept(form, nil)
		return append(entries, added), "Add " + added.ID, err
	})
}

// Replace saves an edit of a rule, unless the rule changed since the form was read.
func (b *Book) Replace(ctx context.Context, name string, form Form) (cluster.Version, error) {
	return b.change(ctx, func(entries []Entry) ([]Entry, string, error) {
		i, err := find(entries, name, form.Tag)
		if err != nil {
			return nil, "", err
		}
		was := entries[i]
		_, secrets := b.Mask.hide(was)
		if entries[i], err = b.accept(form, secrets); err != nil {
			return nil, "", err
		}
		return entries, verb(was, entries[i]) + " " + name, nil
	})
}

// Remove deletes a rule, unless it no longer has the tag.
func (b *Book) Remove(ctx context.Context, name, tag string) (cluster.Version, error) {
	return b.change(ctx, func(entries []Entry) ([]Entry, string, error) {
		i, err := find(entries, name, tag)
		if err != nil {
			return nil, "", err
		}
		return slices.Delete(entries, i, i+1), "Delete " + name, nil
	})
}

func verb(was, is Entry) string {
	toggled := was.clone()
	toggled.rule.Common().Disabled = !was.Disabled
	switch {
	case toggled.Tag() != is.Tag():
		return "Edit"
	case is.Disabled:
		return "Disable"
	}
	return "Enable"
}

func find(entries []Entry, name, tag string) (int, error) {
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == name })
	if i < 0 {
		return 0, ErrNoRule
	}
	if entries[i].Tag() != tag {
		return 0, ErrChanged
	}
	return i, nil
}

func (b *Book) accept(form Form, secrets map[string]string) (Entry, error) {
	e, err := form.entry()
	if err != nil {
		return Entry{}, err
	}
	if owner := b.Owner(e.ID); owner != "" {
		return Entry{}, Faults{{"name", fmt.Sprintf("is also used in source %q, want each rule to have its own: name this one", owner)}}
	}
	return e, b.Mask.reveal(e, secrets)
}

// change runs an edit again for as long as other editors get in first.
func (b *Book) change(ctx context.Context, edit func([]Entry) (next []Entry, note string, err error)) (cluster.Version, error) {
	for {
		page, err := b.Current(ctx)
		if err = errors.Join(err, page.Unreadable, ctx.Err()); err != nil {
			return cluster.Version{}, err
		}
		entries, note, err := edit(slices.Clone(page.Entries))
		if err != nil {
			return cluster.Version{}, err
		}
		rules := make([]weir.Rule, len(entries))
		for i, e := range entries {
			rules[i] = e.asSet()
		}
		note = strings.ToValidUTF8(note[:min(len(note), cluster.MaxNote)], "")
		if version, err := fleetrules.Write(ctx, b.Store, page.Version, note, rules...); !errors.Is(err, cluster.ErrConflict) {
			return version, faultsOf(err)
		}
	}
}
