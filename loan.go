package weir

import "fmt"

// loan is a call's own copy of a plan in which some states depend on the call: those
// of a resource past the cap, and the breaker of a request's path. It is pooled with
// the call's record.
type loan struct {
	plan   plan
	states []*state
}

// borrowStates returns p with this call's states, which it holds until returnStates.
func (c *call) borrowStates(p *plan, r *routed) *plan {
	if c.loan == nil {
		c.loan = new(loan)
	}
	own := &c.loan.plan
	steps := append(own.steps[:0], p.steps...)
	*own = *p
	own.steps = steps
	for i := range steps {
		s := &steps[i]
		if !s.borrows || s.def.Disabled {
			continue
		}
		key := c.Resource
		if s.keying == byPath {
			key = r.prefix + r.request.Method + " " + r.request.wholePath()
		}
		state := s.def.live.states.borrow(stateKey(key), c.Now)
		if state == nil {
			c.guard.warnOfFullTable(s.def)
			continue
		}
		s.use(state)
		c.loan.states = append(c.loan.states, state)
	}
	own.divide()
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
		Problem: fmt.Sprintf("the limit on %q is in use for %d resources past the cap, so new ones share one allowance", d.Resource, maxSpareLimits),
		Fix:     "use one resource, and a Hotspot rule on a param that tells the callers apart",
	}
	if d.limit == nil {
		w.Problem = fmt.Sprintf("the breaker on %q has failures on %d paths or resources past the cap, so new ones have no breaker", d.Resource, maxSpareChecks)
		w.Fix = `give each route a breaker of its own, as on "/users/{id}"`
	}
	g.Warn(w)
}
