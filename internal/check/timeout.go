package check

import (
	"sync/atomic"

	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/timeout"
)

func timeoutKind() Kind { return Kind{Name: rule.KindTimeout, Start: startTimeout} }

type timeoutEngine struct {
	idleEngine
	rule *timeout.Rule
}

func startTimeout(r rule.Rule, _ Engine, _ Env) Engine { return timeoutEngine{rule: r.(*timeout.Rule)} }

func (e timeoutEngine) Bind(_ string, previous Check, _ int64) Check {
	t := &Timeout{after: int64(e.rule.After), shadow: e.rule.Shadow, late: new(lateCalls)}
	if was, ok := previous.(*Timeout); ok {
		t.late = was.late
	}
	return t
}

// Timeout is a timeout rule on one resource. It refuses nothing: it sets
// [Call.Timeout], and counts the calls that outlast it.
type Timeout struct {
	Base
	after  int64
	shadow bool
	late   *lateCalls
}

type lateCalls struct{ ended, shadowed atomic.Uint64 }

// Admit implements [Check].
func (o *Timeout) Admit(c *Call, t *Ticket) Verdict {
	if !o.shadow && (c.Timeout == 0 || o.after < c.Timeout) {
		c.Timeout = o.after
	}
	t.Held = true
	return Verdict{}
}

// Done implements [Check].
func (o *Timeout) Done(c *Call, _ *Ticket, _ rule.Outcome) {
	c.ReadEnd()
	switch {
	case c.Latency() < o.after:
	case o.shadow:
		o.late.shadowed.Add(1)
	default:
		o.late.ended.Add(1)
	}
}

// Report implements [Check].
func (o *Timeout) Report(to *observe.ResourceRule, _ int64) {
	to.TimedOut += o.late.ended.Load()
	to.Shadowed += o.late.shadowed.Load()
}
