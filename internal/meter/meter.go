package meter

import (
	"math"
	"time"

	"github.com/weir-go/weir/internal/calendar"
)

// Meter is a limit compiled for use. It is immutable, and any number of
// states may share it. Make one with [New].
//
// A bucket's meter is a clock that counts minted tokens in small units. A token
// is a whole number of units and a period mints a whole number of tokens, so
// neither rounding nor drift builds up, at any rate.
type Meter struct {
	maxCost int64 // -1 when the limit is 0, so that even a free call is refused
	origin  int64 // when the bucket's clock reads 0
	perNano int64 // units minted in a nanosecond, when that is whole
	unit    int64 // units in a token
	depth   int64 // units in a full bucket
	lead    int64 // the most units that must be present before a call goes

	limit, per, capacity int64
	ticks                int64 // in a window's period; 0 for a log
	grain                int64 // the shortest tick
	warmUp               int64
	algorithm            string
	periods              *calendar.Tracker // of a calendar quota
}

// maxUsed is flow.MaxLimit, where a usage saturates.
const maxUsed = min(1e15, math.MaxInt)

const (
	// unitsPerNano makes a unit finer than the clock.
	unitsPerNano = 4
	// maxDepth leaves room under the ceiling for the charges of a cold bucket.
	maxDepth = ceiling / (coldFactor + 1)
	// slidingTicks is how many steps a sliding window takes in a period.
	slidingTicks = 10
)

// The algorithms that are told apart, under their names in package flow.
const (
	tokenBucket   = "token-bucket"
	leakyBucket   = "leaky-bucket"
	fixedWindow   = "fixed-window"
	slidingWindow = "sliding-window"
	concurrency   = "concurrency"
	calendarQuota = "calendar"
)

// New compiles the numbers of a valid spec. Times before now count as now.
func New(algorithm string, limit, capacity int, per, warmUp time.Duration, now int64) *Meter {
	shape := Meter{algorithm: algorithm, origin: now, warmUp: int64(warmUp), per: int64(per)}
	return new(shape.WithLimit(limit, capacity))
}

// WithLimit returns a meter of the same shape, with another limit.
func (m *Meter) WithLimit(limit, capacity int) Meter {
	other := Meter{
		algorithm: m.algorithm, origin: m.origin, grain: 1, warmUp: m.warmUp, per: m.per, periods: m.periods,
		limit: int64(limit), capacity: int64(capacity), maxCost: int64(capacity),
	}
	other.derive()
	return other
}

// derive works out the fields that follow from the algorithm and the limit.
func (m *Meter) derive() {
	switch m.algorithm {
	case tokenBucket, leakyBucket:
		m.unit = max(1, min(unitsPerNano*m.per/max(1, m.limit), maxDepth/max(1, m.limit, m.capacity)))
		if m.unit*m.limit%m.per == 0 {
			m.perNano = m.unit * m.limit / m.per
		}
		m.depth = m.capacity * m.unit
		m.lead = m.depth
		if m.algorithm == leakyBucket {
			// A costly call leaves on its turn, and the next one waits for it.
			m.lead, m.maxCost = m.unit, max(m.limit, m.capacity)
		}
	case fixedWindow:
		m.ticks, m.grain = 1, m.per
	case slidingWindow:
		m.ticks, m.grain = slidingTicks, m.per/slidingTicks
	case concurrency:
		m.maxCost = Never
	}
	if m.limit == 0 {
		m.maxCost = -1
	}
}

// Limit returns what may be used in a period, or at a time.
func (m *Meter) Limit() int { return int(m.limit) }

// NewState returns an unused state of the type that m measures.
func (m *Meter) NewState() State {
	switch {
	case m.algorithm == concurrency:
		return new(Slots)
	case m.periods != nil:
		return new(Calendar)
	case m.unit == 0:
		return new(Window)
	case m.warmUp > 0:
		return new(WarmBucket)
	}
	return new(Bucket)
}

// SameShape reports whether a state can be converted from m to other.
func (m *Meter) SameShape(other *Meter) bool {
	return m.algorithm == other.algorithm && m.per == other.per && (m.warmUp > 0) == (other.warmUp > 0) && m.periods.Same(other.periods)
}

func (m *Meter) fits(cost int64) bool { return cost >= 0 && cost <= m.maxCost }

// minted reads the bucket's clock.
func (m *Meter) minted(now int64) int64 {
	return mulDiv(max(0, now-m.origin), m.unit*m.limit, m.per)
}

// units and tokens keep whole tokens exact, however fine a unit is.
func (m *Meter) units(tokens float64) int64 {
	whole, part := math.Modf(tokens)
	return min(ceiling, mulDiv(int64(whole), m.unit, 1)+int64(math.Round(part*float64(m.unit))))
}

func (m *Meter) tokens(units int64) float64 {
	return float64(units/m.unit) + float64(units%m.unit)/float64(m.unit)
}

// timeOf returns the first instant at which the bucket's clock reads units.
func (m *Meter) timeOf(units int64) int64 {
	if m.perNano == unitsPerNano {
		return m.origin + (units+unitsPerNano-1)/unitsPerNano
	}
	return m.origin + mulDivUp(units, m.per, m.unit*m.limit)
}

// tick returns the start of the window's tick that holds t.
func (m *Meter) tick(t int64) int64 {
	if m.ticks == 0 {
		return t
	}
	into := t % m.per
	return t - into + (into*m.ticks/m.per*m.per+m.ticks-1)/m.ticks
}

func (m *Meter) usage(used, reset int64) Usage {
	return Usage{
		Limit: int(m.limit), Per: time.Duration(m.per), Reset: time.Duration(reset),
		Used: int(min(used, maxUsed)), Remaining: int(max(0, m.capacity-used)),
	}
}
