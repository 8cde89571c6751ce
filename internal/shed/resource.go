package shed

import (
	"cmp"
	"math"
)

const (
	// leastWork, in seconds, is what any call costs, if only for its request.
	leastWork = 20e-6
	// recentSamples is the span of the moving averages of a resource's latency.
	recentSamples      = 16
	leastLatencyWeight = 0.2
	// A call is instant if it takes less than instantTargets. Those are left out from when
	// leastMisses of the last missSamples were not, until only lastMisses were.
	instantTargets = 0.06
	leastMisses    = 0.02
	lastMisses     = leastMisses / 100
	missSamples    = 32
	// Hits scatter too. From when someHits of the calls were instant, until only
	// leastMisses were, those that take up to hitScatter times as long count as instant.
	someHits   = 0.1
	hitScatter = 4
	// lateShare of the baseline or the target delay, whichever is more, makes a resource late.
	lateShare = 0.25
	// A resource is silent once it has finished nothing for silentLatencies and silentTargets.
	silentLatencies = 4
	silentTargets   = 10
	// surgeHorizon is the time, in seconds, over which a surge becomes the usual level.
	surgeHorizon = 0.2
	// surgeGrowth is how far calls of priority Low may pass that level.
	surgeGrowth = 1.5
	// While calls are late, that limit grows at lateGrowth of its pace.
	lateGrowth = 0.1
	// refusalHorizon is the span, in seconds, of a resource's counts of calls.
	refusalHorizon = 1
)

// resource is what the controller knows of one gate. Times are in seconds, and
// instants in nanoseconds.
type resource struct {
	gate *Gate

	// In this tick.
	inFlight, slotted, refusedNow float64
	// finished leaves out the calls that dropHits does, and allFinished counts them.
	finished, allFinished float64
	finishedBefore        uint32

	// latency is a moving average that gives a rare call as much weight as a busy spell,
	// and latencyNoise the share of one call's variance that is in it.
	latency, latencyNoise float64
	// excess is how much longer than the baseline recent calls took.
	excess moments

	firstEnd, lastStart, lastEnd int64
	// movedAt and servedAt are when it was last idle, or last ended a call in any way and with success.
	movedAt, servedAt   int64
	activeAt, refusedAt int64
	// level is a moving average of inFlight, and usualLevel a slower one that stands still under a limit.
	level, usualLevel float64
	// surgeLevel is level, but slow to rise while its calls are late.
	surgeLevel float64
	// served and refused are decayed counts of calls.
	served, refused float64
	// usual is its throughput since it has been under a limit, over usualSpan.
	usual, usualSpan float64

	// misses is the recent share of its calls that were not instant, over so many calls.
	misses, calls float64
	// mixed is whether the instant ones are left out.
	mixed bool
	// hits is the recent share that were instant in the strict sense, and hitting whether that is many.
	hits    float64
	hitting bool

	past
	membership
	// fits has one for each dependency.
	fits []fit
	// left is the ID of the dependency that it last left.
	left int
	// watcher is the ramp that watches it while it is free, if any.
	watcher *ramp
	// presumedOf is the dependency that it was put under as it woke. Shedder.arrivalsMu guards it.
	presumedOf *dependency
	cpu        cpuCost
	// roomyLevel is level as it was when memory was last plentiful.
	roomyLevel float64
}

// read takes the gate's counts for a tick.
func (r *resource) read(t *tick) {
	finished, inFlight := r.gate.counts()
	r.finished, r.finishedBefore = float64(finished-r.finishedBefore), finished
	r.allFinished = r.finished
	if r.inFlight == 0 {
		r.movedAt, r.servedAt = t.now, t.now
	}
	r.inFlight, r.slotted = float64(inFlight), float64(r.gate.slotted.count())
	refused := float64(r.gate.refused.Swap(0))
	r.refusedNow = refused
	if refused > 0 {
		r.refusedAt = t.now
	}
	if r.inFlight+r.finished+refused > 0 {
		r.activeAt = t.now
	}
	keep := max(0, 1-t.elapsed/refusalHorizon)
	r.served, r.refused = r.served*keep+r.finished, r.refused*keep+refused
	weight := min(t.elapsed/surgeHorizon, lateShare)
	r.level += weight * (r.inFlight - r.level)
	if r.inFlight > r.surgeLevel && r.late(t.target) {
		weight *= lateGrowth
	}
	r.surgeLevel += weight * (r.inFlight - r.surgeLevel)
	if r.dependency == nil {
		r.usualLevel += min(1, t.elapsed/baselineHorizon) * (r.inFlight - r.usualLevel)
		r.usual, r.usualSpan = 0, 0
	}
	r.gate.surgeLimit.Store(r.surgeLimit())
}

// surgeLimit is the calls in flight at which those of priority Low are refused,
// overload or not. It is TCP's slow start: hundreds that began at once would be
// ahead of every other call in some queue before any latency could tell. As in
// HyStart, it slows once latency rises, which gives a ramp the time to show.
func (r *resource) surgeLimit() uint32 { return uint32(surgeCalls + surgeGrowth*r.surgeLevel) }

// dropHits removes the calls that were over at once, unless all of the resource's are.
// They waited for nothing, as when a cache answers, and would hide the rest's queue.
func (r *resource) dropHits(samples []sample, t *tick) []sample {
	kept := samples[:0]
	for _, s := range samples {
		r.calls = min(r.calls+1, missSamples)
		r.hits += (oneIf(s.latency() < instantTargets*t.target) - r.hits) / r.calls
		wasHitting := r.hitting
		r.hitting = r.hits > someHits || wasHitting && r.hits > leastMisses
		instant := r.instant(t)
		missed := s.latency() >= instant
		r.misses += (oneIf(missed) - r.misses) / r.calls
		wasMixed := r.mixed
		r.mixed = r.misses > leastMisses || wasMixed && r.misses > lastMisses
		if r.mixed && !wasMixed || r.hitting && !wasHitting && !r.known {
			kept = kept[:0]
			r.forgetHits(instant)
		}
		if missed || !r.mixed && r.calls == missSamples {
			kept = append(kept, s)
		}
	}
	if len(samples) > 0 {
		r.finished *= float64(len(kept)) / float64(len(samples))
	}
	if r.finished > 0 {
		r.movedAt = t.now
	}
	return kept
}

// instant is the latency under which a call is taken to have waited for nothing.
func (r *resource) instant(t *tick) float64 {
	if r.hitting {
		return hitScatter * instantTargets * t.target
	}
	return instantTargets * t.target
}

// forgetHits drops a baseline that was learned before any miss had ended.
func (r *resource) forgetHits(instant float64) {
	if r.ceiling() < 2*instant {
		r.baseline, r.trust, r.lately, r.lowest, r.quickest, r.fits = 0, 0, moments{}, 0, 0, nil
	}
}

// missShare is the share of its calls that dropHits keeps.
func (r *resource) missShare() float64 {
	if r.mixed {
		return r.misses
	}
	return 1
}

// observe takes in a call, and returns the time since the last one.
func (r *resource) observe(s *sample, target float64) (gap float64) {
	if r.firstEnd == 0 {
		r.firstEnd, r.lastEnd, r.latency, r.latencyNoise = s.end, s.end, s.latency(), 1
	}
	r.baseline = cmp.Or(r.baseline, s.latency())
	gap = seconds(max(0, s.end-r.lastEnd))
	r.lastStart, r.lastEnd = s.start, s.end
	if !s.failed {
		r.servedAt = s.end
	}
	weight := clamp(gap/max(target, r.baseline), leastLatencyWeight, 1)
	r.latency += weight * (s.latency() - r.latency)
	r.latencyNoise = (1-weight)*(1-weight)*r.latencyNoise + weight*weight
	r.excess.addRecent(s.latency()-r.baseline, recentSamples)
	r.lowerCeiling(s.latency())
	return gap
}

func (r *resource) margin(target float64) float64 { return lateShare * max(target, r.baseline) }

func (r *resource) late(target float64) bool { return r.latency > r.baseline+r.margin(target) }

// provenDelay is how long its latest calls have waited, or its open ones are
// waiting, beyond what chance explains.
func (r *resource) provenDelay(t *tick) float64 {
	ended := r.latency - confidence*math.Sqrt(r.variance*r.latencyNoise)
	open := seconds(t.now-r.movedAt) - confidence*math.Sqrt(r.variance)
	return max(ended, open) - r.baseline
}

// unmoved reports whether it has held many calls for a while, and they are neither far more nor surely later
// of late. A steep ramp would make them more, and a gentle one later.
func (r *resource) unmoved() bool {
	later := r.excess.count >= recentSamples/2 && r.excess.mean()-confidence*r.excess.stderr() > lateShare*r.baseline
	return r.usualLevel > slackCalls && r.inFlight < 2*r.usualLevel && !later
}

// piling reports whether its calls in flight have been growing for seconds. Its baseline keeps up with so gentle a ramp.
func (r *resource) piling() bool { return surpasses(r.level, r.usualLevel) }

// surpasses reports whether some calls in flight are more than chance makes of a Poisson count with a mean.
func surpasses(calls, mean float64) bool { return calls > mean+math.Sqrt(mean)+1 }

// suspect reports whether the resource may be behind a queue, for all that is known.
func (r *resource) suspect(t *tick) bool {
	overdue := seconds(t.now-r.movedAt) > r.baseline+r.margin(t.target)
	young := r.firstEnd == 0 || !silent(t, r.firstEnd, r.baseline)
	still := r.watcher != nil && (r.excess.mean() > r.margin(t.target) || r.piling())
	return young && !r.trusted() || r.late(t.target) || overdue || still
}

// silent reports whether nothing has ended since an instant, for far longer than calls of some latency take.
func silent(t *tick, since int64, latency float64) bool {
	return seconds(t.now-since) > silentTargets*t.target+silentLatencies*latency
}

// work is how long a call holds a slot when there is no queue.
func (r *resource) work() float64 { return max(r.baseline, leastWork) }

const (
	// Resources are of one time scale if their baselines are within scaleRatio.
	// The first scale ends at firstScaleTargets.
	scales            = 4
	scaleRatio        = 3
	firstScaleTargets = 2
)

// scaleOf sorts latencies by magnitude, so that the scatter of slow calls cannot
// hide a queue of quick ones.
func scaleOf(latency, target float64) int {
	return int(clamp(1+math.Log(latency/(firstScaleTargets*target))/math.Log(scaleRatio), 0, scales-1))
}
