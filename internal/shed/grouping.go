package shed

import (
	"cmp"
	"math"
	"slices"
)

const (
	// mostDependencies are told apart. Any more share a limit with the latest.
	mostDependencies = 32
	// Delays are alike from half to alikeRatio times as long, as a call can visit a queue several times.
	alikeRatio = 3
	// alikeTargets of a like delay make a resource a member. One that was overloading
	// something else would by then have shown a ramp.
	alikeTargets = 25
	// Two dependencies are one if their delays have this correlation over twinPoints.
	twinCorrelation = 0.85
	twinPoints      = 48
)

// grouping finds the dependencies, and which resources wait for each. It follows
// RFC 8382: flows whose delays move together share a bottleneck.
//
// The suspects of a ramp start out as one group. A member whose latency does not
// follow the group's delay is set free, and if it overloads something else, its own
// ramp makes another group. A free resource whose delay does follow joins, and two
// groups whose delays move together merge. The zero value is ready.
type grouping struct {
	dependencies []*dependency
	ramps        [scales]ramp
	formed       int
}

func (g *grouping) beginTick(resources []*resource, t *tick) {
	if t.elapsed > linger+pauseLatencies*g.longestLatency() {
		// After a pause, new calls would be judged by old ones, at next to no throughput.
		g.clear(resources)
	}
	for i := range g.ramps {
		g.ramps[i].inFlight, g.ramps[i].calmRate = 0, 0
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
	if r.watcher != nil && r.late(t.target) {
		// Its baseline creeps up behind a long ramp.
		return r.watcher
	}
	if !r.trusted() {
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
		gap := r.observe(s, t.target)
		if r.dependency != nil {
			r.learnAsMember(s, t)
		} else {
			r.follow(s, gap, t.target)
		}
	}
	if len(g.dependencies) > 0 {
		g.regroup(r, len(samples) > 0, t)
	}
	r.watcher = g.rampOf(r, t)
	if r.watcher == nil {
		if r.dependency == nil && !r.suspect(t) && seconds(t.now-r.firstEnd) > 2*refusalHorizon {
			r.calmRate = r.served / refusalHorizon
		}
		return
	}
	r.watcher.inFlight += r.inFlight
	r.watcher.calmRate += r.calmRate
	r.watcher.current.finished += r.finished
	for i := range samples {
		r.watcher.add(&samples[i], r.baseline)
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

// arrive takes in a resource that was idle.
func (g *grouping) arrive(r *resource, now int64) {
	d := r.presumedOf
	r.presumedOf = nil
	switch {
	case slices.Contains(g.dependencies, d):
		if r.firstEnd == 0 {
			r.guess(d.control.baseline)
		}
		r.join(d, now)
	case d != nil:
		r.join(nil, now)
	}
}

// regroup moves a resource whose calls show that it is in the wrong place.
func (g *grouping) regroup(r *resource, sampled bool, t *tick) {
	d := r.dependency
	if d == nil {
		d = g.explains(r, sampled, t)
		if d != nil {
			r.join(d, t.now)
		}
		return
	}
	r.tickAsMember(t)
	switch {
	case len(d.members) == 1:
	case r.slow(t):
		r.leave(true, t)
	case sampled && (r.overtook() || r.judgeable() && r.quick(confidence)):
		if r.pressed() && d.control.proven {
			// Set free, it would flood whatever it does wait for.
			d.splitting = true
		} else {
			r.leave(false, t)
		}
	}
}

// explains returns the dependency that a free resource has been waiting for, or nil.
func (g *grouping) explains(r *resource, sampled bool, t *tick) *dependency {
	if d := g.presumed(); d.inOnset() && (!r.leftSlow || d.id != r.left) && r.firstEnd != 0 {
		delay := r.provenDelay(t)
		if delay > highAllowances*d.control.allowance && delay < alikeRatio*d.wait() {
			return d
		}
	}
	if !sampled || r.excess.count < recentSamples/2 {
		return nil
	}
	d := g.likest(r.excess.mean()-confidence*r.excess.stderr(), r.lastStart)
	switch {
	case !r.late(t.target):
		r.alikeSince = 0
	case d == nil:
	case r.alikeSince == 0:
		r.alikeSince = t.now
	case seconds(t.now-r.alikeSince) > alikeTargets*t.target:
		return d
	}
	return nil
}

// likest returns the dependency whose delay at an instant best explains another, or nil.
func (g *grouping) likest(delay float64, at int64) (best *dependency) {
	distance := math.Inf(1)
	for _, d := range g.dependencies {
		shared := d.delayAt(at)
		alike := shared > highAllowances*d.control.allowance && delay > shared/2 && delay < alikeRatio*shared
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
		d.usage, d.members = usage{}, d.members[:0]
	}
	for _, r := range resources {
		if d := r.dependency; d != nil {
			d.usage.add(r)
			d.members = append(d.members, r)
		}
	}
	for _, d := range g.dependencies {
		g.control(d, t)
	}
	g.dependencies = slices.DeleteFunc(g.dependencies, func(d *dependency) bool { return len(d.members) == 0 })
}

func (g *grouping) control(d *dependency, t *tick) {
	d.slots.inFlight.Store(int64(d.usage.inFlight))
	o := d.step(t)
	divided := o.held && d.factions.step(d.members, d.control.delay, d.control.allowance)
	if o.measured {
		d.conclude(o)
	}
	switch {
	case o.acquitted || d.unused(t):
		d.disband(nil, t.now)
	case d.splitting:
		g.divide(d, func(r *resource) bool { return r.own.count > 0 && r.quick(0) }, t)
	case divided:
		g.divide(d, func(r *resource) bool { return r.side() < 0 }, t)
	case o.measured:
		g.mergeTwin(d, t.now)
	}
}

// divide gives some members a limit of their own. Both parts then probe for their baselines, in turn.
func (g *grouping) divide(d *dependency, leaves func(*resource) bool, t *tick) {
	var leaving, staying []*resource
	var level, total float64
	for _, r := range d.members {
		total += r.level
		if leaves(r) {
			leaving = append(leaving, r)
			level += r.level
		} else {
			staying = append(staying, r)
		}
	}
	quick := d.splitting
	d.factions, d.splitting = factions{}, false
	if len(leaving) == 0 || len(staying) == 0 || len(g.dependencies) == mostDependencies {
		return
	}
	control := d.control.split(level / max(total, 1))
	if quick {
		// They have met no queue yet, and may need no limit at all.
		control.delay, control.limit = 0, 2*level+slackCalls
	}
	d.members, d.steadyAt = staying, t.now
	d.restart(t.now)
	other := g.add(control, 0, t)
	other.members = leaving
	for _, r := range leaving {
		r.join(other, t.now)
	}
	other.slots.publish(leaving)
}

func (g *grouping) add(control limitControl, backlog float64, t *tick) *dependency {
	g.formed++
	d := newDependency(g.formed, control, backlog, t)
	g.dependencies = append(g.dependencies, d)
	return d
}

// mergeTwin moves the members to another dependency whose delay has moved with theirs, if there is one.
func (g *grouping) mergeTwin(d *dependency, now int64) {
	for _, twin := range g.dependencies {
		if twin != d && len(twin.members) > 0 && d.correlation(twin) > twinCorrelation {
			if len(d.members) > len(twin.members) {
				d, twin = twin, d
			}
			twin.control.limit += d.control.limit
			twin.control.rest = 0
			twin.members = append(twin.members, d.members...)
			d.disband(twin, now)
			return
		}
	}
}

// form puts the suspects of a ramp under a limit. If the delay of a known dependency
// rose with theirs, they are what made it rise.
func (g *grouping) form(watcher *ramp, found finding, resources []*resource, t *tick) {
	delay, began := found.latency-found.baseline, t.now-nanoseconds(found.latency)
	d := g.likest(delay, began)
	if d != nil && d.delayAt(began)-d.delayAt(began-nanoseconds(found.span+found.latency)) < quickShare*delay {
		d = nil
	}
	switch {
	case d != nil:
		d.backlog += found.inFlight
	case len(g.dependencies) == mostDependencies:
		d = g.dependencies[mostDependencies-1]
	default:
		d = g.add(newLimitControl(found, t.target), found.inFlight, t)
	}
	for _, r := range resources {
		if r.dependency != nil || !r.implicated(watcher, &found, d, t) {
			continue
		}
		if r.firstEnd == 0 || r.trust == 0 || seconds(t.now-r.firstEnd) < 2*(found.span+found.latency) {
			r.guess(found.baseline)
		}
		if r.inFlight > 0 && max(r.latency, seconds(t.now-r.movedAt))-r.baseline > delay/2 {
			// It is plainly in the queue, so its next calls are not taken for those of a modest flow.
			d.slots.charge(r.gate.key, t.now, (r.inFlight+firstCalls)*r.work())
		}
		r.join(d, t.now)
		d.members = append(d.members, r)
	}
	d.slots.publish(d.members)
	watcher.reset()
}

// implicated reports whether a free resource is taken to be behind the queue that a ramp has found.
func (r *resource) implicated(watcher *ramp, found *finding, d *dependency, t *tick) bool {
	// A call that began after those that are ending now, and took far less, overtook the queue.
	fresh := r.firstEnd != 0 && seconds(t.now-r.lastStart) < found.latency
	switch {
	case r.inFlight <= 1 && fresh && r.latency < found.latency/2:
		return false
	case r.watcher != watcher:
		return r.watcher == nil && !fresh && r.presumable(d, true, nanoseconds(t.target))
	}
	// Chance makes a busy resource with a calm past late now and then, and it can join later.
	return r.calmRate < rareRate || r.provenDelay(t) > 0 || r.inFlight > r.calmRate*r.baseline+slackCalls
}

// conclude corrects the members' baselines after a round.
func (d *dependency) conclude(o outcome) {
	for _, r := range d.members {
		before := r.baseline
		if o.rebase {
			r.rebase(o.drift, d.control.delay)
		} else if r.guessed {
			r.refine(d.control.delay)
		}
		r.offset = r.offset.shifted(before + o.drift - r.baseline)
		r.inRound = moments{}
	}
	if o.rebase {
		d.history.shift(-o.drift)
	}
}

// disband moves the members to another dependency, or with nil frees them.
func (d *dependency) disband(to *dependency, now int64) {
	for _, r := range d.members {
		r.join(to, now)
	}
	d.members = nil
}

// clear lifts every limit, and forgets every ramp.
func (g *grouping) clear(resources []*resource) {
	for _, r := range resources {
		r.join(nil, 0)
	}
	g.dependencies = nil
	for i := range g.ramps {
		g.ramps[i].reset()
	}
}
