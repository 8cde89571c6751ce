// Package board turns the reports of guards into what the dashboard shows:
// rates, ten minutes of history, and the state of a whole fleet.
package board

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/report"
)

const (
	// maxCharted bounds the resources that have a history. The rest still count
	// in the totals.
	maxCharted = 20_000
	maxEvents  = 200
	// rejoin is how long a store that is back may be empty without its fleet
	// counting as gone.
	rejoin = 3 * time.Second

	// EventInstance is an instance that joined, when Active, or left.
	EventInstance weir.EventKind = "instance"
)

// Event is an event and where it happened.
type Event struct {
	weir.Event
	Instance string `json:"instance,omitempty"`
}

// Board holds each instance's last report, and 12 KB for each resource that was
// called in the last ten minutes. The zero value is ready, and it is safe for
// concurrent use.
type Board struct {
	mu                sync.RWMutex
	started           bool
	ticks             int
	now, failed       time.Time
	outage            string
	members           []*member // by ID
	total             history
	resources         map[string]*history
	changes, refusals []Event
	// refusers holds each member's refusals by rule, at each of the last ticks.
	refusers [ticksPerStep][]map[binding]refusalRate
}

// Update takes the live instances, once a [Tick].
func (b *Board) Update(now time.Time, readings []Reading) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.now = now
	if len(readings) == 0 && now.Sub(b.failed) < rejoin {
		return
	}
	b.setOutage("")
	b.muster(readings)
	// A rate needs two reports, and a zero in its place would read as a dip.
	if b.started && (len(b.members) == 0 || slices.ContainsFunc(b.members, func(m *member) bool { return m.reports != 1 || !m.current(now) })) {
		b.record()
	}
	b.started = true
}

// Fail stands for an update when the instances cannot be read. It leaves a gap
// in the history.
func (b *Board) Fail(now time.Time, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.now, b.failed = now, now
	b.setOutage(err.Error())
}

func (b *Board) setOutage(cause string) {
	if down := cause != ""; down != (b.outage != "") {
		b.changes = remember(b.changes, "", weir.Event{Kind: weir.EventStore, Time: b.now, Active: down, Error: cause})
	}
	b.outage = cause
}

func (b *Board) muster(readings []Reading) {
	absent := make(map[string]*member, len(b.members))
	for _, m := range b.members {
		absent[m.id] = m
	}
	b.members = make([]*member, 0, len(readings))
	for _, r := range readings {
		m := absent[r.ID]
		if b.started && (m == nil || !m.left.IsZero()) {
			b.changes = remember(b.changes, r.ID, weir.Event{Kind: EventInstance, Time: b.now, Active: true})
		}
		if m == nil {
			m = &member{id: r.ID}
		}
		delete(absent, r.ID)
		b.members = append(b.members, m)
		if r.Waiting {
			m.heard = b.now
		}
		if m.weight, m.problem, m.left = r.Weight, r.Problem, (time.Time{}); r.Problem == "" {
			changes, refusals := m.hear(b.now, r.Report)
			b.changes, b.refusals = remember(b.changes, m.id, changes...), remember(b.refusals, m.id, refusals...)
		}
	}
	for _, m := range absent {
		if m.left.IsZero() {
			m.left = b.now
			b.changes = remember(b.changes, m.id, weir.Event{Kind: EventInstance, Time: b.now})
		}
		if b.now.Sub(m.left) < goneFor {
			b.members = append(b.members, m)
		}
	}
	slices.SortFunc(b.members, func(a, b *member) int { return strings.Compare(a.id, b.id) })
}

func remember(list []Event, instance string, events ...weir.Event) []Event {
	for _, e := range events {
		list = report.Keep(list, Event{e, instance}, maxEvents, func(e Event) string { return e.Resource })
	}
	return list
}

// reporting yields the members whose last report still describes them.
func (b *Board) reporting(yield func(*member) bool) {
	for _, m := range b.members {
		if m.current(b.now) && !yield(m) {
			return
		}
	}
}

func (b *Board) record() {
	var (
		byName   = map[string]traffic{}
		total    traffic
		cpu      float32
		refusers []map[binding]refusalRate
	)
	for m := range b.reporting {
		cpu, refusers = max(cpu, m.cpu), append(refusers, m.refusals)
		for name, t := range m.traffic {
			sum := byName[name]
			sum.add(t, 1)
			byName[name] = sum
		}
	}
	if b.resources == nil {
		b.resources = map[string]*history{}
	}
	for name, t := range byName {
		total.add(t, 1)
		if b.resources[name] == nil && len(b.resources) < maxCharted {
			b.resources[name] = new(history)
		}
	}
	b.total.record(b.ticks, b.now, total, cpu, true)
	maps.DeleteFunc(b.resources, func(name string, h *history) bool {
		return !h.record(b.ticks, b.now, byName[name], cpu, false)
	})
	b.refusers[b.ticks%ticksPerStep] = refusers
	b.ticks++
}
