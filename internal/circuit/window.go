package circuit

import (
	"sync/atomic"

	"github.com/weir-go/weir/internal/stats"
)

const tenths = 10

type counts struct {
	calls, failures, slow uint64
}

// window counts the outcomes of the last ten tenths of a period. It keeps
// running totals and their values at the start of each tenth, so a plain
// success needs no lock and no clock: it adds to a striped total.
//
// Only successes and due are safe for concurrent use.
type window struct {
	successes stats.Counter // those that were not slow
	due       atomic.Int64  // when the current tenth ends

	rest    counts // of every call that is not in successes
	starts  [tenths]counts
	current int

	streak          uint64
	successesBefore uint64 // at the latest failure
}

func (w *window) totals() counts {
	c := w.rest
	c.calls += w.successes.Load()
	return c
}

// advance slides the window up to now.
func (w *window) advance(now, period int64) {
	due, tenth := w.due.Load(), period/tenths
	if now < due {
		return
	}
	steps, totals := (now-due)/tenth+1, w.totals()
	for range min(steps, tenths) {
		w.current = (w.current + 1) % tenths
		w.starts[w.current] = totals
	}
	w.due.Store(due + steps*tenth)
}

func (w *window) record(failed, slow bool) {
	w.rest.calls++
	if slow {
		w.rest.slow++
	}
	if !failed {
		w.streak = 0
		return
	}
	w.rest.failures++
	w.streak = w.failureStreak() + 1
}

func (w *window) failureStreak() uint64 {
	if n := w.successes.Load(); n != w.successesBefore {
		w.streak, w.successesBefore = 0, n
	}
	return w.streak
}

func (w *window) counts() counts {
	now, then := w.totals(), w.starts[(w.current+1)%tenths]
	return counts{now.calls - then.calls, now.failures - then.failures, now.slow - then.slow}
}

func (w *window) clear(now, period int64) {
	totals := w.totals()
	for i := range w.starts {
		w.starts[i] = totals
	}
	w.streak = 0
	w.due.Store(now + period/tenths)
}
