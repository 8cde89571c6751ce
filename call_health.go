package weir

import (
	"context"

	"github.com/weir-go/weir/internal/circuit"
)

// checkHealth asks the adaptive rules and the breakers.
func (c *call) checkHealth(ctx context.Context) error {
	p := c.plan
	if len(p.gates) > 0 {
		if err := c.enterGates(ctx); err != nil {
			return err
		}
	}
	for i := range p.breakers {
		s := &p.breakers[i]
		if c.passBreaker(s.breaker) {
			continue
		}
		ticket, retryAfter := s.breaker.Allow(c.now)
		if !ticket.OK() {
			if !s.shadow {
				return c.refuse(s, "", c.longestOpen(i, retryAfter))
			}
			c.shadow(s, "")
		}
		c.tickets = append(c.tickets, ticket)
	}
	return nil
}

// passBreaker takes a ticket from a closed breaker.
func (c *call) passBreaker(b *circuit.Breaker) bool {
	ticket := b.TryAllow(c.now)
	if ticket.OK() {
		c.tickets = append(c.tickets, ticket)
	}
	return ticket.OK()
}

// longestOpen also counts the breakers after the one that refused.
func (c *call) longestOpen(refused int, retryAfter int64) int64 {
	for i := refused + 1; i < len(c.plan.breakers); i++ {
		if s := &c.plan.breakers[i]; !s.shadow {
			retryAfter = max(retryAfter, s.breaker.OpenFor(c.now))
		}
	}
	return retryAfter
}

// releaseHealth gives back the call's probes and adaptive slots, if it has any.
func (c *call) releaseHealth() {
	if len(c.gateHold) > 0 {
		c.cancelGates()
	}
	if len(c.tickets) > 0 {
		c.reportToBreakers(Ignored, c.now, 0)
	}
}

func (c *call) reportToBreakers(outcome Outcome, now, latency int64) {
	for i, ticket := range c.tickets {
		if ticket.OK() {
			c.plan.breakers[i].breaker.Done(ticket, &c.stripe, outcome, now, latency)
		}
	}
	c.tickets = c.tickets[:0]
}

func (c *call) breakersNeedTime() bool {
	for i, ticket := range c.tickets {
		if c.plan.breakers[i].breaker.Timed(ticket) {
			return true
		}
	}
	return false
}
