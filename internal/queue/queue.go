package queue

import (
	"math/rand/v2"
	"time"
)

// A store is asked for a slot at these intervals, and at once when this process
// releases one.
const firstPoll, lastPoll = int64(time.Millisecond), int64(16 * time.Millisecond)

// queue is what a room knows of one limit, for as long as a waiter needs it.
type queue struct {
	id       uint64
	standing places
	groups   int   // that need the limit, whether they stand here or not
	ahead    int64 // the cost that a new call would find ahead of it

	slots slotTimes
	store storeNews
}

// before reports whether another group is ahead of a call that arrived in this place.
func (q *queue) before(arrival uint64) bool {
	return len(q.standing) > 0 && q.standing[0].group.head().arrival < arrival
}

func (q *queue) wakeFirst(at int64) {
	q.store.askAt = 0
	if len(q.standing) > 0 {
		q.standing[0].group.head().notify(at)
	}
}

// places is a [container/heap] of the groups that stand in a queue, by arrival.
type places []*place

func (h places) Len() int           { return len(h) }
func (h places) Less(i, j int) bool { return h[i].group.head().arrival < h[j].group.head().arrival }

func (h places) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *places) Push(x any) {
	p := x.(*place)
	p.index = len(*h)
	*h = append(*h, p)
}

func (h *places) Pop() any {
	last := len(*h) - 1
	p := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	p.index = absent
	return p
}

// slotTimes is how long the slots of a concurrency limit are held.
type slotTimes struct {
	quickest int64 // of the waiters' usual times, as several resources may share the limit

	// For callers that cannot time their calls. While calls wait every slot is held,
	// so by Little's law one is held for as long as it takes to hand them all on.
	rounds     *Durations
	roundBegan int64
	handovers  int64
}

func (s *slotTimes) countHandover(slots, at int64) {
	if s.rounds == nil {
		s.rounds, s.roundBegan = new(Durations), at
		return
	}
	s.handovers++
	if s.handovers >= slots {
		s.rounds.Add(at - s.roundBegan)
		s.roundBegan, s.handovers = at, 0
	}
}

// storeNews is what a store last said of a remote limit.
type storeNews struct {
	due   int64 // when the first waiter's turn comes
	askAt int64 // when to ask again
	poll  int64
	// spare is how many waiters may ask without waiting for each other's answers. One
	// at a time, a store 20 ms away would serve 50 a second.
	spare, asking int64
}

func (s *storeNews) admitted(due, spare int64) {
	s.due, s.askAt, s.poll, s.spare = due, 0, 0, spare
}

func (s *storeNews) refused(n Need, wait, lookahead, now int64) {
	s.due, s.spare = now+wait, 0
	if n.Slots > 0 {
		s.poll = min(max(2*s.poll, firstPoll), lastPoll)
		s.askAt = now + s.poll
		return
	}
	// Whichever instance asks first gets the turn, so leave that to chance.
	early := lookahead/2 + rand.Int64N(lookahead/2+1)
	s.askAt = now + max(wait-early, min(wait, firstPoll))
}
