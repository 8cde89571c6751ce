package driver

import (
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/invalid"
)

const (
	// MaxWeight bounds an instance's weight.
	MaxWeight = 1_000_000
	// MaxReport bounds an instance's report, in bytes.
	MaxReport = 1 << 20
	// MaxGroup bounds the name of an instance's group, in bytes.
	MaxGroup = 16 << 10
	// MaxTTL bounds how long an instance or a slot lasts without being renewed.
	MaxTTL = 24 * time.Hour
)

// Beat is an instance's sign of life. It is plain data.
type Beat struct {
	// ID is 1 to 1,024 bytes of UTF-8.
	ID string `json:"id"`
	// Weight is at least 1.
	Weight int `json:"weight"`
	// TTL is how long the instance counts as live: at least a millisecond.
	TTL time.Duration `json:"ttl"`
	// Report is opaque to the store. It replaces the last one.
	Report []byte `json:"report,omitempty"`
	// Group is ASCII, and opaque to the store. Instances that hold the same limits send
	// the same one. Releases that know no groups send none.
	Group string `json:"group,omitempty"`
}

// Validate returns an error that matches cluster.ErrInvalid, or nil.
func (b Beat) Validate() error {
	var f field.Faults
	f.Text("id", b.ID)
	f.Int("weight", &b.Weight, 1, MaxWeight)
	f.Duration("ttl", &b.TTL, time.Millisecond, MaxTTL)
	f.Int("report size", new(len(b.Report)), 0, MaxReport)
	f.Int("group size", new(len(b.Group)), 0, MaxGroup)
	return invalid.Fields("heartbeat", f)
}

// Fleet is the live instances, as one of them sees it. It is plain data.
type Fleet struct {
	Size int `json:"size"`
	// Weight is the sum of all weights.
	Weight int64 `json:"weight"`
	// Offset is the weight of the instances that stand before this one, in an
	// order that the store picks. It lets whole shares add up to a limit.
	Offset int64 `json:"offset"`
	// Joined says that the store did not know this instance before.
	Joined bool `json:"joined,omitempty"`
	// Groups divides the fleet by [Beat.Group], in an order that the store picks. It is
	// empty while any live instance has no group. A store may always leave it empty:
	// each limit is then shared among the whole fleet.
	Groups []Group `json:"groups,omitempty"`
	// GroupOffset is Offset within this instance's group. When another leaves the
	// group, it may be out of date for a TTL.
	GroupOffset int64 `json:"group_offset,omitempty"`
}

// Group is the live instances that send one [Beat.Group]. It is plain data.
type Group struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	// Weight is the sum of their weights.
	Weight int64 `json:"weight"`
}
