// Package rulebook edits the rules in a store one at a time, for an editor who
// must not see the secrets in them.
package rulebook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/audit"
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
	Set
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
	page := &Page{Version: r.Version, Set: SetOf(r.Rules)}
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

// Saved is a change that was made.
type Saved struct {
	cluster.Version
	// Name is the rule's name after the change, which can derive another.
	Name    string `json:"name,omitempty"`
	Summary string `json:"summary"`
}

// verb is what an edit does, for the history and for its editor.
type verb struct{ present, past string }

var (
	add     = verb{"Add", "Added"}
	edit    = verb{"Edit", "Edited"}
	enable  = verb{"Enable", "Enabled"}
	disable = verb{"Disable", "Disabled"}
	remove  = verb{"Delete", "Deleted"}
	save    = verb{"Save", "Saved"}
)

// step is one edit of the rules. With an error, done says that they already hold it.
type step struct {
	entries []Entry
	verb    verb
	name    string
	done    bool
}

// Add saves a new rule.
func (b *Book) Add(ctx context.Context, by audit.Signature, form Form) (Saved, error) {
	return b.change(ctx, by, func(entries []Entry) (step, error) {
		added, err := b.accept(form, entries, nil)
		if err != nil {
			return b.alreadyIn(entries, form, add), err
		}
		return step{entries: append(entries, added), verb: add, name: added.ID}, nil
	})
}

// Replace saves an edit of a rule, unless the rule changed since the form was read.
func (b *Book) Replace(ctx context.Context, by audit.Signature, name string, form Form) (Saved, error) {
	return b.change(ctx, by, func(entries []Entry) (step, error) {
		i, err := find(entries, name, form.Tag)
		if err != nil {
			return b.alreadyIn(entries, form, save), err
		}
		was := entries[i]
		is, err := b.accept(form, slices.Concat(entries[:i], entries[i+1:]), b.Mask.secretsOf(was))
		if err != nil {
			return step{}, err
		}
		entries[i] = is
		return step{entries: entries, verb: verbOf(was, is), name: is.ID}, nil
	})
}

// Remove deletes a rule, unless it no longer has the tag.
func (b *Book) Remove(ctx context.Context, by audit.Signature, name, tag string) (Saved, error) {
	return b.change(ctx, by, func(entries []Entry) (step, error) {
		i, err := find(entries, name, tag)
		if err != nil {
			return step{verb: remove, name: name, done: errors.Is(err, ErrNoRule) && b.justRemoved(ctx, name, tag)}, err
		}
		return step{entries: slices.Delete(entries, i, i+1), verb: remove, name: name}, nil
	})
}

// justRemoved reports whether the revision before the current one had the rule.
func (b *Book) justRemoved(ctx context.Context, name, tag string) bool {
	page, err := b.Current(ctx)
	if err != nil || page.Version.Number == 0 {
		return false
	}
	before, _ := b.Revision(ctx, page.Version.Number-1) // one that cannot be read has no rules
	_, err = find(before.Entries, name, tag)
	return err == nil
}

// alreadyIn looks for a rule that is just as the form would make it.
func (b *Book) alreadyIn(entries []Entry, form Form, v verb) step {
	wanted, err := form.entry()
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == wanted.ID })
	if err != nil || i < 0 {
		return step{}
	}
	same := b.Mask.reveal(wanted, b.Mask.secretsOf(entries[i])) == nil && wanted.Tag() == entries[i].Tag()
	return step{verb: v, name: wanted.ID, done: same}
}

func verbOf(was, is Entry) verb {
	toggled := was.clone()
	toggled.rule.Common().Disabled = !was.Disabled
	switch {
	case toggled.Tag() != is.Tag():
		return edit
	case is.Disabled:
		return disable
	}
	return enable
}

func find(entries []Entry, name, tag string) (int, error) {
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == name })
	if i < 0 {
		return 0, NoRule(name, entries)
	}
	if entries[i].Tag() != tag {
		return 0, ErrChanged
	}
	return i, nil
}

// accept reads a form whose rule is to stand beside others.
func (b *Book) accept(form Form, others []Entry, secrets map[string]string) (Entry, error) {
	e, err := form.entry()
	if err != nil {
		return Entry{}, err
	}
	where := ""
	if owner := b.Owner(e.ID); owner != "" {
		where = fmt.Sprintf(", one of them in source %q", owner)
	} else if !slices.ContainsFunc(others, func(other Entry) bool { return other.ID == e.ID }) {
		return e, b.Mask.reveal(e, secrets)
	}
	problem := "is taken, so two rules would be called %.200q%s: type another"
	if e.Name == "" {
		problem = "is needed, or two rules would be called %.200q%s: type a name for this one"
	}
	return Entry{}, Faults{{"name", fmt.Sprintf(problem, e.ID, where)}}
}

// change runs an edit again for as long as other editors get in first.
func (b *Book) change(ctx context.Context, by audit.Signature, edit func([]Entry) (step, error)) (Saved, error) {
	for {
		page, err := b.Current(ctx)
		if err = errors.Join(err, page.Unreadable, ctx.Err()); err != nil {
			return Saved{}, err
		}
		s, err := edit(slices.Clone(page.Entries))
		saved := Saved{page.Version, s.name, s.verb.past + " " + s.name}
		if s.done {
			return Saved{}, AlreadySaved{saved, err}
		} else if err != nil {
			return Saved{}, err
		}
		rules := weir.Rules{Refusal: page.Refusal}
		for _, e := range s.entries {
			rules.Add(e.rule)
		}
		saved.Version, err = fleetrules.Write(ctx, by.Sign(b.Store), page.Version, audit.Summary(s.verb.present+" "+s.name), rules)
		if !errors.Is(err, cluster.ErrConflict) {
			return saved, faultsOf(err)
		}
	}
}
