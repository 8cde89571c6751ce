package board

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir-go/weir"
)

// maxListed bounds each list of an [Overview] but the resources and instances.
const maxListed = 50

// Query picks what an [Overview] covers.
type Query struct {
	// Resource narrows all but the resources and instances. Empty means all.
	Resource string
	// Span is [Short] or [Long].
	Span time.Duration
	// Search, Sort, Offset and Limit pick the rows of resources.
	Search        string
	Sort          string
	Offset, Limit int
}

func (q Query) covers(resource string) bool { return q.Resource == "" || q.Resource == resource }

// Overview is one screen of the dashboard.
type Overview struct {
	Time int64 `json:"time"`
	// Outage is why the instances cannot be read, or empty.
	Outage string `json:"outage,omitempty"`
	// Unknown says so if no instance has heard of the resource that was asked for.
	Unknown string `json:"unknown,omitempty"`
	// Now is the mean of the last five seconds.
	Now    Point   `json:"now"`
	Points []Point `json:"points"`
	// Step is the time between points, and Kept how far back any go, in milliseconds.
	Step int64 `json:"step"`
	Kept int64 `json:"kept"`

	Resources   Resources    `json:"resources"`
	Actions     Actions      `json:"actions"`
	Troubled    Troubled     `json:"troubled"`
	Refusing    []Refusing   `json:"refusing"`
	Breakers    Breakers     `json:"breakers"`
	Shedding    []Shedding   `json:"shedding"`
	Bottlenecks []Bottleneck `json:"bottlenecks"`
	Keys        []Key        `json:"keys"`
	Instances   []Instance   `json:"instances"`
	Warnings    []Warning    `json:"warnings"`
	// Changes and Refusals are newest first.
	Changes  []Event `json:"changes"`
	Refusals []Event `json:"refusals"`
}

// Overview describes the last tick. The result shares nothing that can change.
func (b *Board) Overview(q Query) Overview {
	b.mu.RLock()
	defer b.mu.RUnlock()
	h := &b.total
	if q.Resource != "" {
		h = cmp.Or(b.resources[q.Resource], new(history))
	}
	o := Overview{
		Time: b.now.UnixMilli(), Outage: b.outage, Unknown: b.unknown(q), Troubled: b.troubled(q), Actions: b.actions(), Now: h.now,
		Points: h.over(q.Span).along(b.total.over(q.Span)),
		Step:   Tick.Milliseconds(), Kept: min(time.Duration(b.ticks)*Tick, Long).Milliseconds(),
		Resources: b.table(q), Refusing: b.refusing(q), Breakers: b.breakers(q), Shedding: b.shedding(q), Bottlenecks: b.bottlenecks(q), Keys: b.keys(q),
		Instances: b.instances(), Warnings: b.warnings(), Changes: latest(b.changes, q), Refusals: latest(b.refusals, q),
	}
	if o.Now.CPU = b.total.now.CPU; q.Span > Short {
		o.Step *= ticksPerStep
	}
	return o
}

func latest(events []Event, q Query) []Event {
	events = slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Resource != "" && !q.covers(e.Resource) })
	slices.Reverse(events)
	return top(events, func(a, b Event) int { return b.Time.Compare(a.Time) })
}

// top sorts a list and cuts it short. It is never nil, so JSON has an array.
func top[T any](list []T, order func(a, b T) int) []T {
	slices.SortStableFunc(list, order)
	return append([]T{}, list[:min(len(list), maxListed)]...)
}

// Rules returns each rule that an instance reports, with its counts summed.
func (b *Board) Rules() map[string]weir.RuleStats {
	b.mu.RLock()
	defer b.mu.RUnlock()
	rules := map[string]weir.RuleStats{}
	for m := range b.reporting {
		for _, r := range m.report.Rules {
			r.Add(rules[r.Name].Decisions)
			r.Bans += rules[r.Name].Bans
			rules[r.Name] = r
		}
	}
	return rules
}
