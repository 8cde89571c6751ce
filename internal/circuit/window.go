package circuit

import (
	"github.com/weir-go/weir/internal/stats"
	"github.com/weir-go/weir/rule"
)

const tenths = 10

// counts has a total for each ratio, because a call that hangs is timed long before
// it ends.
type counts struct {
	ended, failures uint64
	timed, slow     uint64
}

// pace is what a call's end adds to the counts of slow calls.
type pace uint8

const (
	quick pace = iota
	slow
	untimed // it was counted while it ran, or gave up too soon to tell
)

// window counts the outcomes of the last ten tenths of a period. It keeps
// running totals and their values at the start of each tenth, so a plain
// success needs no lock and no clock: it adds to a striped total.
//
// Only successes is safe for concurrent use.
type window struct {
	successes stats.Counter // those that were not slow
	due       int64         // when the current tenth ends

	rest    counts // of every call that is not in successes
	starts  [tenths]counts
	current int

	streak          uint64
	successesBefore uint64 // at the latest failure
}

func (w *window) totals() counts {
	c := w.rest
	successes := w.successes.Load()
	c.ended, c.timed = c.ended+successes, c.timed+successes
	return c
}

// advance slides the window up to now.
func (w *window) advance(now, period int64) {
	due, tenth := w.due, period/tenths
	if now < due {
		return
	}
	steps, totals := (now-due)/tenth+1, w.totals()
	for range min(steps, tenths) {
		w.current = (w.current + 1) % tenths
		w.starts[w.current] = totals
	}
	w.due = due + steps*tenth
}

func (w *window) record(outcome rule.Outcome, p pace) {
	switch p {
	case slow:
		w.recordSlow(1)
	case quick:
		w.rest.timed++
	}
	switch outcome {
	case rule.Success:
		w.rest.ended++
		w.streak = 0
	case rule.Failure:
		w.rest.ended++
		w.rest.failures++
		w.streak = w.failureStreak() + 1
	}
}

func (w *window) recordSlow(calls uint64) {
	w.rest.timed += calls
	w.rest.slow += calls
}

func (w *window) failureStreak() uint64 {
	if n := w.successes.Load(); n != w.successesBefore {
		w.streak, w.successesBefore = 0, n
	}
	return w.streak
}

func (w *window) counts() counts {
	now, then := w.totals(), w.starts[(w.current+1)%tenths]
	return counts{now.ended - then.ended, now.failures - then.failures, now.timed - then.timed, now.slow - then.slow}
}

func (w *window) clear(now, period int64) {
	totals := w.totals()
	for i := range w.starts {
		w.starts[i] = totals
	}
	w.streak = 0
	w.due = now + period/tenths
}
