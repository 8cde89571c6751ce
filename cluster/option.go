package cluster

import (
	"time"

	"github.com/weir-go/weir/internal/fleet"
)

const (
	// DefaultTimeout is how long a call waits for a store that is near: 100 ms. Eight
	// measured round trips are added, up to a second in all. A call whose share is under
	// 10 calls waits the whole second.
	DefaultTimeout = fleet.DefaultTimeout
	// DefaultHeartbeat is the time between two heartbeats: a second.
	DefaultHeartbeat = fleet.DefaultHeartbeat
)

// Option configures an instance, in [Join] or weir.WithStore.
type Option func(*config)

type config = fleet.Config

// WithID names the instance. No two in a fleet may have one name. The default is
// the host's name and a random suffix.
func WithID(id string) Option { return func(c *config) { c.ID = id } }

// WithWeight sizes the instance's share of a limit against the others', under
// [Split] and during an outage. The default is 1, and the most is 1,000,000.
func WithWeight(weight int) Option { return func(c *config) { c.Weight = weight } }

// WithFleetSize is how many instances to assume until the store has answered
// once. The default is 1, so an instance that starts during an outage admits the
// whole limit.
func WithFleetSize(n int) Option { return func(c *config) { c.FleetSize = n } }

// WithTimeout replaces [DefaultTimeout], and nothing is added to it. It bounds the
// sum of a call's waits for the store, over all its rules. A store that is slower
// counts as down. When the lateness is the process's own, as with a saturated CPU, a
// call waits up to ten times as long.
func WithTimeout(d time.Duration) Option {
	return func(c *config) { c.Timeout, c.FixedTimeout = d, true }
}

// WithHeartbeat replaces [DefaultHeartbeat]. A dead instance's share and slots
// go to the others within three heartbeats.
func WithHeartbeat(d time.Duration) Option { return func(c *config) { c.Heartbeat = d } }
