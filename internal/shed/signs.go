package shed

import (
	"cmp"
	"math"
	"slices"
)

const (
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
	// A pile is steep if it grows by steepGrowth of the throughput, and outgrows a long latency at longGrowth.
	steepGrowth = 1.0 / 3
	longGrowth  = 0.25
	// ownRise of a rise in latency must be that of resources over their own baselines.
	ownRise = 0.25
	// The latencies of calls in one queue scatter by less than queueScatter of their mean.
	queueScatter = 0.5
	// Calls that scatter by briskScatter of their mean are in no queue while briskShare as many quick ones end as did at first.
	briskScatter = 0.3
	briskShare   = 0.6
	// Calls that differed by leastRoughness have met a queue once that is down to smoothedShare.
	leastRoughness = 0.15
	smoothedShare  = 0.5
	// Callers are giving up once failedRise more of the calls fail than twice as many as at first.
	failedRise = 0.1
)

// window is the latest epochs of a ramp, and as many before them. Its methods look for the signs of a queue.
type window struct {
	before, after, both epoch
	// first is how the ramp began.
	first epoch
	finding
	target, allowance float64
	// calmRate is the throughput from before the ramp, or 0 if there was no such time.
	calmRate float64
	// slow is whether a test for a queue would take seconds, and so needs more to justify it.
	slow bool
}

func (r *ramp) window(half int, t *tick) window {
	recent := r.epochs[len(r.epochs)-2*half:]
	w := window{before: mergeEpochs(recent[:half]), after: mergeEpochs(recent[half:]), both: mergeEpochs(recent), target: t.target, calmRate: r.calmRate}
	w.first = r.earliest()
	// Baselines creep up behind a long ramp, so the earliest count too.
	earliest := mergeEpochs(r.epochs[:2])
	w.finding = finding{
		baseline: min(w.both.baseline(), earliest.baseline()), latency: w.after.latency.mean(),
		throughput: w.both.throughput(), inFlight: r.inFlight, span: w.both.elapsed, samples: w.both.latency.count, calm: r.calmRate > 0,
	}
	w.allowance = allowanceFor(t.target, w.baseline, w.throughput, 1)
	w.slow = max(w.baseline, r.typicalBaseline()) > slowTargets*t.target && r.inFlight < harmfulPile
	cameAtOnce := w.inFlight/w.throughput > 2*w.latency
	w.steep = w.growth() > steepGrowth*w.throughput && w.piled(gainErrors) || cameAtOnce || w.after.failed > w.after.latency.count/2
	return w
}

// test reports whether a window of so many epochs on each side shows a queue.
func (r *ramp) test(half int, t *tick) (finding, bool) {
	w := r.window(half, t)
	// By Little's law, this is what a call that begins now would wait. What it waits for the CPU is not the dependency's doing.
	wait := w.inFlight/w.throughput - w.baseline - alikeRatio*t.queue.seconds()
	if wait < onsetAllowances*w.allowance || w.latency < w.baseline+w.allowance/2 {
		return w.finding, false
	}
	if !w.calm && r.stillBrisk(&w.after) {
		return w.finding, false
	}
	// When more calls come, throughput takes a latency to gain.
	r.long, r.longSince = true, cmp.Or(r.longSince, t.now)
	lasting := seconds(t.now-r.longSince) > settleLatencies*w.latency
	moving := moves(&w.before, &w.after, t.target)
	// Latency also rises when slower resources begin to answer.
	rising := moving && w.after.excess.mean() > ownRise*(w.latency-w.baseline)
	late := w.after.excess.mean()-confidence*w.after.excess.stderr() > w.allowance/2
	disorder, byClock := r.order(int(w.samples), w.slow)
	switch {
	case w.surges(), rising && w.smoothed():
	case moving && byClock:
		return w.finding, w.slow && w.stands()
	case moving && w.steady() && w.inOrder(disorder):
	case !w.slow && rising && w.outgrows():
	case !w.slow && lasting && (rising || late) && w.saturated():
		if !w.calm {
			// The baselines are only those of the first calls to end.
			w.baseline = max(w.baseline, w.before.latency.mean()/2)
		}
	default:
		return w.finding, w.stands()
	}
	return w.finding, true
}

// stillBrisk reports whether latencies scatter, and quick calls end about as often as they did when the ramp
// began. A queue makes them rarer. In a new process with none, latency rises only as the slow calls begin to end too.
func (r *ramp) stillBrisk(now *epoch) bool {
	if math.Sqrt(now.latency.variance()) <= briskScatter*now.latency.mean() || now.failed > now.latency.count/2 {
		return false
	}
	// One of the many short windows would lack quick calls by chance.
	first, later := mergeEpochs(r.epochs[:max(1, len(r.epochs)/4)]), mergeEpochs(r.epochs[len(r.epochs)/2:])
	return later.briskness() > briskShare*first.briskness()
}

// growth is the calls a second by which the pile grows.
func (w *window) growth() float64 {
	return 2 * (w.after.inFlight() - w.before.inFlight()) / w.both.elapsed
}

// piled reports whether the pile has grown by so many standard deviations of a Poisson count.
func (w *window) piled(deviations float64) bool {
	return w.after.inFlight()-w.before.inFlight() > deviations*math.Sqrt(w.after.inFlight())
}

// gain is the change of throughput, as a logarithm.
func (w *window) gain() float64 { return math.Log(w.after.throughput() / w.before.throughput()) }

// long reports whether the calls of an epoch have surely waited for as long as a limit should allow.
func (w *window) long(e *epoch) bool {
	return e.latency.mean()-confidence*e.latency.stderr() > w.baseline+onsetAllowances*w.allowance
}

// steady reports whether throughput stayed as it was, but for chance.
func (w *window) steady() bool {
	chance := 1 / math.Sqrt(min(w.before.latency.count, w.after.latency.count))
	return math.Abs(w.gain()) < steadyThroughput+chance/2
}

// surges reports a queue of resources that have a calm past. Far more calls come than
// did then, and each takes longer than the last, which a dependency with room has no cause to.
func (w *window) surges() bool {
	before, after := &w.before.excess, &w.after.excess
	rises := after.mean()-before.mean() > confidence*math.Hypot(before.stderr(), after.stderr())
	return w.calm && w.growth() > max(w.calmRate, w.after.throughput()/2) && w.piled(gainErrors) && w.steady() &&
		before.mean() > 0 && after.mean() > w.allowance/2 && rises
}

// smoothed reports whether calls that used to scatter now take much the same, far longer time. A queue
// adds one wait to all, whereas calls that get longer by themselves scatter in proportion.
func (w *window) smoothed() bool {
	rough, samples := w.first.roughness(), w.after.latency.count
	most := w.after.roughness() * (1 + gainErrors/math.Sqrt(samples))
	return rough > leastRoughness && most < smoothedShare*rough && samples >= recentSamples && w.long(&w.after) && w.steady()
}

func (w *window) inOrder(disorder float64) bool {
	most := roughOrder
	if w.slow {
		most = strictOrder
	}
	return disorder < min(most, w.samples*orderPerSample)
}

// saturated reports whether throughput has stopped short of the arrivals, which shows a
// queue in whatever order it serves calls. When calls of scattered latency begin to come faster, the pile grows too, but throughput gains.
func (w *window) saturated() bool {
	stderr := math.Sqrt(1/w.before.latency.count + 1/w.after.latency.count)
	piling := math.Log(w.after.inFlight() / w.before.inFlight())
	return math.Abs(w.gain())+gainErrors*stderr < min(catchingUp*w.growth()/w.after.throughput(), inelastic*piling)
}

// outgrows is saturated with no margin for chance, for calls that are already very late and have piled up for longer than they last.
func (w *window) outgrows() bool {
	excess := w.growth() / w.after.throughput()
	wereQuick := w.before.excess.mean() > 0 && w.after.baseline() < slowTargets*w.target
	return wereQuick && w.long(&w.after) && w.both.elapsed > 2*w.latency && w.piled(confidence) && excess > longGrowth && w.gain() < catchingUp*excess
}

// stands reports a queue that may have stopped growing, as when its clients are a fixed number or
// time out. Calls are far slower than they were, and most fail, or far more than at first. Or more are
// served than before, or, with no calm past to tell that by, even the quickest are slow.
func (w *window) stands() bool {
	e := &w.both
	latency := e.latency.mean()
	if !w.long(e) || w.samples < leastSamples || e.elapsed < latency/2 {
		return false
	}
	busier := w.calm && w.throughput*(1-confidence/math.Sqrt(w.samples)) > (1+steadyThroughput)*w.calmRate
	allSlow := !w.calm && latency > slowRatio*w.baseline && e.excess.mean() > latency/2 && math.Sqrt(e.latency.variance()) < queueScatter*latency
	failing := e.failed > trustedSamples && e.failed/w.samples > failedRise+2*w.first.failed/w.first.latency.count
	return failing || e.failed > w.samples/2 || !w.slow && (busier || allSlow)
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
	var steps line // of latency, against the gap before a call
	for i := 1; i < len(r.sorted); i++ {
		last, next := &r.sorted[i-1], &r.sorted[i]
		latencies.add(next.latency())
		steps.add(seconds(next.start-last.start), next.latency()-last.latency(), 1)
	}
	byClock = steps.correlation() > clockwork || latencies.variance() == 0
	if slow {
		// Behind a queue a call waits less by the whole gap, and slow calls must show that.
		// Of quick ones too few are timed to tell.
		slope, stderr := steps.slope(), steps.slopeError()
		byClock = byClock || slope > -clockwork || slope+gainErrors*stderr > 0
	}
	disorder = steps.yy / steps.weight / (2 * latencies.variance())
	// Calls that ended in a short time, whenever they began, are in order by construction.
	first, last := &r.sorted[0], &r.sorted[len(r.sorted)-1]
	if last.end-first.end < (last.start-first.start)/2 {
		disorder = 1
	}
	return disorder, byClock
}
