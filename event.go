package weir

import (
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/meter/compile"
	"github.com/weir-go/weir/observe"
)

// Event is something that happened in a guard. Package observe describes the fields.
type Event = observe.Event

// EventKind says what an [Event] is about.
type EventKind = observe.EventKind

// The kinds of event.
const (
	EventRules    = observe.EventRules
	EventBreaker  = observe.EventBreaker
	EventOverload = observe.EventOverload
	EventStore    = observe.EventStore
	EventRefusal  = observe.EventRefusal
	EventAction   = observe.EventAction
)

// A rule's refusals are sampled for observers at this rate, and in this burst.
const (
	refusalEventsPerSecond = 20
	refusalEventsAtOnce    = 100
)

// Subscribe calls notify with each later event of the given kinds, or of all
// kinds if none is given, until cancel or [Guard.Close] is called.
//
// Each observer runs on a goroutine of its own, in order and outside every lock,
// so it may use the guard and cannot slow a call. Its panics are recovered. If
// it falls 65,536 events behind it misses the next ones, which [Snapshot] counts.
func (g *Guard) Subscribe(notify func(Event), kinds ...EventKind) (cancel func()) {
	return g.events.Subscribe(notify, kinds...)
}

// publishFor returns how a rule's engine reports a change of state. Shadow goes
// by the rule's current version, as its state outlasts an edit.
func (g *Guard) publishFor(rule string) func(Event) {
	return func(e Event) {
		d := g.rules.Load().byID[rule]
		e.Rule, e.Shadow = rule, d != nil && d.Shadow
		g.events.Publish(e)
	}
}

func (c *call) sampleRefusal(s *step, value string) {
	c.noteRefusal(s.def, value)
	if c.guard.events.WantsRefusals() {
		c.publishRefusal(s.def, value)
	}
}

func (c *call) publishRefusal(d *definition, value string) {
	samples := &d.live.samples
	if samples.Load() == nil {
		samples.CompareAndSwap(nil, compile.Meter(flow.Spec{Limit: refusalEventsPerSecond, Per: time.Second, Burst: new(refusalEventsAtOnce)}, c.Now).NewLimiter())
	}
	if samples.Load().Take(c.Now, 1, 0).OK() {
		c.guard.events.Publish(Event{
			Kind: EventRefusal, Resource: c.plan.node.name(), Rule: d.id,
			Reason: d.reason, Key: d.showKey(c.guard.mask, value, true), Shadow: d.Shadow,
		})
	}
}
