package action

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/audit"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

var (
	errNoGuards   = errors.New("no live instance that takes actions has answered, so nothing was done")
	errNotInForce = errors.New("no such action is in force")
)

// StandIn starts a guard that has the fleet's rules and sees the fleet's counts, and
// returns the store on which it answers.
type StandIn func(context.Context) (_ cluster.ActionStore, stop func(), _ error)

// Desk is where an operator acts on the guards that follow one store. It keeps only
// the last list that it read, so there can be any number. It is safe for concurrent
// use. Make one with [NewDesk].
type Desk struct {
	store   cluster.ActionStore
	lists   *listStore
	standIn StandIn
}

// NewDesk returns a desk. It turns to the stand-in, unless that is nil, when no live
// guard understands a request.
func NewDesk(store cluster.ActionStore, standIn StandIn) *Desk {
	return &Desk{store, newListStore(store), standIn}
}

// Keep remembers the list, and puts it back if the store has lost it. Call it now and
// then, as guards may have no right to do so.
func (d *Desk) Keep(ctx context.Context) {
	_, _ = d.lists.read(ctx) // the next call tries again
}

// State is the list, and what each live guard says of it.
type State struct {
	*List
	Guards map[string]Status
}

// State reads the store.
func (d *Desk) State(ctx context.Context) (State, error) {
	list, err := d.lists.read(ctx)
	if err != nil {
		return State{}, err
	}
	guards, err := receive[Status](ctx, d.store, statusMailbox)
	return State{list, guards}, err
}

// Problems lists the guards that do not apply an action.
func (s State) Problems(id string) []Problem {
	problems := []Problem{}
	for _, instance := range slices.Sorted(maps.Keys(s.Guards)) {
		if problem := s.Guards[instance].Problem(id); problem != "" {
			problems = append(problems, Problem{instance, problem})
		}
	}
	return problems
}

// Outcome is the result of a look-up or of a change. It is plain data.
type Outcome struct {
	// Record is what was added to the history, and Action what is now in force.
	Record   Record    `json:"record,omitzero"`
	Action   Action    `json:"action,omitzero"`
	Findings []Finding `json:"findings,omitzero"`
	// InForce is the actions on the keys that a look-up found.
	InForce []Action `json:"in_force,omitempty"`
	// Done counts the guards that did it, and Problems is what others could not do.
	Done     int       `json:"done"`
	Problems []Problem `json:"problems"`
}

// Look reads a key under one rule, or under every rule that has such keys.
func (d *Desk) Look(ctx context.Context, s Subject) (Outcome, error) {
	if s.Rule == "" && !s.keyed() {
		return Outcome{}, Mistake("a look-up needs a rule or a key")
	}
	if err := s.validate(); err != nil {
		return Outcome{}, err
	}
	list, err := d.lists.read(ctx)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := d.find(ctx, Request{Verb: VerbLook, Subject: s})
	outcome.InForce = slices.DeleteFunc(list.InForce(time.Now()), func(a Action) bool {
		return !slices.ContainsFunc(outcome.Findings, func(f Finding) bool { return f.Rule == a.Rule && (f.Key.ID == a.Key.ID || a.Kind == Shadow) })
	})
	return outcome, err
}

// find returns an error unless a guard understands the request.
func (d *Desk) find(ctx context.Context, r Request) (Outcome, error) {
	live, err := ask(ctx, d.store, r)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Findings: live.findings(), Done: live.done(), Problems: live.problems()}
	if live.understood() {
		return outcome, nil
	}
	spare, err := d.askStandIn(ctx, r)
	if err != nil {
		return Outcome{}, err
	}
	if spare.understood() {
		// The stand-in has served no call, so only the fleet's counts mean anything.
		outcome.Findings = slices.DeleteFunc(spare.findings(), func(f Finding) bool {
			return r.Verb != VerbCheck && (len(f.Usage) == 0 || f.Usage[0].Local)
		})
		if r.Verb != VerbCheck && len(outcome.Findings) == 0 {
			return Outcome{}, errNoGuards
		}
		return outcome, nil
	}
	both := answers{from: map[string]Answer{}}
	maps.Copy(both.from, spare.from)
	maps.Copy(both.from, live.from)
	if mistake := both.mistake(); mistake != nil && len(live.silent) == 0 {
		return Outcome{}, mistake
	}
	return Outcome{}, errors.Join(both.mistake(), errNoGuards)
}

func (d *Desk) askStandIn(ctx context.Context, r Request) (answers, error) {
	if d.standIn == nil {
		return answers{}, nil
	}
	store, stop, err := d.standIn(ctx)
	if err != nil {
		return answers{}, err
	}
	defer stop()
	return ask(ctx, store, r)
}

// Take carries out an order, and returns once the guards have applied it. A [Mistake]
// changes nothing.
func (d *Desk) Take(ctx context.Context, by audit.Signature, o Order) (Outcome, error) {
	if err := o.Validate(); err != nil {
		return Outcome{}, err
	}
	a := Action{ID: newID(), Kind: o.Kind, Rule: o.Rule, Resource: o.Resource, Limit: o.Limit, Signature: by}
	if o.Kind == Reset {
		return d.reset(ctx, a, o.Subject)
	}
	if o.Kind == Auto {
		outcome, err := d.undo(ctx, by, a.replaces)
		if !errors.Is(err, errNotInForce) {
			return outcome, err
		}
	}
	checked, err := d.find(ctx, Request{Verb: VerbCheck, Subject: o.Subject, Kind: o.Kind, Limit: o.Limit})
	if err != nil {
		return Outcome{}, err
	}
	if o.Kind == Auto {
		return Outcome{Record: Record{Text: "The breaker on " + o.Resource + " is not forced"}, Problems: []Problem{}}, nil
	}
	if len(checked.Findings) > 0 {
		a.Key = checked.Findings[0].Key
	}
	a.Taken = time.Now()
	if lasts, ok := rule.ParseDuration(o.For); ok {
		a.Until = a.Taken.Add(lasts)
	}
	return d.add(ctx, a)
}

func (d *Desk) add(ctx context.Context, a Action) (Outcome, error) {
	record, err := d.lists.change(ctx, a.Signature, func(l *List) (Record, error) {
		var was *Action
		if i := slices.IndexFunc(l.Actions, a.replaces); i >= 0 {
			was = new(l.Actions[i])
			l.Actions = slices.Delete(l.Actions, i, i+1)
		}
		if len(l.Actions) >= MaxInForce {
			return Record{}, Mistakef("%d actions are in force, which is the most: undo some, or move them into rules", MaxInForce)
		}
		l.Actions = append(l.Actions, a)
		return Record{Text: a.String(), Changes: compare(was, &a)}, nil
	})
	if err != nil {
		return Outcome{}, err
	}
	return d.spread(ctx, record, a)
}

// Undo ends an action, and returns once the guards have dropped it.
func (d *Desk) Undo(ctx context.Context, by audit.Signature, id string) (Outcome, error) {
	var ids []string
	outcome, err := d.undo(ctx, by, func(a Action) bool {
		ids = append(ids, a.ID)
		return a.ID == id
	})
	if errors.Is(err, errNotInForce) {
		return Outcome{}, Mistakef("no action in force has the ID %.40q%s", id, words.Suggest(id, ids))
	}
	return outcome, err
}

func (d *Desk) undo(ctx context.Context, by audit.Signature, wanted func(Action) bool) (Outcome, error) {
	record, err := d.lists.change(ctx, by, func(l *List) (Record, error) {
		i := slices.IndexFunc(l.Actions, wanted)
		if i < 0 {
			return Record{}, errNotInForce
		}
		was := l.Actions[i]
		l.Actions = slices.Delete(l.Actions, i, i+1)
		return Record{Text: "Undo: " + was.String(), Changes: compare(&was, nil)}, nil
	})
	if err != nil {
		return Outcome{}, err
	}
	return d.spread(ctx, record, Action{})
}

// spread has the guards read a change that is saved, and reports on the action, if any.
func (d *Desk) spread(ctx context.Context, record Record, a Action) (Outcome, error) {
	got, err := ask(ctx, d.store, Request{Verb: VerbSync})
	if err != nil {
		return Outcome{}, fmt.Errorf("the change is saved, but the instances have not confirmed it: %w", err)
	}
	state := State{Guards: map[string]Status{}}
	for id, answer := range got.from {
		state.Guards[id] = answer.Status
	}
	problems := state.Problems(a.ID)
	return Outcome{Record: record, Action: a, Done: len(got.from) - len(problems), Problems: append(problems, got.problems()...)}, nil
}
