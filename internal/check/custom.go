package check

import (
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

func customKind() Kind {
	start := func(r rule.Rule, _ Engine, _ Env) Engine { return stateless{&customCheck{rule: r.(*Custom)}} }
	return Kind{Name: rule.KindCheck, Reason: rule.ReasonCheck, Start: start, Stateless: true}
}

// Custom is a check of the program's own, as a [rule.Rule].
type Custom struct {
	rule.Scope
	Reads []string
	// Decide also returns what to call when an admitted call ends, or nil.
	Decide func(*Call) (Verdict, func(rule.Outcome))
}

// Kind implements [rule.Rule].
func (*Custom) Kind() rule.Kind { return rule.KindCheck }

// ID implements [rule.Rule].
func (r *Custom) ID() string { return field.ID(r.Scope, rule.KindCheck) }

// Params implements [rule.Rule].
func (r *Custom) Params() []string { return r.Reads }

// Describe implements [rule.Rule].
func (*Custom) Describe() string { return "ask a check in the program's code" }

// Validate implements [rule.Rule].
func (r *Custom) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope)
	for _, name := range r.Reads {
		f.Param("params", name)
	}
	if r.Decide == nil {
		f.Add("decide", "is nil, want a function")
	}
	return f.Of(rule.KindCheck, r.ID())
}

type customCheck struct {
	Base
	rule *Custom
}

func (u *customCheck) Admit(c *Call, t *Ticket) Verdict {
	v, done := u.rule.Decide(c)
	c.Now = c.Clock.Now() // it may have taken a while
	switch {
	case v.Refuse == "":
		t.done, t.Held = done, done != nil
	case len(u.rule.Reads) > 0:
		v.Value = c.Request.Param(u.rule.Reads[0])
	}
	return v
}

func (*customCheck) Done(_ *Call, t *Ticket, outcome rule.Outcome) {
	done := t.done
	t.done = nil
	done(outcome)
}

func (u *customCheck) Cancel(c *Call, t *Ticket) { u.Done(c, t, rule.Ignored) }
