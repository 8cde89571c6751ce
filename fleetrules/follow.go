package fleetrules

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/rulerestore"
	"github.com/weir-go/weir/rulefile"
)

// Source names the fleet's rules among a guard's sources. Its version is the
// revision's number.
const Source = "fleet"

const (
	pollEvery = 250 * time.Millisecond
	// A poll may have to connect to a distant store, which takes several round trips.
	pollTimeout     = 3 * time.Second
	downloadTimeout = 30 * time.Second
	startTimeout    = 2 * time.Second
	// Rules that the guard refused may fit later, when another source gives up a name.
	retryEvery = 5 * time.Second
)

// Follower keeps a guard's rules in step with a store's. It asks for the version
// four times a second, so there is no notification to lose. It holds a copy of the
// newest revision, and is safe for concurrent use. Get one from [Follow].
type Follower struct {
	source weir.Source
	store  cluster.RuleStore
	keeper *rulerestore.Keeper
	stop   context.CancelFunc

	ready     chan struct{}
	markReady func()

	// Only the polling goroutine uses these.
	seen    cluster.Version // the latest that was downloaded
	retryAt time.Time       // when to try seen again, if ever
	outage  bool            // the source shows a failure of the store

	mu      sync.Mutex
	applied Revision
}

// Follow applies the store's rules to the guard, and then each change to them,
// until it or the guard is closed.
//
// It returns an error if the first rules are not in force within two seconds. The
// follower is never nil, and keeps trying even then: stop, or wait for
// [Follower.Ready], or serve without those rules. A store that has no rules yet is
// no error.
//
// The last good rules stay while the store is down or holds rules that the guard
// cannot take, and the guard's snapshot and events say why. When the store loses
// its latest rules, the follower saves them again.
func Follow(guard *weir.Guard, store cluster.RuleStore) (*Follower, error) {
	ctx, stop := context.WithCancel(context.Background())
	f := &Follower{source: guard.Source(Source), store: store, stop: stop, ready: make(chan struct{})}
	f.markReady = sync.OnceFunc(func() { close(f.ready) })
	f.keeper = rulerestore.New(store, f.reportRestore)
	first := make(chan error, 1)
	go func() {
		first <- f.step(ctx)
		f.run(ctx, guard.Done())
	}()
	var err error
	select {
	case err = <-first:
	case <-time.After(startTimeout):
		err = fmt.Errorf("the store gave none in %s: %w", startTimeout, context.DeadlineExceeded)
	}
	if err != nil {
		return f, fmt.Errorf("fleetrules: the first rules: %w", err)
	}
	f.markReady()
	return f, nil
}

// Ready is closed when [Follow] returns no error. After an error it is closed once
// a revision is in force. An empty store does not count then, as one that was down
// may have lost its data.
func (f *Follower) Ready() <-chan struct{} { return f.ready }

// Applied returns the revision that is in force, or the zero one.
func (f *Follower) Applied() Revision {
	f.mu.Lock()
	defer f.mu.Unlock()
	applied := f.applied
	applied.Rules = f.source.Rules()
	return applied
}

// Close stops following, and leaves the rules in force. It does not wait for a
// store that hangs.
func (f *Follower) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stop()
	return nil
}

func (f *Follower) run(ctx context.Context, guardClosed <-chan struct{}) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-guardClosed:
			return
		case <-ticker.C:
			_ = f.step(ctx) // the source shows it
		}
	}
}

// step applies the store's rules if they are new, and returns why it could not.
func (f *Follower) step(ctx context.Context) error {
	changed, err := f.changed(ctx)
	if err != nil || !changed {
		return f.reportOutage(ctx, err)
	}
	downloadCtx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	next, err := Read(downloadCtx, f.keeper, Current)
	if _, unreadable := errors.AsType[rulefile.Faults](err); err != nil && !unreadable {
		return f.reportOutage(ctx, err)
	}
	f.seen, f.outage, f.retryAt = next.Version, false, time.Time{}
	if err != nil {
		f.source.Fail(err)
		return err
	}
	return f.apply(ctx, next)
}

func (f *Follower) changed(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	version, err := f.store.RulesVersion(ctx)
	retry := !f.retryAt.IsZero() && !time.Now().Before(f.retryAt)
	return version != f.seen || f.outage || retry, err
}

func (f *Follower) apply(ctx context.Context, next Revision) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := f.source.Set(strconv.FormatInt(next.Version.Number, 10), next.Rules); err != nil {
		f.retryAt = time.Now().Add(retryEvery)
		return err
	}
	next.Rules = weir.Rules{} // the guard has its own copy
	f.applied = next
	if next.Version != (cluster.Version{}) {
		f.markReady()
	}
	return nil
}

// reportOutage returns err. It reports an outage once, although its errors differ
// from poll to poll, and again when it turns out that rules were lost.
func (f *Follower) reportOutage(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil && (!f.outage || errors.Is(err, rulerestore.ErrLost)) {
		f.outage = true
		f.source.Fail(fmt.Errorf("fleet rules: %w", err))
	}
	return err
}

// reportRestore leaves a line in the log. Applying the restored rules clears it.
func (f *Follower) reportRestore(lost cluster.Version) {
	f.source.Fail(fmt.Errorf("fleet rules: the store had lost revision %d, so it was saved again", lost.Number))
}
