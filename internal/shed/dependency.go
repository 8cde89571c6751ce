package shed

import "math"

const (
	// outlierLatencies bounds a sample, so that a rare long call cannot outweigh a round.
	outlierLatencies = 10
	// pauseLatencies, and linger, is how long a limit outlasts its last refusal.
	pauseLatencies = 5
	// turnovers of every slot show a change of limit, however long it was thought to take.
	turnovers = 3
	// headroomLimits bounds the headroom, as a multiple of the limit.
	headroomLimits = 3
	// backlogDrain is the least share of the throughput by which a backlog is taken to fall.
	backlogDrain = 0.7
)

// dependency is a bottleneck outside the CPU, such as a pool, and the limit on the
// resources that wait for it.
type dependency struct {
	id int
	// scale is the time scale of its first members.
	scale   int
	slots   slots
	control limitControl
	// formedAt is when its limit began.
	formedAt int64

	// In this tick.
	usage    usage
	members  []*resource
	factions factions

	round round
	// After the limit changed, the calls in flight drain down to it. The round
	// opens once those that began from then on have had time to end.
	phase                phase
	changedAt, drainedAt int64
	// While draining, the calls in flight last fell at fellAt, to fewest.
	fewest float64
	fellAt int64
	// settling counts the calls that have finished in this phase.
	settling float64
	backlog  float64

	history history
	// scatter holds the squares of how far calls are from the mean of their own resources, as a share of it.
	scatter moments
	// steadyAt is when the onset's backlog had gone. Any two onsets look alike.
	steadyAt int64
	// movedAt is when a call last ended, and restarted whether a pause has cost the round a fresh start.
	movedAt   int64
	restarted bool
	// splitting is whether a member that the limit held back has proved quicker than the rest.
	splitting bool
}

type phase int

const (
	draining phase = iota
	settling
	measuring
)

func newDependency(id int, control limitControl, backlog float64, t *tick) *dependency {
	d := &dependency{id: id, scale: scaleOf(control.baseline, t.target), control: control, formedAt: t.now, movedAt: t.now, backlog: backlog, steadyAt: t.now}
	d.slots.cause, d.slots.admitted = CauseConcurrency, t.now
	d.history = newHistory(point{t.now - nanoseconds(control.latency), d.control.delay})
	d.restart(t.now)
	d.enforce(&tick{})
	return d
}

func (d *dependency) delayAt(start int64) float64 { return d.history.at(start) }

// inOnset reports whether it is still finding out who its members are.
func (d *dependency) inOnset() bool { return d.backlog > 0 || d.control.probe.first }

// wait is the latest latency of its calls.
func (d *dependency) wait() float64 {
	return d.control.baseline + max(d.history.points.latest(0).delay, d.control.allowance)
}

func (d *dependency) correlation(other *dependency) float64 {
	return d.history.correlation(&other.history, max(d.steadyAt, other.steadyAt))
}

// add takes in a member's call, and reports whether it counts in the round.
func (d *dependency) add(s *sample, baseline, target float64) bool {
	delay := min(s.latency()-baseline, outlierLatencies*(d.wait()+target))
	d.history.add(s.start, delay)
	if d.phase != measuring || s.inFlight == 0 || s.start < d.drainedAt {
		return false
	}
	r := &d.round
	r.delay.add(delay)
	r.latency.add(baseline + delay)
	r.ahead += float64(s.inFlight)
	if s.failed && delay > onsetAllowances*d.control.allowance {
		r.failed++
	}
	return true
}

// step ends a tick.
func (d *dependency) step(t *tick) (o outcome) {
	c, r := &d.control, &d.round
	d.notePause(t)
	if d.phase != measuring {
		d.awaitRound(t)
	} else {
		r.elapsed += t.elapsed
		r.finished += d.usage.finished
		r.refused += d.usage.refused
		r.work += d.usage.busy
		r.current = d.usage.inFlight
		if c.ready(r) {
			o = c.step(r)
			d.restart(t.now)
		}
	}
	d.backlog = max(0, min(d.backlog-backlogDrain*d.usage.finished, d.usage.inFlight-c.limit))
	if d.backlog > 0 {
		d.steadyAt = t.now
	}
	d.enforce(t)
	return o
}

// restart readies the next round.
func (d *dependency) restart(now int64) {
	d.phase, d.changedAt, d.restarted, d.fewest = draining, now, false, math.Inf(1)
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
		d.restart(t.now)
		d.restarted = true
	}
	d.movedAt = t.now
}

func (d *dependency) enforce(t *tick) {
	c := &d.control
	d.slots.update(t.elapsed, d.usage, allotment{
		limit: c.limit, backlog: d.backlog,
		headroom:   d.headroom(),
		scoutAfter: max(int64(scoutPeriod), nanoseconds(c.latency)),
	})
}

// headroom lets modest flows in while others fill the limit. It shrinks with the limit, or a probe could not empty the queue.
func (d *dependency) headroom() float64 {
	c := &d.control
	return minLimit + min(headroomLimits*c.limit, c.throughput*c.allowance+2*slackCalls)
}

// awaitRound opens a round once the calls that finish are those that met the latest limit.
func (d *dependency) awaitRound(t *tick) {
	c := &d.control
	if d.phase == draining {
		// Streams, or favored calls, may keep the count above the limit for good.
		if d.usage.inFlight < d.fewest-d.headroom()/2 {
			d.fewest, d.fellAt = d.usage.inFlight, t.now
		}
		stuck := seconds(t.now-d.changedAt) > c.drain && seconds(t.now-d.fellAt) > c.drain/(drainMargin*scaleRatio)
		if d.usage.inFlight <= c.limit+d.headroom()/2 || stuck {
			d.phase, d.drainedAt, d.settling = settling, t.now, 0
		}
		return
	}
	d.settling += d.usage.finished
	if seconds(t.now-d.drainedAt) < c.settle && d.settling < turnovers*max(c.limit, d.usage.inFlight) {
		return
	}
	// A call that wakes from a wait also queues for the CPU. That is for the run
	// queue's controller to shorten, and no fault of this dependency.
	d.round = round{target: t.target + min(t.queue.seconds(), 2*t.target)}
	d.phase = measuring
}

// unused reports whether the limit has gone unused for so long that it can go.
func (d *dependency) unused(t *tick) bool {
	unused := seconds(t.now - max(d.formedAt, d.slots.episode.last.Load()))
	return unused > linger+pauseLatencies*d.control.latency
}
