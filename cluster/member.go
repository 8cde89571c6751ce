package cluster

import (
	"time"

	"github.com/weir-go/weir/internal/fleet"
)

// ErrUnavailable says that the store is down, slow or closed.
var ErrUnavailable = fleet.ErrUnavailable

// Member is one instance of a fleet, for a program that has no guard. It
// heartbeats, puts concurrent calls into one round trip, and keeps calls away
// from a store that is down. It runs two goroutines, and a few more while calls
// reach the store. It is safe for concurrent use. Make one for the whole process
// with [Join].
type Member struct{ node *fleet.Node }

// Join registers an instance. It gives a silent store two seconds to connect, or
// twenty timeouts if that is less, and never less than one timeout. It fails only on
// a bad argument: with the store down, the member starts in an outage.
func Join(store Store, opts ...Option) (*Member, error) {
	node, err := fleet.Join(store, fleet.Configure(opts...))
	if err != nil {
		return nil, err
	}
	return &Member{node}, nil
}

// Close gives back unspent leases and leaves the fleet. It waits three timeouts
// at most. Limiters then act as in an outage, and the slots of calls in flight
// expire. A second Close does nothing. It returns nil.
func (m *Member) Close() error {
	m.node.Close()
	return nil
}

// Status describes the member.
func (m *Member) Status() Status { return Status(m.node.Status()) }

// Status describes an instance's store, and its place in the fleet. It is plain
// data.
type Status struct {
	// ID is the instance's name.
	ID string `json:"id"`
	// Up is false during an outage, which includes a store that is losing keys. Since
	// is when that last changed.
	Up    bool      `json:"up"`
	Since time.Time `json:"since"`
	// Error is the cause of the outage, or else of a failed heartbeat.
	Error string `json:"error,omitempty"`
	// Instances is the size of the fleet, and Share this instance's part of its
	// weight, as last known.
	Instances int     `json:"instances"`
	Share     float64 `json:"share"`
	// RoundTrips counts the batches, heartbeats and probes sent to the store.
	RoundTrips uint64 `json:"round_trips"`
	// Fallbacks counts the calls that a [Policy] or a share decided in the store's place.
	Fallbacks uint64 `json:"fallbacks"`
	// Outages counts the times that the store went down.
	Outages uint64 `json:"outages"`
	// LostKeys counts the times that the store had forgotten use which this instance
	// knew of, and put back.
	LostKeys uint64 `json:"lost_keys,omitempty"`
}
