package shed

import "math"

// offshoots are where the members that leave a dependency go, while those last.
type offshoots struct {
	// trials take, by time scale, those that may not wait for it, as some last did at triedAt.
	trials  [scales]*dependency
	triedAt int64
	// slower takes those that are in a longer queue.
	slower *dependency
}

// try gives a limit of their own to members that are held back on no good evidence. It grows
// until it meets a queue, and if that is the one that they left, merge.go brings them back.
// Those of one time scale are judged together, as many that each show a little prove a lot.
func (g *grouping) try(d *dependency, t *tick) {
	var groups [scales]struct {
		members             []*resource
		odds, credit, doubt float64
	}
	for _, r := range d.members {
		if r.dependency == d && r.doubtful(t) {
			c, f := &groups[scaleOf(r.baseline, t.target)], r.fitTo(d, t.now)
			c.members = append(c.members, r)
			c.odds, c.credit, c.doubt = c.odds+f.odds(), c.credit+f.credit, max(c.doubt, r.doubt)
		}
	}
	for _, c := range groups {
		// The burden of proof moves to the limit as the doubt grows.
		needed, size := proofOdds*(2*c.doubt-1), len(c.members)
		if size == 0 || size == len(d.members) || c.odds >= needed || c.credit/float64(size) >= proofOdds {
			continue
		}
		for _, r := range c.members {
			g.release(r, t)
		}
	}
}

// release takes out a member that seems to meet no delay.
func (g *grouping) release(r *resource, t *tick) {
	f := r.fitTo(r.dependency, t.now)
	if !f.anchored() && !f.empty() {
		// Its baseline was found by taking off a delay that it may not have met.
		r.keepBaseline(clamp(f.latency(), leastWork, r.ceiling()))
	}
	r.dependency.lose(r)
	to := r.likeliest(t)
	if to == nil && r.pressed() {
		// Set free, it would flood whatever it does wait for.
		to = g.trialFor(r, t)
		c := &to.control
		c.extra += max(r.slotted, r.usualLevel)
		c.guessed = c.guessed || c.probe.kind == trialProbe && !f.anchored()
	}
	r.join(to)
}

func (g *grouping) trialFor(r *resource, t *tick) *dependency {
	from := r.dependency
	from.triedAt = t.now
	trial := &from.trials[scaleOf(r.baseline, t.target)]
	if !(*trial).live() {
		*trial = g.add(newTrialControl(r.baseline, t.target), 0, t)
	}
	return *trial
}

// overflow takes out a member that is far slower than the others. It is free, unless it is known to have been quick.
func (g *grouping) overflow(r *resource, t *tick) {
	from := r.dependency
	from.lose(r)
	if r.guessed {
		// It may be slow for a queue of its own, so this errs on the low side.
		r.keepBaseline(min(r.ceiling(), from.control.baseline+(guessTargets+1)*t.target))
	}
	latency := max(r.latency, r.littleLatency(1))
	// The first calls of one that is slow by nature can be quick by chance, but seldom as quick as the others', and then its calls scatter widely.
	alike, even := r.ceiling() < 2*(from.control.baseline+t.target), math.Sqrt(r.lately.variance()) < queueScatter*r.lately.mean()
	wasQuick := r.ceiling() < slowTargets*t.target && (r.known || alike || even)
	if latency < slowRatio*r.ceiling() || !wasQuick {
		r.join(nil)
		return
	}
	to := g.likest(latency - r.baseline)
	if to == nil || to == from {
		if !from.slower.live() {
			from.slower = g.add(newLimitControl(finding{
				baseline: r.baseline, latency: latency, throughput: max(r.usual, 1/latency),
				inFlight: max(r.inFlight, slackCalls), samples: epochSamples, steep: true,
			}, t.target), r.inFlight, t)
		}
		to = from.slower
	}
	r.join(to)
}

func (d *dependency) live() bool { return d != nil && !d.gone }

// lose takes a member's part out of the usual capacity, which would otherwise seem to have withered.
func (d *dependency) lose(leaver *resource) {
	d.control.usual.elapsed /= max(leastShare, 1-leaver.served/max(1, d.served))
	d.served -= leaver.served
	leaver.left = d.id
}
