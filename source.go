package weir

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/deepcopy"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/rule"
)

// CodeSource names the source of the rules given to [WithRules] and
// [Guard.SetRules].
const CodeSource = "code"

// ErrClosed is returned for a change to a guard that has been closed.
var ErrClosed = errors.New("weir: guard is closed")

// Source is one origin of a guard's rules, such as a file or a store. Each
// replaces only its own. It is safe for concurrent use. Get one from
// [Guard.Source].
type Source struct {
	guard *Guard
	name  string
}

type sourceState struct {
	SourceStatus
	rules Rules
	defs  []*definition
}

// WithValidator holds each valid rule, from any source, to a condition of your own. A
// fault refuses the whole change, as an invalid rule does. The function must not change
// the rule, or use the guard.
func WithValidator(validate func(source string, r rule.Rule) rule.Faults) Option {
	return func(c *config) error {
		if validate == nil {
			return errors.New("weir: WithValidator is nil, want a function")
		}
		c.validators = append(c.validators, validate)
		return nil
	}
}

// Source returns the source with this name. It has no rules at first.
func (g *Guard) Source(name string) Source { return Source{g, name} }

// SetRules replaces the rules given in code, as [Source.Set] does.
func (g *Guard) SetRules(rules ...Rule) error { return g.Source(CodeSource).Set("", rules...) }

// Set replaces the source's rules, all at once or not at all. The version is a
// label for [Snapshot] and events, and may be empty.
//
// A rule whose name stays keeps what was used, and an open breaker stays open.
// It starts afresh only if it comes to count something else: another param,
// concurrency in place of a rate, or a change of Shared or Cluster.
func (s Source) Set(version string, rules ...Rule) error {
	collected, err := Collect(rules...)
	if err == nil {
		status := SourceStatus{Name: s.name, Version: version, Rules: collected.Len(), Changed: time.Now()}
		err = s.guard.install(sourceState{status, collected, define(s.name, collected.All())})
	}
	if err != nil {
		s.Fail(err)
	}
	return err
}

// Fail records that the source could not be read, for [Snapshot] and observers.
// Its rules stay as they are.
func (s Source) Fail(err error) {
	g := s.guard
	g.change.Lock()
	defer g.change.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	state := g.sources[s.name]
	if state.Error != err.Error() {
		state.Name, state.Error = s.name, err.Error()
		g.sources[s.name] = state
		g.events.Publish(Event{Kind: EventRules, Source: s.name, Version: state.Version, Error: state.Error})
	}
}

// Rules returns a copy of the source's rules.
func (s Source) Rules() Rules {
	s.guard.mu.Lock()
	rules := s.guard.sources[s.name].rules
	s.guard.mu.Unlock()
	deepcopy.Detach(&rules)
	return rules
}

func (g *Guard) install(next sourceState) error {
	g.change.Lock()
	defer g.change.Unlock()
	if g.closed {
		return ErrClosed
	}
	old := g.rules.Load()
	faults := g.storeFaults(next.defs)
	for _, d := range next.defs {
		for _, validate := range g.validators {
			faults = append(faults, validate(next.Name, d.plain)...)
		}
		if was := old.byID[d.id]; was != nil && was.source != next.Name {
			problem := fmt.Sprintf("is also used in source %q, want each rule to have its own", was.source)
			faults = append(faults, rule.Fault{Kind: d.plain.Kind(), Rule: d.id, Field: "name", Problem: problem})
		}
	}
	if len(faults) > 0 {
		return faults
	}
	next.defs = g.amend(next.defs)
	g.replace(next)
	g.events.Publish(Event{Kind: EventRules, Source: next.Name, Version: next.Version})
	g.reviewActions(g.onCall.inForce)
	return nil
}

// replace puts a source's valid rules in force. It needs g.change.
func (g *Guard) replace(next sourceState) {
	old := g.rules.Load()
	// Raised limits apply after the switch and the rest before it, so that no
	// call meets a mix that is looser than both sets.
	var before, after []*definition
	for i, d := range next.defs {
		switch was := old.byID[d.id]; {
		case was == nil || !d.continues(was):
			g.start(d)
		case d == was, reflect.DeepEqual(d.plain, was.plain) && reflect.DeepEqual(d.amendment, was.amendment):
			next.defs[i] = was
		case reflect.DeepEqual(d.plain, was.plain):
			d.live, d.engine = was.live, was.engine
		case d.limit == nil:
			d.live, d.engine = was.live, g.startEngine(d, was.engine)
		case d.limit.Limit > was.limit.Limit:
			d.live, after = was.live, append(after, d)
		default:
			d.live, before = was.live, append(before, d)
		}
	}
	for _, d := range before {
		g.updateLimit(d)
	}
	for _, d := range next.defs {
		if !d.Disabled && !d.Shadow {
			d.live.lifted.Store(false)
		}
	}
	rs := g.switchTo(next)
	g.withdrawWarnings(old, rs)
	g.lint(next.defs)
	for _, d := range after {
		g.updateLimit(d)
	}
	for _, was := range old.defs {
		d := rs.byID[was.id]
		gone := d == nil || d.live != was.live
		was.live.lifted.Store(gone || d.Disabled || d.Shadow)
		if gone {
			was.stop()
		}
	}
	g.limits.Room.WakeAll()
}

func (g *Guard) switchTo(next sourceState) *ruleSet {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.clock.Now()
	g.sources[next.Name] = next
	var defs []*definition
	for _, name := range slices.Sorted(maps.Keys(g.sources)) {
		defs = append(defs, g.sources[name].defs...)
	}
	for _, d := range next.defs {
		d.live.states.follow(d, now)
	}
	rs := newRuleSet(defs, g.rules.Load().version+1)
	rs.response = g.publishResponses()
	g.rules.Store(rs)
	for _, n := range g.nodes {
		g.rebind(n, rs, now)
	}
	g.overflow.unbindStale(rs, now)
	g.trim(now)
	return rs
}

// continues reports whether d counts the same thing as old, which has its name.
func (d *definition) continues(old *definition) bool {
	if d.plain.Kind() != old.plain.Kind() || !d.form.Equal(old.form) {
		return false
	}
	if d.limit != nil && d.param == "" && d.limit.Cluster == "" && (d.limit.LimitFrom == "") != (old.limit.LimitFrom == "") {
		return false // the two keep their states in different ways
	}
	return d.limit == nil ||
		d.holdsSlot() == old.holdsSlot() && d.limit.Shared == old.limit.Shared && d.limit.Cluster == old.limit.Cluster
}

// start gives a definition fresh state.
func (g *Guard) start(d *definition) {
	d.live = &liveRule{bindings: map[*node]*binding{}, states: stateTable{clock: &g.clock}}
	switch {
	case d.limit == nil:
		d.engine = g.startEngine(d, nil)
	case d.limit.Cluster != "" && g.store.store != nil: // without one, the rule is disabled
		d.live.limits = limit.NewCluster(g.fleet.node.Load(), d.limit)
	default:
		id := d.id // the state outlasts d
		d.live.limits = limit.NewLocal(d.limit, g.clock.Now(), func() { g.Warn(banCapWarning(id)) })
	}
}

func (g *Guard) startEngine(d *definition, previous check.Engine) check.Engine {
	return d.kind.Start(d.plain, previous, check.Env{Clock: &g.clock, CPUQuota: g.cpuQuota, Mask: g.mask, Publish: g.publishFor(d.id)})
}

// updateLimit brings the state that d inherited up to date with it.
func (g *Guard) updateLimit(d *definition) {
	d.live.limits.Update(d.limit, d.live.states.limiters, g.clock.Now())
}

// stop ends the goroutines of a rule. Calls in flight can still exit.
func (d *definition) stop() {
	if d.limit != nil {
		d.live.limits.Close()
	} else {
		d.engine.Close()
	}
}

// Version counts the changes to the guard's rules, from any source.
func (g *Guard) Version() uint64 { return g.rules.Load().version }
