package circuit_test

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/circuit"
	"github.com/weir-go/weir/internal/stats"
	"github.com/weir-go/weir/rule"
)

// subject drives a breaker from the clock of a synctest bubble.
type subject struct {
	*circuit.Breaker
	stripe stats.Stripe
}

func now() int64 { return time.Now().UnixNano() }

func newSubject(r circuit.Rule) *subject { return &subject{Breaker: circuit.New(r, now(), nil)} }

func (s *subject) call(outcome rule.Outcome, latency time.Duration) bool {
	ticket, _ := s.Allow(now(), rule.Normal)
	if ticket.OK() {
		s.Done(&ticket, &s.stripe, outcome, now(), int64(latency))
	}
	return ticket.OK()
}

// play makes a call for each letter: a success, a failure, an ignored or a slow one.
func (s *subject) play(calls string) circuit.State {
	for _, c := range calls {
		s.call(map[rune]rule.Outcome{'f': rule.Failure, 'i': rule.Ignored}[c], map[rune]time.Duration{'z': 2 * time.Second}[c])
	}
	return s.Status(now()).State
}

func TestThresholdsTripAtTheirLastCall(t *testing.T) {
	for name, c := range map[string]struct {
		rule  circuit.Rule
		calls string
	}{
		"ratio":                         {circuit.Rule{ErrorRatio: new(0.5), MinCalls: new(4)}, "sssffiiif"},
		"a success reaches min calls":   {circuit.Rule{ErrorRatio: new(0.5), MinCalls: new(4)}, "fffs"},
		"count":                         {circuit.Rule{ErrorCount: new(3)}, "fsfssf"},
		"count waits for min calls":     {circuit.Rule{ErrorCount: new(2), MinCalls: new(5)}, "fffss"},
		"consecutive":                   {circuit.Rule{ConsecutiveErrors: new(3)}, "ffsffzfiff"},
		"slow":                          {circuit.Rule{SlowRatio: new(0.5), SlowerThan: new(time.Second), MinCalls: new(2)}, "ssfzzz"},
		"ratios need 20 calls if unset": {circuit.Rule{ErrorRatio: new(0.1)}, "ffffffffffffffffffff"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, last := newSubject(c.rule), len(c.calls)-1
				assert.Equal(t, circuit.Closed, s.play(c.calls[:last]))
				assert.Equal(t, circuit.Open, s.play(c.calls[last:]))
			})
		})
	}
}

func TestOpenTimeBacksOffAndResets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSubject(circuit.Rule{ErrorCount: new(1), OpenFor: new(time.Second), MaxOpenFor: new(5 * time.Second)})
		for _, want := range []time.Duration{1, 2, 4, 5, 5} {
			s.play("f")
			_, retryAfter := s.Allow(now(), rule.Normal)
			require.Equal(t, want*time.Second, time.Duration(retryAfter))
			time.Sleep(want*time.Second - 1)
			require.False(t, s.call(rule.Success, 0))
			time.Sleep(time.Nanosecond)
		}
		require.Equal(t, circuit.Closed, s.play("s"))
		s.play("f")
		assert.Equal(t, int64(time.Second), s.OpenFor(now()))
	})
}

func TestSlowProbeReopens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSubject(circuit.Rule{SlowRatio: new(1.0), SlowerThan: new(time.Second), MinCalls: new(1), Probes: new(2)})
		s.play("z")
		time.Sleep(time.Minute)
		assert.Equal(t, circuit.HalfOpen, s.play("si"))
		assert.Equal(t, circuit.Open, s.play("z"))
	})
}

func TestCallsLongerThanTheDefaultProbeTimeoutStillClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSubject(circuit.Rule{ErrorCount: new(1)})
		s.play("f")
		time.Sleep(time.Minute)
		for range 4 {
			ticket, _ := s.Allow(now(), rule.Normal)
			require.True(t, ticket.OK())
			time.Sleep(time.Minute)
			s.Done(&ticket, &s.stripe, rule.Success, now(), 0)
		}
		assert.Equal(t, circuit.Closed, s.play(""))
	})
}

func TestWindowMatchesAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 1))
		for range 100 {
			s, began := newSubject(circuit.Rule{ErrorRatio: new(0.4), MinCalls: new(8), Window: new(10 * time.Second)}), time.Now()
			var calls, failures [1000]int
			for open := false; !open && time.Since(began) < 900*time.Second; {
				time.Sleep(time.Duration(rng.IntN(3) * rng.IntN(3) * rng.IntN(1e9)))
				tenth, play := int(time.Since(began)/time.Second), "s"
				if calls[tenth]++; rng.IntN(5) == 0 {
					failures[tenth]++
					play = "f"
				}
				var inWindow, failed int
				for i := max(0, tenth-9); i <= tenth; i++ {
					inWindow, failed = inWindow+calls[i], failed+failures[i]
				}
				open = inWindow >= 8 && 10*failed >= 4*inWindow
				require.Equal(t, open, s.play(play) == circuit.Open)
			}
		}
	})
}

func TestWatchedSuccessAllocatesNothingAndTakesNoLock(t *testing.T) {
	var b *circuit.Breaker
	var stripe stats.Stripe
	start := now()
	succeed := func() {
		ticket, _ := b.Allow(start, rule.Normal)
		b.Start(&ticket, stripe, start)
		b.Done(&ticket, &stripe, rule.Success, start+1, 1)
	}
	// A transition is reported under the lock.
	b = circuit.New(circuit.Rule{SlowRatio: new(0.5), SlowerThan: new(time.Second)}, start, func(_, _ circuit.State) {
		assert.Zero(t, testing.AllocsPerRun(99, succeed))
	})
	succeed()
	b.Force(circuit.ForcedClosed, start)
	assert.EqualValues(t, 100, b.Status(start).Calls)
}

// A call's own report races the scan that other calls set off.
func TestRacingSlowCallsCountOnce(t *testing.T) {
	const callers, calls = 4, 2000
	start := now()
	b := circuit.New(circuit.Rule{SlowRatio: new(1.0), SlowerThan: new(time.Millisecond), MinCalls: new(1 << 30), Window: new(time.Hour)}, start, nil)
	var clock atomic.Int64
	var wg sync.WaitGroup
	for stripe := range stats.Stripe(callers) {
		wg.Go(func() {
			for range calls {
				began := start + clock.Load()
				ticket, _ := b.Allow(began, rule.Normal)
				b.Start(&ticket, stripe, began)
				ended := start + clock.Add(int64(2*time.Millisecond))
				b.Status(ended)
				b.Done(&ticket, &stripe, rule.Success, ended, ended-began)
			}
		})
	}
	wg.Wait()
	assert.Equal(t, circuit.Status{State: circuit.Closed, Calls: callers * calls, Slow: callers * calls}, b.Status(start+clock.Load()))
}
