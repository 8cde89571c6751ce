package circuit_test

import (
	"math/rand/v2"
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
	ticket, _ := s.Allow(now())
	if ticket.OK() {
		s.Done(ticket, &s.stripe, outcome, now(), int64(latency))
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
			_, retryAfter := s.Allow(now())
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
			ticket, _ := s.Allow(now())
			require.True(t, ticket.OK())
			time.Sleep(time.Minute)
			s.Done(ticket, &s.stripe, rule.Success, now(), 0)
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
