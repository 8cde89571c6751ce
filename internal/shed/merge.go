package shed

import "math"

const (
	// usualHorizon is the span, in seconds, of a member's usual throughput.
	usualHorizon = 3
	// A dependency is squeezed at squeezedShare of its usual work, while another's is grownShare of its own.
	squeezedShare = 0.8
	grownShare    = 1.15
)

// output sums the work that some resources have done, and that which they usually do in as
// long. The ratio of the two does not change as members come and go.
type output struct{ done, usual, usualCalls float64 }

func (o *output) add(r *resource, t *tick) {
	o.done += r.finished * r.work()
	o.usual += r.usual * t.elapsed * r.work()
	o.usualCalls += r.usual * t.elapsed
	r.usualSpan = min(r.usualSpan+t.elapsed, max(usualHorizon, t.elapsed))
	r.usual += (r.finished - r.usual*t.elapsed) / r.usualSpan
}

// rivalry finds two limits on one dependency. Behind a queue the work that is done does
// not change, so when one limit's members get more done, the other's get less.
type rivalry struct {
	output output
	// rivals holds the output of each dependency, this one's too, as the round opened.
	rivals []rival
	// suspect is the one that seemed to squeeze it in the last round.
	suspect *dependency
	// mixed is whether it has absorbed a twin whose calls are of a very different length.
	mixed bool
}

type rival struct {
	dependency *dependency
	output     output
}

// change returns the work since then as a share of the usual, its standard error, and the work that was gained.
func (r *rival) change() (share, stderr, gained float64) {
	now := &r.dependency.output
	done, usual := now.done-r.output.done, now.usual-r.output.usual
	return done / max(usual, leastWork), 1 / math.Sqrt(max(1, now.usualCalls-r.output.usualCalls)), done - usual
}

func (d *dependency) watchRivals(all []*dependency) {
	d.rivals = d.rivals[:0]
	for _, other := range all {
		d.rivals = append(d.rivals, rival{other, other.output})
	}
}

// twin returns the dependency that a round has proved to be the same as this one, or nil.
func (d *dependency) twin(o outcome, t *tick) *dependency {
	suspected := d.suspect
	d.suspect = nil
	if !o.stood {
		return nil
	}
	d.suspect = d.squeezer(t)
	floor, withering := o.drift > d.control.allowance/2, d.control.withering.known()
	if d.suspect != nil && (floor || d.suspect == suspected || withering && d.suspect.unlike(d, t)) {
		return d.suspect
	}
	if withering {
		if holder := d.heldUpBy(); holder != nil {
			return holder
		}
	}
	if (floor || withering) && seconds(t.now-d.triedAt) < 2*usualHorizon {
		// A trial is a likelier cause than a dependency that has turned slow just now.
		for _, trial := range d.trials {
			if trial.live() && (floor || trial.unlike(d, t)) && trial.control.capacity.busy() > (1-squeezedShare)*d.control.usual.busy() && trial.mayShare(d, t) && trial.control.latency > max(o.drift, d.control.delay) {
				return trial
			}
		}
	}
	return nil
}

// unlike reports whether its calls are far longer than another dependency's.
func (d *dependency) unlike(other *dependency, t *tick) bool {
	return d.control.baseline > 2*max(other.control.baseline, t.target)
}

// heldUpBy returns a dependency that allows a longer queue, and has one of the length that this one cannot shorten.
func (d *dependency) heldUpBy() *dependency {
	for _, r := range d.rivals {
		mine, theirs := &d.control, &r.dependency.control
		if r.dependency.live() && theirs.allowance > overAllowances*mine.allowance && theirs.delay > mine.delay/2 && theirs.delay < 2*mine.delay {
			return r.dependency
		}
	}
	return nil
}

// squeezer returns the dependency that gained what this one lost in the round, or nil.
func (d *dependency) squeezer(t *tick) (by *dependency) {
	lost, most := math.Inf(1), 0.0
	for _, r := range d.rivals {
		share, stderr, gained := r.change()
		switch {
		case r.dependency == d && share+stderr < squeezedShare:
			lost = -gained
		case r.dependency != d && share-stderr > grownShare && gained > most && r.dependency.mayShare(d, t):
			by, most = r.dependency, gained
		}
	}
	if most < lost/2 {
		return nil
	}
	return by
}

// mayShare reports whether most of its work is that of members which may wait for another dependency.
func (d *dependency) mayShare(other *dependency, t *tick) bool {
	var balance float64
	for _, r := range d.members {
		balance += r.served * r.work() * (2*oneIf(r.mayWaitFor(other, t)) - 1)
	}
	return balance > 0
}

func (r *resource) mayWaitFor(d *dependency, t *tick) bool {
	return r.unlike(d, t) || r.fitTo(d, t.now).odds() >= -proofOdds
}

// absorb takes in the members of a twin, but for those that have shown that they do not meet its delay.
func (d *dependency) absorb(twin *dependency, t *tick) {
	if d.unlike(twin, t) || twin.unlike(d, t) {
		d.mixed = true
		for _, r := range d.members {
			r.fitTo(d, t.now).credit += trialCredit * oneIf(!r.unlike(d, t))
		}
	}
	for _, r := range twin.members {
		if r.dependency != twin || !r.mayWaitFor(d, t) {
			continue
		}
		r.fitTo(d, t.now).credit += trialCredit
		// It took some of the queue for its baseline.
		r.baseline = max(r.baseline/2, r.baseline-max(0, d.recent.mean()-twin.recent.mean()))
		r.join(d)
	}
	d.control.absorb(&twin.control)
	d.opensAt, d.suspect = 0, nil
}
