package check

import (
	"context"

	"github.com/weir-go/weir/internal/circuit"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/internal/stats"
	"github.com/weir-go/weir/rule"
)

// Call is what a check sees of one call. It is part of a pooled record, so a check
// must not keep a pointer to it.
type Call struct {
	Resource string
	// Now is the last reading of the clock before the call ran, and Start the time
	// of its admission. End is 0 until ReadEnd.
	Now, Start, End int64
	// Timeout is the shortest that a timeout rule has set, or 0.
	Timeout int64
	Stripe  stats.Stripe
	// Sampled is false for a call that is too brief to be worth timing.
	Sampled bool
	// LongLived marks a stream, whose length says nothing about load.
	LongLived bool
	// ShedChecked says that priority mattered, so the calls under this one must be
	// able to find it.
	ShedChecked bool
	// Pauses counts the waits under way that are not the resource's doing. Under a
	// SlowRatio, pausedAt is when the first began, and paused the length of earlier ones.
	Pauses           int32
	pausedAt, paused int64

	Clock   *clock.Clock
	Request Request
}

// Request is the part of a call that takes work to read. Only Admit may use it.
type Request interface {
	Context() context.Context
	Cost() int
	Priority() rule.Priority
	// Param returns a param's value from the call or its context, or "".
	Param(name string) string
	// Values returns a param's values if it has several, and otherwise nil.
	Values(name string) []string
	// ParentAdmitted reports whether the call is made under one in flight that a rule
	// of this kind admitted, or that this rule excepts.
	ParentAdmitted() bool
}

// Begin readies the record for the next call.
func (c *Call) Begin(sampled bool) {
	c.End, c.Timeout, c.Sampled, c.LongLived, c.ShedChecked = 0, 0, sampled, false, false
	c.Pauses, c.pausedAt, c.paused = 0, 0, 0
}

// ReadEnd sets End. It reads the clock only the first time.
func (c *Call) ReadEnd() {
	if c.End == 0 {
		c.End = c.Clock.Now()
	}
}

// Latency returns the call's length, or 0 for a stream and before ReadEnd.
func (c *Call) Latency() int64 {
	if c.End == 0 || c.LongLived {
		return 0
	}
	return c.End - c.Start
}

// Ticket is what one check keeps for one call. It is pooled, so that a call
// allocates nothing, and has a field for each kind that needs one.
type Ticket struct {
	// Held asks for Done or Cancel. The guard clears it before either.
	Held bool

	breaker circuit.Ticket
	gate    shed.Ticket
	done    func(rule.Outcome)
}
