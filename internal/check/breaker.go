package check

import (
	"time"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/internal/circuit"
	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/rule"
)

func breakerKind() Kind {
	// One failing resource must not open a breaker for others.
	return Kind{Name: rule.KindBreaker, Reason: rule.ReasonBreaker, Start: startBreaker, GoesStale: true, NeedsOwnState: true}
}

type breakerEngine struct {
	idleEngine
	rule    circuit.Rule
	publish func(observe.Event)
}

func startBreaker(r rule.Rule, _ Engine, env Env) Engine {
	return &breakerEngine{rule: circuit.Rule(*r.(*breaker.Rule)), publish: env.Publish}
}

func (e *breakerEngine) Bind(resource string, previous Check, now int64) Check {
	b, ok := previous.(*Breaker)
	if !ok {
		publish := e.publish
		return &Breaker{engine: e, circuit: circuit.New(e.rule, now, func(from, to breaker.State) {
			publish(observe.Event{Kind: observe.EventBreaker, Resource: resource, From: from, To: to})
		})}
	}
	if b.engine != e {
		b.engine = e
		b.circuit.Update(e.rule, now)
	}
	return b
}

// Breaker is a breaker rule on one resource.
type Breaker struct {
	circuit *circuit.Breaker
	engine  *breakerEngine // the version that it follows; only Bind uses it
}

// TryAdmit passes a closed breaker, for a call that starts at once. When it reports
// false, ask Admit.
func (b *Breaker) TryAdmit(c *Call, t *Ticket) bool {
	t.Held = b.circuit.TryAllow(&t.breaker, c.Now)
	if t.Held {
		b.Start(c, t)
	}
	return t.Held
}

// Admit implements [Check].
func (b *Breaker) Admit(c *Call, t *Ticket) Verdict {
	t.Held = b.circuit.TryAllow(&t.breaker, c.Now)
	if t.Held {
		return Verdict{}
	}
	ticket, retryAfter := b.circuit.Allow(c.Now, c.Request.Priority())
	if !ticket.OK() {
		return Verdict{Refuse: rule.ClassUnavailable, RetryAfter: time.Duration(retryAfter)}
	}
	t.breaker, t.Held = ticket, true
	return Verdict{}
}

// Start times a call that Admit has passed. The guard calls it once nothing else can
// hold the call up.
func (b *Breaker) Start(c *Call, t *Ticket) { b.circuit.Start(&t.breaker, c.Stripe, c.Now) }

// Done implements [Check].
func (b *Breaker) Done(c *Call, t *Ticket, outcome rule.Outcome) {
	if outcome != rule.Success || b.circuit.Timed(&t.breaker) {
		c.ReadEnd()
	}
	b.circuit.Done(&t.breaker, &c.Stripe, outcome, c.End, c.unpausedLatency())
}

// Cancel implements [Check].
func (b *Breaker) Cancel(c *Call, t *Ticket) {
	b.circuit.Done(&t.breaker, &c.Stripe, rule.Ignored, c.Now, 0)
}

// LongLived implements [Check].
func (b *Breaker) LongLived(c *Call, t *Ticket) { b.circuit.Lasting(&t.breaker, c.Now) }

// RefusesFor implements [Check].
func (b *Breaker) RefusesFor(now int64) time.Duration { return time.Duration(b.circuit.OpenFor(now)) }

// Idle implements [Check].
func (b *Breaker) Idle(now int64) bool {
	status := b.circuit.Status(now)
	return status.State == breaker.Closed && status.Failures+status.Slow == 0
}

// Report implements [Check].
func (b *Breaker) Report(to *observe.ResourceRule, now int64) {
	to.Breaker = new(breaker.Status(b.circuit.Status(now)))
}

// PushBack keeps the breaker open until a time, if it opens before then.
func (b *Breaker) PushBack(until int64) { b.circuit.PushBack(until) }

// Force holds the breaker in a state, or releases it.
func (b *Breaker) Force(state breaker.State, now int64) { b.circuit.Force(state, now) }
