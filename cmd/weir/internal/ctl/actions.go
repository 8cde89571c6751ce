package ctl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/words"
)

// Look prints what a key has used, and its recent refusals.
func (c Client) Look(ctx context.Context, s action.Subject) error {
	body, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return c.warn(show(ctx, c, call{method: http.MethodPost, path: "api/lookup", body: body}, writeFindings))
}

func writeFindings(t *table, o action.Outcome) {
	t.row("RULE", "KEY", "RESOURCE", "WHERE", "USED", "LIMIT", "PER", "REMAINING", "RESETS IN")
	for _, f := range o.Findings {
		for _, u := range f.Usage {
			remaining := strconv.Itoa(u.Remaining)
			if u.Banned > 0 {
				remaining += " (banned for " + span(time.Duration(u.Banned*float64(time.Second))) + ")"
			}
			t.row(f.Rule, f.Key.Shown, u.Resource, cmp.Or(u.Instance, "fleet"), strconv.Itoa(u.Used), strconv.Itoa(u.Limit), u.Per,
				remaining, span(time.Duration(u.Reset*float64(time.Second))))
		}
	}
	for _, f := range o.Findings {
		if f.Refused == 0 {
			continue
		}
		t.line("")
		t.line("Refused %s lately under %s:", words.Count(int(f.Refused), "time"), f.Rule)
		for _, r := range f.Refusals {
			calls := words.Count(int(r.Calls), "call")
			if r.Shadow {
				calls += " in shadow"
			}
			t.row("  "+when(r.Time), r.Resource, r.Instance, calls)
		}
	}
	for _, a := range o.InForce {
		t.line("")
		t.line("In force, as %s: %v", a.ID, a)
	}
}

// Take carries out an order.
func (c Client) Take(ctx context.Context, o action.Order) error {
	body, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return c.warn(show(ctx, c, call{method: http.MethodPost, path: "api/action", query: url.Values{"note": {c.Note}}, body: body}, writeOutcome))
}

// Undo ends an action.
func (c Client) Undo(ctx context.Context, id string) error {
	return c.warn(show(ctx, c, call{method: http.MethodDelete, path: "api/action", query: url.Values{"id": {id}, "note": {c.Note}}}, writeOutcome))
}

func writeOutcome(t *table, o action.Outcome) {
	t.line("%s", o.Record.Text)
	t.changes(o.Record.Changes)
	if o.Record.ID != "" {
		t.line("Done on %s.", words.Count(o.Done, "instance"))
	}
	if o.Action.ID != "" {
		t.line("To end it: weir ctl undo %s", o.Action.ID)
	}
}

func (c Client) warn(o action.Outcome, err error) error {
	for _, p := range o.Problems {
		fmt.Fprintln(c.Err, printable(fmt.Sprintf("warning: %s: %s", p.Instance, p.Problem)))
	}
	return err
}

type actionList struct {
	Actions []struct {
		action.Action
		Problems []action.Problem
	}
	History []action.Record
}

// Actions prints the actions in force.
func (c Client) Actions(ctx context.Context) error {
	_, err := show(ctx, c, get("api/actions", nil), func(t *table, list actionList) {
		t.row("ID", "ACTION", "ENDS IN", "BY", "NOTE")
		for _, a := range list.Actions {
			t.row(a.ID, a.String(), span(time.Until(a.Until)), a.Author, a.Note)
		}
		for _, a := range list.Actions {
			for _, p := range a.Problems {
				t.line("%s is not applied on %s: %s", a.ID, p.Instance, p.Problem)
			}
		}
	})
	return err
}
