package shed

// capacity is what a dependency did in some seconds, while it had all the calls that it
// could take. Work sums the baselines of the calls. The zero value is unknown.
type capacity struct{ elapsed, calls, work float64 }

func (c *capacity) known() bool         { return c.calls > 0 }
func (c *capacity) throughput() float64 { return c.calls / c.elapsed }

// busy is the mean number of calls being served. Unlike throughput, it does not
// change with the mix of cheap and costly calls.
func (c *capacity) busy() float64 { return c.work / c.elapsed }

// shareOf compares it with another, by calls or by work, whichever is more. A change of
// the mix moves the one, and a change of the baselines the other.
func (c *capacity) shareOf(other *capacity) float64 {
	return max(c.busy()/other.busy(), c.throughput()/other.throughput())
}

// add takes in a tick, and forgets all but about so many calls.
func (c *capacity) add(u *usage, elapsed, span float64) {
	keep := span / max(span, c.calls+u.finished)
	*c = capacity{(c.elapsed + elapsed) * keep, (c.calls + u.finished) * keep, (c.work + u.work) * keep}
}

// raise adds a multiple of another's rates to its own.
func (c *capacity) raise(other capacity, times float64) {
	c.calls += times * other.throughput() * c.elapsed
	c.work += times * other.busy() * c.elapsed
}

// blend moves its rates toward another's.
func (c *capacity) blend(to capacity, weight float64) {
	c.raise(*c, -weight)
	c.raise(to, weight)
}
