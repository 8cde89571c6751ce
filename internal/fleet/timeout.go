package fleet

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxSilence is the longest that a call waits for the store by default.
	maxSilence = time.Second
	// tripsInATimeout is how many round trips the default timeout allows for. A
	// call may wait for a sender, and then for a new connection: TCP, TLS, the
	// client's greetings, and a script that the server lacks.
	tripsInATimeout = 8
	// The first heartbeat has no round trip to go by. It gets this many timeouts,
	// up to maxConnect.
	connectTimeouts = 20
	maxConnect      = 2 * time.Second
	// Work that no call waits for gets this many timeouts, so that a saturated
	// CPU is not taken for an outage.
	backgroundTimeouts = 10
	// leastShare is the calls that a share must hold to stand in for a store that
	// is only late. Smaller ones are rounded too coarsely.
	leastShare = 10

	roundTripWindow = int64(2 * time.Second)
)

// roundTrip estimates the distance to the store as a windowed minimum, as BBR
// does: queues and stalls only ever add to a sample. The zero value is ready.
type roundTrip struct {
	least atomic.Int64 // of this window and the last

	mu             sync.Mutex
	current, since int64
	known          bool
}

func (r *roundTrip) add(now, sample int64) {
	sample = min(sample, int64(maxSilence))
	r.mu.Lock()
	defer r.mu.Unlock()
	least := r.least.Load()
	switch {
	case !r.known:
		least, r.current, r.since, r.known = sample, sample, now, true
	case now-r.since >= roundTripWindow:
		least, r.current, r.since = r.current, sample, now
	}
	r.current = min(r.current, sample)
	r.least.Store(min(least, sample))
}

// forget lets the next sample replace the estimate. A store may come back from an
// outage in another place.
func (r *roundTrip) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known = false
}

// RoundTrip returns the store's recent round trip, in nanoseconds.
func (n *Node) RoundTrip() int64 { return n.roundTrip.least.Load() }

// timeout returns how long a call waits for the store.
func (n *Node) timeout() time.Duration {
	if n.FixedTimeout {
		return n.Timeout
	}
	return min(n.Timeout+tripsInATimeout*time.Duration(n.RoundTrip()), maxSilence)
}

func (n *Node) connectTimeout() time.Duration {
	return max(n.Timeout, min(connectTimeouts*n.Timeout, maxConnect))
}

func (n *Node) backgroundDeadline() int64 { return n.Now() + int64(n.timeout()) + n.mostGrace() }

// patient reports whether a call waits up to maxSilence for the store.
func (c *Call) patient() bool {
	r := c.Resource
	if r.node.FixedTimeout || c.Shadow {
		return false
	}
	limit, cost := &c.target.limit, max(1, c.Cost)
	if c.target.terms.holdsSlots() {
		cost = 1
	}
	return float64(max(limit.Limit, limit.Capacity))*r.limiter.share.Load().fraction() < leastShare*float64(cost)
}
