package calendar

import (
	"sync"
	"sync/atomic"
	"time"
)

// recheckEvery is how soon a step of the system clock is noticed.
const recheckEvery = int64(time.Second)

// Wall reads the system clock. It is told the monotonic time, for a test that has no other.
type Wall func(now int64) int64

// SystemClock is the [Wall] of this machine.
func SystemClock(int64) int64 { return time.Now().UnixNano() }

// Tracker says which period it is, to callers that have only a monotonic time. Unlike
// that time, the system clock is corrected, and runs while a machine is suspended.
//
// The period never goes back: after a step back, the latest one lasts until the clock
// reaches its end. So none begins twice. It is safe for concurrent use. Make one with
// [Calendar.Track].
type Tracker struct {
	Calendar
	wall Wall

	mu     sync.Mutex // orders the changes of latest
	latest atomic.Pointer[reading]
}

// reading has monotonic times, but for those in its Period.
type reading struct {
	Period
	ends, recheckAt atomic.Int64
}

// Track returns a tracker that has not read the clock yet.
func (c Calendar) Track(wall Wall) *Tracker {
	t := &Tracker{Calendar: c, wall: wall}
	t.latest.Store(new(reading))
	return t
}

// Same reports whether two trackers, which may be nil, have one unit and zone.
func (t *Tracker) Same(other *Tracker) bool {
	return t == other || t != nil && other != nil && t.unit == other.unit && t.zone == other.zone
}

// Current returns the period, and how long after now it ends. It reads the system clock
// once a second, and at the period's end.
func (t *Tracker) Current(now int64) (p Period, left int64) {
	r := t.latest.Load()
	if now >= r.recheckAt.Load() {
		r = t.recheck(now)
	}
	return r.Period, max(1, r.ends.Load()-now)
}

func (t *Tracker) recheck(now int64) *reading {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, wall := t.latest.Load(), t.wall(now)
	if wall >= r.End {
		r = &reading{Period: t.PeriodAt(wall)}
	}
	r.ends.Store(now + r.End - wall)
	r.recheckAt.Store(now + min(r.End-wall, recheckEvery))
	t.latest.Store(r)
	return r
}
