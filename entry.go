package weir

import (
	"runtime"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/rule"
)

// Outcome is what a finished call says about the health of its resource. The
// zero value is Success.
type Outcome = rule.Outcome

// The outcomes. An Ignored call counts for a breaker as if it had not happened,
// unless it ran for long enough to be slow.
const (
	Success = rule.Success
	Failure = rule.Failure
	Ignored = rule.Ignored
)

// Entry is one admitted call. It is a small value that may be copied, and is
// safe for concurrent use. Once the call has ended, and on the zero value, its
// methods do nothing.
type Entry struct {
	call       *call
	generation uint64
	refusal    *BlockError
	traits
}

// traits is what an [Entry] knows of its call without borrowing the record.
type traits struct {
	priority optionalPriority
	has      attemptRules
}

// attemptRules is the set of rules of a plan that act after admission.
type attemptRules uint8

const (
	hasTimeout attemptRules = 1 << iota
	hasRetry
	hasHedge
	hasStatuses
)

// How far claim moves a record's generation.
const (
	toBorrow = 1
	toEnd    = 2
)

// claim moves the record on from the entry's generation. It reports false if the
// call has ended.
func (e Entry) claim(by uint64) bool {
	return e.call != nil && (e.call.generation.CompareAndSwap(e.generation, e.generation+by) || e.claimSlowly(by))
}

func (e Entry) claimSlowly(by uint64) bool {
	for e.inFlight() {
		if e.call.generation.CompareAndSwap(e.generation, e.generation+by) {
			return true
		}
		runtime.Gosched()
	}
	return false
}

func (e Entry) inFlight() bool {
	return e.call != nil && e.call.generation.Load()&^toBorrow == e.generation
}
func (e Entry) borrow() bool { return e.claim(toBorrow) }
func (e Entry) giveBack()    { e.call.generation.Store(e.generation) }

// Exit ends the call. A nil pointer, or a pointer to nil, is success. It takes a
// pointer so that
//
//	defer entry.Exit(&err)
//
// sees the final value of a named result. Deferred in just that way, it also
// counts a panic as a failure and lets it go on. [Do] cannot be got wrong.
func (e Entry) Exit(err *error) {
	if !e.claim(toEnd) {
		return
	}
	if p := recover(); p != nil {
		e.call.finish(Failure)
		panic(p)
	}
	if err == nil || *err == nil {
		e.call.finish(Success)
		return
	}
	e.call.finishWith(*err)
}

// finishWith ends the call even if the user's classifier panics.
func (c *call) finishWith(err error) {
	outcome := Failure
	defer func() { c.finish(outcome) }()
	if marks := marksOf(err); marks.retryAfter > 0 {
		c.pushBack(marks.class(), marks.retryAfter)
	}
	outcome = c.guard.Classify(c.Resource, err)
}

// End ends the call with an outcome, for a caller that has no error to classify.
func (e Entry) End(outcome Outcome) {
	if e.claim(toEnd) {
		e.call.finish(min(outcome, Ignored))
	}
}

// Settle corrects the call's cost once it is known, before the call ends. Less
// than was charged is refunded, unless it has recovered anyway or its window has
// closed. More is a debt that later calls wait out. Only the first Settle
// counts, and a negative cost is ignored. PerCall and concurrency rules are
// left as they are.
func (e Entry) Settle(actual int) {
	if actual < 0 || !e.borrow() {
		return
	}
	defer e.giveBack()
	c := e.call
	if c.settled {
		return
	}
	c.settleCharges(int64(min(actual, flow.MaxLimit)))
}

// LongLived marks the call as a stream, whose length says nothing about load.
// It gives up its adaptive slot, and its latency is not counted. As a breaker's
// probe it succeeds by staying open for a second. It keeps its concurrency slots
// until it ends.
func (e Entry) LongLived() {
	if !e.borrow() {
		return
	}
	defer e.giveBack()
	if c := e.call; !c.LongLived {
		c.LongLived, c.Now = true, c.guard.clock.Now()
		for i := range c.plan.checks {
			if t := &c.tickets[i]; t.Held {
				c.plan.checks[i].check.LongLived(&c.Call, t)
			}
		}
	}
}
