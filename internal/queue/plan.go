package queue

import (
	"slices"

	"github.com/weir-go/weir/internal/meter"
)

// plan decides a waiter's next step. It needs the room's lock.
func (w *waiter) plan(now int64) step {
	w.at = min(max(w.at, now-maxLag), now)
	for {
		var s step
		if w.group.head() == w {
			s = w.planAsHead(now)
		} else {
			s = w.planAsFollower()
		}
		if s.until == 0 || s.until > now {
			return s
		}
		w.at = max(w.at, s.until) // that time has come already
	}
}

// planAsFollower waits to become the head. It allows for a head that is about to go
// but has not woken yet.
func (w *waiter) planAsFollower() step {
	if end := w.expiry() + maxLag; w.at < end {
		return step{until: end}
	}
	return w.giveUp(w.group.blocker)
}

func (w *waiter) planAsHead(now int64) step {
	g := w.group
	b, blocked := w.findBlocker()
	switch {
	case blocked && b.hopeless:
		return w.giveUp(b.limit)
	case !blocked && now > w.deadline-w.timeNeeded():
		return w.giveUp(g.blocker)
	case !blocked:
		return w.takeTurn()
	}
	joined := g.moveTo(b.limit, w.at, b.wait)
	if joined {
		// A slot that was released just before the group stood here woke no one.
		return step{until: w.at}
	}
	until := min(w.expiry(), w.at+w.waitLeft(b.limit))
	if !g.first() {
		until += maxLag
	} else if b.retryAt != 0 {
		until = min(until, b.retryAt)
	}
	if g.holdUntil != 0 {
		until = min(until, g.holdUntil)
	}
	return step{until: until}
}

// blocker is a limit that a head cannot take from yet.
type blocker struct {
	limit    int
	wait     int64 // at least
	retryAt  int64 // 0 if only a release or another waiter can change that
	hopeless bool  // the call may not wait for it that long
}

// findBlocker returns the limit that will block the head longest, of those that it may
// wait for. The others may have room by then.
func (w *waiter) findBlocker() (found blocker, blocked bool) {
	for i := range w.needs {
		b := w.check(i)
		switch {
		case b.wait == 0:
		case b.wait == meter.Never || w.tooLate(b):
			b.hopeless = true
			return b, true
		case !blocked, found.hopeless && !b.hopeless, found.hopeless == b.hopeless && b.wait > found.wait:
			found, blocked = b, true
		}
	}
	return found, blocked
}

func (w *waiter) check(i int) blocker {
	b := blocker{limit: i, wait: w.delay(i, w.at, 0), hopeless: true}
	if i >= len(w.group.places) {
		return b
	}
	n, p := w.needs[i], &w.group.places[i]
	switch store := &p.queue.store; {
	case n.Remote && b.wait != meter.Never && store.askAt > w.at:
		b.wait, b.retryAt = max(1, store.due-w.at), store.askAt
	case n.Remote && b.wait <= w.Lookahead:
		b.wait = 0
	case n.Remote:
		b.retryAt = w.at + b.wait - w.Lookahead
	case n.Slots == 0 && b.wait > 0:
		b.retryAt = w.at + b.wait
	}
	grace := int64(0)
	if p.queue.before(w.arrival) {
		grace = maxLag
		if b.wait == 0 && (n.Remote || w.delay(i, w.at, p.queue.ahead-p.counted) > 0) {
			b.wait = 1
		}
	}
	b.hopeless = b.wait > w.waitLeft(i)+grace
	return b
}

// tooLate reports whether a limit will have room only after the call has given up.
func (w *waiter) tooLate(b blocker) bool {
	switch {
	case b.limit < len(w.group.places) && w.group.places[b.limit].queue.before(w.arrival):
		return b.wait > w.expiry()+maxLag-w.at
	case w.needs[b.limit].Slots > 0:
		return b.wait > w.expiry()-w.at
	}
	return b.wait > w.latestStart()-w.at
}

// takeTurn has the head try its limits. If a store has room for more than this call,
// the head lets the next one ask too.
func (w *waiter) takeTurn() step {
	t := Turn{At: w.at, Lookahead: min(w.Lookahead, max(0, w.latestStart()-w.at)), First: true}
	if store := &w.group.places[w.group.blocker].queue.store; store.asking < store.spare {
		store.asking++
		w.asking, t.First = store, false
		w.group.leave(w, w.at)
	} else if !w.needs[w.group.blocker].Remote && slices.ContainsFunc(w.needs, func(n need) bool { return n.Remote }) {
		t.HandOn, t.First = w.handOn, false
	}
	return step{turn: t}
}

func (w *waiter) handOn() {
	w.room.mu.Lock()
	defer w.room.mu.Unlock()
	w.group.leave(w, min(w.at, w.Clock.Now()))
}

func (w *waiter) giveUp(limit int) step {
	return step{answer: refusal(limit, max(1, w.check(limit).wait))}
}

// waitLeft returns how much longer a limit may hold the call up.
func (w *waiter) waitLeft(i int) int64 {
	return max(-maxLag, w.needs[i].MaxWait-w.needs[i].waited-w.group.blockedFor(i, w.at))
}

// timeNeeded returns how long before its deadline the call must start.
func (w *waiter) timeNeeded() int64 {
	switch {
	case w.deadline == never:
		return 0
	case w.Usual != nil:
		return w.Usual.enough(w.deadline - w.began)
	}
	var needed int64
	for _, n := range w.needs {
		if q := w.room.queues[n.ID]; q != nil {
			needed = max(needed, q.slots.rounds.enough(w.deadline-w.began))
		}
	}
	return needed
}

// latestStart returns the last moment at which the call may go.
func (w *waiter) latestStart() int64 { return min(w.giveUpAt, w.deadline-w.timeNeeded()) }

// expiry returns when the call stops waiting for a turn whose time no one knows. If
// that would be about at its deadline, the context ends the wait with its own error.
func (w *waiter) expiry() int64 {
	if needed := w.timeNeeded(); needed > maxLag {
		return min(w.giveUpAt, w.deadline-needed)
	}
	return w.giveUpAt
}
