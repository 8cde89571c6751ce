package shed

import (
	"math"
	"slices"
)

const (
	// Calls may fill memory to fullMemory of its limit. The rest is room for garbage.
	fullMemory = 0.8
	// leastCallMemory of the limit is theirs however much else is held. If they hold
	// less, they are not the cause.
	leastCallMemory = 0.15
	// roomyMemory of the limit is plenty.
	roomyMemory = 0.25
	// memoryHeadroom is the share of the limit on calls that each unit of standing adds.
	memoryHeadroom = 0.08
	// The calls in flight must move by slopeShare, and slopeCalls, to show what each holds.
	slopeShare = 0.25
	slopeCalls = 2
	// agreeingSlopes in a row are needed, and the least of them counts.
	agreeingSlopes = 3
)

// memoryControl limits the calls in flight when they are what fills memory. It
// fits a line, live bytes against calls, to the readings that collections give.
// A cache grows whatever the calls do, and so gives no slope. The zero value is
// ready.
type memoryControl struct {
	slots       *slots
	collections uint64
	// last is the latest reading, and anchor the one that the next slope starts from.
	last, anchor memoryPoint
	slopes       ring[float64]
	reading      Memory
}

type memoryPoint struct{ bytes, calls float64 }

// perCall is the bytes that a call is known to hold.
func (c *memoryControl) perCall() float64 {
	if len(c.slopes.values) < agreeingSlopes {
		return 0
	}
	return max(0, slices.Min(c.slopes.values))
}

func (c *memoryControl) learn(p memoryPoint) {
	c.last = p
	moved := p.calls - c.anchor.calls
	switch {
	case c.anchor.bytes == 0:
		c.anchor = p
	case math.Abs(moved) >= max(slopeCalls, slopeShare*min(p.calls, c.anchor.calls)):
		c.slopes.add((p.bytes-c.anchor.bytes)/moved, agreeingSlopes)
		c.anchor = p
	}
}

// limit returns the calls that fit, and whether they are near enough to need a limit.
func (c *memoryControl) limit(inFlight float64) (calls float64, needed bool) {
	perCall, limit := c.perCall(), float64(c.reading.Limit)
	if perCall == 0 || limit == 0 {
		return 0, false
	}
	other := max(0, c.last.bytes-perCall*c.last.calls)
	calls = max(minLimit, max(fullMemory*limit-other, leastCallMemory*limit)/perCall)
	return calls, inFlight > calls/2
}

func (c *memoryControl) step(resources []*resource, reading Memory, t *tick) {
	c.reading = reading
	if reading.Limit == 0 && c.slots == nil {
		return
	}
	var total usage
	for _, r := range resources {
		total.add(r)
	}
	if reading.Collections != c.collections {
		c.collections = reading.Collections
		c.learn(memoryPoint{float64(reading.Live), total.inFlight})
	}
	// Calls that were in flight while memory was plentiful did not fill it.
	roomy, bystanders := float64(reading.Live) < roomyMemory*float64(reading.Limit), 0.0
	for _, r := range resources {
		if roomy && c.slots == nil {
			r.roomyLevel = r.level
		}
		if r.bystander() {
			bystanders += r.inFlight
		}
	}
	limit, needed := c.limit(total.inFlight)
	needed = needed || c.slots != nil && limit > 0 && seconds(t.now-c.slots.episode.last.Load()) < linger
	if !needed && c.slots == nil {
		return
	}
	switch {
	case !needed:
		c.slots = nil
	case c.slots == nil:
		c.slots = &slots{cause: CauseMemory, admitted: t.now}
	}
	if c.slots != nil {
		total.inFlight -= bystanders
		limit = max(minLimit, limit-bystanders)
		c.slots.inFlight.Store(int64(total.inFlight))
		c.slots.update(t.elapsed, total, allotment{limit: limit, headroom: memoryHeadroom * limit, scoutAfter: nanoseconds(linger)})
	}
	for _, r := range resources {
		if r.bystander() {
			r.gate.setSlots(memorySlots, nil)
		} else {
			r.gate.setSlots(memorySlots, c.slots)
		}
	}
}

// bystander reports whether a resource has no more calls in flight than chance
// would add to those that it had while memory was plentiful.
func (r *resource) bystander() bool {
	return r.trusted() && r.inFlight <= r.roomyLevel+confidence*math.Sqrt(r.roomyLevel)+1
}
