package shed

import (
	"math"
	"slices"
)

const (
	// An epoch holds at least epochSamples calls, and lasts epochTargets.
	epochSamples = 6
	epochTargets = 0.2
	// mostEpochs are kept. Past that the older half is merged in pairs.
	mostEpochs = 48
	// orderSamples are the latest calls, which are kept to test their order.
	orderSamples = 96
)

// epoch is a short run of finished calls.
type epoch struct {
	latency moments
	// excess is how much longer than their baselines they took.
	excess moments
	// quick counts them by how quick they were, from 0 to 1 each.
	quick float64
	// jumps sums how far each latency was from the one before, as a share of the two.
	jumps    float64
	failed   float64
	finished float64
	elapsed  float64
	pile     float64 // the calls in flight, integrated over time
}

func (e *epoch) merge(other *epoch) {
	e.latency.merge(other.latency)
	e.excess.merge(other.excess)
	e.quick += other.quick
	e.jumps += other.jumps
	e.failed += other.failed
	e.finished += other.finished
	e.elapsed += other.elapsed
	e.pile += other.pile
}

func (e *epoch) throughput() float64 { return max(e.finished, e.latency.count) / e.elapsed }
func (e *epoch) inFlight() float64   { return e.pile / e.elapsed }

// briskness is the throughput of the quick calls.
func (e *epoch) briskness() float64 { return e.throughput() * e.quick / e.latency.count }

// roughness is the share by which one latency differs from the next, which a trend adds little to.
func (e *epoch) roughness() float64 { return e.jumps / e.latency.count }

func (e *epoch) baseline() float64 { return e.latency.mean() - e.excess.mean() }

func mergeEpochs(epochs []epoch) (sum epoch) {
	for i := range epochs {
		sum.merge(&epochs[i])
	}
	return sum
}

// ramp watches the suspect resources of one time scale together, for the mark of
// a queue: latency that moves with the calls in flight, while throughput does not.
// Pooling them finds a queue that no one resource has the calls to show. The zero
// value is ready.
type ramp struct {
	epochs  []epoch
	current epoch
	// firstLatency is that of the first epoch.
	firstLatency float64
	suspects
	// pending is a gentle ramp, which waits for the clock.
	pending finding
	// long is whether the last epoch found a long wait, as every one has from longSince on.
	long      bool
	longSince int64
	calls     ring[sample]
	sorted    []sample
}

// suspects sums the resources that a ramp watches in one tick.
type suspects struct {
	// known is the part of inFlight whose resources are known, and calmRate the throughput from before they were suspect.
	inFlight, known, calmRate float64
	// baselines holds the logarithm of the baseline of each call in flight.
	baselines moments
}

// finding describes a queue that a ramp has shown.
type finding struct {
	baseline, latency, throughput, inFlight float64
	// span is the time that it took to show.
	span, samples float64
	// calm is whether its resources have a calm past.
	calm bool
	// steep is whether the calls pile up so fast that little but a queue explains it.
	steep bool
}

// watch takes in a suspect's tick.
func (r *ramp) watch(suspect *resource, samples []sample, t *tick) {
	r.inFlight += suspect.inFlight
	r.known += suspect.inFlight * oneIf(suspect.known)
	r.calmRate += suspect.calmRate
	if suspect.firstEnd != 0 {
		r.baselines.merge(moments{count: suspect.inFlight, sum: suspect.inFlight * math.Log(min(suspect.baseline, suspect.ceiling()))})
	}
	r.current.finished += suspect.finished
	for _, s := range samples {
		if s.latency() < suspect.instant(t) {
			// It may be a hit, among misses that have yet to end.
			r.current.finished -= suspect.finished / float64(len(samples))
			continue
		}
		r.current.latency.add(s.latency())
		r.current.excess.add(s.latency() - suspect.baseline)
		r.current.quick += r.quickness(s.latency())
		r.current.failed += oneIf(s.failed)
		if r.calls.added > 0 {
			last := r.calls.latest(0)
			r.current.jumps += 2 * math.Abs(s.latency()-last.latency()) / (s.latency() + last.latency())
		}
		r.calls.add(s, orderSamples)
	}
}

// quickness is a half for a call like the ramp's first, and falls fast for slower ones.
func (r *ramp) quickness(latency float64) float64 {
	if len(r.epochs) == 0 {
		return 0.5
	}
	ratio := latency / r.firstLatency
	return 1 / (1 + ratio*ratio)
}

// earliest merges the fewest epochs from the beginning that hold a fair sample.
func (r *ramp) earliest() (sum epoch) {
	for i := 0; i < len(r.epochs) && sum.latency.count < recentSamples; i++ {
		sum.merge(&r.epochs[i])
	}
	return sum
}

func (r *ramp) reset() {
	r.epochs, r.current = r.epochs[:0], epoch{}
	r.long, r.pending = false, finding{}
	r.calls.clear()
}

// latency is that of the last epoch.
func (r *ramp) latency() float64 {
	if len(r.epochs) == 0 {
		return 0
	}
	return r.epochs[len(r.epochs)-1].latency.mean()
}

// typicalBaseline is that of the calls in flight, or 0. Quicker resources may have been suspect before them.
func (r *ramp) typicalBaseline() float64 {
	if r.baselines.count == 0 {
		return 0
	}
	return math.Exp(r.baselines.mean())
}

// step ends a tick, and reports a queue if there is one.
func (r *ramp) step(t *tick) (finding, bool) {
	if r.inFlight == 0 {
		r.reset()
		return finding{}, false
	}
	if r.known < r.inFlight/2 {
		// They have no calm past to speak of.
		r.calmRate = 0
	}
	if r.pending.samples > 0 && t.onTheClock(2*r.pending.latency) {
		return r.pending, true
	}
	c := &r.current
	if len(r.epochs) == 0 && c.latency.count == 0 {
		// The wait for the first call to end says nothing of throughput.
		return finding{}, false
	}
	c.elapsed += t.elapsed
	c.pile += r.inFlight * t.elapsed
	if c.latency.count < epochSamples || c.elapsed < epochTargets*t.target {
		return finding{}, false
	}
	r.closeEpoch()
	if !r.long {
		r.longSince = 0
	}
	r.long = false
	// A steep ramp shows in the last few epochs, and a gentle one only in many.
	for half := 1; 2*half <= len(r.epochs); half += 1 + half/3 {
		found, ok := r.test(half, t)
		switch {
		case ok && found.steep:
			return found, true
		case ok:
			// Other processes that wait for the same queue find it about now, and a gentle test needs them all.
			r.pending = found
			return finding{}, false
		}
	}
	return finding{}, false
}

func (r *ramp) closeEpoch() {
	if len(r.epochs) == 0 {
		r.firstLatency = r.current.latency.mean()
	}
	if len(r.epochs) == mostEpochs {
		const pairs = mostEpochs / 4
		for i := range pairs {
			r.epochs[i] = mergeEpochs(r.epochs[2*i : 2*i+2])
		}
		r.epochs = slices.Delete(r.epochs, pairs, 2*pairs)
	}
	r.epochs, r.current = append(r.epochs, r.current), epoch{}
}
