package ctl

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/weir-go/weir/internal/words"
)

const (
	topEvery     = time.Second
	topResources = 15
	topOthers    = 5
	clearScreen  = "\x1b[H\x1b[2J"
)

// overview is the part of the dashboard's overview that a terminal shows.
type overview struct {
	Title, Outage string
	Now           rates
	Resources     struct {
		Rows []struct {
			Name     string
			Now      rates
			InFlight int `json:"in_flight"`
		}
	}
	Refusing []struct {
		Rule              string
		Refused, Shadowed float64
	}
	Keys     []hotKey
	Breakers struct {
		Rows []struct {
			Resource, State string
			Refuses         bool
		}
	}
	Instances []struct{}
	Actions   struct {
		InForce int `json:"in_force"`
	}
}

type rates struct{ Passed, Flow, Hotspot, Breaker, Overload, Access, Other, Failed, P99 float64 }

func (r rates) refused() float64 {
	return r.Flow + r.Hotspot + r.Breaker + r.Overload + r.Access + r.Other
}

type hotKey struct {
	ID, Rule, Value string
	Calls, Refused  int
}

func readOverview() call {
	return get("api/overview", url.Values{"span": {"1m"}, "limit": {strconv.Itoa(topResources)}})
}

func figure(n float64) string { return strconv.FormatFloat(n, 'f', 1, 64) }

// Top prints the traffic each second until the context ends, or once. On a terminal each
// frame replaces the last.
func (c Client) Top(ctx context.Context, once, terminal bool) error {
	for first := true; ; first = false {
		_, err := show(ctx, c, readOverview(), func(t *table, o overview) {
			if terminal && !once {
				fmt.Fprint(c.Out, clearScreen)
			} else if !first {
				t.line("")
			}
			o.write(t)
		})
		switch {
		case once, first && err != nil:
			return err
		case err != nil && ctx.Err() == nil: // a server restarts, or a network flaps
			fmt.Fprintf(c.Err, "%s: %v\n", when(time.Now()), err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(topEvery):
		}
	}
}

func (o overview) write(t *table) {
	t.line("%s at %s: %s/s passed, %s/s refused, %s, %s in force", o.Title, time.Now().Format(time.TimeOnly),
		figure(o.Now.Passed), figure(o.Now.refused()), words.Count(len(o.Instances), "instance"), words.Count(o.Actions.InForce, "action"))
	if o.Outage != "" {
		t.line("The store is down, so these figures are old: %s", o.Outage)
	}
	for _, b := range o.Breakers.Rows {
		if b.Refuses {
			t.line("Breaker %s: %s", b.State, b.Resource)
		}
	}
	t.line("")
	t.row("RESOURCE", "PASSED/S", "REFUSED/S", "FAILED/S", "P99 MS", "IN FLIGHT")
	for _, r := range o.Resources.Rows {
		t.row(r.Name, figure(r.Now.Passed), figure(r.Now.refused()), figure(r.Now.Failed), figure(r.Now.P99), strconv.Itoa(r.InFlight))
	}
	if len(o.Refusing) > 0 {
		t.line("")
		t.row("REFUSING RULE", "REFUSED/S", "SHADOW/S")
	}
	for _, r := range o.Refusing[:min(len(o.Refusing), topOthers)] {
		t.row(r.Rule, figure(r.Refused), figure(r.Shadowed))
	}
	if len(o.Keys) > 0 {
		t.line("")
		t.row("HOT KEY", "CALLS", "REFUSED", "RULE")
	}
	for _, k := range o.Keys[:min(len(o.Keys), topOthers)] {
		t.row(k.Value, strconv.Itoa(k.Calls), strconv.Itoa(k.Refused), k.Rule)
	}
}

// Keys prints the hottest keys, each with the ID by which to act on it.
func (c Client) Keys(ctx context.Context) error {
	_, err := show(ctx, c, readOverview(), func(t *table, o overview) {
		t.row("KEY", "CALLS", "REFUSED", "RULE", "ID")
		for _, k := range o.Keys {
			t.row(k.Value, strconv.Itoa(k.Calls), strconv.Itoa(k.Refused), k.Rule, k.ID)
		}
	})
	return err
}
