package shed

const (
	// visitsHorizon is the span, in seconds, over which visits are counted.
	visitsHorizon = 0.25
	// Past freeVisits, the visits share the delay that is allowed.
	freeVisits = 1.5
	mostVisits = 6
	// visibleShare of the queue is runnable. The rest has yet to be polled.
	visibleShare = 0.75
)

// visits learns how often a call goes through the run queue. A handler joins it
// again after each wait for a database, so its latency holds that many delays. Its
// fields are moving averages.
type visits struct {
	// Both are goroutines in the queue: those of admitted calls, and those that one visit would put there.
	seen, single float64
	delay        float64
}

func (c *runQueueControl) learnVisits(t *tick) {
	v, delay := &c.visits, t.queue.seconds()
	weight := min(1, t.elapsed/visitsHorizon)
	v.seen += weight * (float64(t.queue.Runnable)/visibleShare - c.rates.refusedCalls*delay - v.seen)
	v.single += weight * (c.rates.admittedCalls*delay - v.single)
	v.delay += weight * (delay - v.delay)
}

// visitCount is Little's law, bounded by the visits that fit in a call's latency.
func (c *runQueueControl) visitCount() float64 {
	v := &c.visits
	if v.single <= 0 {
		return 1
	}
	return max(1, min(v.seen/v.single, 1+c.lag()/v.delay, mostVisits))
}

// lagOutOfQueue is the part of a call's latency that is not spent in the run queue.
func (c *runQueueControl) lagOutOfQueue() float64 {
	return c.lag() - (c.visitCount()-1)*c.visits.delay
}
