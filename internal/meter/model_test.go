package meter_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
)

// model states each algorithm's promise directly, over a list of the calls that
// went ahead. It is slow and plain.
type model struct {
	flow.Spec
	calls []*modelCall
}

type modelCall struct {
	at, cost int64
	claim    meter.Claim
}

// allows reports whether one more call, no earlier than the rest, keeps the promise.
func (m *model) allows(at, cost int64) bool {
	limit, per := int64(m.Limit), int64(m.Per)
	sum := cost
	if m.Algorithm == flow.LeakyBucket {
		sum = min(cost, 1) // a call leaves on its turn, and the next pays for its cost
	}
	for _, c := range slices.Backward(m.calls) {
		var counts bool
		switch m.Algorithm {
		case flow.TokenBucket, flow.LeakyBucket:
			// At most burst + rate × t in the span from c, to within a nanosecond.
			if sum += c.cost; (sum-int64(m.Capacity()))*per > limit*(at-c.at+1) {
				return false
			}
		case flow.FixedWindow:
			counts = c.at/per == at/per
		case flow.SlidingWindow:
			counts = tenth(at, per)-tenth(c.at, per) < 10
		case flow.SlidingLog:
			counts = at-c.at < per
		}
		if counts {
			if sum += c.cost; sum > limit {
				return false
			}
		}
	}
	return true
}

func tenth(t, per int64) int64 { return t/per*10 + t%per*10/per }

func (m *model) latest() int64 {
	if len(m.calls) == 0 {
		return 0
	}
	return m.calls[len(m.calls)-1].at
}

func isBucket(a flow.Algorithm) bool { return a == flow.TokenBucket || a == flow.LeakyBucket }

func randomSpec(rng *rand.Rand, a flow.Algorithm) flow.Spec {
	s := flow.Spec{Algorithm: a, Limit: 1 + rng.IntN(30), Per: time.Duration(1e6 + rng.Int64N(1e9))}
	if isBucket(a) {
		s.Burst = new(1 + rng.IntN(2*s.Limit))
	}
	return s
}

func randomGap(rng *rand.Rand, s flow.Spec) int64 {
	switch rng.IntN(20) {
	case 0:
		return rng.Int64N(2 * int64(s.Per))
	case 1, 2, 3, 4, 5, 6, 7, 8:
		return rng.Int64N(2 * int64(s.Per) / int64(s.Limit))
	}
	return 0
}

// With no cancellations the limiter must be the model: every wait keeps the
// promise, and no shorter one would.
func TestWaitsAreExact(t *testing.T) {
	eachRate(t, func(t *testing.T, a flow.Algorithm) {
		for seed := range uint64(60) {
			rng := rand.New(rand.NewPCG(seed, 1))
			m, now := model{Spec: randomSpec(rng, a)}, midnight+rng.Int64N(1e12)
			l := compile.Meter(m.Spec, now).NewLimiter()
			for range 200 {
				now += randomGap(rng, m.Spec)
				if !isBucket(a) && rng.IntN(20) == 0 {
					m.Limit = 1 + rng.IntN(30)
					l.SetMeter(compile.Meter(m.Spec, now), now)
				}
				cost, patience := 1+rng.Int64N(int64(min(4, m.Limit, m.Capacity()))), rng.Int64N(2)*rng.Int64N(3*int64(m.Per))
				delay, g := l.Delay(now, cost), l.Take(now, cost, patience)
				at := now + g.Wait
				require.Equal(t, delay, g.Wait, "seed %d", seed)
				require.Equal(t, g.Wait <= patience, g.OK(), "seed %d", seed)
				require.True(t, at >= m.latest() && m.allows(at, cost), "seed %d: too early", seed)
				if sooner := at - 3; sooner >= max(now, m.latest()) {
					require.False(t, m.allows(sooner, cost), "seed %d: too late", seed)
				}
				if g.OK() {
					m.calls = append(m.calls, &modelCall{at: at, cost: cost})
				}
			}
		}
	})
}

// A waiter is refused at once on this estimate, so it must never be too long. For calls
// of cost 1 it is exact.
func TestDelayBehindOthersIsALowerBound(t *testing.T) {
	eachRate(t, func(t *testing.T, a flow.Algorithm) {
		for seed := range uint64(200) {
			rng := rand.New(rand.NewPCG(seed, 5))
			s, now := randomSpec(rng, a), midnight
			most := int64(min(1+int(seed%2)*3, s.Limit, s.Capacity()))
			if isBucket(a) && seed%3 == 0 {
				s.WarmUp = 2 * s.Per
			}
			l := compile.Meter(s, now).NewLimiter()
			for range 50 {
				now += randomGap(rng, s)
				l.Take(now, 1+rng.Int64N(most), 0)
			}
			costs, estimates, ahead := make([]int64, 80), make([]int64, 80), int64(0)
			for i := range costs {
				costs[i] = 1 + rng.Int64N(most)
				estimates[i], ahead = l.DelayBehind(now, ahead, costs[i]), ahead+costs[i]
			}
			at := now
			for i, cost := range costs {
				at += l.Delay(at, cost)
				require.True(t, l.Take(at, cost, 0).OK(), "seed %d", seed)
				require.LessOrEqual(t, estimates[i], at-now, "seed %d", seed)
				if most == 1 && s.WarmUp == 0 {
					require.InDelta(t, at-now, estimates[i], float64(len(costs)), "seed %d", seed)
				}
			}
		}
	})
}

// Under whole refunds, partial ones and reloads, the calls that did go ahead
// must keep the promise.
func TestPromiseHoldsUnderRefunds(t *testing.T) {
	eachRate(t, func(t *testing.T, a flow.Algorithm) {
		for seed := range uint64(300) {
			rng := rand.New(rand.NewPCG(seed, 2))
			s, now := randomSpec(rng, a), midnight
			l := compile.Meter(s, now).NewLimiter()
			var calls []*modelCall
			for range 200 {
				now += randomGap(rng, s)
				switch action := rng.IntN(10); {
				case action < 3 && len(calls) > 0:
					c := calls[len(calls)-1-rng.IntN(min(8, len(calls)))]
					if c.claim.OK() {
						back := 1 + rng.Int64N(c.cost)
						c.claim.Grant = c.claim.Unused(back, c.cost)
						l.Refund(now, c.claim)
						c.cost, c.claim = c.cost-back, meter.Claim{}
					}
				case action == 3:
					l.SetMeter(compile.Meter(s, now), now)
				default:
					cost := 1 + rng.Int64N(int64(min(4, s.Limit, s.Capacity())))
					if g := l.Take(now, cost, 0); g.OK() {
						calls = append(calls, &modelCall{now + g.Wait, cost, meter.Claim{Grant: g, Since: meter.Moment{Time: now}}})
					}
				}
			}
			slices.SortStableFunc(calls, func(a, b *modelCall) int { return int(a.at - b.at) })
			m := model{Spec: s}
			for _, c := range calls {
				if c.cost > 0 {
					require.True(t, m.allows(c.at, c.cost), "seed %d", seed)
					m.calls = append(m.calls, c)
				}
			}
		}
	})
}

// However a bucket's limit changes, it stays within the largest.
func TestChangingABucketMintsNothing(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 3))
		m, now := model{Spec: spec(flow.TokenBucket, 30, time.Second)}, midnight
		l := compile.Meter(m.Spec, now).NewLimiter()
		for range 300 {
			now += randomGap(rng, m.Spec) / 8
			if rng.IntN(5) == 0 {
				l.SetMeter(compile.Meter(spec(flow.TokenBucket, []int{30, rng.IntN(31)}[rng.IntN(2)], time.Second), now), now)
			}
			if cost := 1 + rng.Int64N(3); l.Take(now, cost, 0).OK() {
				require.True(t, m.allows(now, cost), "seed %d", seed)
				m.calls = append(m.calls, &modelCall{at: now, cost: cost})
			}
		}
	}
}

func TestConcurrencyMatchesACounter(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	s := flow.Spec{Algorithm: flow.Concurrency, Limit: 5}
	l := compile.Meter(s, 0).NewLimiter()
	var held []meter.Grant
	for range 5000 {
		switch action := rng.IntN(10); {
		case action == 0:
			s.Limit = rng.IntN(10)
			l.SetMeter(compile.Meter(s, 0), 0)
		case action < 5 && len(held) > 0:
			l.Release()
			held = held[1:]
		default:
			g := l.Take(0, rng.Int64N(100), 0)
			require.Equal(t, len(held) < s.Limit, g.OK())
			if g.OK() {
				held = append(held, g)
			}
		}
		require.Equal(t, len(held), l.Usage(0).Used)
	}
}

func TestRefillIsWhenMoreRemains(t *testing.T) {
	eachRate(t, func(t *testing.T, a flow.Algorithm) {
		for seed := range uint64(200) {
			rng := rand.New(rand.NewPCG(seed, 3))
			s, now := randomSpec(rng, a), midnight
			m := compile.Meter(s, now)
			state := m.NewState()
			for range 20 {
				now += randomGap(rng, s)
				state.Charge(m, now, 1+rng.Int64N(3))
			}
			u := state.Usage(m, now)
			require.LessOrEqual(t, u.Refill, u.Reset, "seed %d", seed)
			require.Equal(t, u.Remaining, state.Usage(m, now+int64(u.Refill)-1).Remaining, "seed %d", seed)
			require.Greater(t, state.Usage(m, now+int64(u.Refill)).Remaining, u.Remaining, "seed %d", seed)
		}
	})
}
