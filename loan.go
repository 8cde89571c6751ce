package weir

import "fmt"

// loan is a call's own copy of a plan in which some states depend on the call: those
// of a resource past the cap, and the breaker of a request's path. It is pooled with
// the call's record.
type loan struct {
	plan   plan
	steps  []step
	states []*state
}

// borrowStates returns p with this call's states, which it holds until returnStates.
func (c *call) borrowStates(p *plan, r *routed) *plan {
	if c.loan == nil {
		c.loan = new(loan)
	}
	own, borrowing := &c.loan.plan, p.steps
	if !p.borrowsLimits {
		borrowing = p.checks
	}
	steps := append(c.loan.steps[:0], borrowing...)
	*own, c.loan.steps = *p, steps
	for i := range steps {
		s := &steps[i]
		if !s.borrows || s.def.Disabled {
			continue
		}
		key := c.Resource
		if s.keying == byPath {
			key = r.prefix + r.method + " " + r.path
		}
		state := s.def.live.states.borrow(stateKey(key), c.Now, true)
		if state == nil {
			c.guard.warnOfFullTable(s.def)
			continue
		}
		s.use(state)
		c.loan.states = append(c.loan.states, state)
	}
	own.checks = steps[:len(p.checks)]
	if p.borrowsLimits {
		own.limits = steps[len(p.checks):][:len(p.limits)]
	}
	own.fast = own.findFastPath()
	return own
}

func (c *call) returnStates() {
	for _, s := range c.loan.states {
		s.release()
	}
	clear(c.loan.states)
	c.loan.states = c.loan.states[:0]
}

func (g *Guard) warnOfFullTable(d *definition) {
	if !g.warnings.Wants(warnStateCap, d.id) {
		return
	}
	w := Warning{
		Code: warnStateCap, Rule: d.id,
		Problem: fmt.Sprintf("the limit on %q has calls in flight for %d resources past the cap, so new ones share one allowance", d.Resource, maxSpares),
		Fix:     "use one resource, and a Hotspot rule on a param that tells the callers apart",
	}
	if d.limit == nil {
		w.Problem = fmt.Sprintf("the breaker on %q has failures on %d paths or resources past the cap, so new ones have no breaker", d.Resource, maxSpares)
		w.Fix = `give each route a breaker of its own, as on "/users/{id}"`
	}
	g.Warn(w)
}
