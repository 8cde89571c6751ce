// Package check is the seam for every kind of rule that admits a call and hears
// how it ended: access lists, adaptive rules, breakers and a program's own checks.
// The guard knows them only through the interfaces here. Flow and hotspot rules
// charge, wait and refund as one, so they go through package limit instead.
//
// A kind has three parts, which stand together in one file:
//
//   - a [Kind], listed in [KindOf], says how the guard treats it;
//   - an [Engine] is one version of one rule, compiled;
//   - a [Check] is that rule's state on one resource, and decides calls.
//
// A check that sets [Ticket.Held] in Admit gets exactly one Done or Cancel for that
// call. Times are nanoseconds on the guard's clock.
package check

import (
	"fmt"
	"time"

	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/mask"
	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/rule"
)

// Kind is what the guard must know of a kind of rule. It is plain data.
type Kind struct {
	Name rule.Kind
	// Reason is what its refusals carry.
	Reason rule.Reason
	// Start compiles a valid rule. previous is the engine of the rule's last version,
	// or nil. It is not closed, so the new engine takes over whatever it runs.
	Start func(r rule.Rule, previous Engine, env Env) Engine
	// GoesStale says that an answer holds only for the moment. A call that waits for
	// a limit is cancelled first, and admitted again afterwards.
	GoesStale bool
	// NeedsOwnState says that unknown routes, and resources past the guard's cap, must
	// not share a state.
	NeedsOwnState bool
	// Stateless says that one check serves every resource.
	Stateless bool
	// Order is the kind's place among the checks of a call. KindOf sets it.
	Order int
}

// KindOf returns the kind of a rule that is no limit.
func KindOf(r rule.Rule) Kind {
	// In the order in which a call meets them.
	kinds := []Kind{accessKind(), adaptiveKind(), breakerKind(), customKind(), timeoutKind(), retryKind()}
	for i, kind := range kinds {
		if kind.Name == r.Kind() {
			kind.Order = i
			return kind
		}
	}
	panic(fmt.Sprintf("check: KindOf does not list the kind %q", r.Kind()))
}

// Env is what a guard lends to an engine.
type Env struct {
	Clock *clock.Clock
	// CPUQuota is the cores that the program said it may use, or 0.
	CPUQuota float64
	// Mask hides the values that can be secrets, in reports.
	Mask mask.Policy
	// Publish reports a change of state, and fills in the rule. It never blocks.
	Publish func(observe.Event)
}

// Engine is one version of one rule, over all its resources. It is safe for
// concurrent use.
type Engine interface {
	// Bind returns the check for a resource. previous is what the resource had from
	// this or an earlier version, or nil. Return it to keep its state. The guard drops
	// a check without notice once it is idle.
	Bind(resource string, previous Check, now int64) Check
	// Report adds the rule's state to a snapshot.
	Report(to *observe.RuleStats)
	// Close ends the rule's goroutines. Calls that are under way may follow.
	Close()
}

// Check is one rule on one resource. It is safe for concurrent use. Embed [Base]
// for the methods that a kind has no use for.
type Check interface {
	// Admit decides a call. The guard sees to shadow mode, counts and events.
	Admit(c *Call, t *Ticket) Verdict
	// Done hears how a call ended.
	Done(c *Call, t *Ticket, outcome rule.Outcome)
	// Cancel hears that a call will not run after all, or not yet.
	Cancel(c *Call, t *Ticket)
	// LongLived hears that a call is a stream. It may give up the ticket.
	LongLived(c *Call, t *Ticket)
	// RefusesFor returns how long the check is sure to refuse every call, or 0.
	RefusesFor(now int64) time.Duration
	// Idle reports whether a new check would serve as well.
	Idle(now int64) bool
	// Report adds the check's state to a snapshot.
	Report(to *observe.ResourceRule, now int64)
}

// Verdict is a check's answer. The zero value admits the call.
type Verdict struct {
	// Refuse, unless it is empty, refuses the call with this class.
	Refuse     rule.Class
	RetryAfter time.Duration
	// Value is that of the rule's first param, for events. The guard masks it.
	Value string
}

// Base is the methods of a [Check] that keeps no state and holds no ticket.
type Base struct{}

// Done implements [Check].
func (Base) Done(*Call, *Ticket, rule.Outcome) {}

// Cancel implements [Check].
func (Base) Cancel(*Call, *Ticket) {}

// LongLived implements [Check].
func (Base) LongLived(*Call, *Ticket) {}

// RefusesFor implements [Check].
func (Base) RefusesFor(int64) time.Duration { return 0 }

// Idle implements [Check].
func (Base) Idle(int64) bool { return true }

// Report implements [Check].
func (Base) Report(*observe.ResourceRule, int64) {}

// Pass is a [Check] that admits every call.
type Pass struct{ Base }

// Admit implements [Check].
func (Pass) Admit(*Call, *Ticket) Verdict { return Verdict{} }

// idleEngine is the methods of an [Engine] that runs nothing, and has nothing to report.
type idleEngine struct{}

func (idleEngine) Report(*observe.RuleStats) {}
func (idleEngine) Close()                    {}

// stateless is an [Engine] whose one check serves every resource.
type stateless struct{ check Check }

func (s stateless) Bind(string, Check, int64) Check { return s.check }
func (stateless) Report(*observe.RuleStats)         {}
func (stateless) Close()                            {}
