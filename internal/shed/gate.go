package shed

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/rule"
)

const (
	// oneCall adds to both halves of Gate.calls.
	oneCall = 1<<32 | 1
	// stream is the length past which a call says nothing about a queue.
	stream = 30 * time.Second
	// outlier bounds a sample, as a multiple of the usual latency, so that a
	// rare long call cannot outweigh a window.
	outlier = 10
	// turnovers of every slot show a change of limit, however long it was thought to take.
	turnovers = 8
)

// Gate admits the calls of one resource. It takes about 400 bytes, needs no
// closing, and is safe for concurrent use. Make one with [Shedder.NewGate].
type Gate struct {
	shedder *Shedder
	limit   atomic.Int64 // 0 is none
	// calls holds the calls begun in its high half and those in flight in its
	// low half, so that one addition counts both.
	calls atomic.Uint64
	// ranked counts, by level, the calls in flight that met a limit.
	ranked   [levels]atomic.Int32
	expires  atomic.Int64 // when a limit lapses unless a call ends
	resource string
	episode  episode

	mu        sync.Mutex // guards the rest
	control   limitControl
	window    window
	opens     int64  // when the window starts; 0 before the first sample
	finished  uint32 // the count at that time
	begunThen uint32 // the count when the limit was last adjusted
	counting  bool   // whether finished has been read
	adjusted  int64  // when the last window closed
	sampled   int64  // when the last timed call ended
	// shadowLeast is the least baseline while the rule is in shadow mode, and 0 otherwise.
	shadowLeast float64
}

// Ticket stands for one admitted call. Give it to [Gate.Done] or
// [Gate.Cancel] exactly once. The zero value stands for no call.
type Ticket struct {
	start    int64
	inFlight uint32
	marks    marks
}

// marks say where else a call is counted. They share a word because the
// compiler keeps only small structs in registers.
type marks uint32

const (
	// markRank holds the level plus one, if the call is in Gate.ranked.
	markRank    marks = 7
	markRunning marks = 8 // in Shedder.running
	markNested  marks = 16
)

// GateStatus converts to an adaptive.GateStatus, which describes its fields.
type GateStatus struct {
	Shedding bool
	Limit    int
	InFlight int
	Latency  time.Duration
	Baseline time.Duration
}

// NewGate returns a gate for one resource. The Shedder does not retain it.
func (s *Shedder) NewGate(resource string) *Gate { return &Gate{shedder: s, resource: resource} }

// Calm reports that nothing is overloaded. A caller may then leave out most of
// its calls, if they take only microseconds.
func (g *Gate) Calm() bool { return !g.shedder.engaged.Load() && g.limit.Load() == 0 }

// AdmitCalm admits a call if nothing is overloaded, which spares a caller looking
// up its priority. When it reports false, ask [Gate.Admit].
func (g *Gate) AdmitCalm(now int64) (t Ticket, ok bool) {
	if !g.Calm() {
		return Ticket{}, false
	}
	g.shedder.poll(now)
	return Ticket{start: now, inFlight: uint32(g.calls.Add(oneCall))}, true
}

// Admit returns a ticket, or the cause of a refusal. A nested call is one made
// under an admitted call. Only the resource's own limit can refuse it, as
// shedding it for the process's sake would waste the work already done.
func (g *Gate) Admit(now int64, p rule.Priority, nested bool) (t Ticket, refused Cause) {
	level := level(p)
	s := g.shedder
	s.poll(now)
	t = Ticket{start: now, inFlight: uint32(g.calls.Add(oneCall))}
	if limit := g.limit.Load(); limit != 0 {
		t.marks = marks(level + 1)
		if !g.fits(t, level, limit) {
			g.Cancel(t)
			g.episode.refuse(s, g.resource, now, CauseConcurrency)
			return Ticket{}, CauseConcurrency
		}
	}
	if nested {
		t.marks |= markNested
	} else if s.engaged.Load() {
		if refused = s.admit(now, level); refused != "" {
			g.Cancel(t)
			return Ticket{}, refused
		}
		t.marks |= markRunning
	}
	return t, ""
}

// fits holds a call against those of its own priority and above, so higher
// priorities crowd out lower ones and never the reverse.
func (g *Gate) fits(t Ticket, level int, limit int64) bool {
	g.ranked[level].Add(1)
	var lower, rivals int64
	for l := range levels {
		if n := int64(g.ranked[l].Load()); l < level {
			lower += n
		} else {
			rivals += n
		}
	}
	if level <= normal {
		// Calls from before the limit have no rank, and count as normal.
		rivals = int64(t.inFlight) - lower
	}
	if lower > 0 || level > normal {
		// Room for chance bunching, for calls that others are to give way to.
		limit = 2*limit + slackCalls
	}
	return rivals <= limit || g.lapse(t.start)
}

// lapse lifts a limit under which no call ends. Streams may hold every slot,
// and then no sample would ever raise it.
func (g *Gate) lapse(now int64) bool {
	if now < g.expires.Load() && !g.shedder.closed.Load() {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lift()
	return true
}

// lift drops the limit, and the window that was measuring it.
func (g *Gate) lift() {
	g.control.lift()
	g.limit.Store(0)
	g.opens, g.counting = 0, false
}

// Cancel gives back a ticket whose call says nothing about latency.
func (g *Gate) Cancel(t Ticket) {
	if t.inFlight != 0 {
		g.calls.Add(^uint64(oneCall - 1))
		g.unmark(t.marks)
	}
}

func (g *Gate) unmark(m marks) {
	if m&markRunning != 0 {
		g.shedder.running.Add(-1)
	}
	if rank := m & markRank; rank != 0 {
		g.ranked[rank-1].Add(-1)
	}
}

// Done ends a call. A busy caller may pass 0 for now on most calls, which are
// then counted but not timed.
func (g *Gate) Done(t Ticket, now int64, outcome rule.Outcome) {
	if t.inFlight == 0 {
		return
	}
	g.calls.Add(^uint64(0))
	g.unmark(t.marks)
	s := g.shedder
	if s.engaged.Load() && t.marks&markNested == 0 {
		s.finished.Add(1)
		s.held.Add(min(max(0, now-t.start), int64(longestLag)))
	}
	if now != 0 {
		// Under load no call may begin for a long while, though many end.
		s.poll(now)
		g.sample(t, now, outcome)
	}
}

func (g *Gate) sample(t Ticket, now int64, outcome rule.Outcome) {
	// Losing a sample is better than making calls wait for each other.
	if now-t.start > int64(stream) || !g.mu.TryLock() {
		return
	}
	defer g.mu.Unlock()
	c, w := &g.control, &g.window
	g.followShadow()
	if g.age(t, now); c.limit != 0 {
		g.renew(now)
	}
	if now < g.opens {
		return
	}
	if !g.counting {
		g.open(now)
		return
	}
	latency := seconds(max(0, now-t.start))
	if c.latency > 0 {
		latency = min(latency, outlier*(c.latency+w.target))
	}
	w.add(latency, float64(t.inFlight), outcome != rule.Success)
	finished, inFlight := g.counts()
	w.finished, w.current = max(w.samples, float64(int32(finished-g.finished))), float64(inFlight)
	if w.elapsed = seconds(now - g.opens); c.ready(w) {
		g.adjust(now)
	}
}

// followShadow starts afresh when the rule leaves shadow mode, in which no limit
// shortens a queue, and so any queue passes for a slow dependency.
func (g *Gate) followShadow() {
	c := &g.control
	if g.shedder.shadow.Load() {
		g.shadowLeast = min(cmp.Or(g.shadowLeast, c.baseline), c.baseline)
	} else if g.shadowLeast != 0 {
		g.lift()
		c.baseline, g.shadowLeast = g.shadowLeast, 0
	}
}

// age ends what has outlasted its traffic. Windows close on a count of calls, so
// after a pause they would judge new calls by old ones, at next to no throughput.
func (g *Gate) age(t Ticket, now int64) {
	c := &g.control
	pause := linger + 5*c.latency
	if gap := t.start - g.sampled; seconds(gap) > pause {
		if c.limit != 0 || c.rise != (rise{}) {
			g.lift()
		} else if g.counting {
			g.opens += gap
		}
	}
	g.sampled = now
	if now < g.opens && (seconds(t.start-g.adjusted) > pause || float64(g.begun()-g.begunThen) > turnovers*c.limit) {
		// The limit has admitted calls for a while, so the backlog has gone.
		g.opens, c.settle = now, min(c.settle, pause)
	}
	if c.limit != 0 && seconds(now-max(g.adjusted, g.episode.last.Load())) > pause+2*min(c.settle, pause) {
		g.lift()
	}
}

// open starts a window.
func (g *Gate) open(now int64) {
	// A call that wakes from a wait also queues for the CPU. That is the
	// Shedder's to shorten, and no fault of this resource.
	target := g.shedder.target.Load()
	g.window = window{target: seconds(target + min(g.shedder.delay.Load(), 2*target))}
	g.opens, g.counting = now, true
	g.finished, _ = g.counts()
}

func (g *Gate) begun() uint32 { return uint32(g.calls.Load() >> 32) }

func (g *Gate) counts() (finished, inFlight uint32) {
	calls := g.calls.Load()
	return uint32(calls>>32) - uint32(calls), uint32(calls)
}

func (g *Gate) adjust(now int64) {
	c, w := &g.control, &g.window
	w.pressed = seconds(now-g.episode.last.Load()) < linger+2*c.settle
	c.step(w)
	g.adjusted, g.begunThen = now, g.begun()
	g.open(now)
	if c.limit != 0 {
		g.opens, g.counting = now+int64(c.settle*1e9), false
		g.renew(now)
	}
	g.limit.Store(int64(math.Round(c.limit)))
}

func (g *Gate) renew(now int64) { g.expires.Store(now + int64((linger+4*g.control.latency)*1e9)) }

// Status reports the limit and what it was found from.
func (g *Gate) Status() GateStatus {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.shedder.now()
	_, inFlight := g.counts()
	status := GateStatus{
		Shedding: g.episode.current(now) != "",
		InFlight: int(inFlight),
		Latency:  time.Duration(g.control.latency * 1e9),
		Baseline: time.Duration(g.control.baseline * 1e9),
	}
	if now < g.expires.Load() {
		status.Limit = int(g.limit.Load())
	}
	return status
}
