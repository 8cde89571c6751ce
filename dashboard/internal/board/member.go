package board

import (
	"slices"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/report"
)

const (
	// A guard may repeat a costly report for five seconds.
	lateAfter = 8 * time.Second
	goneFor   = time.Minute
)

// member is one instance. Its rates come from the times in its own reports, and
// hold until the next, so neither clock skew nor the phase of a poll shows.
type member struct {
	id      string
	weight  int
	problem string
	report  report.Report
	reports int
	// heard and left are by the board's clock.
	heard, left time.Time

	traffic  map[string]traffic
	refusals map[binding]refusalRate
	total    Rates
	cpu      float32
}

type binding struct{ resource, rule string }

type refusalRate struct{ refused, shadowed float32 }

func (m *member) current(now time.Time) bool { return m.left.IsZero() && now.Sub(m.heard) < lateAfter }

// hear takes a report, and returns the events that are new in it.
func (m *member) hear(now time.Time, is report.Report) (changes, refusals []weir.Event) {
	was := m.report
	if is.Time.Equal(was.Time) {
		return nil, nil
	}
	m.report, m.reports, m.heard = is, m.reports+1, now
	m.traffic, m.refusals, m.total, m.cpu = map[string]traffic{}, map[binding]refusalRate{}, Rates{}, 0
	if elapsed := is.Time.Sub(was.Time); is.Started.Equal(was.Started) && elapsed >= time.Millisecond {
		m.measure(was, elapsed.Seconds())
	}
	return after(is.Changes, was.Changes), after(is.Refusals, was.Refusals)
}

func (m *member) measure(was report.Report, seconds float64) {
	is := m.report
	if is.Cores > 0 {
		m.cpu = float32(max(0, min(1, (is.CPUTime-was.CPUTime).Seconds()/seconds/is.Cores)))
	}
	var total traffic
	for _, r := range is.Resources {
		last := was.Resource(r.Name)
		if last.Name == "" && was.Omitted > 0 {
			continue // its counts may be from long ago
		}
		if t := between(last, r, seconds); !t.idle() {
			m.traffic[r.Name] = t
			total.add(traffic{Rates: t.Rates}, 1)
		}
		for i, rule := range r.Rules {
			counted := decisions(last.Rules, i, rule.Rule)
			rate := refusalRate{perSecond(rule.Refused, counted.Refused, seconds), perSecond(rule.Shadowed, counted.Shadowed, seconds)}
			if rate != (refusalRate{}) {
				m.refusals[binding{r.Name, rule.Rule}] = rate
			}
		}
	}
	m.total = total.Rates
}

// decisions finds a rule, which is at the same index unless the rules changed.
func decisions(rules []weir.ResourceRule, i int, name string) weir.Decisions {
	if i >= len(rules) || rules[i].Rule != name {
		if i = slices.IndexFunc(rules, func(r weir.ResourceRule) bool { return r.Rule == name }); i < 0 {
			return weir.Decisions{}
		}
	}
	return rules[i].Decisions
}

// after returns the events that follow the last of those already seen.
func after(events, seen []weir.Event) []weir.Event {
	if len(seen) == 0 {
		return events
	}
	last := seen[len(seen)-1].Time
	for len(events) > 0 && !events[0].Time.After(last) {
		events = events[1:]
	}
	return events
}
