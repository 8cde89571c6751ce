package shed

import (
	"cmp"
	"math"
	"slices"
)

const (
	// mostDependencies are told apart. Any more share a limit with the latest.
	mostDependencies = 32
	// A resource with fewer calls a second than rareRate is rarely called.
	rareRate = 5
	// Delays are alike from half to alikeRatio times as long, as a call can visit a queue several times.
	alikeRatio = 3
	// alikeTargets of a like delay make a resource a member. One that was overloading
	// something else would by then have shown a ramp.
	alikeTargets = 25
)

// grouping finds the dependencies, and which resources wait for each. As in RFC 8382,
// resources whose delays move together share a bottleneck.
//
// The suspects of a ramp start out as one group. A member that does not meet the group's
// delay, or meets a far longer one, leaves (split.go), alone or with others like it
// (cluster.go). A free resource that does meet it joins, and two groups that take work
// from each other become one (merge.go). The zero value is ready.
type grouping struct {
	dependencies []*dependency
	ramps        [scales]ramp
	formed       int
}

func (g *grouping) beginTick(t *tick) {
	if t.elapsed > linger+pauseLatencies*g.longestLatency() {
		// After a pause, new calls would be judged by old ones, at next to no throughput.
		g.clear()
	}
	for i := range g.ramps {
		g.ramps[i].suspects = suspects{}
	}
}

func (g *grouping) longestLatency() (longest float64) {
	for i := range g.ramps {
		longest = max(longest, g.ramps[i].latency())
	}
	for _, d := range g.dependencies {
		longest = max(longest, d.control.latency)
	}
	return longest
}

// rampOf returns the ramp that watches a resource, or nil.
func (g *grouping) rampOf(r *resource, t *tick) *ramp {
	if r.dependency != nil || !r.suspect(t) {
		return nil
	}
	scale := scaleOf(r.baseline, t.target)
	if !r.known {
		// Its baseline may hold some of a queue.
		scale = scaleOf(r.baseline/2, t.target)
	}
	if r.watcher != nil && (r.late(t.target) || r.piling()) {
		// Its baseline creeps up behind a long ramp.
		return r.watcher
	}
	if !r.trusted() || r.calmRate == 0 {
		// Its first calls may have met a queue, so it goes with the quickest ramp that could explain them.
		for quicker := range scale {
			if r.baseline < 2*g.ramps[quicker].latency() {
				scale = quicker
				break
			}
		}
	}
	watcher := &g.ramps[scale]
	if silent(t, r.movedAt, max(r.baseline, watcher.latency())) {
		return nil
	}
	return watcher
}

// observe takes in a resource's tick.
func (g *grouping) observe(r *resource, samples []sample, t *tick) {
	for i := range samples {
		s := &samples[i]
		for _, d := range g.dependencies {
			r.fitTo(d, t.now).add(r, s)
		}
		gap := r.observe(s, t.target)
		if r.dependency != nil {
			r.learnAsMember(s, t)
		} else {
			r.follow(s, gap, t.target)
		}
	}
	r.fits = slices.DeleteFunc(r.fits, func(f fit) bool { return f.dependency.gone })
	if len(g.dependencies) > 0 {
		g.regroup(r, len(samples) > 0, t)
	}
	r.watcher = g.rampOf(r, t)
	if r.watcher == nil {
		r.noteCalm(t)
	} else {
		r.watcher.watch(r, samples, t)
	}
}

// presumed returns the dependency that a resource of which nothing is known most
// likely waits for: the one with the greatest backlog, or else the most members.
func (g *grouping) presumed() *dependency {
	if len(g.dependencies) == 0 {
		return nil
	}
	return slices.MaxFunc(g.dependencies, func(a, b *dependency) int {
		return cmp.Or(cmp.Compare(a.backlog, b.backlog), cmp.Compare(len(a.members), len(b.members)))
	})
}

// presumable reports whether a resource that has had no call of late is taken to wait for
// a dependency: if it has no baseline, or in an onset if it is rarely called.
func (r *resource) presumable(d *dependency, onset bool, target int64) bool {
	if r.left == d.id || r.firstEnd != 0 && r.baseline > slowRatio*max(d.control.baseline, guessTargets*seconds(target)) {
		return false
	}
	// A busy resource soon shows for itself, and a rare one may never.
	return !r.trusted() || onset && r.calmRate < rareRate
}

// arrive takes in a resource that was idle.
func (g *grouping) arrive(r *resource) {
	d := r.presumedOf
	r.presumedOf = nil
	switch {
	case slices.Contains(g.dependencies, d):
		if r.firstEnd == 0 {
			r.guess(d.control.baseline)
		}
		r.join(d)
	case d != nil:
		r.join(nil)
	}
}

// regroup moves a resource whose calls show that it is in the wrong place.
func (g *grouping) regroup(r *resource, sampled bool, t *tick) {
	d := r.dependency
	if d == nil {
		d = g.explains(r, sampled, t)
		if d != nil {
			r.join(d)
		}
		return
	}
	r.tickAsMember(t)
	switch {
	case len(d.members) == 1:
	case r.slow(t):
		g.overflow(r, t)
	case sampled && r.quick(t):
		g.release(r, t)
	}
}

// explains returns the dependency that a free resource has been waiting for, or nil.
func (g *grouping) explains(r *resource, sampled bool, t *tick) *dependency {
	if d := g.presumed(); d.inOnset() && r.caughtUp(d, t) {
		return d
	}
	if !sampled || !r.late(t.target) || r.excess.mean() < gainErrors*r.excess.stderr() {
		return nil
	}
	return r.likeliest(t)
}

// caughtUp reports whether a free resource has met the queue of a dependency's onset. One that is known
// to be of a longer time scale is left to its own ramp, as it is likelier to wait for something else.
func (r *resource) caughtUp(d *dependency, t *tick) bool {
	alike := r.baseline < slowRatio*d.wait() && (!r.known || r.baseline < max(scaleRatio*d.control.baseline, firstScaleTargets*t.target))
	if d.id == r.left || r.firstEnd == 0 || !alike || r.unmoved() {
		return false
	}
	delay := r.provenDelay(t)
	return delay > highAllowances*d.control.allowance && delay < alikeRatio*d.wait()
}

// likeliest returns the dependency, other than its own, that a resource has proved to wait for, or nil.
func (r *resource) likeliest(t *tick) (best *dependency) {
	// A busy resource that does wait soon proves it, and is asked far more often.
	most := proofOdds + min(math.Log1p(r.served), proofOdds+1)
	for i := range r.fits {
		f := &r.fits[i]
		d := f.dependency
		if d == r.dependency || d.control.trial || seconds(t.now-f.since) < alikeTargets*t.target || f.visits() > alikeRatio+1 {
			continue
		}
		if odds := f.odds(); odds > most {
			best, most = d, odds
		}
	}
	return best
}

// likest returns the dependency whose delay best explains another, or nil.
func (g *grouping) likest(delay float64) (best *dependency) {
	distance := math.Inf(1)
	for _, d := range g.dependencies {
		shared := d.recent.mean()
		alike := shared > 2*d.control.allowance && delay > shared/2 && delay < alikeRatio*shared
		if alike && math.Abs(delay-shared) < distance {
			best, distance = d, math.Abs(delay-shared)
		}
	}
	return best
}

// endTick acts on the ramps, and runs each dependency's controller.
func (g *grouping) endTick(resources []*resource, t *tick) {
	for scale := range g.ramps {
		found, ok := g.ramps[scale].step(t)
		if ok {
			g.form(&g.ramps[scale], found, resources, t)
		}
	}
	if len(g.dependencies) == 0 {
		return
	}
	for _, d := range g.dependencies {
		clear(d.members)
		d.members = d.members[:0]
	}
	for _, r := range resources {
		if d := r.dependency; d != nil {
			d.members = append(d.members, r)
		}
	}
	onsets := make([]bool, 0, mostDependencies)
	for _, d := range g.dependencies {
		onsets = append(onsets, d.inOnset())
		d.count(t)
	}
	for i, wasOnset := range onsets {
		g.control(g.dependencies[i], wasOnset, t)
	}
	g.dependencies = slices.DeleteFunc(g.dependencies, func(d *dependency) bool { return d.gone })
}

func (g *grouping) control(d *dependency, wasOnset bool, t *tick) {
	g.splitClusters(d, t)
	before := d.control
	o := d.step(t)
	if wasOnset && !d.inOnset() {
		d.forgetOnset(t)
	}
	var twin *dependency
	if o.measured {
		twin = d.twin(o, t)
		if twin != nil {
			// What the round seemed to show was the twin's doing.
			d.control, o = before, outcome{}
		}
		d.conclude(o, t)
	}
	if d.round.elapsed == 0 {
		d.watchRivals(g.dependencies)
	}
	switch {
	case twin != nil:
		d.absorb(twin, t)
	case len(d.members) == 0 || o.acquitted || d.unused(t):
		d.disband()
	case o.measured && d.control.probe.kind == noProbe && !d.control.trial:
		g.try(d, t)
	}
}

// add returns a new dependency, or if there are too many, the latest.
func (g *grouping) add(control limitControl, backlog float64, t *tick) *dependency {
	if len(g.dependencies) == mostDependencies {
		return g.dependencies[mostDependencies-1]
	}
	g.formed++
	d := newDependency(g.formed, control, backlog, t)
	g.dependencies = append(g.dependencies, d)
	return d
}

// form puts the suspects of a ramp under a limit. With no calm past their baselines are in doubt,
// and so is the time scale that set them apart, so they go with any dependency of a like delay.
func (g *grouping) form(watcher *ramp, found finding, resources []*resource, t *tick) {
	delay := found.latency - found.baseline
	d := g.likest(delay)
	if d == nil || found.calm {
		d = g.add(newLimitControl(found, t.target), found.inFlight, t)
	} else if p := &d.control.probe; p.onset() {
		p.expect = max(p.expect, found.latency*idledShare)
	}
	for _, r := range resources {
		if r.dependency != nil || !r.implicated(watcher, &found, d, t) {
			continue
		}
		if r.firstEnd == 0 || r.trust == 0 || seconds(t.now-r.firstEnd) < 2*(found.span+found.latency) {
			r.guess(found.baseline)
		}
		r.join(d)
		if r.inFlight > 0 && max(r.latency, seconds(t.now-r.movedAt))-r.baseline > delay/2 {
			// It is plainly in the queue, so its next calls are not taken for those of a modest flow.
			d.slots.charge(r.gate.key, t.now, (r.inFlight+firstCalls)*r.work())
		}
	}
	watcher.reset()
}

// implicated reports whether a free resource is taken to be behind the queue that a ramp has found.
func (r *resource) implicated(watcher *ramp, found *finding, d *dependency, t *tick) bool {
	// A call that began after those that are ending now, and took far less, overtook the queue.
	fresh := r.firstEnd != 0 && seconds(t.now-r.lastStart) < found.latency
	switch {
	case r.unmoved() && found.inFlight > 2*r.inFlight, r.inFlight <= 1 && fresh && r.latency < found.latency/2:
		return false
	case r.watcher != watcher:
		return r.watcher == nil && !fresh && r.presumable(d, true, nanoseconds(t.target))
	}
	// Chance makes a busy resource with a calm past late now and then, and it can join later.
	return r.calmRate < rareRate || r.provenDelay(t) > 0 || r.inFlight > r.calmRate*r.baseline+slackCalls
}

// forgetOnset drops the evidence for its members, as any two onsets look alike.
func (d *dependency) forgetOnset(t *tick) {
	for _, r := range d.members {
		r.pile, r.ended = 0, 0
		if f := r.fitTo(d, t.now); f.odds() > 0 {
			f.fade(0)
		}
	}
}

// clear lifts every limit, and forgets every ramp.
func (g *grouping) clear() {
	for _, d := range g.dependencies {
		d.disband()
	}
	g.dependencies = nil
	for i := range g.ramps {
		g.ramps[i].reset()
	}
}
