package weir

import "github.com/weir-go/weir/internal/check"

// Pause marks the start of a wait that is not the resource's doing, such as one for
// a client to send its upload. A breaker's SlowRatio leaves out the time until
// [Entry.Resume], or one slow client could open the breaker for all. Pauses may
// overlap. The call's latency in statistics, and its timeout, are not changed.
func (e Entry) Pause() {
	if !e.borrow() {
		return
	}
	defer e.giveBack()
	c := e.call
	c.Pauses++
	if c.Pauses == 1 {
		c.eachBreaker((*check.Breaker).Pause)
	}
}

// Resume ends one [Entry.Pause].
func (e Entry) Resume() {
	if !e.borrow() {
		return
	}
	defer e.giveBack()
	c := e.call
	if c.Pauses == 0 {
		return
	}
	c.Pauses--
	if c.Pauses == 0 {
		c.eachBreaker((*check.Breaker).Resume)
	}
}

func (c *call) eachBreaker(do func(*check.Breaker, *check.Call, *check.Ticket)) {
	for i := range c.plan.checks {
		if b, ok := c.plan.checks[i].check.(*check.Breaker); ok && c.tickets[i].Held {
			do(b, &c.Call, &c.tickets[i])
		}
	}
}
