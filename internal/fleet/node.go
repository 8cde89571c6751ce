package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/invalid"
)

// ErrUnavailable says that the store is down, slow or closed.
var ErrUnavailable = errors.New("cluster: the store is unavailable")

// Node is one instance's membership of a fleet. It heartbeats, puts concurrent
// calls into one round trip, and keeps calls away from a store that is down. It
// runs two goroutines, and a few more while calls reach the store. It is safe for
// concurrent use. Make one with [Join].
type Node struct {
	Config
	store Store
	clock clock.Clock
	tag   uint64 // keeps its holders' names apart from other instances'

	link atomic.Pointer[link] // nil while the store is down
	// lingering is the last link's patient session, in the first second of silence.
	lingering atomic.Pointer[session]
	roster    atomic.Pointer[roster]
	roundTrip roundTrip
	losses    losses

	// Requests outlast the loops that make them, by the time that it takes to leave.
	life, requests context.Context
	stop, abort    context.CancelFunc

	loops sync.WaitGroup
	// Both bring on a heartbeat. beatNow also says that the store may have forgotten instances.
	beatNow, beatWanted chan struct{}
	checkNow            chan struct{}
	attempts            chan struct{} // bounds the goroutines that a frozen store can hold

	roundTrips, fallbacks, holders atomic.Uint64
	// For a heartbeat after an outage, the store may lack slots that others hold.
	laggingUntil, returningUntil atomic.Int64

	renewing, loading atomic.Bool

	health   sync.Mutex // orders the changes of link
	outage   error
	since    time.Time
	outages  uint64
	suspects []driver.Op // on the keys that were in flight when the store went down
	beatErr  error

	mu                    sync.Mutex
	beaten                chan struct{} // closed by the next heartbeat to begin
	limiters, unannounced map[*Limiter]struct{}
	leases                map[*lease]struct{}   // that hold tokens
	held                  map[string]*driver.Op // renews each slot, by holder
	unsent                []driver.Op           // refunds that wait for the store
	lifts                 []driver.Op           // resets of the bans of rules that have lost BanFor
}

// Join registers an instance, and waits for that as long as connecting may take. It
// fails only on a bad option: with the store down, the node starts in an outage.
func Join(store Store, cfg Config) (*Node, error) {
	err := cfg.validate()
	if store == nil {
		err = errors.Join(err, invalid.Errorf("the store is nil"))
	}
	if err != nil {
		return nil, err
	}
	n := &Node{
		Config: cfg, store: store, clock: clock.New(), tag: rand.Uint64(), since: time.Now(),
		beatNow: make(chan struct{}, 1), checkNow: make(chan struct{}, 1), attempts: make(chan struct{}, maxAttempts),
		beatWanted: make(chan struct{}, 1), beaten: make(chan struct{}), unannounced: map[*Limiter]struct{}{},
		limiters: map[*Limiter]struct{}{}, leases: map[*lease]struct{}{}, held: map[string]*driver.Op{},
	}
	n.life, n.stop = context.WithCancel(context.Background())
	n.requests, n.abort = context.WithCancel(context.Background())
	n.roster.Store(&roster{weight: int64(n.Weight), Fleet: driver.Fleet{Size: n.FleetSize, Weight: int64(n.Weight) * int64(n.FleetSize)}})
	n.link.Store(newLink(n))
	n.loading.Store(cfg.Loading)
	h := &heartbeater{Node: n, latest: n.roster.Load()}
	if err := h.beat(n.connectTimeout(), nil); err != nil {
		n.fail(n.link.Load().patient, err) // so that no call waits any longer
	}
	n.roster.Store(h.latest)
	n.loops.Go(h.run)
	n.loops.Go(n.watch)
	return n, nil
}

// Now returns the time that a [Resource] expects, in nanoseconds since the Unix
// epoch.
func (n *Node) Now() int64 { return n.clock.Now() }

// Clock returns the clock that Now reads.
func (n *Node) Clock() *clock.Clock {
	return &n.clock
}

// Close gives back unspent leases and leaves the fleet. It waits three
// timeouts at most. Limiters then act as in an outage, and the slots of
// calls in flight expire. A second Close does nothing.
func (n *Node) Close() {
	if n.life.Err() != nil {
		return
	}
	if l := n.link.Load(); l != nil {
		for _, lease := range keysOf(&n.mu, n.leases) {
			lease.giveBack()
		}
		l.prompt.drain()
	}
	n.health.Lock()
	n.stop()
	l := n.link.Swap(nil)
	n.health.Unlock()
	if l != nil {
		l.end()
	}
	if s := n.lingering.Swap(nil); s != nil {
		s.end()
	}
	defer n.abort()
	defer time.AfterFunc(2*n.timeout(), n.abort).Stop()
	n.loops.Wait() // or a heartbeat could register the instance after it has left
	// If this fails, the instance expires as a dead one does.
	_ = n.attempt(n.timeout(), func(ctx context.Context) error { return n.store.Leave(ctx, n.ID) })
}

// Reachable reports whether the store answers, as one that is losing keys still does.
func (n *Node) Reachable() bool { return n.up() }

// up reports whether calls reach the store.
func (n *Node) up() bool { return n.link.Load() != nil }

func keysOf[K comparable](mu *sync.Mutex, m map[K]struct{}) []K {
	mu.Lock()
	defer mu.Unlock()
	return slices.Collect(maps.Keys(m))
}

func track[K comparable](mu *sync.Mutex, m map[K]struct{}, key K, present bool) {
	mu.Lock()
	defer mu.Unlock()
	if present {
		m[key] = struct{}{}
	} else {
		delete(m, key)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Status converts to a cluster.Status, which describes its fields.
type Status struct {
	ID                                       string
	Up                                       bool
	Since                                    time.Time
	Error                                    string
	Instances                                int
	Share                                    float64
	RoundTrips, Fallbacks, Outages, LostKeys uint64
}

// Status describes the node.
func (n *Node) Status() Status {
	n.health.Lock()
	defer n.health.Unlock()
	share := n.roster.Load().wholeFleet()
	s := Status{
		ID: n.ID, Up: n.up() && n.outage == nil, Since: n.since, Instances: share.size, Share: share.fraction(),
		RoundTrips: n.roundTrips.Load(), Fallbacks: n.fallbacks.Load(), Outages: n.outages, LostKeys: n.losses.keys.Load(),
	}
	if err := cmp.Or(n.outage, n.beatErr); err != nil {
		s.Error = err.Error()
	}
	return s
}
