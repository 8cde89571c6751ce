package shed

import (
	"cmp"
	"math"
)

const (
	// trustedSamples make a baseline.
	trustedSamples = 4
	// baselineHorizon is the time, in seconds, in which the baseline of a resource
	// under no limit follows its latency. Any faster, and it would follow a queue.
	baselineHorizon = 3
	// ceilingHorizon is the time, in seconds, in which the ceiling of a baseline may grow e-fold.
	// One pause counts for at most mostGrowth of those, which keeps the product finite.
	ceilingHorizon = 4
	mostGrowth     = 20
	// A resource is calm after calmTime, in seconds, under no limit. It is known once it has lived for knownLatencies.
	calmTime       = 2
	knownLatencies = 16
	// A guessed baseline may be too low by guessTargets.
	guessTargets = 4
	// rebaseRatio bounds how far one step lowers a baseline.
	rebaseRatio = 8
	// roundDrift is the share by which a baseline may have changed from one round to the next.
	roundDrift = 0.02
)

// past is what a resource's calls are like when they meet no queue. The zero value knows nothing.
type past struct {
	// baseline is their mean latency, and variance that of one. They rest on trust samples.
	baseline, variance, trust float64
	// uncertainty is the variance of the baseline itself, as a Kalman filter keeps it.
	uncertainty float64
	// guessed is whether the baseline began as that of other resources.
	guessed bool
	// lately holds its last few latencies, and lowest is the least that their mean has surely been under.
	lately moments
	lowest float64
	// quickest is the least latency of any one call.
	quickest float64

	// calmRate and calmBaseline are its calls a second and its baseline when it was last calm, and heldAt is when it was last under a limit.
	calmRate, calmBaseline float64
	heldAt                 int64
	// known is whether it was calm for so long that its slow calls have shown too.
	known bool
	// shadowLeast is its least baseline while the rule is in shadow mode, in which
	// no limit shortens a queue, and so any queue passes for a slow dependency.
	shadowLeast float64
}

func (p *past) trusted() bool { return p.trust >= trustedSamples }

// ceiling is the most that the baseline can be, as calls have been that quick.
func (p *past) ceiling() float64 { return cmp.Or(p.lowest, math.Inf(1)) }

func (p *past) lowerCeiling(latency float64) {
	p.quickest = min(cmp.Or(p.quickest, latency), latency)
	p.lately.addRecent(latency, recentSamples)
	// A few calls can be alike by chance, so they are taken to scatter widely.
	stderr := math.Hypot(p.lately.stderr(), p.lately.mean()/p.lately.count)
	p.lowest = min(p.ceiling(), p.lately.mean()+2*stderr+p.lately.stderr())
}

// guess takes the baseline of others, as all that the resource has shown came from inside a queue.
func (r *resource) guess(baseline float64) {
	r.baseline, r.variance, r.trust, r.guessed = min(baseline, r.ceiling()), 0, 0, true
	r.uncertainty = r.baseline * r.baseline
	for i := range r.fits {
		r.fits[i].calm = line{}
	}
}

// keepBaseline ends a guess, so that the next few calls do not replace it.
func (p *past) keepBaseline(baseline float64) {
	p.baseline, p.trust, p.guessed = baseline, max(p.trust, trustedSamples), false
}

// follow moves the baseline of a resource that is under no limit.
func (r *resource) follow(s *sample, gap, target float64) {
	weight, excess, most := min(gap/baselineHorizon, 1.0/recentSamples), r.excess.mean(), max(r.baseline, target)
	if !r.trusted() || excess-gainErrors*r.excess.stderr() < r.margin(target) && excess < most {
		r.trust++
		r.guessed = r.guessed && !r.trusted()
		weight = max(weight, 1/r.trust)
	}
	surging := surpasses(r.inFlight, r.level)
	if !surging && excess < -confidence*math.Sqrt(max(r.variance, r.excess.variance())/r.excess.count)-precision*r.baseline {
		// Nothing but a lower baseline makes calls faster, unless the slow ones have yet to end.
		weight = max(weight, 1.0/recentSamples)
	}
	off := s.latency() - r.baseline
	r.variance += weight * ((1-weight)*off*off - r.variance)
	if r.trusted() && excess > most {
		// It may double in a horizon, and no more.
		weight *= most / excess
	}
	r.baseline += weight * off
	r.uncertainty = (r.variance + r.baseline*r.baseline/r.trust) / min(r.trust, recentSamples)
	r.lowest = clamp(r.baseline, r.lowest, r.lowest*math.Exp(min(gap/ceilingHorizon, mostGrowth)))
	if !r.known {
		// In a process that starts under overload, all but the first calls meet the queue.
		r.baseline = min(r.baseline, r.lowest)
	}
}

// noteCalm remembers the traffic of a resource that no ramp watches.
func (r *resource) noteCalm(t *tick) {
	if r.dependency != nil {
		r.heldAt = t.now
	}
	if r.suspect(t) || seconds(t.now-max(r.firstEnd, r.heldAt)) <= calmTime {
		return
	}
	r.calmRate, r.calmBaseline = r.served/refusalHorizon, r.baseline
	accounted := r.usualLevel < 1+2*r.calmRate*r.baseline
	r.known = r.known || accounted && seconds(t.now-r.firstEnd) > knownLatencies*r.baseline
}

func (p *past) followShadow(shadow bool) {
	switch {
	case shadow && p.trusted():
		p.shadowLeast = min(cmp.Or(p.shadowLeast, p.baseline), p.baseline)
	case !shadow && p.shadowLeast != 0:
		p.baseline, p.shadowLeast = p.shadowLeast, 0
	}
}

// gain returns the weight of the resource's calls in a round, each of which has some variance, and counts them as known.
func (r *resource) gain(noise float64) float64 {
	if r.inRound.count == 0 {
		return 0
	}
	r.uncertainty += roundDrift * roundDrift * r.baseline * r.baseline
	gain := r.uncertainty / (r.uncertainty + noise/r.inRound.count + leastWork*leastWork)
	r.uncertainty *= 1 - gain
	return gain
}

// refine improves a guess by how the resource's calls in a round compared with the others'.
func (r *resource) refine(delay, noise float64) {
	gain := r.gain(max(r.variance, noise) + leastScatter*leastScatter*delay*delay)
	refined := r.baseline + gain*(r.inRound.mean()-delay-r.baseline)
	r.baseline = min(max(r.baseline/2, refined), r.ceiling())
}

// rebase moves a baseline to what a round with no queue found: by the resource's own
// calls as far as it had any, and else as the others' moved.
func (r *resource) rebase(drift, delay, noise float64) {
	before := r.baseline
	expected, count := before+drift, r.inRound.count
	r.uncertainty += drift * drift
	weight := r.gain(max(r.variance, noise))
	r.baseline = max(before/rebaseRatio, expected+weight*(r.inRound.mean()-delay-expected))
	if drift > 0 && r.lately.count > 0 {
		r.baseline = min(r.baseline, max(before, 2*r.latency))
	}
	if drift > 0 && count > 0 {
		r.lowest = max(r.lowest, r.baseline)
	}
	r.variance += count / (count + r.trust + 1) * (r.inRound.variance() - r.variance)
	r.trust = min(r.trust+count, 2*recentSamples)
	r.guessed = r.guessed && !r.trusted()
	r.excess = moments{}
}
