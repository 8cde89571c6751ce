// Package breaker stops calls to something that is failing, and lets a few
// through from time to time to learn when it has recovered.
//
// A [Rule] does so for the resources of a guard, and a [Breaker] on its own.
package breaker

import (
	"time"

	"github.com/weir-go/weir/internal/circuit"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/stats"
	"github.com/weir-go/weir/rule"
)

// Breaker enforces one [Rule] in one process. Its window slides in tenths, so an
// outcome counts for between nine and ten tenths of it. While it is closed, a
// call that succeeds takes no lock.
//
// It starts no goroutine, is safe for concurrent use, and takes under 3 KB. Under a
// SlowRatio it takes up to 64 bytes more for each call that runs at one time. Make
// one with [New].
type Breaker struct {
	clock   clock.Clock
	circuit *circuit.Breaker
}

// Option configures a [Breaker].
type Option func(*config)

type config struct{ onChange func(from, to State) }

// WithChangeFunc has notify called for each transition, in order. It runs under
// the breaker's lock, so it must neither block nor use the breaker.
func WithChangeFunc(notify func(from, to State)) Option {
	return func(c *config) { c.onChange = notify }
}

// New returns a closed breaker. It ignores the rule's Scope. The error for an
// invalid rule is a [rule.Faults].
func New(r Rule, opts ...Option) (*Breaker, error) {
	if err := r.validateAlone(); err != nil {
		return nil, err
	}
	var cfg config
	for _, opt := range opts {
		opt(&cfg)
	}
	b := &Breaker{clock: clock.New()}
	b.circuit = circuit.New(circuit.Rule(r), b.clock.Now(), cfg.onChange)
	return b, nil
}

func (r Rule) validateAlone() error {
	var f field.Faults
	f.NoConditions(r.Scope)
	r.Scope = rule.Scope{Name: string(rule.KindBreaker), Resource: "*"}
	return append(f, r.Validate()...).Of(rule.KindBreaker, r.Name).Err()
}

// OpenError is a breaker's refusal of a call. It is plain data.
type OpenError struct {
	// RetryAfter is the time until a probe may run, or 0 when the breaker is
	// forced open or throttling.
	RetryAfter time.Duration
	// Throttled says that an adaptive breaker dropped the call.
	Throttled bool
}

// Error says when to try again.
func (e *OpenError) Error() string {
	switch {
	case e.Throttled:
		return "breaker: throttling"
	case e.RetryAfter == 0:
		return "breaker: forced open"
	}
	return "breaker: open, retry after " + e.RetryAfter.String()
}

// Ticket stands for one admitted call. The zero value stands for none. It is not
// safe for concurrent use.
type Ticket struct {
	breaker *Breaker
	ticket  circuit.Ticket
	start   int64
}

// Admit returns a ticket for a call that may go ahead, or else an [*OpenError].
func (b *Breaker) Admit() (Ticket, error) {
	now := b.clock.Now()
	ticket, retryAfter := b.circuit.Allow(now, rule.Normal)
	if !ticket.OK() {
		return Ticket{}, &OpenError{RetryAfter: time.Duration(retryAfter), Throttled: retryAfter == 0 && b.Status().State == Throttling}
	}
	b.circuit.Start(&ticket, stats.Stripe(now), now)
	return Ticket{b, ticket, now}, nil
}

// Done reports how the call ended, and empties the ticket. A copy of the ticket
// must not report again.
func (t *Ticket) Done(outcome rule.Outcome) {
	if b := t.breaker; b != nil {
		now, stripe := b.clock.Now(), stats.Stripe(t.start)
		b.circuit.Done(&t.ticket, &stripe, min(outcome, rule.Ignored), now, now-t.start)
		*t = Ticket{}
	}
}

// Force holds the breaker in [ForcedOpen] or [ForcedClosed]. Any other state
// releases it, closed and with an empty window.
func (b *Breaker) Force(state State) { b.circuit.Force(state, b.clock.Now()) }

// Status describes the breaker. An open one whose time is up reads half-open.
func (b *Breaker) Status() Status { return Status(b.circuit.Status(b.clock.Now())) }

// Update changes the rule, and keeps the state and the counts. It refuses what
// [New] does. A new OpenFor applies from the next time that the breaker opens.
func (b *Breaker) Update(r Rule) error {
	if err := r.validateAlone(); err != nil {
		return err
	}
	b.circuit.Update(circuit.Rule(r), b.clock.Now())
	return nil
}
