package weir

import (
	"context"
	"slices"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/clientaddr"
)

// askChecks takes the call through its checks, of whatever kind. If one refuses,
// the caller must cancel those before it.
func (c *call) askChecks(opts []CallOption) error {
	checks := c.plan.checks
	if len(checks) == 0 {
		return nil
	}
	c.opts = append(c.opts[:0], opts...)
	if len(checks) > len(c.tickets) {
		c.tickets = make([]check.Ticket, len(checks))
	}
	asked := false
	defer func() {
		if !asked { // a user's check panicked
			c.cancelChecks()
		}
	}()
	err := c.askEach()
	asked = true
	return err
}

func (c *call) askEach() error {
	for i := range c.plan.checks {
		if err := c.ask(&c.plan.checks[i], &c.tickets[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) ask(s *step, t *check.Ticket) error {
	c.asking = s.def
	switch v := s.check.Admit(&c.Call, t); {
	case v.Refuse == "":
	case s.shadow:
		c.shadow(s, v.Value)
	default:
		return c.refuseCheck(s, v)
	}
	return nil
}

// refuseCheck gives the longest wait of all the checks of the refusing kind.
func (c *call) refuseCheck(s *step, v check.Verdict) error {
	for i := range c.plan.checks {
		if other := &c.plan.checks[i]; other != s && !other.shadow && other.def.reason == s.def.reason {
			v.RetryAfter = max(v.RetryAfter, other.check.RefusesFor(c.Now))
		}
	}
	refusal := BlockError{Never: v.Refuse == ClassDenied}
	if !refusal.Never {
		refusal.RetryAfter = v.RetryAfter
	}
	if v.Refuse != s.def.reason.Class() {
		refusal.class = v.Refuse
	}
	return c.refuse(s, v.Value, refusal)
}

// cancelStaleChecks gives back what a call must not hold while it waits, such as a
// breaker's probe. recheck asks those checks again.
func (c *call) cancelStaleChecks() {
	for i := range c.plan.checks {
		if c.plan.checks[i].def.kind.GoesStale {
			c.cancelCheck(i)
		}
	}
}

func (c *call) recheck() error {
	for i := range c.plan.checks {
		s := &c.plan.checks[i]
		if !s.def.kind.GoesStale {
			continue
		}
		c.asking = s.def
		// A shadow rule has counted the call already.
		if v := s.check.Admit(&c.Call, &c.tickets[i]); v.Refuse != "" && !s.shadow {
			return c.refuseCheck(s, v)
		}
	}
	return nil
}

// startBreakers comes last, so that the time that admission took is not the call's.
func (c *call) startBreakers() {
	for i := range c.plan.checks {
		if b, ok := c.plan.checks[i].check.(*check.Breaker); ok && c.tickets[i].Held {
			b.Start(&c.Call, &c.tickets[i])
		}
	}
}

// cancelChecks tells the checks that admitted the call that it will not run.
func (c *call) cancelChecks() {
	// A call can be refused before its record has grown to the plan.
	for i := range min(len(c.plan.checks), len(c.tickets)) {
		c.cancelCheck(i)
	}
}

func (c *call) cancelCheck(i int) {
	if t := &c.tickets[i]; t.Held {
		t.Held = false
		c.plan.checks[i].check.Cancel(&c.Call, t)
	}
}

func (c *call) tellChecks(outcome Outcome) {
	for i := range c.plan.checks {
		if t := &c.tickets[i]; t.Held {
			t.Held = false
			c.plan.checks[i].check.Done(&c.Call, t, outcome)
		}
	}
}

// request is a call as a [check.Request].
type request call

func (r *request) Context() context.Context { return r.ctx }
func (r *request) Cost() int                { return int(r.cost) }

func (r *request) Param(name string) string {
	if name == clientaddr.UnverifiedParam {
		return ownParam(r.opts, name) // it goes with the address that the call has
	}
	return resolveParam(r.ctx, r.opts, r.nameOf(name), r.isRequest).first()
}

func (r *request) Values(name string) []string { return findValues(r.opts, r.nameOf(name)) }

// nameOf returns the name under which the rule that is being asked finds a param.
func (r *request) nameOf(param string) string {
	if own := r.asking.ownParam(param); r.plan.hasOwnParams && findOption(r.opts, own).name != "" {
		return own
	}
	return param
}

func (r *request) Priority() Priority {
	if r.priority.set {
		return r.priority.value
	}
	return carriedPriority(r.ctx)
}

func (r *request) ParentAdmitted() bool {
	d := r.asking
	sameKind := func(s step) bool { return s.def.reason == d.reason && (!s.shadow || d.Shadow) }
	for c := carrierOf(r.ctx); c != nil; c = carrierOf(c.Context) {
		if parent := (Entry{call: c.call, generation: c.generation}); parent.borrow() {
			admitted, resource := slices.ContainsFunc(parent.call.plan.checks, sameKind), parent.call.Resource
			parent.giveBack()
			if admitted || r.guard.rules.Load().excepts(d, resource) {
				return true
			}
		}
	}
	return false
}
