package queue

import (
	"container/heap"
	"container/list"
	"math/bits"
)

// absent is the index of a place that stands in no queue.
const absent = -1

// group is the waiters that may wait for the same limits. Its methods need the room's lock.
type group struct {
	room    *room
	id      uint64
	waiters list.List // of *waiter, by arrival
	places  []place   // by the index of the limit

	blocker int   // the limit that it waits for
	since   int64 // when blockedFor was last brought up to date

	// These are about the present head.
	blockers  int   // how many times it has had a new one
	firstAt   int64 // when it became first in its blocker's queue, or 0
	holdUntil int64 // when it gives up its other places
}

// place is a group's part in one limit's queue.
type place struct {
	group *group
	queue *queue
	index int // in queue.standing

	total      int64 // the cost of the group's waiters
	bottleneck int64 // of those that on arrival had to wait longest for this limit
	counted    int64 // the group's part of queue.ahead
	blockedFor int64 // how long the group has waited for this limit, in all
}

func groupID(needs []need) (id uint64) {
	for _, n := range needs {
		id = bits.RotateLeft64(id, 1) ^ n.ID
	}
	return id
}

func (r *room) newGroup(id uint64, needs []need, blocker int, now int64) *group {
	g := &group{room: r, id: id, places: make([]place, len(needs)), blocker: blocker, since: now}
	for i, n := range needs {
		q := r.queues[n.ID]
		if q == nil {
			q = &queue{id: n.ID}
			r.queues[n.ID] = q
		}
		q.groups++
		g.places[i] = place{group: g, queue: q, index: absent}
	}
	r.groups[id] = g
	return g
}

func (g *group) head() *waiter { return g.waiters.Front().Value.(*waiter) }

// blockedFor returns how long the group had waited for a limit at some time.
func (g *group) blockedFor(i int, at int64) int64 {
	if i == g.blocker {
		return g.places[i].blockedFor + at - g.since
	}
	return g.places[i].blockedFor
}

// join adds a waiter in its order of arrival.
func (r *room) join(w *waiter, now int64) {
	g := r.groups[w.groupID]
	if g == nil {
		g = r.newGroup(w.groupID, w.waitable(), w.bottleneck, now)
	}
	w.group = g
	if back := g.waiters.Back(); back == nil || back.Value.(*waiter).arrival < w.arrival {
		w.element = g.waiters.PushBack(w)
	} else { // it is back from asking a store
		next := g.waiters.Front()
		for next.Value.(*waiter).arrival < w.arrival {
			next = next.Next()
		}
		w.element = g.waiters.InsertBefore(w, next)
	}
	g.account(w, 1, now)
	if g.head() == w {
		g.newHead(now)
		g.stand(g.blocker)
	}
	g.recount()
}

// leave removes a waiter, and wakes those that it held up. They could have gone at
// the given time.
func (g *group) leave(w *waiter, at int64) {
	g.account(w, -1, at)
	w.group = nil
	if g.waiters.Len() == 1 {
		g.dissolve(at)
		return
	}
	wasHead := g.head() == w
	g.waiters.Remove(w.element)
	if wasHead {
		g.newHead(at)
		g.head().notify(at)
	}
	g.recount()
}

// account adds a waiter to the group's sums, or with a sign of -1 takes it out.
func (g *group) account(w *waiter, sign, at int64) {
	for i := range g.places {
		g.places[i].total += sign * w.needs[i].Cost
		w.needs[i].waited -= sign * g.blockedFor(i, at)
	}
	for _, n := range w.needs[len(g.places):] {
		g.room.wanted[n.ID] += sign * n.Cost
		if g.room.wanted[n.ID] == 0 {
			delete(g.room.wanted, n.ID)
		}
	}
	g.places[w.bottleneck].bottleneck += sign * w.needs[w.bottleneck].Cost
}

func (g *group) dissolve(at int64) {
	for i := range g.places {
		g.stepOut(i, at)
		q := g.places[i].queue
		q.groups--
		if q.groups == 0 {
			delete(g.room.queues, q.id)
		}
	}
	delete(g.room.groups, g.id)
}

// newHead keeps the group's places, so that no later call slips in before the new
// head has run.
func (g *group) newHead(at int64) {
	g.blockers, g.firstAt, g.holdUntil = 0, 0, 0
	for i := range g.places {
		if p := &g.places[i]; p.index != absent {
			wasFirst := p.index == 0
			heap.Fix(&p.queue.standing, p.index)
			if wasFirst {
				p.queue.wakeFirst(at)
			}
		}
	}
}

// moveTo has the group wait for a limit that blocks its head for some time at least.
// It reports whether the group is new in that limit's queue.
//
// Two busy limits may never have room at the same moment. So a head that has been
// sent back and forth keeps the place that it leaves, for as long as it was first
// there. That costs the limit one turn at most.
func (g *group) moveTo(blocker int, at, wait int64) (joined bool) {
	if blocker != g.blocker || g.blockers == 0 {
		g.blockers++
		if g.blockers > 2 && g.firstAt != 0 {
			g.holdUntil = max(g.holdUntil, at+(at-g.firstAt))
		}
		g.places[g.blocker].blockedFor = g.blockedFor(g.blocker, at)
		g.blocker, g.since, g.firstAt = blocker, at, 0
	}
	if at+wait > g.holdUntil {
		g.holdUntil = 0
		for i := range g.places {
			if i != blocker {
				g.stepOut(i, at)
			}
		}
	}
	joined = g.places[blocker].index == absent
	g.stand(blocker)
	g.recount()
	if g.first() && g.firstAt == 0 {
		g.firstAt = at
	}
	return joined
}

// first reports whether the group is first in its blocker's queue.
func (g *group) first() bool { return g.places[g.blocker].index == 0 }

func (g *group) stand(i int) {
	if p := &g.places[i]; p.index == absent {
		heap.Push(&p.queue.standing, p)
		g.room.mark(p.queue.id, 1)
	}
}

func (g *group) stepOut(i int, at int64) {
	p := &g.places[i]
	if p.index == absent {
		return
	}
	wasFirst := p.index == 0
	heap.Remove(&p.queue.standing, p.index)
	g.room.mark(p.queue.id, -1)
	p.count(0)
	if wasFirst {
		p.queue.wakeFirst(at)
	}
}

// recount says how much of the group is ahead of a new call in the queues where it
// stands. Waiters that another limit will hold up for longer are not, or one key's
// backlog would have every other key refused.
func (g *group) recount() {
	for i := range g.places {
		if p := &g.places[i]; p.index != absent {
			p.count(max(p.bottleneck, g.head().needs[i].Cost))
		}
	}
}

func (p *place) count(cost int64) {
	p.queue.ahead += cost - p.counted
	p.counted = cost
}
