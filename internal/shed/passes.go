package shed

const (
	// passesHorizon is the span, in seconds, over which passes are counted.
	passesHorizon = 0.25
	// Past freePasses, the passes share the delay that is allowed.
	freePasses = 1.5
	maxPasses  = 6
	// visibleShare of the line is runnable. The rest has yet to be polled.
	visibleShare = 0.75
)

// passes learns how often a call goes through the line. A handler joins it again
// after each wait for a database, so its latency holds that many delays. Its
// fields are moving averages.
type passes struct {
	// Both are goroutines in line: those of admitted calls, and those that one pass would put there.
	seen, single float64
	delay        float64
}

func (c *queueControl) learnPasses(t tick) {
	p, delay := &c.passes, t.queue.seconds()
	weight := min(1, t.elapsed/passesHorizon)
	p.seen += weight * (float64(t.queue.Runnable)/visibleShare - c.refused.from(0)*delay - p.seen)
	p.single += weight * (c.admitted.from(0)*delay - p.single)
	p.delay += weight * (delay - p.delay)
}

// passCount is Little's law, bounded by the passes that fit in a call's latency.
func (c *queueControl) passCount() float64 {
	p := &c.passes
	if p.single <= 0 {
		return 1
	}
	return max(1, min(p.seen/p.single, 1+c.lag()/p.delay, maxPasses))
}

// lagOutOfLine is the part of a call's latency that is not spent in the line.
func (c *queueControl) lagOutOfLine() float64 { return c.lag() - (c.passCount()-1)*c.passes.delay }
