package queue

import "github.com/weir-go/weir/internal/meter"

// outlook is what a new call can expect of one limit.
type outlook struct {
	blocked bool
	wait    int64 // a lower bound
}

// arrive refuses a call whose turn cannot come in time. Otherwise it reports whether
// the call must queue, and finds its bottleneck. It needs the room's lock.
func (w *waiter) arrive(tried Answer, now int64) (a Answer, mustQueue bool) {
	var few [4]int64
	waits := append(few[:0], make([]int64, len(w.needs))...)
	for i, n := range w.needs {
		o := w.look(i, w.ahead(i), now)
		if tried.Refused && tried.Limit == i && n.Remote {
			o = outlook{true, max(o.wait, tried.Wait)}
		}
		if !o.blocked {
			continue
		}
		mustQueue, waits[i] = true, o.wait
		if o.wait > waits[w.bottleneck] {
			w.bottleneck = i
		}
	}
	if !mustQueue {
		return Answer{}, false
	}
	longest := waits[w.bottleneck]
	if longest > w.latestStart()-now {
		return refusal(w.bottleneck, longest), false
	}
	for i, n := range w.needs {
		if own := w.delay(i, now, 0); own > n.MaxWait || i == w.bottleneck && longest > n.MaxWait {
			return refusal(i, max(own, waits[i])), false
		}
		// A rate that makes no call wait must cover those that wait for other limits.
		// Otherwise one client could fill their queues with calls that it may not make.
		if wanted := w.room.wanted[n.ID]; wanted > 0 && n.Slots == 0 {
			if wait := w.delay(i, now, wanted); wait > longest {
				return refusal(i, wait), false
			}
		}
	}
	return Answer{}, true
}

// ahead returns the cost of the waiters that will take from a limit before a new call.
func (w *waiter) ahead(i int) int64 {
	if g := w.room.groups[w.groupID]; g != nil && w.needs[i].MaxWait > 0 {
		p := &g.places[i]
		return p.queue.ahead - p.counted + p.total
	}
	if q := w.room.queues[w.needs[i].ID]; q != nil {
		return q.ahead
	}
	return 0
}

func (w *waiter) look(i int, ahead, now int64) outlook {
	n, wait := w.needs[i], w.delay(i, now, ahead)
	if ahead == 0 || wait == meter.Never || wait == 0 && !n.Remote {
		return outlook{wait > 0, wait}
	}
	q := w.room.queues[n.ID]
	switch {
	case n.Slots > 0:
		// The calls that hold the slots may all be about to end.
		wait = meter.Product(ahead/n.Slots, w.slotTime(q))
	case n.Remote && q.store.spare*n.Cost > ahead:
		wait = 0
	case n.Remote:
		wait += max(0, q.store.due-now)
	}
	return outlook{true, max(1, wait)}
}

// slotTime returns a low estimate of how long a waiter will hold its slot, or 0.
func (w *waiter) slotTime(q *queue) int64 {
	if w.Usual == nil {
		return q.slots.rounds.quick()
	}
	return q.slots.quickest
}
