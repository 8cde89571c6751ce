package shed

import (
	"math"
	"time"
)

const (
	// cpuPeriod is the least time between readings of the CPU, which some
	// systems count in steps of 10 ms.
	cpuPeriod = 100 * time.Millisecond
	// cpuHorizon is the span, in seconds, over which the ceiling is held.
	cpuHorizon = 0.5
	// ceilingBurst is the seconds of the rate that may come at once.
	ceilingBurst = cpuHorizon / 4
	// mostSpeedup bounds the rate, as a multiple of the recent one.
	mostSpeedup = 4
)

// cpuShare turns readings of CPU time into a share of the quota.
type cpuShare struct {
	at    int64
	used  time.Duration
	cores float64
	share float64
}

// read refreshes the share unless the last reading is too recent.
func (c *cpuShare) read(now int64, signals Signals) {
	elapsed := time.Duration(now - c.at)
	if c.cores > 0 && elapsed < cpuPeriod {
		return
	}
	used, cores := signals.CPU()
	share := 0.0
	if c.cores > 0 && cores > 0 {
		share = max(0, (used-c.used).Seconds()/elapsed.Seconds()/cores)
	}
	*c = cpuShare{at: now, used: used, cores: cores, share: share}
}

// ceilingControl paces calls so that the CPU stays under a share. It scales
// the admitted rate by how far the share is off. That settles on the ceiling
// even though refusals and other work use CPU too.
type ceilingControl struct {
	elapsed, calls float64 // since the last update
	share, rate    float64 // moving averages
	pacing         bool
	shadow         bool // refused calls run all the same
}

// watching reports whether the controller needs admitted calls counted.
func (c *ceilingControl) watching(ceiling float64) bool { return c.pacing || c.share > ceiling/2 }

func (c *ceilingControl) step(t *tick, share, ceiling float64) pace {
	c.elapsed += t.elapsed
	c.calls += t.traffic.admitted
	if c.shadow {
		c.calls += t.traffic.refused
	}
	if c.elapsed >= cpuPeriod.Seconds() {
		weight := 1 - math.Exp(-c.elapsed/cpuHorizon)
		counted := c.watching(ceiling)
		c.share += weight * (share - c.share)
		switch rate := c.calls / c.elapsed; {
		case !counted:
			c.rate = 0
		case c.rate == 0:
			// Start level with the share, whose average has a longer past.
			c.rate = rate * min(1, c.share/max(share, ceiling/2))
		default:
			c.rate += weight * (rate - c.rate)
		}
		c.pacing = counted && c.share > ceiling || c.pacing && t.sinceRefusal < linger
		c.elapsed, c.calls = 0, 0
	}
	if !c.pacing {
		return pace{}
	}
	rate := max(minRate, c.rate*ceiling/max(c.share, ceiling/mostSpeedup))
	return pace{cause: CauseCPU, rate: rate, burst: rate * ceilingBurst}
}
