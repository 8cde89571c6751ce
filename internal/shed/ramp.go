package shed

import (
	"cmp"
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

	// onsetAllowances is the queue, in allowances, at which limiting begins.
	onsetAllowances = 3
	// steadyThroughput is the change, as a logarithm, that still counts as none.
	steadyThroughput = 0.15
	// A throughput that gains catchingUp of its distance to the arrivals, give or
	// take gainErrors standard errors, will soon have met them.
	catchingUp = 0.5
	gainErrors = 1.8
	// With room, throughput grows as the calls in flight do. Behind a queue it grows by less than inelastic of that.
	inelastic = 0.7

	// slowTargets is the baseline past which a baseline probe takes seconds, and so
	// needs more than a ramp to justify it.
	slowTargets = 7
	// Calls are roughly in order, and strictly, below these von Neumann ratios.
	roughOrder  = 0.4
	strictOrder = 0.05
	// Few calls can be in rough order by chance, so each allows only orderPerSample.
	orderPerSample = 0.012
	// clockwork is the correlation past which latency follows the clock and not a queue.
	clockwork = 0.5
	// harmfulPile is the calls in flight that are a burden whatever they wait for.
	harmfulPile = 500
)

// epoch is a short run of finished calls.
type epoch struct {
	latency moments
	// excess is how much longer than their baselines they took.
	excess   moments
	failed   float64
	finished float64
	elapsed  float64
	pile     float64 // the calls in flight, integrated over time
}

func (e *epoch) merge(other *epoch) {
	e.latency.merge(other.latency)
	e.excess.merge(other.excess)
	e.failed += other.failed
	e.finished += other.finished
	e.elapsed += other.elapsed
	e.pile += other.pile
}

func (e *epoch) throughput() float64 { return max(e.finished, e.latency.count) / e.elapsed }
func (e *epoch) inFlight() float64   { return e.pile / e.elapsed }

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
	// inFlight is that of this tick, and calmRate the throughput of the same resources before they were suspect.
	inFlight, calmRate float64
	// long is whether the last epoch found a long wait, as every one has from longSince on.
	long      bool
	longSince int64
	calls     ring[sample]
	sorted    []sample
}

// finding describes a queue that a ramp has shown.
type finding struct {
	baseline, latency, throughput, inFlight float64
	// span is the time that it took to show.
	span, samples float64
}

func (r *ramp) add(s *sample, baseline float64) {
	r.current.latency.add(s.latency())
	r.current.excess.add(s.latency() - baseline)
	if s.failed {
		r.current.failed++
	}
	r.calls.add(*s, orderSamples)
}

func (r *ramp) reset() {
	r.epochs, r.current = r.epochs[:0], epoch{}
	r.long = false
	r.calls.clear()
}

// latency is that of the last epoch.
func (r *ramp) latency() float64 {
	if len(r.epochs) == 0 {
		return 0
	}
	return r.epochs[len(r.epochs)-1].latency.mean()
}

// step ends a tick, and reports a queue if there is one.
func (r *ramp) step(t *tick) (finding, bool) {
	if r.inFlight == 0 {
		r.reset()
		return finding{}, false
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
		if ok {
			return found, true
		}
	}
	return finding{}, false
}

func (r *ramp) closeEpoch() {
	if len(r.epochs) == mostEpochs {
		const pairs = mostEpochs / 4
		for i := range pairs {
			r.epochs[i] = mergeEpochs(r.epochs[2*i : 2*i+2])
		}
		r.epochs = slices.Delete(r.epochs, pairs, 2*pairs)
	}
	r.epochs, r.current = append(r.epochs, r.current), epoch{}
}

// test holds the latest epochs against as many before them.
func (r *ramp) test(half int, t *tick) (found finding, ok bool) {
	recent := r.epochs[len(r.epochs)-2*half:]
	before, after, both := mergeEpochs(recent[:half]), mergeEpochs(recent[half:]), mergeEpochs(recent)
	// Baselines creep up behind a long ramp, so the earliest count too.
	earliest := mergeEpochs(r.epochs[:2])
	found = finding{
		baseline: min(both.baseline(), earliest.baseline()), latency: after.latency.mean(),
		throughput: both.throughput(), inFlight: r.inFlight, span: both.elapsed, samples: both.latency.count,
	}
	// By Little's law, this is what a call that begins now would wait. What it waits for the CPU is not the dependency's doing.
	wait := r.inFlight/found.throughput - found.baseline - alikeRatio*t.queue.seconds()
	allowance := allowanceFor(t.target, found.baseline, found.throughput, 1)
	if wait < onsetAllowances*allowance || found.latency < found.baseline+allowance/2 {
		return found, false
	}
	slow := found.baseline > slowTargets*t.target && r.inFlight < harmfulPile
	// When more calls come, throughput takes a latency to gain.
	r.longSince = cmp.Or(r.longSince, t.now)
	r.long = true
	lasting := seconds(t.now-r.longSince) > settleLatencies*found.latency
	moving := moves(&before, &after, t.target)
	disorder, byClock := r.order(int(found.samples), slow)
	switch {
	case !slow && r.surges(&before, &after, allowance):
		return found, true
	case moving && byClock:
		return found, slow && r.stands(&found, &both, allowance, slow)
	case moving && steady(&before, &after) && inOrder(disorder, found.samples, slow):
		return found, true
	case !slow && lasting && saturated(&before, &after) && (moving || after.excess.mean()-confidence*after.excess.stderr() > allowance/2):
		if r.calmRate == 0 {
			// With no calm past, the baselines are only those of the first calls to end.
			found.baseline = max(found.baseline, before.latency.mean()*(1-probeCut))
		}
		return found, true
	}
	return found, r.stands(&found, &both, allowance, slow)
}

// surges reports a queue of resources that have a calm past. Far more calls come than
// did then, and each takes longer than the last, which a dependency with room has no cause to.
func (r *ramp) surges(before, after *epoch, allowance float64) bool {
	growth := 2 * (after.inFlight() - before.inFlight()) / (before.elapsed + after.elapsed)
	rise, stderr := after.excess.mean()-before.excess.mean(), math.Sqrt(before.excess.uncertainty()+after.excess.uncertainty())
	return r.calmRate > 0 && growth > r.calmRate && growth > after.throughput()/2 && steady(before, after) &&
		before.excess.mean() > 0 && after.excess.mean() > allowance/2 && rise > confidence*stderr
}

func inOrder(disorder, samples float64, slow bool) bool {
	most := roughOrder
	if slow {
		most = strictOrder
	}
	return disorder < min(most, samples*orderPerSample)
}

// stands reports a queue that may have stopped growing, as when its clients are a
// fixed number or time out. Calls are far slower than they were, and either more
// are served than before or most fail.
func (r *ramp) stands(found *finding, e *epoch, allowance float64, slow bool) bool {
	long := e.latency.mean()-confidence*e.latency.stderr() > found.baseline+onsetAllowances*allowance
	if !long || found.samples < leastSamples || e.elapsed < e.latency.mean()/2 {
		return false
	}
	busier := r.calmRate > 0 && found.throughput*(1-confidence/math.Sqrt(found.samples)) > (1+steadyThroughput)*r.calmRate
	return busier && !slow || e.failed > found.samples/2
}

// moves reports whether latency changed, and the calls in flight account for it.
func moves(before, after *epoch, target float64) bool {
	change := after.latency.mean() - before.latency.mean()
	stderr := math.Sqrt(before.latency.uncertainty() + after.latency.uncertainty())
	if math.Abs(change) < max(lateShare*target, confidence*stderr) {
		return false
	}
	if change > 0 {
		// The pile may have come at once, and the latency only be catching up with it.
		return after.inFlight()/after.throughput()-after.latency.mean() > change/2 ||
			(after.inFlight()-before.inFlight())/after.throughput() > change/2
	}
	return (after.inFlight()-before.inFlight())/after.throughput() < change/2
}

// steady reports whether throughput stayed as it was, but for chance.
func steady(before, after *epoch) bool {
	chance := 1 / math.Sqrt(min(before.latency.count, after.latency.count))
	return math.Abs(math.Log(after.throughput()/before.throughput())) < steadyThroughput+chance/2
}

// saturated reports whether throughput has stopped short of the arrivals, which shows a
// queue in whatever order it serves calls. When calls of scattered latency begin to come faster, the pile grows too, but throughput gains.
func saturated(before, after *epoch) bool {
	growth := 2 * (after.inFlight() - before.inFlight()) / (before.elapsed + after.elapsed)
	gain := math.Abs(math.Log(after.throughput() / before.throughput()))
	stderr := math.Sqrt(1/before.latency.count + 1/after.latency.count)
	piling := math.Log(after.inFlight() / before.inFlight())
	return gain+gainErrors*stderr < min(catchingUp*growth/after.throughput(), inelastic*piling)
}

// order looks at the latest calls in the order that they began. Behind one queue,
// neighbors take about as long, which makes the von Neumann ratio small, and a call
// that comes after a gap waits less. If it waits more, latency is set by the clock.
func (r *ramp) order(samples int, slow bool) (disorder float64, byClock bool) {
	r.sorted = r.sorted[:0]
	if slow {
		samples = orderSamples
	}
	for i := range min(samples, len(r.calls.values)) {
		r.sorted = append(r.sorted, r.calls.latest(i))
	}
	slices.SortFunc(r.sorted, func(a, b sample) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	var latencies moments
	var steps regression // of latency, against the gap before a call
	for i := 1; i < len(r.sorted); i++ {
		last, next := &r.sorted[i-1], &r.sorted[i]
		latencies.add(next.latency())
		steps.add(seconds(next.start-last.start), next.latency()-last.latency())
	}
	byClock = steps.correlation() > clockwork || latencies.variance() == 0
	if slow {
		// Behind a queue a call waits less by the whole gap, and slow calls must show that.
		// Of quick ones too few are timed to tell.
		slope, stderr := steps.slope(0)
		byClock = byClock || slope > -clockwork || slope+gainErrors*stderr > 0
	}
	disorder = steps.y.squares / steps.y.count / (2 * latencies.variance())
	// Calls that ended in a short time, whenever they began, are in order by construction.
	first, last := &r.sorted[0], &r.sorted[len(r.sorted)-1]
	if last.end-first.end < (last.start-first.start)/2 {
		disorder = 1
	}
	return disorder, byClock
}
