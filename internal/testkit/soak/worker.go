package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/redislog"
)

// worker is one process of the fleet.
type worker struct {
	guard *weir.Guard

	mu     sync.Mutex
	report report
	counts map[string]*counts
}

// counts is a resource's calls as their callers saw them.
type counts struct{ passed, refused, failed, cancelled uint64 }

const (
	// A caller that is further behind its schedule does not catch up.
	mostBehind = 100 * time.Millisecond
	// One call in so many is cancelled, and one in so many fails. As many panic.
	cancelOneIn, failOneIn = 20, 25
)

var errFailed = errors.New("the call failed")

// work makes calls until the context ends, and then checks the guard's books.
func work(ctx context.Context, addr string) error {
	redislog.Discard()
	goroutines := runtime.NumGoroutine()
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	guard, err := weir.New(weir.WithRules(rulesAt(time.Now().Unix())...), weir.WithMaxResources(200),
		weir.WithLogger(slog.New(slog.DiscardHandler)), // the load is meant to reach every cap
		weir.WithStore(redisstore.New(rdb, "soak"), cluster.WithFleetSize(workers)))
	if err != nil {
		return err
	}
	guard.Subscribe(func(weir.Event) {})
	w := &worker{guard: guard, counts: map[string]*counts{}}
	w.cut()

	loads := map[string]int{"slots": 800, "flaky": 400, "churn": 800, "locked": 200, "within quota": workers * quotaUsed}
	for _, r := range rates() {
		loads[r.name] = 5 * r.limit
	}
	var wg sync.WaitGroup
	for name := range loads {
		w.counts[name] = new(counts)
	}
	for name, perSecond := range loads {
		for range callers {
			wg.Go(func() { w.load(ctx, name, time.Second*workers*callers/time.Duration(perSecond)) })
		}
	}
	err = w.keepReporting(ctx)
	wg.Wait()
	return errors.Join(err, w.checkCounts(), guard.Close(), rdb.Close(), settle(goroutines))
}

func (w *worker) load(ctx context.Context, name string, gap time.Duration) {
	for due := time.Now(); ctx.Err() == nil; w.call(name) {
		due = due.Add(rand.N(2 * gap))
		if time.Since(due) > mostBehind {
			due = time.Now()
		}
		time.Sleep(time.Until(due))
	}
}

// call makes a call, which may be cancelled, fail or panic.
func (w *worker) call(name string) {
	ctx, resource, user := context.Background(), name, "one"
	switch name {
	case "churn":
		resource, user = name+strconv.Itoa(rand.N(1000)), strconv.Itoa(rand.N(1_000_000))
	case "within quota":
		user = strconv.Itoa(os.Getpid())
	}
	if rand.N(cancelOneIn) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer time.AfterFunc(rand.N(time.Millisecond), cancel).Stop()
		defer cancel()
	}
	var (
		began            = time.Now()
		admitted, leaves time.Time
		err              = errFailed // a panic leaves it so
	)
	func() {
		defer func() {
			if v := recover(); v != nil && v != any(errFailed) {
				panic(v)
			}
		}()
		_, err = weir.Do(ctx, w.guard, resource, func(context.Context) (struct{}, error) {
			admitted = time.Now()
			if name == "slots" {
				time.Sleep(rand.N(40 * time.Millisecond))
			}
			leaves = time.Now()
			switch rand.N(failOneIn) {
			case 0:
				panic(errFailed)
			case 1:
				return struct{}{}, errFailed
			}
			return struct{}{}, nil
		}, weir.Param("user", user))
	}()
	w.record(name, err, began, admitted, leaves)
}

func (w *worker) record(name string, err error, began, admitted, leaves time.Time) {
	took := time.Since(began)
	w.mu.Lock()
	defer w.mu.Unlock()
	if name != "slots" && name != "exact leaky" {
		w.report.Slowest = max(w.report.Slowest, took)
	}
	c := w.counts[name]
	switch {
	case errors.Is(err, weir.ErrBlocked):
		c.refused++
		if name == "within quota" {
			w.report.WronglyRefused = append(w.report.WronglyRefused, began.Unix())
		}
	case admitted.IsZero():
		c.cancelled++
	default:
		c.passed++
		if err != nil {
			c.failed++
		}
		w.report.Admitted[name][admitted.Unix()]++
		if name == "slots" {
			w.report.Held = append(w.report.Held, [2]int64{admitted.UnixNano(), leaves.UnixNano()})
		}
	}
}

// cut returns the report so far, and starts the next.
func (w *worker) cut() report {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.report
	last.To = time.Now().UnixNano()
	w.report = report{From: last.To, Admitted: map[string]map[int64]int{"slots": {}, "flaky": {}, "churn": {}, "locked": {}, "within quota": {}}}
	for _, r := range rates() {
		w.report.Admitted[r.name] = map[int64]int{}
	}
	return last
}

func (w *worker) keepReporting(ctx context.Context) error {
	out, last := json.NewEncoder(os.Stdout), w.guard.Snapshot().Store
	for tick := 0; ctx.Err() == nil; tick++ {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		if err := w.guard.SetRules(rulesAt(time.Now().Unix())...); err != nil {
			return err
		}
		r, status := w.cut(), w.guard.Snapshot().Store
		r.Troubled = !last.Up || !status.Up || status.Fallbacks > last.Fallbacks || status.Instances != workers
		last = status
		if tick%2 == 0 {
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			r.Heap, r.Goroutines = int(memory.HeapAlloc), runtime.NumGoroutine()
		}
		if err := out.Encode(r); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) checkCounts() error {
	var errs []error
	snapshot := w.guard.Snapshot()
	for _, r := range snapshot.Resources {
		if r.InFlight != 0 {
			errs = append(errs, fmt.Errorf("%s: %d calls are still in flight", r.Name, r.InFlight))
		}
	}
	delete(w.counts, "churn") // its resources are evicted, with their counts
	for name, want := range w.counts {
		r := snapshot.Resource(name)
		// A call whose context had already ended is not counted at all.
		if got := (counts{r.Passed, r.Refused.Total(), r.Failed, max(r.Abandoned, want.cancelled)}); got != *want {
			errs = append(errs, fmt.Errorf("%s: the guard counted %+v, and its callers %+v", name, got, *want))
		}
	}
	return errors.Join(errs...)
}

func settle(goroutines int) error {
	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > goroutines; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			stacks := make([]byte, 1<<16)
			return fmt.Errorf("goroutines are left after Close:\n%s", stacks[:runtime.Stack(stacks, true)])
		}
	}
	return nil
}
