package shed

import (
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/rule"
)

const (
	// oneCall adds to both halves of Gate.calls.
	oneCall = 1<<32 | 1
	// tickSamples is how many of a gate's calls are timed in one tick.
	tickSamples = 16
	// surgeCalls of priority Low may begin at once. See [resource.surgeLimit].
	surgeCalls = 64
)

// The kinds of slots that a gate can be under, in the order that a call asks them.
const (
	stallSlots = iota
	dependencySlots
	memorySlots
	slotKinds
)

// Gate admits the calls of one resource. It takes about 1 KB, needs no closing,
// and is safe for concurrent use. Make one with [Shedder.NewGate].
type Gate struct {
	shedder *Shedder
	// calls holds the calls begun in its high half and those in flight in its
	// low half, so that one addition counts both.
	calls atomic.Uint64
	// limited is whether any of slots is set.
	limited atomic.Bool
	// watched is whether the controller visits the gate in each tick.
	watched atomic.Bool
	// scouts is how many calls may pass its dependency's limit until the next tick.
	scouts     atomic.Int32
	slotted    slotted
	surgeLimit atomic.Uint32
	slots      [slotKinds]atomic.Pointer[slots]

	name string
	key  uint64
	// work and cpuWork are what a call costs slots and the pacer.
	work, cpuWork atomicFloat
	bursts        bursts
	refused       atomic.Uint32

	mu      sync.Mutex // guards samples and sampled
	samples [tickSamples]sample
	sampled int

	// resource belongs to the controller.
	resource resource
}

// sample is one timed call.
type sample struct {
	start, end int64
	flow       uint64 // a tenant's key, or 0
	// slotted is whether a dependency's limit admitted it.
	slotted bool
	failed  bool
}

func (s *sample) latency() float64 { return seconds(max(0, s.end-s.start)) }

// Call is what a gate needs to know of a call while something is overloaded.
type Call struct {
	Priority rule.Priority
	// Nested marks a call made under an admitted one. Only its own dependency can
	// refuse it, as shedding it for the process's sake would waste the work already done.
	Nested bool
	// Tenant is who shares fairly with the others. If it is empty, the resource does.
	Tenant string
	// Weight scales the tenant's share. Less than 1 means 1.
	Weight int
}

// Ticket stands for one admitted call. Give it to [Gate.Done] or [Gate.Cancel]
// exactly once. The zero value stands for no call.
type Ticket struct {
	start int64
	flow  uint64
	// generation is its place in Gate.slotted, or 0.
	generation uint32
	marks      marks
}

// marks say where a call is counted. They share a word because the compiler keeps
// only small structs in registers.
type marks uint32

const (
	markHeld    marks = 1 << iota // in Gate.calls
	markRunning                   // in Shedder.running
	markNested
)

// NewGate returns a gate for one resource. The Shedder lets go of it soon after its last call.
func (s *Shedder) NewGate(resource string) *Gate {
	g := &Gate{shedder: s, name: resource, key: maphash.String(s.resourceSeed, resource)}
	g.resource.gate = g
	g.surgeLimit.Store(surgeCalls)
	g.work.store(leastWork)
	g.cpuWork.store(1)
	return g
}

// Calm reports that nothing is overloaded. A caller may then leave out most of
// its calls, if they take only microseconds.
func (g *Gate) Calm() bool { return !g.shedder.engaged.Load() && !g.limited.Load() }

// AdmitCalm admits a call if nothing is overloaded, which spares a caller finding
// out more about it. When it reports false, ask [Gate.Admit].
func (g *Gate) AdmitCalm(now int64) (t Ticket, ok bool) {
	g.shedder.poll(now)
	g.wake()
	if !g.Calm() || g.surging() {
		return Ticket{}, false
	}
	g.calls.Add(oneCall)
	return Ticket{start: now, marks: markHeld}, true
}

func (g *Gate) surging() bool { return uint32(g.calls.Load()) >= g.surgeLimit.Load() }

// wake has the controller visit the gate, if it does not already.
func (g *Gate) wake() {
	if !g.watched.Load() {
		g.shedder.watch(g)
	}
}

// Admit returns a ticket, or the cause of a refusal.
func (g *Gate) Admit(now int64, call Call) (t Ticket, refused Cause) {
	s := g.shedder
	s.poll(now)
	g.wake()
	c := g.claim(now, call)
	t = Ticket{start: now, marks: markHeld}
	if c.tenant {
		t.flow = c.key
	}
	if call.Priority <= rule.Low && g.surging() && !s.closed.Load() {
		s.surges.refuse(s, now, CauseConcurrency, g.name)
		return Ticket{}, CauseConcurrency
	}
	if g.limited.Load() {
		t.generation, refused = g.takeSlots(&c, call.Nested)
	}
	if refused != "" {
		g.refused.Add(1)
		return Ticket{}, refused
	}
	g.calls.Add(oneCall)
	if call.Nested {
		t.marks |= markNested
		return t, ""
	}
	if s.engaged.Load() {
		c.work = g.cpuWork.load()
		refused = s.admit(g, &c)
		if refused != "" {
			g.Cancel(t)
			return Ticket{}, refused
		}
		t.marks |= markRunning
	}
	return t, ""
}

func (g *Gate) claim(now int64, call Call) claim {
	c := claim{now: now, level: levelOf(call.Priority, call.Nested), key: g.key, name: g.name, weight: 1, work: g.work.load()}
	if call.Tenant != "" {
		c.key, c.name, c.tenant = maphash.String(g.shedder.tenantSeed, call.Tenant), call.Tenant, true
		c.weight = float64(max(1, call.Weight))
	}
	return c
}

// takeSlots asks each limit that the gate is under. It returns the call's generation in slotted, if a dependency's is one.
func (g *Gate) takeSlots(c *claim, nested bool) (generation uint32, refused Cause) {
	slotted := false
	for kind := range g.slots {
		s := g.slots[kind].Load()
		c.scout = kind == dependencySlots && g.takeScout()
		switch {
		case s == nil:
		case nested && kind == memorySlots:
			s.inFlight.Add(1)
		case !s.admit(c):
			g.freeSlots(kind, true)
			s.episode.refuse(g.shedder, c.now, s.cause, g.name)
			return 0, s.cause
		case kind == dependencySlots:
			slotted = true
		}
	}
	if slotted {
		generation = g.slotted.take()
	}
	return generation, ""
}

func (g *Gate) takeScout() bool { return g.scouts.Load() > 0 && g.scouts.Add(-1) >= 0 }

// freeSlots gives back a call's place in the first so many kinds of slots.
func (g *Gate) freeSlots(kinds int, slotted bool) {
	for kind := range kinds {
		if s := g.slots[kind].Load(); s != nil && (slotted || kind != dependencySlots) {
			s.inFlight.Add(-1)
		}
	}
}

// setSlots puts the gate under a limit, or with nil frees it. Only the controller calls it.
func (g *Gate) setSlots(kind int, s *slots) {
	if g.slots[kind].Swap(s) == s {
		return
	}
	limited := false
	for kind := range g.slots {
		limited = limited || g.slots[kind].Load() != nil
	}
	g.limited.Store(limited)
}

// Cancel gives back a ticket whose call says nothing about latency.
func (g *Gate) Cancel(t Ticket) {
	if t.marks != 0 {
		g.calls.Add(^uint64(oneCall - 1))
		g.release(t)
	}
}

func (g *Gate) release(t Ticket) {
	if t.marks&markRunning != 0 {
		g.shedder.running.Add(-1)
	}
	young := g.slotted.give(t.generation)
	if g.limited.Load() {
		g.freeSlots(slotKinds, young)
	}
}

// Done ends a call. A busy caller may pass 0 for now on most calls, which are
// then counted but not timed.
func (g *Gate) Done(t Ticket, now int64, outcome rule.Outcome) {
	if t.marks == 0 {
		return
	}
	g.calls.Add(^uint64(0))
	g.release(t)
	s := g.shedder
	if s.engaged.Load() && t.marks&markNested == 0 {
		s.finish(g, t, now)
	}
	if now != 0 {
		g.wake()
		g.record(sample{start: t.start, end: now, flow: t.flow, slotted: t.generation != 0, failed: outcome != rule.Success})
		// Under load no call may begin for a long while, though many end.
		s.poll(now)
	}
}

func (g *Gate) record(s sample) {
	// Losing a sample is better than making calls wait for each other.
	if !g.mu.TryLock() {
		return
	}
	if g.sampled < len(g.samples) {
		g.samples[g.sampled] = s
		g.sampled++
	}
	g.mu.Unlock()
}

// takeSamples moves the gate's samples to a buffer, and returns that.
func (g *Gate) takeSamples(buffer *[tickSamples]sample) []sample {
	if !g.mu.TryLock() {
		return nil
	}
	defer g.mu.Unlock()
	taken := copy(buffer[:], g.samples[:g.sampled])
	g.sampled = 0
	return buffer[:taken]
}

func (g *Gate) counts() (finished, inFlight uint32) {
	calls := g.calls.Load()
	return uint32(calls>>32) - uint32(calls), uint32(calls)
}

type atomicFloat struct{ bits atomic.Uint64 }

func (f *atomicFloat) load() float64   { return math.Float64frombits(f.bits.Load()) }
func (f *atomicFloat) store(x float64) { f.bits.Store(math.Float64bits(x)) }
