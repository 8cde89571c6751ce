package weir

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/internal/queue"
	"github.com/weir-go/weir/internal/stats"
	"github.com/weir-go/weir/rule"
)

// Resource is a handle on one resource that skips the name look-up. It follows
// rule changes, and does not keep an idle resource tracked. It is safe for
// concurrent use. Get one from [Guard.Resource].
type Resource struct {
	guard *Guard
	name  string
	node  atomic.Pointer[node]
}

// Resource returns a handle on the named resource. It allocates nothing for one
// that is tracked, so an adapter may ask on each call.
func (g *Guard) Resource(name string) *Resource {
	if n, ok := g.byName.Load(name); ok {
		return &n.handle
	}
	return &Resource{guard: g, name: name}
}

// Name returns the resource's name.
func (r *Resource) Name() string { return r.name }

// Entry is [Guard.Entry] for this resource.
func (r *Resource) Entry(ctx context.Context, opts ...CallOption) (Entry, error) {
	return r.guard.enter(ctx, r, r.name, nil, opts)
}

func (r *Resource) plan() *plan {
	if p := r.node.Load().current(); p != nil {
		return p
	}
	p := r.guard.planFor(r.name)
	if p.node != r.guard.overflow {
		r.node.Store(p.node)
	}
	return p
}

// Params lists the params that the resource's rules want now. The caller must not
// change the slice.
func (r *Resource) Params() []string { return r.plan().params }

// ChecksAddress reports whether a rule now admits or exempts calls by their "ip". Only
// such a rule needs the addresses that an untrusted peer forwards, which an adapter
// passes in the param "ip:unverified", with spaces between them.
func (r *Resource) ChecksAddress() bool { return r.plan().checksAddress }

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

// goldenRatio is 2^64 over that ratio, as in Fibonacci hashing.
const goldenRatio = 0x9e3779b97f4a7c15

// seenBits makes node.seen count in steps of 17 ms, since every core reads its line.
const seenBits = 24

// node is one tracked resource: its counts, and its current plan.
type node struct {
	// A call that succeeds and is not timed touches only the first 64 bytes.
	plan   atomic.Pointer[plan] // nil once evicted
	seen   atomic.Uint32        // the time of the last call; it wraps
	brief  atomic.Int32         // short calls in a row, up to briefCalls
	pauses limit.Pauses
	passed stats.Counter
	ended  [rule.Ignored + 1]stats.Counter
	handle Resource // has the name

	*nodeDetails
}

// nodeDetails stands apart so that thousands of nodes lie on few pages.
type nodeDetails struct {
	latency   stats.Histogram
	refused   [len(countedReasons) + 1]stats.Counter // by counterOf
	shadowed  stats.Counter
	abandoned stats.Counter
	// detoured counts the calls that passed under another plan than the node's own.
	detoured stats.Counter
	usual    queue.Durations // kept only while a rule can make its calls wait
	id       uint64
	matched  atomic.Pointer[matchedName]

	// Guarded by Guard.mu.
	named     bool // by a rule, so exempt from the cap
	bindings  []*binding
	plannedAt uint64 // node.passed when its plan was made
}

// matchedName spares a request the matching of its route's name.
type matchedName struct {
	version uint64
	name    pattern.Name
}

// newNode needs g.mu.
func (g *Guard) newNode(name string) *node {
	g.lastNode++
	return &node{handle: Resource{guard: g, name: name}, nodeDetails: &nodeDetails{id: g.lastNode}}
}

// matchedName takes the resource's name, which for the overflow is not the node's.
func (n *node) matchedName(rs *ruleSet, name string) pattern.Name {
	if n == n.handle.guard.overflow {
		return rs.patterns.Name(name)
	}
	m := n.matched.Load()
	if m == nil || m.version != rs.version {
		m = &matchedName{rs.version, rs.patterns.Name(name)}
		n.matched.Store(m)
	}
	return m.name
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
	c.streak++
	if c.Now-c.Start > shortCall {
		c.streak = 0
	}
	if c.streak < busyCalls || n.brief.Load() < briefCalls {
		return 1
	}
	// The golden ratio keeps the samples out of step with any pattern of calls.
	if c.streak*goldenRatio>>(64-sampleBits) == 0 {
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
	return int(n.passed.Load() + n.detoured.Load() - ended) // read last, so that it is never less
}
