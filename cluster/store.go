package cluster

import (
	"context"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/invalid"
)

// Store is what the instances of a fleet share. It is safe for concurrent use,
// it reads its own clock, and every request and reply encodes as JSON. Package
// driver has the types that an implementation needs, and package storetest checks
// one.
//
// A method may outlast its context: an instance does not rely on it. A request
// that fails [driver.Validate] or its own Validate changes nothing, and returns
// that error.
type Store interface {
	// Do runs up to [driver.MaxBatch] ops, and returns one result for each. An op is
	// atomic, runs at most once, and sees the earlier ones on its key. Linked takes
	// should be one atomic step: see [driver.Op.Linked].
	Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error)

	// Heartbeat registers an instance, or keeps it registered.
	Heartbeat(ctx context.Context, beat driver.Beat) (driver.Fleet, error)
	// Leave removes an instance, if it is registered.
	Leave(ctx context.Context, id string) error
	// Instances lists the live instances, ordered by ID.
	Instances(ctx context.Context) ([]Instance, error)

	RuleStore
}

// ErrInvalid marks a request that is malformed or too large.
var ErrInvalid = invalid.Err

// Instance is a live member of a fleet. It is plain data.
type Instance struct {
	// ID and Weight are those of [WithID] and [WithWeight].
	ID     string `json:"id"`
	Weight int    `json:"weight"`
	// LastSeen is by the store's clock.
	LastSeen time.Time `json:"last_seen"`
	// Report is from the last heartbeat. A guard's is what the dashboard shows of it.
	Report []byte `json:"report,omitempty"`
}
