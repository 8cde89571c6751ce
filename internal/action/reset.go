package action

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

// The list keeps so many resets for so long, for the guards that missed them.
const (
	maxResets = 200
	resetKept = 24 * time.Hour
)

func (d *Desk) reset(ctx context.Context, a Action, s Subject) (Outcome, error) {
	outcome, err := d.find(ctx, Request{Verb: VerbReset, Subject: s, Reset: a.ID})
	if err != nil {
		return Outcome{}, err
	}
	i := slices.IndexFunc(outcome.Findings, func(f Finding) bool { return len(f.Usage) > 0 })
	if i < 0 && len(outcome.Problems) > 0 {
		return Outcome{}, fmt.Errorf("nothing was reset: %s: %s", outcome.Problems[0].Instance, outcome.Problems[0].Problem)
	}
	found := outcome.Findings[max(i, 0)]
	a.Key, a.Taken = found.Key, time.Now()
	a.Until = a.Taken.Add(resetKept)
	outcome.Record, err = d.lists.change(ctx, a.Signature, func(l *List) (Record, error) {
		l.Resets = append(l.Resets[max(0, len(l.Resets)+1-maxResets):], a)
		return Record{Text: a.String(), Changes: []FieldChange{{"used", strconv.Itoa(found.used()), "0"}}}, nil
	})
	if err != nil {
		return Outcome{}, fmt.Errorf("the key is reset, but the history does not say so: %w", err)
	}
	return outcome, nil
}

// resetLog tells which of a list's resets a guard has missed. It is not safe for
// concurrent use.
type resetLog struct {
	started time.Time
	served  map[string]time.Time // by the reset's ID
}

func newResetLog() resetLog { return resetLog{time.Now(), map[string]time.Time{}} }

func (l resetLog) add(id string) {
	// A reset enters the list after it is served, and by another clock.
	maps.DeleteFunc(l.served, func(_ string, at time.Time) bool { return time.Since(at) > 2*resetKept })
	l.served[id] = time.Now()
}

func (l resetLog) missed(resets []Action) []Action {
	return slices.DeleteFunc(inForce(resets, time.Now()), func(a Action) bool {
		_, served := l.served[a.ID]
		return served || a.Taken.Before(l.started)
	})
}
