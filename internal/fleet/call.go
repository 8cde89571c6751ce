package fleet

import (
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/keytable"
)

// Call is one call's business with one [Resource]. It may be used again once the
// call is over. It is not safe for concurrent use.
type Call struct {
	Resource *Resource
	Key      keytable.Key // it need not be hashed
	Cost     int64
	// MaxWait is how far ahead a rate may be charged. The caller does the waiting.
	MaxWait int64
	// Waiting says that the caller has queued, and tries again after a refusal. Under
	// Concurrency the call then keeps its place in the store until [Withdraw].
	Waiting bool
	// Arrived is when the call began, which is its place among those that wait for a slot.
	Arrived int64
	// Shadow says that the rule's refusal does not refuse the call.
	Shadow bool
	// Budget is one for all of a call's rules.
	Budget *Budget

	source       source
	held, waited bool
	deferred     bool // it is decided after the store has answered for the others
	wait         int64
	target       *target
	keyed        target // what target points to, under a hotspot rule
	usage        flow.Usage
	ticket       driver.Ticket
	// shareTicket is set when a store that forgets needed the share's consent.
	shareTicket driver.Ticket
	grant       *grant
	holder      string // its name in the store's wait queue, while it may be there

	// ban is the part of the call that is about its ban, and has the call as its banOf.
	ban, banOf *Call
	// The last take found the key banned, or found that it was not.
	banned, clearOfBan bool
	lifts              bool // its refund lifts any ban
}

// source is what decided a call.
type source uint8

const (
	undecided source = iota
	fromLimit        // the cost can never fit
	fromStore
	fromShare
	fromLease
	fromPolicy
)

// Clear forgets the last decision, which may be that of another call under another rule.
func (c *Call) Clear() {
	c.source, c.held, c.waited, c.wait, c.shareTicket.Span = undecided, false, false, 0, 0
	c.banned, c.clearOfBan, c.lifts = false, false, false
}

// MayWait reports whether a refusal may not be the last word on the call. It is then
// left to [Resource.Refused] to count it.
func (c *Call) MayWait() bool { return !c.Shadow && (c.Waiting || c.MaxWait > 0) }

// Held reports whether the call is charged, and has not been released or settled.
func (c *Call) Held() bool { return c.held }

// Wait returns how long a call that is held must wait before it goes ahead. For one
// that is not, it is how long until the limit has room: 0 if it has now, 1 if its
// slots are full, or [meter.Never].
func (c *Call) Wait() int64 { return c.wait }

// Unavailable reports whether the call was refused because the store is down, and
// not because a limit is used up.
func (c *Call) Unavailable() bool { return c.source == fromPolicy && c.wait > 0 }

// Waited reports whether deciding the call took a wait for the store.
func (c *Call) Waited() bool { return c.waited }

// refuses reports whether this rule has refused the whole call.
func (c *Call) refuses() bool { return c.source != undecided && !c.held && !c.Shadow }

func (c *Call) decide(by source, r *driver.Result) {
	c.source, c.held, c.wait, c.ticket, c.usage = by, r.OK, int64(r.Wait), r.Ticket, r.Usage
}

func (c *Call) op(verb driver.Verb) driver.Op {
	return driver.Op{Verb: verb, Key: c.target.key, Limit: c.target.limit}
}
