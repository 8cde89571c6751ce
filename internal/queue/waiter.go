package queue

import (
	"container/list"
	"context"
	"math"
	"slices"
	"time"

	"github.com/weir-go/weir/internal/meter"
)

const (
	// maxLag is how late a goroutine may wake and lose nothing by it. After a longer
	// stall, this much of a rate's calls leave together.
	maxLag = int64(25 * time.Millisecond)
	// present stands for the time at which a notified waiter wakes.
	present = math.MaxInt64
	// never is later than any wait ends, and leaves room to add to it.
	never = math.MaxInt64 / 2
)

// waiter is one call in a room. The room's lock guards what changes.
type waiter struct {
	Call
	room     *room
	needs    []need // those that it may wait for first, as in its group
	groupID  uint64
	arrival  uint64 // its place among all the room's calls
	began    int64
	deadline int64 // the context's
	giveUpAt int64 // when its longest MaxWait ends
	woken    chan struct{}
	timer    *time.Timer

	// at is the earliest time at which the call might have gone. It trails the clock
	// when a goroutine wakes late.
	at         int64
	bottleneck int
	group      *group // nil while it is in none
	element    *list.Element
	asking     *storeNews // set while it has left its group to ask a store
}

type need struct {
	Need
	index  int   // in Call.Needs
	waited int64 // for this limit, less its group's blockedFor while it has one
}

func newWaiter(ctx context.Context, r *room, c Call) *waiter {
	now := c.Clock.Now()
	w := &waiter{
		Call: c, room: r, needs: make([]need, 0, len(c.Needs)),
		began: now, at: now, deadline: now + c.Clock.Patience(ctx, now, never-now),
	}
	for _, mayWait := range [...]bool{true, false} {
		for i, n := range c.Needs {
			if (n.MaxWait > 0) == mayWait {
				w.needs = append(w.needs, need{Need: n, index: i})
				w.giveUpAt = max(w.giveUpAt, now+n.MaxWait)
			}
		}
	}
	w.groupID = groupID(w.waitable())
	return w
}

// waitable returns the needs that the call may wait for.
func (w *waiter) waitable() []need {
	if i := slices.IndexFunc(w.needs, func(n need) bool { return n.MaxWait == 0 }); i >= 0 {
		return w.needs[:i]
	}
	return w.needs
}

func (w *waiter) delay(i int, now, ahead int64) int64 {
	return w.Limits.Delay(w.needs[i].index, now, ahead)
}

// inOwnOrder has an answer name its limit by the index in w.needs.
func (w *waiter) inOwnOrder(a Answer) Answer {
	a.Limit = max(0, slices.IndexFunc(w.needs, func(n need) bool { return n.index == a.Limit }))
	return a
}

// step is what a waiter does next: it sleeps if until is set, and gives up if the
// answer is a refusal. Otherwise it tries its limits.
type step struct {
	until  int64
	answer Answer
	turn   Turn
}

func (w *waiter) wait(ctx context.Context, tried Answer) (Answer, error) {
	for s := w.begin(tried); ; {
		err := ctx.Err()
		switch {
		case err != nil || s.answer.Refused:
			w.quit()
			return s.answer, err
		case s.until != 0:
			w.sleep(ctx, s.until)
			s = w.next()
		default:
			a := w.inOwnOrder(w.Limits.Take(ctx, s.turn))
			if !a.Refused {
				w.admitted(a)
				return a, nil
			}
			s = w.refused(a)
		}
	}
}

func (w *waiter) begin(tried Answer) step {
	w.room.mu.Lock()
	defer w.room.mu.Unlock()
	return w.enter(tried)
}

// enter puts a new call in its group, unless it is refused or there is room for it
// and for all that are ahead.
func (w *waiter) enter(tried Answer) step {
	now := w.Clock.Now()
	a, mustQueue := w.arrive(tried, now)
	if !mustQueue {
		return step{answer: a, turn: Turn{At: now}}
	}
	w.room.arrivals++
	w.arrival, w.woken = w.room.arrivals, make(chan struct{}, 1)
	w.room.join(w, w.at)
	for i, n := range w.waitable() {
		if s := &w.group.places[i].queue.slots; n.Slots > 0 && w.Usual != nil {
			if quick := w.Usual.quick(); s.quickest == 0 || quick < s.quickest {
				s.quickest = quick
			}
		}
	}
	w.hear(tried, now)
	return w.plan(now)
}

func (w *waiter) next() step {
	w.room.mu.Lock()
	defer w.room.mu.Unlock()
	return w.plan(w.Clock.Now())
}

func (w *waiter) refused(a Answer) step {
	w.room.mu.Lock()
	defer w.room.mu.Unlock()
	w.answered()
	if a.Final || a.Wait == meter.Never {
		return step{answer: a}
	}
	if w.arrival == 0 {
		return w.enter(a)
	}
	now := w.Clock.Now()
	if w.group == nil {
		w.room.join(w, now)
	}
	w.at = now
	w.hear(a, now)
	return w.plan(now)
}

func (w *waiter) answered() {
	if w.asking != nil {
		w.asking.asking--
		w.asking = nil
	}
}

// hear keeps a store's refusal for the limit's queue.
func (w *waiter) hear(a Answer, now int64) {
	if n := w.needs[a.Limit]; a.Refused && n.Remote && n.MaxWait > 0 {
		w.group.places[a.Limit].queue.store.refused(n.Need, a.Wait, w.Lookahead, now)
	}
}

func (w *waiter) admitted(a Answer) {
	w.stopTimer()
	w.room.mu.Lock()
	defer w.room.mu.Unlock()
	w.answered()
	now := w.Clock.Now()
	for i, n := range w.needs {
		switch q := w.room.queues[n.ID]; {
		case q == nil:
		case n.Remote:
			q.store.admitted(now+a.Wait, w.Limits.Spare())
		case n.Slots > 0 && w.Usual == nil && w.group != nil && w.group.blocker == i:
			q.slots.countHandover(n.Slots, now)
		}
	}
	if w.group != nil {
		w.group.leave(w, min(w.at, now))
	}
}

func (w *waiter) quit() {
	w.stopTimer()
	w.room.mu.Lock()
	defer w.room.mu.Unlock()
	w.answered()
	if w.group != nil {
		w.group.leave(w, w.Clock.Now())
	}
}

// notify wakes the waiter, which cannot have gone before some time.
func (w *waiter) notify(at int64) {
	w.at = max(w.at, at)
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *waiter) sleep(ctx context.Context, until int64) {
	if w.timer == nil {
		w.Limits.Sleeping()
		w.timer = time.NewTimer(time.Duration(until - w.Clock.Now()))
	} else {
		w.timer.Reset(time.Duration(until - w.Clock.Now()))
	}
	select {
	case <-w.woken:
	case <-w.timer.C:
	case <-ctx.Done():
	}
}

func (w *waiter) stopTimer() {
	if w.timer != nil {
		w.timer.Stop()
	}
}
