package weir

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/events"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/mask"
	"github.com/weir-go/weir/internal/warnings"
	"github.com/weir-go/weir/rule"
)

// Guard applies rules to calls. It is safe for concurrent use. Make one with
// [New].
//
// It tracks at most 10,000 resources unless [WithMaxResources] says otherwise,
// each in about 2 KB with a few rules, and idle ones make room. Past the cap only
// statistics merge: a flow rule keeps a state for up to 150,000 more resources, and
// a breaker for 10,000. A resource that a rule names exactly is always tracked.
type Guard struct {
	clock    clock.Clock
	limits   limit.Host
	byName   *xsync.Map[string, *node]
	rules    atomic.Pointer[ruleSet]
	calls    sync.Pool
	overflow *node
	events   events.Bus
	onCall   onCall
	warnings warnings.List
	forces   atomic.Uint64 // the calls of ForceBreaker
	routers  routerCount
	// pathRouter serves the calls that have AtPath.
	pathRouter func() *Router
	config

	change sync.Mutex // one change of rules at a time; taken before mu
	closed bool
	done   chan struct{}
	fleet  fleetState

	mu        sync.Mutex // never taken by a call to a tracked resource
	sources   map[string]sourceState
	nodes     []*node
	evictAt   int          // where eviction looks next
	unnamed   atomic.Int64 // nodes that count against the cap
	evictions uint64
	lastNode  uint64
}

// New validates the rules and returns a guard that enforces them. If any is
// invalid, the error lists every fault.
func New(opts ...Option) (*Guard, error) {
	cfg, err := configure(opts)
	if err != nil {
		return nil, err
	}
	return newGuard(cfg)
}

func newGuard(cfg config) (*Guard, error) {
	g := &Guard{
		clock:   clock.New(),
		byName:  xsync.NewMap[string, *node](),
		sources: map[string]sourceState{},
		config:  cfg,
		done:    make(chan struct{}),
	}
	g.overflow = g.newNode(OverflowResource)
	g.limits.Clock, g.limits.PauseSeed = &g.clock, maphash.MakeSeed()
	g.calls.New = func() any { return g.newCall() }
	g.pathRouter = sync.OnceValue(func() *Router { return g.newRouter(RouterOptions{}) })
	g.rules.Store(newRuleSet(nil, 0))
	if cfg.logger != nil {
		g.events.LogTo(cfg.logger)
	}
	err := g.openFleet()
	if err == nil && len(cfg.checks) > 0 {
		err = g.installChecks()
	}
	if err == nil {
		err = g.SetRules(cfg.initial...)
	}
	if err != nil {
		_ = g.Close() // err says more
		return nil, err
	}
	g.initial = nil
	g.followActions()
	g.announceLimits()
	return g, nil
}

// Close ends the guard's goroutines and leaves the fleet. Calls in flight can
// still exit, and local rules go on being enforced, but for adaptive ones. A second
// Close does nothing.
func (g *Guard) Close() error {
	g.stopAgent()
	g.change.Lock()
	defer g.change.Unlock()
	if g.closed {
		return nil
	}
	g.closed = true
	close(g.done)
	for _, d := range g.rules.Load().defs {
		d.stop()
	}
	g.closeFleet()
	g.events.Close()
	return nil
}

// Done returns a channel that [Guard.Close] closes, for goroutines that serve the
// guard and should end with it.
func (g *Guard) Done() <-chan struct{} { return g.done }

// Entry asks to make a call to a resource, and may wait if a rule allows that.
// If the error is nil the caller must call [Entry.Exit] when the call ends.
// Otherwise nothing was charged, and the error is a [*BlockError], the
// context's own, or [ErrNegativeCost].
func (g *Guard) Entry(ctx context.Context, resource string, opts ...CallOption) (Entry, error) {
	return g.enter(ctx, nil, resource, nil, opts)
}

// Option configures [New] or [NewLimiter].
type Option func(*config) error

type config struct {
	initial      []Rule
	maxResources int64
	classifier   func(resource string, err error) Outcome
	mask         mask.Policy
	logger       *slog.Logger
	cpuQuota     float64
	checks       []rule.Rule
	hooks        []Hook
	validators   []func(source string, r rule.Rule) rule.Faults
	store        storeConfig
	actionStore  cluster.ActionStore
}

func configure(opts []Option) (config, error) {
	cfg := config{maxResources: defaultMaxResources}
	var errs []error
	for _, opt := range opts {
		if opt != nil {
			errs = append(errs, opt(&cfg))
		}
	}
	return cfg, errors.Join(errs...)
}

// WithRules adds to the rules given in code.
func WithRules(rules ...Rule) Option {
	return func(c *config) error {
		c.initial = append(c.initial, rules...)
		return nil
	}
}

// WithMaxResources caps the resources that have statistics of their own,
// beside those that a rule names exactly. The default is 10,000.
func WithMaxResources(n int) Option {
	return func(c *config) error {
		const most = 10_000_000
		if n < 1 || n > most {
			return fmt.Errorf("weir: WithMaxResources is %d, want 1 to %d", n, most)
		}
		c.maxResources = int64(n)
		return nil
	}
}

// WithClassifier decides what an error means for breakers and statistics: a
// declined card is no outage. It is asked about the errors that [Classify] takes for
// a failure, and about those that state their own outcome, such as an HTTP status.
// Return Classify(err) to keep the default. It must be safe for concurrent use.
func WithClassifier(classify func(resource string, err error) Outcome) Option {
	return func(c *config) error {
		c.classifier = classify
		return nil
	}
}

// WithPublicParams shows the values of these params in snapshots and events.
// Otherwise those from a header, a cookie or a query are masked.
func WithPublicParams(names ...string) Option {
	return func(c *config) error {
		c.mask = append(c.mask, names...)
		return nil
	}
}

// WithLogger logs changes of state: rules, breakers, overload and the store. It
// never logs a line for a call. It also gets each [Warning], which otherwise goes
// to [slog.Default].
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) error {
		c.logger = logger
		return nil
	}
}
