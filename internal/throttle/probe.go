package throttle

import "time"

const (
	// A probe takes the first second of each probeEvery by the clock, so that a fleet
	// probes together, as the flows of BBR do. One caller alone would find room that it
	// only took from the others.
	probeEvery = int64(15 * time.Second)
	probeGain  = 1.3
	// A probe finds room if the success ratio stays above keptRatio of what it was.
	keptRatio = 0.93
	// There is no probe while the ratio is below probeRatio of the baseline.
	probeRatio = 0.7
)

// probe sends more for a second, to see whether more is served. Without it, a dependency
// that fails a fifth of its calls at random looks just like one that is sent the
// headroom above its capacity. The zero value is not probing.
type probe struct {
	until          int64
	before, during sample
}

func (p *probe) running() bool { return p.until != 0 }

// begin reports whether it is time for a probe.
func (p *probe) begin(window sample, baseline float64, now int64) bool {
	if now%probeEvery >= tick || window.ratio() < probeRatio*baseline {
		return false
	}
	*p = probe{until: now - now%tick + minWindow, before: window}
	return true
}

// tick reports whether the probe has ended and found room.
func (p *probe) tick(last sample, now int64) bool {
	p.during.add(last)
	if now < p.until && p.during.ratio() >= downRatio || p.during.ended == 0 {
		return false
	}
	p.until = 0
	return p.during.succeeded >= minSuccesses && p.during.ratio() >= keptRatio*p.before.ratio()
}
