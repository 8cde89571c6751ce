package shed

import "math"

const (
	// A member that is held back loses the benefit of the doubt in doubtTargets and doubtLatencies.
	doubtTargets   = 50
	doubtLatencies = 5
	// A resource that takes slowRatio times as long as the others is not in their queue.
	slowRatio = 4
	// pressedShare of refused calls means that the limit is holding a resource back.
	pressedShare = 0.2
	// A resource is starved if starvedRatio of its calls are refused for each that is served.
	// At shutOutRatio, too few are served ever to show where it waits.
	starvedRatio = 6
	shutOutRatio = 30
	// Scouts are at most scoutShare of a dependency's calls. Within that, each member has one in scoutTargets.
	scoutShare   = 0.1
	scoutTargets = 8
)

// membership is a resource's place in a dependency. The zero value is none.
type membership struct {
	dependency *dependency
	// visits holds its calls' delays, as multiples of the dependency's.
	visits moments
	// doubt grows from 0 to 1 while the limit holds the resource back.
	doubt float64
	// pile integrates its calls in flight while so many ended.
	pile, ended float64
	// inRound is its latency in the dependency's current round.
	inRound moments
	lag     lag
}

// join puts the resource under a dependency's limit, or with nil frees it.
func (r *resource) join(d *dependency) {
	switch {
	case r.dependency != nil || d == nil || r.guessed:
	case r.calmRate > 0:
		// Its baseline has crept up behind the queue.
		r.baseline = min(r.baseline, r.calmBaseline)
	case d.control.guessed:
		r.guess(d.control.baseline)
	}
	if r.dependency != nil {
		r.dependency.regrouped = true
	}
	r.membership, r.excess = membership{dependency: d}, moments{}
	r.gate.scouts.Store(0)
	if d == nil {
		r.gate.setSlots(dependencySlots, nil)
		return
	}
	d.members, d.regrouped = append(d.members, r), true
	r.gate.setSlots(dependencySlots, &d.slots)
}

func (r *resource) learnAsMember(s *sample, t *tick) {
	d := r.dependency
	if s.flow != 0 && d.control.proven {
		d.slots.correct(s.flow, r.work(), max(s.latency()-max(0, d.recent.mean()), s.latency()/rebaseRatio))
	}
	if s.start > d.backlogAt && d.backlog == 0 {
		r.visits.addRecent((s.latency()-r.baseline)/max(d.recent.mean(), d.control.allowance, math.Sqrt(r.variance)), delaySamples)
	}
	r.lag.window.add(s.latency() - min(r.baseline, r.ceiling()))
	if d.add(s, r, t) {
		r.inRound.add(s.latency())
	}
}

// tickAsMember follows the calls in flight, and how long the limit has held them back.
func (r *resource) tickAsMember(t *tick) {
	d := r.dependency
	r.pile += r.inFlight * t.elapsed
	r.ended += r.finished
	keep := min(recentSamples/max(recentSamples, r.ended), math.Exp(-t.elapsed/(outlierLatencies*max(d.typical, r.baseline))))
	if d.paused(t) {
		// Every member's calls are slow, and by how much is not yet known.
		keep = 0
	}
	r.pile, r.ended = r.pile*keep, r.ended*keep
	if r.pressed() && !d.inOnset() {
		r.doubt = min(1, r.doubt+t.elapsed/(doubtTargets*t.target+doubtLatencies*min(d.control.latency, d.control.turnover())))
	}
	if r.starved() {
		// A failed trial may have been wrong, and it is worth another the sooner the more is lost.
		r.fitTo(d, t.now).credit *= math.Exp(-t.elapsed / fitHorizon)
	}
	r.gate.scouts.Store(int32(r.scouts(t)))
}

// scouts is how many calls may pass the limit, as nothing shows that they would queue.
func (r *resource) scouts(t *tick) float64 {
	d := r.dependency
	budget := scoutShare * d.control.capacity.throughput()
	period := max(scoutTargets*t.target, float64(len(d.members))/budget)
	idle, proven := seconds(t.now-r.lastEnd), r.fitTo(d, t.now).proven()
	late := idle < period && r.latency > r.baseline+max(r.margin(t.target), d.recent.mean()/2)
	switch {
	case !proven && r.unlike(d, t) && r.inFlight+1 < r.usualLevel:
		// It keeps what it had before the overload.
		return r.usualLevel - r.inFlight
	case d.inOnset() && !late:
		// As many may be in flight as would be if they met no queue.
		normal := max(r.calmRate, r.usual) * r.baseline
		chance := confidence * math.Sqrt(normal) * oneIf(normal > lateShare)
		return max(0, math.Floor(1+normal+chance+r.usual*t.elapsed-r.inFlight))
	case !d.inOnset() && !proven && r.refused > 0:
		// The more it loses, the sooner it should be known whether that is right.
		period = min(period, d.refused/r.refused/budget)
	}
	return oneIf(idle > period && r.inFlight == 0 && r.refused > idleShare)
}

// littleLatency is its recent latency by Little's law, which counts the calls that have yet to end, less so many standard errors.
func (r *resource) littleLatency(errors float64) float64 {
	return r.pile / (r.ended + errors*math.Sqrt(r.ended) + errors)
}

// quick reports whether a member's calls show that it does not wait as the others do.
func (r *resource) quick(t *tick) bool {
	d := r.dependency
	if r.latency > r.ceiling()+t.target && (d.inOnset() || !r.unlike(d, t)) || r.unlike(d, t) && r.pressed() && !d.inOnset() {
		// It waits for something, or only a trial can tell.
		return false
	}
	// Quick calls are the first to end, so those that have not must be few too.
	return r.fitTo(d, t.now).disproven() && r.littleLatency(1) < 2*r.latency
}

// slow reports whether a member's calls take far longer than the dependency explains.
func (r *resource) slow(t *tick) bool {
	if r.visits.count > 0 && r.visits.mean()-gainErrors*r.visits.stderr() > slowRatio*(1+1/r.visits.count) {
		return true
	}
	own := 2 * r.baseline
	if r.guessed {
		own = guessTargets * t.target
	}
	d, visits := r.dependency, 1.0
	if r.known {
		// A call that is several times as long as the others may join the queue as often.
		visits = clamp(r.baseline/d.control.baseline, 1, alikeRatio)
	}
	return r.littleLatency(confidence) > own+slowRatio*visits*max(d.typical, d.wait())
}

// unlike reports whether a resource's calls are so much longer than a dependency's that its delay hardly shows in them.
func (r *resource) unlike(d *dependency, t *tick) bool {
	return r.baseline > 2*max(d.control.baseline, t.target)
}

// doubtful reports whether a member is held back although its calls could not show the delay if they met it,
// or is starved although many have not shown it.
func (r *resource) doubtful(t *tick) bool {
	f, allowance := r.fitTo(r.dependency, t.now), r.dependency.control.allowance
	f.age(t.now)
	noisy := f.anchored() && r.variance > allowance*allowance
	shutOut := r.refused > shutOutRatio*r.served && f.samples > trustedSamples
	undecided := r.starved() && r.doubt == 1 && (f.samples > 2*recentSamples || shutOut)
	return (r.unlike(r.dependency, t) || noisy || undecided) && r.pressed() && f.odds() < proofOdds
}

func (r *resource) pressed() bool { return r.refused > pressedShare*(r.refused+r.served)+1 }
func (r *resource) starved() bool { return r.pressed() && r.refused > starvedRatio*r.served }
