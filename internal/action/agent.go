package action

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

const (
	// A desk follows each change of the list with a request, so the list itself
	// needs reading only now and then.
	pollEvery    = 200 * time.Millisecond
	pollsPerSync = 5
	statusTTL    = 5 * pollsPerSync * pollEvery
	rosterEvery  = driver.MaxMessageTTL / 10
	pollTimeout  = 3 * time.Second
	// workTimeout leaves an answer time to reach a desk that still waits.
	workTimeout = answerTimeout - 3*pollEvery

	startTimeout = 500 * time.Millisecond
	closeTimeout = 100 * time.Millisecond
)

// Guard is what an [Agent] works on. It must be safe for concurrent use.
type Guard interface {
	// Apply replaces the actions in force. It makes each missed reset once, however
	// often it is given.
	Apply(actions, missed []Action)
	// Status says which of them cannot be applied.
	Status() Status
	// Find serves any request but [VerbSync]. Its error is an [*Unknown] or a [Mistake].
	Find(context.Context, Request) ([]Finding, error)
	// StoreIsDown keeps the agent from adding to an outage.
	StoreIsDown() bool
}

// Agent keeps a guard in step with the actions in a store, and answers for it. It
// polls on one goroutine, seven times a second in all. While the store is down, the
// last actions stay until they expire. It is safe for concurrent use. Make one
// with [Follow].
type Agent struct {
	store   cluster.ActionStore
	lists   *listStore
	id      string
	guard   Guard
	stop    context.CancelFunc
	stopped chan struct{}

	// Only the polling goroutine uses these.
	served   map[string]Request
	enrolled time.Time

	mu      sync.Mutex
	list    *List
	resets  resetLog
	expiry  *time.Timer
	failure error
}

// Follow starts an agent, and waits up to half a second for the first actions.
func Follow(store cluster.ActionStore, id string, guard Guard) *Agent {
	ctx, stop := context.WithCancel(context.Background())
	a := &Agent{store: store, lists: newListStore(store), id: id, guard: guard, stop: stop, stopped: make(chan struct{}), resets: newResetLog()}
	started := make(chan struct{})
	go a.run(ctx, sync.OnceFunc(func() { close(started) }))
	await(started, startTimeout)
	return a
}

// Close leaves the actions as they are.
func (a *Agent) Close() {
	a.stop()
	await(a.stopped, closeTimeout)
}

// await has a limit, as a store may outlast any context.
func await(done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}

// Status is the guard's, with the reason why it may be out of date.
func (a *Agent) Status() Status {
	status := a.guard.Status()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.failure != nil {
		status.Error = a.failure.Error()
	}
	return status
}

func (a *Agent) run(ctx context.Context, started func()) {
	defer close(a.stopped)
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for polls := 0; ctx.Err() == nil; polls++ {
		if a.guard.StoreIsDown() {
			polls = -1 // sync as soon as it is back
		} else {
			a.poll(ctx, polls%pollsPerSync == 0)
		}
		started()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
	if !a.guard.StoreIsDown() {
		a.leave(context.WithoutCancel(ctx))
	}
}

// leave withdraws from both mailboxes at once, as a far store has time for one round trip.
func (a *Agent) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	var leaving sync.WaitGroup
	for _, mailbox := range []string{rosterMailbox, statusMailbox} {
		leaving.Go(func() { _ = a.store.Post(ctx, driver.Message{Mailbox: mailbox, From: a.id}) }) // or else it expires
	}
	leaving.Wait()
}

// poll drops the failures of mailboxes. A desk sees them as a guard that is silent.
func (a *Agent) poll(ctx context.Context, due bool) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	requests, err := receive[Request](ctx, a.store, driver.Requests)
	fresh := maps.Clone(requests)
	if err == nil {
		maps.DeleteFunc(fresh, func(id string, _ Request) bool { _, served := a.served[id]; return served })
		a.served = requests
	}
	a.noteResets(fresh)
	if due || len(fresh) > 0 {
		a.sync(ctx)
		_ = post(ctx, a.store, driver.Message{Mailbox: statusMailbox, From: a.id, TTL: statusTTL}, a.Status())
	}
	var answering sync.WaitGroup
	for id, r := range fresh {
		answering.Go(func() {
			_ = post(ctx, a.store, driver.Message{Mailbox: answersTo(id), From: a.id, TTL: answerTimeout}, a.answer(ctx, r))
		})
	}
	answering.Wait()
	if time.Since(a.enrolled) >= rosterEvery {
		a.enrol(ctx)
	}
}

func (a *Agent) enrol(ctx context.Context) {
	if post(ctx, a.store, driver.Message{Mailbox: rosterMailbox, From: a.id, TTL: driver.MaxMessageTTL}, Status{}) == nil {
		a.enrolled = time.Now()
	}
}

func (a *Agent) noteResets(requests map[string]Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range requests {
		if r.Verb == VerbReset {
			a.resets.add(r.Reset)
		}
	}
}

func (a *Agent) answer(ctx context.Context, r Request) Answer {
	if r.Verb == VerbSync {
		return Answer{Status: a.Status()}
	}
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	findings, err := a.guard.Find(ctx, r)
	answer := Answer{Findings: findings}
	if err != nil && !errors.As(err, &answer.Unknown) {
		answer.Mistake = Mistake(err.Error())
	}
	return answer
}

func (a *Agent) sync(ctx context.Context) {
	list, err := a.lists.read(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failure = err
	if err == nil && list != a.list {
		a.list = list
		a.apply()
	}
}

// apply needs a.mu. It runs again when the next action expires.
func (a *Agent) apply() {
	actions, missed := a.list.InForce(time.Now()), a.resets.missed(a.list.Resets)
	a.guard.Apply(actions, missed)
	if a.expiry != nil {
		a.expiry.Stop()
	}
	var next time.Time
	for _, one := range slices.Concat(actions, missed) {
		if !one.Until.IsZero() && (next.IsZero() || one.Until.Before(next)) {
			next = one.Until
		}
	}
	if !next.IsZero() {
		a.expiry = time.AfterFunc(time.Until(next), func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.apply()
		})
	}
}
