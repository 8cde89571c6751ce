package shed

import "math"

const (
	// proofOdds is the log likelihood ratio that settles whether a resource waits for a dependency.
	proofOdds = 3
	// trialCredit is the odds that a failed trial is worth, and creditHorizon the seconds in which they fade.
	trialCredit   = 2 * proofOdds
	creditHorizon = 20
	// fitHorizon is the span of a fit, in seconds, and mostOdds the most that it may prove, so that a few calls can overturn it.
	fitHorizon = 4
	mostOdds   = 3 * proofOdds
	// delayNoise is the least error, in allowances, of a dependency's recent delay.
	delayNoise = 0.2
	// leastScatter is the least share of the delay by which a call's own wait is taken to differ.
	leastScatter = 0.4
	// unknownScatter of its latency is taken as the standard deviation of a resource that has no calm past.
	unknownScatter = 0.3
	// A fit that has faded to so few calls is empty.
	faded = 1e-5
	// calmDrift of a baseline is its least error, however many calls it rests on.
	calmDrift = 0.08
)

// fit holds one resource's latency against one dependency's delay, by weighted least
// squares. The slope is 1 or more if the resource waits for the dependency, and 0 if not.
type fit struct {
	dependency    *dependency
	since, latest int64
	calls         line
	// calm is the latency from before there was a queue, as a point at no delay.
	calm line
	// samples counts the calls, and noise is the part of the spread of the delays that is error.
	samples, noise float64
	// credit is the odds that trials have added.
	credit float64
}

// fitTo returns the resource's fit to a dependency, which it begins if there is none.
func (r *resource) fitTo(d *dependency, now int64) *fit {
	for i := range r.fits {
		if r.fits[i].dependency == d {
			return &r.fits[i]
		}
	}
	f := fit{dependency: d, since: now, latest: now}
	baseline := min(r.baseline, r.ceiling())
	floor := max(delayNoise*d.control.allowance/2, calmDrift*baseline)
	switch {
	case r.latency > slowRatio*r.ceiling():
		// Even a rough figure shows that it waits for something.
		f.calm.add(0, baseline, 1/(baseline*baseline+floor*floor))
	case r.trusted() && !r.guessed:
		samples := min(r.trust, max(recentSamples, r.calmRate*baselineHorizon)) / 2
		f.calm.add(0, baseline, 1/(r.variance/samples+floor*floor))
	}
	r.fits = append(r.fits, f)
	return &r.fits[len(r.fits)-1]
}

// add takes in a call that has just ended. Calls that leave one queue together have waited as long.
func (f *fit) add(r *resource, s *sample) {
	d := f.dependency
	delay, floor := max(0, d.recent.mean()), delayNoise*d.control.allowance
	own := min(r.variance, mostSkew*r.ceiling()*r.ceiling())
	if !r.trusted() {
		guess := unknownScatter * min(r.baseline, r.latency)
		own = max(own, guess*guess)
	}
	weight := 1 / (own + max(leastScatter*leastScatter, d.scatter.mean())*delay*delay + floor*floor)
	f.age(s.end)
	if odds := math.Abs(f.odds()); odds > mostOdds {
		f.fade(mostOdds / odds)
	}
	f.calls.add(delay, s.latency(), weight)
	f.samples++
	f.noise += weight * d.recent.uncertainty()
}

func (f *fit) age(now int64) {
	elapsed := seconds(max(0, now-f.latest))
	f.fade(math.Exp(-elapsed / fitHorizon))
	f.latest, f.credit = max(f.latest, now), f.credit*math.Exp(-elapsed/creditHorizon)
}

func (f *fit) fade(keep float64) {
	f.calls.fade(keep)
	f.samples, f.noise = f.samples*keep, f.noise*keep
}

func (f *fit) empty() bool    { return f.samples < faded }
func (f *fit) anchored() bool { return f.calm.weight > 0 }

// latency is the mean of its calls.
func (f *fit) latency() float64 { return f.calls.y / f.calls.weight }

func (f *fit) proven() bool { return f.odds()+f.credit >= proofOdds }

// disproven is never true soon after a trial has shown that calls of very different lengths share the dependency.
// Those do not meet a change of its delay at the same moment, and so seem not to follow it.
func (f *fit) disproven() bool {
	return f.odds()+min(f.credit, trialCredit)/2 < -proofOdds && !(f.dependency.mixed && f.credit >= proofOdds)
}

// odds is the log likelihood ratio of a slope of 1 to a slope of 0.
func (f *fit) odds() float64 {
	if f.empty() {
		return 0
	}
	all := f.calls
	all.merge(f.calm)
	// Where the delay varies by little more than its error, the slope says little.
	signal := max(0, all.spread()-f.noise)
	odds := (all.products() - signal/2) * signal / max(signal+f.noise, faded)
	// No baseline is below zero, so no call is over before the others have left the queue.
	short := max(0, f.calls.x-f.calls.y) / f.calls.weight
	odds -= f.calls.weight * short * short / 2
	// The calls may scatter more than their weights allow for.
	return odds / max(1, f.calls.unexplained()/f.samples)
}

// visits is the resource's delay as a multiple of the dependency's.
func (f *fit) visits() float64 {
	all := f.calls
	all.merge(f.calm)
	return all.slope()
}

// rebase follows a change of the dependency's baselines.
func (f *fit) rebase(drift float64) {
	allowance := f.dependency.control.allowance
	f.calls.shift(-drift)
	if drift > allowance/2 {
		f.fade(0)
	}
	if drift < -allowance/2 {
		f.calm = line{}
	}
}
