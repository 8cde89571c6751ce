package shed_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

const (
	span     = 20 * sec
	deadline = 100 * ms
)

// A server returns a route and its capacity.
type server func(*sim) (*route, float64)

func (s *sim) capacity(cost time.Duration) float64 {
	return float64(s.procs) / (cost + overhead).Seconds()
}

func cpuServer(s *sim) (*route, float64) {
	return s.route(s.computes(fixed(2 * ms))), s.capacity(2 * ms)
}

func poolServer(s *sim) (*route, float64) { return s.route(s.pool(10, fixed(10*ms))), 1000 }

func (s *sim) random(mean time.Duration) func() time.Duration {
	return func() time.Duration { return s.exponential(mean) }
}

// mostly takes 1 ms, but 200 ms for a share of the calls.
func (s *sim) mostly(slow float64) func() time.Duration {
	return func() time.Duration {
		if s.Float64() < slow {
			return 200 * ms
		}
		return ms
	}
}

// shifts changes from one latency to another after 5 s.
func (s *sim) shifts(from, to time.Duration) func() time.Duration {
	return func() time.Duration {
		if s.now < 5*sec {
			return from
		}
		return to
	}
}

// bothKinds runs a test against a busy CPU and against a full pool.
func bothKinds(t *testing.T, test func(t *testing.T, r *route, capacity float64)) {
	t.Helper()
	t.Parallel()
	for name, start := range map[string]server{"cpu": cpuServer, "pool": poolServer} {
		t.Run(name, func(t *testing.T) {
			simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
				r, capacity := start(s)
				test(t, r, capacity)
			})
		})
	}
}

func TestTripleLoadKeepsGoodputAndLatency(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *route, capacity float64) {
		r.offer(3*capacity, 0, span, rule.Normal)
		got := r.score(0, span, deadline)
		assert.Greater(t, got.good/capacity, 0.95)
		assert.Less(t, got.p99, 75*ms)
	})
}

func TestAGrowingLineIsCutBeforeCallsAreLate(t *testing.T) {
	simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
		r, capacity := cpuServer(s)
		r.offer(3*capacity, 0, sec, rule.Normal)
		assert.Less(t, r.score(0, 200*ms, deadline).p99, 75*ms)
	})
}

func TestTenfoldLoadKeepsGoodput(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *route, capacity float64) {
		r.offer(10*capacity, 0, 5*sec, rule.Normal)
		assert.Greater(t, r.score(0, 5*sec, deadline).good/capacity, 0.8)
	})
}

func TestSlightOverloadIsNoticed(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *route, capacity float64) {
		r.offer(1.1*capacity, 0, span, rule.Normal)
		assert.Greater(t, r.score(0, span, deadline).good/capacity, 0.95)
	})
}

func TestLoadWithinCapacityIsNotShed(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *route, capacity float64) {
		r.offer(0.8*capacity, 0, span, rule.Normal)
		assert.Zero(t, r.score(0, span, deadline).shed)
	})
}

func TestBurstsAreNotShed(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *route, capacity float64) {
		r.offer(0.3*capacity, 0, span, rule.Normal)
		r.bursts(50, span)
		assert.Zero(t, r.score(0, span, deadline).shed)
	})
}

func TestSheddingEndsWithTheOverload(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *route, capacity float64) {
		r.offer(3*capacity, 0, 5*sec, rule.Normal)
		r.offer(0.6*capacity, 5*sec, 10*sec, rule.Normal)
		r.run(4 * sec)
		assert.False(t, r.gate.Calm())
		assert.Zero(t, r.score(5*sec+500*ms, 10*sec, deadline).shed)
		assert.True(t, r.gate.Calm())
		assert.Zero(t, r.gate.Status().InFlight)
	})
}

// waitingServers go through the line for a processor more than once.
var waitingServers = map[string]server{
	"CPU and then a wait": func(s *sim) (*route, float64) {
		return s.route(s.computes(fixed(2 * ms)).then(s.sleeps(fixed(10 * ms)))), s.capacity(2 * ms)
	},
	"three queries": func(s *sim) (*route, float64) {
		query := s.computes(fixed(700 * time.Microsecond)).then(s.sleeps(fixed(3 * ms)))
		return s.route(query.then(query).then(query)), s.capacity(2100 * time.Microsecond)
	},
}

func TestHandlersThatWaitHoldAndRecover(t *testing.T) {
	t.Parallel()
	for name, start := range waitingServers {
		t.Run(name, func(t *testing.T) {
			simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
				r, capacity := start(s)
				r.offer(3*capacity, 0, 8*sec, rule.Normal)
				r.offer(0.8*capacity, 8*sec, 12*sec, rule.Normal)
				r.offer(1.15*capacity, 12*sec, span, rule.Normal)
				assert.Greater(t, r.score(0, 8*sec, deadline).good/capacity, 0.9)
				assert.Less(t, r.score(sec, 8*sec, deadline).p99, 75*ms)
				assert.Zero(t, r.score(9*sec, 12*sec, deadline).shed)
				assert.Greater(t, r.score(13*sec, span, deadline).good/capacity, 0.85)
			})
		})
	}
}

func TestSmallPoolIsLimitedSoon(t *testing.T) {
	simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
		r := s.route(s.pool(5, fixed(10*ms)))
		r.offer(1500, 0, 12*sec, rule.Normal)
		assert.Less(t, r.score(0, 12*sec, deadline).p99, 75*ms)
	})
}

func TestCriticalCallsAreAnswered(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *route, capacity float64) {
		r.offer(2.7*capacity, 0, span, rule.Normal)
		r.offer(0.3*capacity, 0, span, rule.Critical)
		got := r.score(0, span, deadline, rule.Critical)
		assert.Zero(t, got.shed)
		assert.Greater(t, got.kept, 0.995)
	})
}

func TestCriticalCallsAloneCannotOverload(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *route, capacity float64) {
		r.offer(3*capacity, 0, 10*sec, rule.Critical)
		assert.Greater(t, r.score(0, 10*sec, deadline).good/capacity, 0.9)
	})
}

func TestLowerPrioritiesGoFirst(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *route, capacity float64) {
		r.offer(0.4*capacity, 0, 10*sec, rule.High)
		r.offer(1.5*capacity, 0, 10*sec, rule.Normal)
		r.offer(0.5*capacity, 0, 10*sec, rule.Low)
		assert.Greater(t, r.score(sec, 10*sec, deadline, rule.High).kept, 0.99)
		assert.InDelta(t, 0.4, r.score(sec, 10*sec, deadline, rule.Normal).kept, 0.06)
		assert.Greater(t, r.score(sec, 10*sec, deadline, rule.Low).shed, 0.9)
	})
}

func TestLowCallsGetWhatIsLeft(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *route, capacity float64) {
		r.offer(0.5*capacity, 0, 10*sec, rule.Normal)
		r.offer(2.5*capacity, 0, 10*sec, rule.Low)
		assert.Greater(t, r.score(sec, 10*sec, deadline, rule.Normal).kept, 0.99)
		assert.Greater(t, r.score(sec, 10*sec, deadline).good/capacity, 0.9)
	})
}

func TestOtherShapesOfWorkDoNotCollapse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		deadline time.Duration
		server
	}{
		"50 ms of CPU": {1500 * ms, func(s *sim) (*route, float64) {
			return s.route(s.computes(fixed(50 * ms))), s.capacity(50 * ms)
		}},
		"CPU after a short wait": {deadline, func(s *sim) (*route, float64) {
			return s.route(s.sleeps(fixed(10 * ms)).then(s.computes(fixed(2 * ms)))), s.capacity(2 * ms)
		}},
		"CPU after a long wait": {400 * ms, func(s *sim) (*route, float64) {
			return s.route(s.sleeps(fixed(200 * ms)).then(s.computes(fixed(2 * ms)))), s.capacity(2 * ms)
		}},
		"a large pool of uneven calls": {sec, func(s *sim) (*route, float64) {
			return s.route(s.pool(100, s.random(100*ms))), 1000
		}},
		"a pool of one": {250 * ms, func(s *sim) (*route, float64) { return s.route(s.pool(1, s.random(5*ms))), 200 }},
		"a pool behind a cache": {200 * ms, func(s *sim) (*route, float64) {
			return s.route(s.sometimes(0.5, s.pool(5, fixed(10*ms)), s.sleeps(fixed(0)))), 1000
		}},
		"a pool beside streams": {deadline, func(s *sim) (*route, float64) {
			return s.route(s.sometimes(0.02, s.sleeps(s.random(10*sec)), s.pool(10, fixed(10*ms)))), 1000
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
				r, capacity := c.server(s)
				r.offer(3*capacity, 0, span, rule.Normal)
				assert.Greater(t, r.score(0, span, c.deadline).good/capacity, 0.85)
			})
		})
	}
}

func (s *sim) sometimes(share float64, h, otherwise handler) handler {
	return func(req *request, done func()) {
		if s.Float64() < share {
			h(req, done)
		} else {
			otherwise(req, done)
		}
	}
}

func TestDependencyWithRoomIsNotLimited(t *testing.T) {
	t.Parallel()
	for name, latency := range map[string]func(*sim) func() time.Duration{
		"10 to 40 ms":  func(s *sim) func() time.Duration { return s.shifts(10*ms, 40*ms) },
		"10 to 500 ms": func(s *sim) func() time.Duration { return s.shifts(10*ms, 500*ms) },
		"10 to 100 ms, give or take": func(s *sim) func() time.Duration {
			mean := s.shifts(10*ms, 100*ms)
			return func() time.Duration { return time.Duration(float64(mean()) * (0.4 + 1.2*s.Float64())) }
		},
		"a few slow":      func(s *sim) func() time.Duration { return s.mostly(0.05) },
		"half slow":       func(s *sim) func() time.Duration { return s.mostly(0.5) },
		"steady and slow": func(*sim) func() time.Duration { return fixed(500 * ms) },
		"a long tail": func(s *sim) func() time.Duration {
			return func() time.Duration { return time.Duration(float64(50*ms) * math.Exp(1.2*s.NormFloat64())) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
				r := s.route(s.sleeps(latency(s)))
				r.offer(1000, 0, 10*sec, rule.Normal)
				r.offer(20, 10*sec, 12*sec, rule.Normal)
				r.offer(1000, 12*sec, 15*sec, rule.Normal)
				assert.Zero(t, r.score(0, span, span).shed)
			})
		})
	}
}

// A steady climb in latency can look just like a queue, and then it takes a baseline probe to tell.
func TestSteepSlowdownCostsFewCalls(t *testing.T) {
	simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
		r := s.route(s.sleeps(func() time.Duration { return 10*ms + min(s.now/10, 490*ms) }))
		r.offer(500, 0, span, rule.Normal)
		assert.Less(t, r.score(0, span, span).shed, 0.08)
		assert.Zero(t, r.score(10*sec, span, span).shed)
	})
}

func TestLimitFollowsAChangingPool(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]time.Duration{{10 * ms, 40 * ms}, {40 * ms, 10 * ms}} {
		simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
			r := s.route(s.pool(10, s.shifts(c[0], c[1])))
			r.offer(2000, 0, span, rule.Normal)
			s.run(span)
			assert.InEpsilon(t, c[1], r.gate.Status().Baseline, 0.2)
			assert.Greater(t, r.score(5*sec, span, 150*ms).good, 0.95*10/c[1].Seconds())
		})
	}
}

func TestFullPoolLeavesOtherRoutesAlone(t *testing.T) {
	simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
		full, capacity := poolServer(s)
		other := s.route(s.sleeps(fixed(5 * ms)))
		full.offer(3*capacity, 0, 5*sec, rule.Normal)
		other.offer(300, 0, 5*sec, rule.Normal)
		assert.InDelta(t, 1, other.score(0, 5*sec, deadline).kept, 0)
		assert.Greater(t, full.score(0, 5*sec, deadline).shed, 0.6)
	})
}

func TestBackgroundWorkIsNotBlamedOnCalls(t *testing.T) {
	for hogs, most := range map[int]float64{1: 0, 4: 0.02} {
		simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
			s.hog(hogs)
			r, capacity := cpuServer(s)
			r.offer(0.3*capacity, 0, span, rule.Normal)
			assert.LessOrEqual(t, r.score(0, span, sec).shed, most)
		})
	}
}

func TestMaxCPU(t *testing.T) {
	t.Parallel()
	for _, load := range []float64{0.5, 0.8, 3} {
		simulate(t, shed.Settings{MaxCPU: 0.6}, func(t *testing.T, s *sim) {
			r, capacity := cpuServer(s)
			r.offer(load*capacity, 0, span, rule.Normal)
			got := r.score(0, span, deadline)
			assert.InDelta(t, min(load, 0.6), s.used.Seconds()/span.Seconds()/float64(s.procs), 0.03)
			assert.Greater(t, got.good/capacity, min(load, 0.6)-0.05)
			assert.Equal(t, load > 0.6, got.shed > 0)
		})
	}
}

func TestTargetDelayScalesTheQueue(t *testing.T) {
	simulate(t, shed.Settings{TargetDelay: 100 * ms}, func(t *testing.T, s *sim) {
		r, capacity := poolServer(s)
		r.offer(2*capacity, 0, 10*sec, rule.Normal)
		assert.InDelta(t, 115*ms, r.score(5*sec, 10*sec, sec).p99, float64(20*ms))
	})
}
