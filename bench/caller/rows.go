package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	warmUp  = 5 * time.Second
	latency = 5 * time.Millisecond
	// recoveryWatch is how long the calls go on after a fault, to time the recovery.
	recoveryWatch = 20 * time.Second
)

var errFailed = errors.New("failed")

type load struct {
	rate  float64
	fault time.Duration
}

// tally counts the calls that began during the fault.
type tally struct {
	mu                       sync.Mutex
	offered, sent, succeeded float64
	latencies                []time.Duration
	// recovery runs from the end of the fault to the last call that did not succeed.
	recovery time.Duration
}

// drive offers Poisson traffic to a dependency that is healthy but for the fault.
func (l load) drive(guard func(call) call, faulty call, after time.Duration) *tally {
	t, start := new(tally), time.Now().Add(warmUp)
	end := start.Add(l.fault)
	inFault := func(at time.Time) bool { return at.After(start) && at.Before(end) }
	guarded := guard(func(ctx context.Context) error {
		if !inFault(time.Now()) {
			return sleep(ctx, latency)
		}
		t.mu.Lock()
		t.sent++
		t.mu.Unlock()
		return faulty(ctx)
	})
	var calls sync.WaitGroup
	for next := time.Now(); next.Before(end.Add(after)); next = next.Add(time.Duration(rand.ExpFloat64() / l.rate * float64(time.Second))) {
		time.Sleep(time.Until(next))
		calls.Go(func() {
			began := time.Now()
			err := guarded(context.Background())
			took := time.Since(began)
			t.mu.Lock()
			defer t.mu.Unlock()
			switch {
			case inFault(began):
				t.offered, t.latencies = t.offered+1, append(t.latencies, took)
				if err == nil {
					t.succeeded++
				}
			case err != nil:
				t.recovery = max(t.recovery, began.Sub(end))
			}
		})
	}
	calls.Wait()
	return t
}

func failing(when func() bool) call {
	return func(ctx context.Context) error {
		failed := when()
		if err := sleep(ctx, latency); err != nil || !failed {
			return err
		}
		return errFailed
	}
}

func atRandom(share float64) call { return failing(func() bool { return rand.Float64() < share }) }

func randomRow(share float64, target string) row {
	return row{fmt.Sprintf("fails %.0f%% at random", 100*share), target, breakers(), func(c contender, l load) string {
		t := l.drive(c.guard, atRandom(share), 0)
		return fmt.Sprintf("%.3f of the possible successes", t.sent/t.offered)
	}}
}

func rows() []row {
	return []row{
		{"serves a third", "0.95, sending at most 1.3x", breakers(), func(c contender, l load) string {
			capacity := l.rate / 3
			bucket := rate.NewLimiter(rate.Limit(capacity), max(1, int(capacity/10)))
			t := l.drive(c.guard, failing(func() bool { return !bucket.Allow() }), 0)
			possible := capacity * l.fault.Seconds()
			return fmt.Sprintf("%.3f of the possible successes, sending %.2fx its capacity", t.succeeded/possible, t.sent/possible)
		}},
		randomRow(0.3, "0.98"),
		randomRow(0.6, "0.90"),
		{"down, and comes back", "sends at most 5%, full traffic within 2 s", breakers(), func(c contender, l load) string {
			t := l.drive(c.guard, atRandom(1), recoveryWatch)
			return fmt.Sprintf("sends %.1f%%, full traffic after %.1f s", 100*t.sent/t.offered, t.recovery.Seconds())
		}},
		{"down, behind three hops that retry", "at most 1.15x", retriers(), func(c contender, l load) string {
			// The hops are functions, so none can tell another not to retry.
			t := l.drive(func(next call) call { return c.guard(c.guard(c.guard(next))) }, atRandom(1), 0)
			return fmt.Sprintf("%.2fx the load", t.sent/t.offered)
		}},
		{"fails 20% at random, with retries", "at most 1% fail", retriers(), func(c contender, l load) string {
			t := l.drive(c.guard, atRandom(0.2), 0)
			return fmt.Sprintf("%.2f%% fail", 100*(1-t.succeeded/t.offered))
		}},
		{"2% take 100x as long, with hedging", "p99 at most 4x the median, for at most 5% more load", hedgers(), func(c contender, l load) string {
			t := l.drive(c.guard, slowTail, 0)
			slices.Sort(t.latencies)
			median, p99 := t.latencies[len(t.latencies)/2], t.latencies[len(t.latencies)*99/100]
			return fmt.Sprintf("p99 is %.1fx the median, for %.1f%% more load", float64(p99)/float64(median), 100*(t.sent/t.offered-1))
		}},
	}
}

func slowTail(ctx context.Context) error {
	usual := time.Duration((0.5 + rand.Float64()) * float64(latency))
	if rand.Float64() < 0.02 {
		return sleep(ctx, 100*usual)
	}
	return sleep(ctx, usual)
}
