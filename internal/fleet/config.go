package fleet

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/invalid"
)

// Store is the part of a cluster.Store that a [Node] uses.
type Store interface {
	Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error)
	Heartbeat(ctx context.Context, beat driver.Beat) (driver.Fleet, error)
	Leave(ctx context.Context, id string) error
}

// The defaults that package cluster documents.
const (
	DefaultTimeout   = 100 * time.Millisecond
	DefaultHeartbeat = time.Second
)

const maxFleetSize = 1_000_000

// Config sets up a [Node]. Start from [Configure].
type Config struct {
	// The options of package cluster set these.
	ID                 string
	Weight, FleetSize  int
	Timeout, Heartbeat time.Duration
	// FixedTimeout says that the user chose Timeout. The default is stretched for a far
	// store, and for a call with a small share.
	FixedTimeout bool

	// Loading says that rules are about to load. Until [Node.Announce], the instance
	// counts as holding every limit.
	Loading bool
	// Report makes what is sent with each heartbeat. One over [driver.MaxReport]
	// is left out.
	Report func() []byte
	// OnOutage is called with the cause when the store goes down, and with nil
	// when it is back. It must not block or use the node.
	OnOutage func(error)
}

// Configure applies options to the defaults.
func Configure[Option ~func(*Config)](opts ...Option) Config {
	host, _ := os.Hostname() // the suffix alone is unique
	c := Config{
		ID: host + "-" + strings.ToLower(rand.Text()[:8]), Weight: 1, FleetSize: 1,
		Timeout: DefaultTimeout, Heartbeat: DefaultHeartbeat,
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&c)
		}
	}
	return c
}

func (c *Config) validate() error {
	var f field.Faults
	f.Text("WithID", c.ID)
	f.Int("WithWeight", &c.Weight, 1, driver.MaxWeight)
	f.Int("WithFleetSize", &c.FleetSize, 1, maxFleetSize)
	f.Duration("WithTimeout", &c.Timeout, time.Millisecond, time.Minute)
	f.Duration("WithHeartbeat", &c.Heartbeat, 10*time.Millisecond, time.Hour)
	return invalid.Fields("option", f)
}
