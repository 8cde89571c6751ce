package weir

import (
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/stats"
	"github.com/weir-go/weir/rule"
)

// Timing a call costs a second clock read, which matters only when calls are
// short and come back to back. Then one in sampleWeight is timed.
const (
	sampleBits   = 5
	sampleWeight = 1 << sampleBits
	shortCall    = int64(20 * time.Microsecond)
	// Sampling needs a core that has made busyCalls in a row without a pause, to
	// a resource whose last briefCalls timed calls were short.
	busyCalls  = 256
	briefCalls = 8
)

// seenBits makes node.seen count in steps of 17 ms, since every core reads its line.
const seenBits = 24

// node is one tracked resource: its counts, and its current plan.
type node struct {
	// A call that succeeds and is not timed touches only the first 64 bytes.
	plan   atomic.Pointer[plan] // nil once evicted
	seen   atomic.Uint32        // the time of the last call; it wraps
	brief  atomic.Int32         // short calls in a row, up to briefCalls
	passed stats.Counter
	ended  [rule.Ignored + 1]stats.Counter
	handle Resource // has the name

	*nodeDetails
}

// nodeDetails stands apart so that thousands of nodes lie on few pages.
type nodeDetails struct {
	latency   stats.Histogram
	refused   [reasons]stats.Counter
	shadowed  stats.Counter
	abandoned stats.Counter
	named     bool // by a rule, so exempt from the cap; guarded by Guard.mu
}

func (g *Guard) newNode(name string) *node {
	return &node{handle: Resource{guard: g, name: name}, nodeDetails: new(nodeDetails)}
}

func (n *node) name() string { return n.handle.name }

// current returns nil for a node that is nil or evicted.
func (n *node) current() *plan {
	if n == nil {
		return nil
	}
	return n.plan.Load()
}

// weigh returns how many calls the latency of this one stands for, or 0 if it need
// not be timed.
func (c *call) weigh(n *node) uint64 {
	if c.streak++; c.now-c.start > shortCall {
		c.streak = 0
	}
	if c.streak < busyCalls || n.brief.Load() < briefCalls {
		return 1
	}
	// The golden ratio keeps the samples out of step with any pattern of calls.
	if c.streak*0x9e3779b97f4a7c15>>(64-sampleBits) == 0 {
		return sampleWeight
	}
	return 0
}

func (n *node) timed(now, latency int64, weight uint64) {
	n.latency.Add(latency, weight)
	n.touch(now)
	if brief := n.brief.Load(); latency >= shortCall && brief > 0 {
		n.brief.Store(0)
	} else if latency < shortCall && brief < briefCalls {
		n.brief.Store(brief + 1)
	}
}

func (n *node) touch(now int64) {
	if step := uint32(now >> seenBits); step != n.seen.Load() {
		n.seen.Store(step)
	}
}

// quietFor returns the time since the last call, to within 17 ms.
func (n *node) quietFor(now int64) int64 {
	return int64(max(0, int32(uint32(now>>seenBits)-n.seen.Load()))) << seenBits
}

func (n *node) inFlight() int {
	var ended uint64
	for i := range n.ended {
		ended += n.ended[i].Load()
	}
	return int(n.passed.Load() - ended) // read last, so that it is never less
}
