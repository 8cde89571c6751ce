package check

// Pause stops the time that counts towards a slow call. It reads the clock only
// under a SlowRatio.
func (b *Breaker) Pause(c *Call, t *Ticket) {
	if !b.circuit.CountsSlowCalls() || c.LongLived {
		return
	}
	if c.pausedAt == 0 {
		c.pausedAt = c.Clock.Now()
	}
	b.circuit.Pause(&t.breaker)
}

// Resume times the call as if it had started later, by the length of its pauses.
func (b *Breaker) Resume(c *Call, t *Ticket) {
	if c.pausedAt != 0 {
		c.paused, c.pausedAt = c.paused+c.Clock.Now()-c.pausedAt, 0
	}
	if !c.LongLived {
		b.circuit.Resume(&t.breaker, c.Stripe, c.Start+c.paused)
	}
}

// unpausedLatency is [Call.Latency] without the pauses.
func (c *Call) unpausedLatency() int64 {
	latency := c.Latency() - c.paused
	if c.pausedAt != 0 {
		latency -= c.End - c.pausedAt
	}
	return max(0, latency)
}
