package shed

import "math"

const (
	// outlierLatencies bounds a sample, so that a rare long call cannot outweigh a round.
	outlierLatencies = 10
	// pauseLatencies, and linger, is how long a limit outlasts its last refusal.
	pauseLatencies = 5
	// headroomLimits bounds the headroom, as a multiple of the limit.
	headroomLimits = 3
	// A call holds a slot for youngLatencies at the least, and twice that at the most.
	youngLatencies = 4
	// delaySamples is the span of the recent delay.
	delaySamples = 10
	// Calls that end while the delay is above highAllowances show how they scatter in the queue.
	highAllowances = 0.6
	// A backlog is draining while oldShare of the calls that end are from before the limit.
	oldShare = 0.2
	// A change of limit shows in finished calls after settleLatencies, times the skew to the power of skewPower.
	settleLatencies = 1.25
	skewPower       = 1.5
)

// dependency is a bottleneck outside the CPU, such as a pool, and the limit on the
// resources that wait for it.
type dependency struct {
	id      int
	slots   slots
	control limitControl
	// formedAt is when its limit began, and gone whether that has been lifted.
	formedAt int64
	gone     bool
	// regrouped is whether members have come or gone since they were last published.
	regrouped bool

	// In this tick.
	members []*resource
	usage   usage
	// served and refused sum its members' recent calls.
	served, refused float64
	// typical is the geometric mean of its members' latencies, counting calls that have yet to end.
	typical float64

	// backlog is how many calls from before the limit are still in the queue, as some last were at backlogAt.
	backlog   float64
	backlogAt int64
	// old holds 1 for each recent call that the limit did not admit, and 0 for the others.
	old moments
	// recent is the delay of the calls that ended last, and scatter holds the squares of
	// how far each was from it, as a share of it.
	recent, scatter moments

	// A round takes the calls that begin from beginsAt on and end from opensAt on, which is 0 while a backlog drains.
	round             round
	beginsAt, opensAt int64
	// settling counts the calls that have begun and ended before the round opens.
	settling float64
	// turnedAt is when its members' slotted calls last grew older.
	turnedAt int64
	// sortedAt is when they were last sorted into clusters.
	sortedAt int64
	// movedAt is when a call last ended, and restarted whether a pause has cost the round a fresh start.
	movedAt   int64
	restarted bool

	offshoots
	rivalry
}

func newDependency(id int, control limitControl, backlog float64, t *tick) *dependency {
	d := &dependency{id: id, control: control, formedAt: t.now, movedAt: t.now, turnedAt: t.now, backlog: backlog, typical: control.latency}
	d.slots.cause, d.slots.admitted = CauseConcurrency, t.now
	d.recent.add(control.delay)
	if backlog > 0 {
		d.old = moments{epochSamples, epochSamples, epochSamples}
	}
	d.enforce(&tick{})
	return d
}

// inOnset reports whether it is still finding out who its members are.
func (d *dependency) inOnset() bool { return d.backlog > d.control.aim || d.control.probe.onset() }

// wait is the latest latency of its calls.
func (d *dependency) wait() float64 {
	return d.control.baseline + max(d.recent.mean(), d.control.allowance)
}

func (d *dependency) measuring(now int64) bool { return d.opensAt != 0 && now >= d.opensAt }

// add takes in a member's call, and reports whether it counts in the round.
func (d *dependency) add(s *sample, of *resource, t *tick) bool {
	d.old.addRecent(oneIf(!s.slotted), leastSamples)
	delay := min(s.latency()-of.baseline, outlierLatencies*(d.wait()+t.target))
	if shared := d.recent.mean(); shared > highAllowances*d.control.allowance {
		off := ((delay-shared)*(delay-shared) - of.variance) / (shared * shared)
		d.scatter.addRecent(clamp(off, 0, mostSkew), varianceSamples)
	}
	if s.slotted || d.backlog > 0 {
		d.recent.addRecent(delay, delaySamples)
	}
	if !s.slotted || s.start < d.beginsAt || d.opensAt == 0 {
		return false
	}
	d.settling++
	if d.settling > turnovers*max(d.control.aim, d.usage.slotted) {
		// The change has shown, however long it was thought to take.
		d.opensAt = min(d.opensAt, t.now)
	}
	if !d.measuring(t.now) {
		return false
	}
	d.round.add(&of.past, delay, s.failed && delay > onsetAllowances*d.control.allowance)
	return true
}

// count adds up its members' tick.
func (d *dependency) count(t *tick) {
	d.usage, d.served, d.refused = usage{}, 0, 0
	var latencies moments
	for _, r := range d.members {
		d.usage.add(r)
		d.output.add(r, t)
		d.served += r.served
		d.refused += r.refused
		if r.ended > 0 && r.pile > 0 {
			latencies.merge(moments{count: r.ended, sum: r.ended * math.Log(r.pile/r.ended)})
		}
	}
	if latencies.count > 0 {
		d.typical = math.Exp(latencies.mean())
	}
	d.backlog = max(0, d.usage.inFlight-d.usage.slotted) * oneIf(d.old.mean() > oldShare)
	if d.backlog > 0 {
		d.backlogAt = t.now
	}
	d.slots.inFlight.Store(int64(d.usage.slotted))
	if d.regrouped && d.slots.episode.change.Load() == nil {
		// Only the beginning of an episode reads them.
		d.slots.publish(d.members)
		d.regrouped = false
	}
}

// step ends a tick.
func (d *dependency) step(t *tick) (o outcome) {
	c, u := &d.control, &d.usage
	d.notePause(t)
	d.age(t)
	if !d.paused(t) {
		c.follow(u, &d.recent, d.inOnset(), t.elapsed)
	}
	// A call that wakes from a wait also queues for the CPU. That is for the run
	// queue's controller to shorten, and no fault of this dependency.
	target := t.target + min(t.queue.seconds(), 2*t.target)
	switch {
	case d.opensAt == 0 && d.backlog < max(minLimit, c.aim/2):
		d.abandonRound()
		d.restart(t.now, u.slotted+d.backlog)
	case d.backlog > max(slackCalls, c.aim):
		d.opensAt = 0
	case c.probeIfDue(t):
		c.reaim()
		d.abandonRound()
		d.restart(t.now, u.slotted)
	case d.measuring(t.now):
		d.round.count(u, t.elapsed)
		if u.finished > 0 && c.ready(&d.round, target) {
			o = d.endRound(target, t)
		}
	}
	d.enforce(t)
	return o
}

func (d *dependency) endRound(target float64, t *tick) outcome {
	c := &d.control
	wasCut := c.probe.cuts()
	o := c.step(&d.round, d.recent.mean(), target)
	d.round, d.restarted = round{}, false
	if wasCut || c.probe.cuts() {
		d.restart(t.now, d.usage.slotted)
	}
	return o
}

func (d *dependency) abandonRound() {
	for _, r := range d.members {
		r.inRound = moments{}
	}
}

// conclude corrects the members' baselines after a round.
func (d *dependency) conclude(o outcome, t *tick) {
	for _, r := range d.members {
		if o.rebase {
			r.rebase(o.drift, d.control.delay, o.noise)
			r.fitTo(d, t.now).rebase(o.drift)
		} else if r.guessed {
			r.refine(d.control.delay, o.noise)
		}
		r.inRound = moments{}
	}
	if o.rebase {
		d.recent = moments{}
		d.recent.add(d.control.delay)
	}
}

// age stops counting the calls that have lasted far longer than the queue explains.
func (d *dependency) age(t *tick) {
	if seconds(t.now-d.turnedAt) < max(youngLatencies*d.wait(), d.backlog/d.control.capacity.throughput()) {
		return
	}
	d.turnedAt = t.now
	for _, r := range d.members {
		r.gate.slotted.turn()
	}
}

// restart opens a round once the calls in flight have come down to the aim, and those that then begin have had time to end.
func (d *dependency) restart(now int64, inFlight float64) {
	c := &d.control
	throughput := c.capacity.throughput()
	d.round, d.settling = round{}, 0
	d.beginsAt = now + nanoseconds(max(0, inFlight-c.aim)/throughput)
	latency := max(c.baseline, c.aim/throughput)
	if c.probe.kind == floorProbe {
		latency = max(latency, c.latency)
	}
	d.opensAt = d.beginsAt
	if c.probe.kind != trialProbe {
		d.opensAt += nanoseconds(settleLatencies * latency * math.Pow(c.skew, skewPower))
	}
}

// paused reports whether no call has ended for a long time.
func (d *dependency) paused(t *tick) bool { return silent(t, d.movedAt, d.control.latency) }

// notePause starts the round again as a pause ends, because the calls that sat it out
// say nothing of the queue. A second pause is how the dependency now behaves.
func (d *dependency) notePause(t *tick) {
	if d.usage.finished == 0 {
		return
	}
	if d.paused(t) && !d.restarted {
		d.opensAt, d.restarted = 0, true
	}
	d.movedAt = t.now
}

func (d *dependency) enforce(t *tick) {
	c := &d.control
	d.slots.update(t.elapsed, d.usage, allotment{
		limit: c.limit(), backlog: d.backlog, reserved: c.product() + slackCalls,
		headroom:   d.headroom(),
		scoutAfter: max(int64(scoutPeriod), nanoseconds(c.latency)),
	})
}

// headroom lets modest flows in while others fill the limit. It shrinks with the limit, or a probe could not empty the queue.
func (d *dependency) headroom() float64 {
	c := &d.control
	return minLimit + min(headroomLimits*c.limit(), c.capacity.throughput()*c.allowance+2*slackCalls)
}

// unused reports whether the limit has gone unused for so long that it can go.
func (d *dependency) unused(t *tick) bool {
	unused := seconds(t.now - max(d.formedAt, d.slots.episode.last.Load()))
	return unused > linger+pauseLatencies*d.control.latency
}

// disband lifts the limit.
func (d *dependency) disband() {
	for _, r := range d.members {
		if r.dependency == d {
			r.join(nil)
		}
	}
	d.members, d.gone = nil, true
	// Idle resources still point here.
	d.slots.forget()
	d.offshoots, d.rivalry = offshoots{}, rivalry{output: d.output}
}
