package queue

import (
	"context"
	"sync"
	"sync/atomic"
)

// marks is the size of the counting filter that tells which limits have a queue.
const marks = 256

// Room holds the calls that wait for any of a set of limits. It takes 1 KB once a
// call has waited, and under 1 KB for each call while it waits. The zero value is
// empty. It is safe for concurrent use.
type Room struct{ open atomic.Pointer[room] }

type room struct {
	// These count the groups that stand in a queue: in all, and by the queue's ID.
	standing atomic.Int32
	marked   [marks]atomic.Int32

	mu       sync.Mutex
	queues   map[uint64]*queue
	groups   map[uint64]*group
	arrivals uint64
	// wanted is the cost of the waiters that will need a limit that they may not wait for.
	wanted map[uint64]int64
}

// Empty reports whether no call waits. It takes no lock.
func (r *Room) Empty() bool {
	open := r.open.Load()
	return open == nil || open.standing.Load() == 0
}

// Queued reports whether calls may be waiting for a limit. If so a new call must go
// through Wait, even if it cannot wait, so as not to overtake them. It takes no lock.
func (r *Room) Queued(id uint64) bool {
	open := r.open.Load()
	return open != nil && open.marked[id%marks].Load() > 0
}

// Wake says that a limit has gained room other than by the passing of time.
func (r *Room) Wake(id uint64) {
	if r.Queued(id) {
		r.open.Load().wake(id)
	}
}

func (r *room) wake(id uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if q := r.queues[id]; q != nil {
		q.wakeFirst(present)
	}
}

// WakeAll says that any limit may have changed.
func (r *Room) WakeAll() {
	if open := r.open.Load(); open != nil {
		open.mu.Lock()
		defer open.mu.Unlock()
		for _, q := range open.queues {
			q.wakeFirst(present)
		}
	}
}

// Wait takes from all of a call's limits when its turn comes. tried is the refusal
// that the call has just had, or the zero Answer if it has not tried. The error is
// the context's. Unless the call is admitted, it has been charged nothing.
func (r *Room) Wait(ctx context.Context, c Call, tried Answer) (Answer, error) {
	if r.open.Load() == nil {
		r.open.CompareAndSwap(nil, &room{queues: map[uint64]*queue{}, groups: map[uint64]*group{}, wanted: map[uint64]int64{}})
	}
	w := newWaiter(ctx, r.open.Load(), c)
	a, err := w.wait(ctx, w.inOwnOrder(tried))
	a.Limit = w.needs[a.Limit].index
	return a, err
}

func (r *room) mark(id uint64, groups int32) {
	r.marked[id%marks].Add(groups)
	r.standing.Add(groups)
}
