package shed

import "math"

const (
	// Calls that began while the delay was above highAllowances show whether a resource shares it.
	highAllowances = 0.6
	// verdictSamples are the fewest that can show a member to be quicker than the rest.
	verdictSamples = 4
	// A resource that waits less than quickShare of a dependency's delay is not behind it,
	// and nor is one that takes slowRatio times as long as the others.
	quickShare = 0.3
	slowRatio  = 4
	// pressedShare of refused calls means that the limit is holding a resource back.
	pressedShare = 0.3
	// starvedTargets with no call in flight earn a member a scout, while a backlog drains.
	starvedTargets = 8
	// followSamples is the span of the fit of a member's latency to the delay.
	followSamples = 128
	// delayNoise is the error, in allowances, of a dependency's history.
	delayNoise = 0.2
	// A resource with fewer calls a second than rareRate is rarely called.
	rareRate = 5
	// priorSamples is the weight of what a resource's baseline was expected to be.
	priorSamples = 2
)

// membership is a resource's place in a dependency, and the evidence for it. The
// zero value is none.
type membership struct {
	dependency *dependency
	joinedAt   int64
	// own is the latency of its calls that began while the dependency's delay was
	// high, and shared is that delay.
	own, shared moments
	// follows holds its calls' latencies against the dependency's delay, high or low.
	follows regression
	// Its latest ended calls took span seconds to end.
	ended, span float64
	// steadyPile integrates its calls in flight while steadyEnded calls ended, with no backlog.
	// By Little's law their ratio is its latency, which counts the calls that have yet to end.
	steadyPile, steadyEnded float64
	// inRound is its latency in the dependency's current round.
	inRound moments
	allegiance
}

// presumable reports whether a resource that has had no call of late is taken to wait for
// a dependency: if it has no baseline, or in an onset if it is rarely called.
func (r *resource) presumable(d *dependency, onset bool, target int64) bool {
	if r.left == d.id || r.firstEnd != 0 && scaleOf(r.baseline, seconds(target)) > d.scale {
		return false
	}
	// A busy resource soon shows for itself, and a rare one may never.
	return !r.trusted() || onset && r.calmRate < rareRate
}

func (r *resource) join(d *dependency, now int64) {
	r.membership, r.excess, r.alikeSince = membership{dependency: d, joinedAt: now}, moments{}, 0
	if d == nil {
		r.gate.setSlots(dependencySlots, nil)
		return
	}
	r.gate.setSlots(dependencySlots, &d.slots)
}

// leave frees a member that does not wait as the others do.
func (r *resource) leave(slow bool, t *tick) {
	r.left, r.leftSlow = r.dependency.id, slow
	r.dropGuess(slow, t)
	r.join(nil, t.now)
}

// dropGuess replaces a baseline that was guessed from resources which have proved unlike it.
func (r *resource) dropGuess(slow bool, t *tick) {
	switch {
	case !r.guessed:
	case slow:
		// It may be slow for a queue of its own, so this errs on the low side.
		r.baseline, r.trust = r.dependency.control.baseline+(firstScaleTargets+1)*t.target, trustedSamples
	default:
		r.baseline, r.trust = r.own.mean(), 0
	}
	r.guessed = false
}

func (r *resource) learnAsMember(s *sample, t *tick) {
	d := r.dependency
	shared := d.delayAt(s.start)
	if s.flow != 0 && d.control.proven {
		d.slots.correct(s.flow, r.work(), max(s.latency()-max(0, shared), s.latency()/scaleRatio))
	}
	r.follows.fade(min(1, followSamples/(r.follows.x.count+1)))
	r.follows.add(shared, s.latency())
	if shared > highAllowances*d.control.allowance {
		if r.own.count >= verdictSamples {
			off := (s.latency() - r.own.mean() - (shared - r.shared.mean())) / shared
			d.scatter.addRecent(min(off*off, mostSkew), followSamples)
		}
		r.own.addRecent(s.latency(), recentSamples)
		r.shared.addRecent(shared, recentSamples)
	}
	if d.add(s, r.baseline, t.target) {
		r.inRound.add(s.latency())
	}
}

// tickAsMember follows the calls in flight.
func (r *resource) tickAsMember(t *tick) {
	d := r.dependency
	r.span += t.elapsed
	r.ended += r.finished
	keep := recentSamples / max(recentSamples, r.ended)
	r.span, r.ended = r.span*keep, r.ended*keep
	r.steadyPile += r.inFlight * t.elapsed
	r.steadyEnded += r.finished
	keep = recentSamples / max(recentSamples, r.steadyEnded)
	if d.backlog > 0 && seconds(t.now-d.formedAt) < d.control.drain || d.paused(t) {
		// Every member's calls are slow, and by how much is not yet known.
		keep = 0
	}
	r.steadyPile, r.steadyEnded = r.steadyPile*keep, r.steadyEnded*keep
	// With no call, a member could never show that the backlog is not in its way.
	starved := r.inFlight == 0 && seconds(t.now-max(r.lastEnd, r.joinedAt)) > starvedTargets*t.target
	// A probe turns costly calls away first, yet only its own calls can correct a guess.
	unprobed := r.inFlight == 0 && r.guessed && d.control.probe.active && r.baseline > 2*d.control.baseline && r.pressed()
	r.gate.scout.Store(starved && d.backlog > 0 || unprobed)
}

// judgeable reports whether a member has had the calls for a verdict. A known baseline halves them.
func (r *resource) judgeable() bool {
	return r.own.count >= verdictSamples || r.trusted() && r.own.count >= verdictSamples/2
}

// quick reports whether a member's calls have not waited as the others' have, beyond
// so many standard errors.
func (r *resource) quick(errors float64) bool {
	shared, allowance := r.shared.mean(), r.dependency.control.allowance
	// Quick calls are the first to end, so those that have not must be few too.
	if r.inFlight > 1+2*r.own.mean()*r.ended/max(r.span, r.own.mean()) {
		return false
	}
	// A few calls can be alike by chance, so they are taken to scatter at least as the others' do.
	uncertainty := max(r.own.variance(), r.variance, r.dependency.scatter.mean()*shared*shared) / r.own.count
	if r.own.mean()+errors*math.Sqrt(uncertainty) < (1-quickShare)*shared {
		// Its calls were over before the others had left the queue.
		return true
	}
	if r.guessed {
		slope, stderr := r.follows.slope(delayNoise * delayNoise * allowance * allowance)
		return r.dependency.control.proven && r.follows.x.count >= 2*verdictSamples && slope+confidence*stderr < quickShare
	}
	stderr := math.Sqrt(uncertainty + max(r.variance, r.own.variance())/max(1, r.trust))
	return r.own.mean()-r.baseline+errors*stderr < shared/2
}

// overtook reports whether all of a member's calls have passed a long queue, for which one is enough.
func (r *resource) overtook() bool {
	shared := r.shared.mean()
	most := r.own.mean()
	if r.trusted() {
		most = min(most, most-r.baseline+confidence*math.Sqrt(r.variance))
	}
	return r.inFlight == 0 && r.dependency.backlog > 0 && shared > overAllowances*r.dependency.control.allowance && most < shared/2
}

// slow reports whether a member's calls take far longer than the dependency explains.
func (r *resource) slow(t *tick) bool {
	least := r.steadyPile / (r.steadyEnded + confidence*math.Sqrt(r.steadyEnded) + confidence)
	own := firstScaleTargets * t.target
	if !r.guessed {
		own = 2 * r.baseline
	}
	return least > own+slowRatio*r.dependency.wait()
}

func (r *resource) pressed() bool { return r.refused > pressedShare*(r.refused+r.served) }

// extraDelay is how much longer than the others a member is known to queue. It
// counts as work, so that slots cannot all end up behind the slowest of two
// dependencies that are still taken for one.
func (m *membership) extraDelay(baseline float64) float64 {
	if m.own.count < verdictSamples {
		return 0
	}
	return max(0, m.own.mean()-confidence*m.own.stderr()-baseline-(1+quickShare)*m.shared.mean())
}

// guess gives a resource the baseline of others, as all that it has shown came from inside a queue.
func (r *resource) guess(baseline float64) {
	r.baseline, r.trust, r.guesses, r.guessed = baseline, 0, 0, true
}

// refine improves a guess by how the resource's calls in a round compared with the others'.
func (r *resource) refine(delay float64) {
	if r.inRound.count == 0 {
		return
	}
	r.guesses = min(r.guesses, 2*recentSamples) + r.inRound.count
	served := max(r.inRound.mean()-delay, r.inRound.mean()/scaleRatio)
	r.baseline += (served - r.baseline) * r.inRound.count / (r.guesses + 1)
}

// rebase moves a baseline to what a round with no queue found: by the resource's own
// calls as far as it had any, and else as the others' moved.
func (r *resource) rebase(drift, delay float64) {
	expected, count := r.baseline+drift, r.inRound.count
	weight := count / (count + priorSamples + min(r.trust, recentSamples)*r.variance/(r.variance+drift*drift+leastWork*leastWork))
	r.baseline = max(r.baseline/scaleRatio, expected+weight*(r.inRound.mean()-delay-expected))
	r.variance += count / (count + r.trust + 1) * (r.inRound.variance() - r.variance)
	r.trust = min(r.trust+count, 2*recentSamples)
	r.guessed = r.guessed && !r.trusted()
	if math.Abs(drift) > delayNoise*r.dependency.control.allowance {
		r.follows = regression{}
	}
	r.own, r.shared, r.excess = moments{}, moments{}, moments{}
}
