package weir

import (
	"context"
	"slices"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/pattern"
)

// askChecks takes the call through its checks, of whatever kind. If one refuses,
// the caller must cancel those before it.
func (c *call) askChecks(opts []CallOption, path *CallOption) error {
	checks := c.plan.checks
	onPath := path != nil && len(c.guard.rules.Load().onPath) > 0
	if len(checks) == 0 && !onPath {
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
	err := c.askEach(path, onPath)
	asked = true
	return err
}

func (c *call) askEach(path *CallOption, onPath bool) error {
	for i := range c.plan.checks {
		s := &c.plan.checks[i]
		if onPath && !s.def.kind.OnPath {
			onPath = false
			if err := c.askOnPath(path.name, path.value); err != nil {
				return err
			}
		}
		if path != nil && s.def.kind.OnPath && len(s.def.except) > 0 && s.def.exceptsRequest(path.name, path.value) {
			continue
		}
		if err := c.ask(s, &c.tickets[i]); err != nil {
			return err
		}
	}
	if onPath {
		return c.askOnPath(path.name, path.value)
	}
	return nil
}

// askOnPath asks the checks that match a request's path, and that its resource did
// not already bring.
func (c *call) askOnPath(method, path string) error {
	rs := c.guard.rules.Load()
	if !rs.pathMethods {
		method = ""
	}
	var buf, seenBuf [8]int
	seen := seenBuf[:0]
	for name := range pattern.RequestNames(method, path) {
		for _, i := range rs.onPathIndex.Match(buf[:], name) {
			s := &rs.onPath[i]
			if s.def.excepts(name) || slices.Contains(seen, i) || slices.Contains(c.plan.defs, s.def) {
				continue
			}
			seen = append(seen, i)
			if err := c.ask(s, nil); err != nil {
				return err
			}
			s.passed.Inc(&c.Stripe)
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

func (r *request) Context() context.Context    { return r.ctx }
func (r *request) Cost() int                   { return int(r.cost) }
func (r *request) Param(name string) string    { return paramOf(r.ctx, r.opts, name) }
func (r *request) Values(name string) []string { return findValues(r.opts, name) }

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
			if admitted || d.excepts(pattern.ParseName(resource)) {
				return true
			}
		}
	}
	return false
}
