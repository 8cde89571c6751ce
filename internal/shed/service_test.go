package shed_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of each simulated service")
	seeds     = flag.Uint64("seeds", 1, "how many seeds each simulated service runs with")
)

const mb = 1 << 20

// service runs a test on a server with two processors.
func service(t *testing.T, name string, test func(*testing.T, *sim)) {
	t.Helper()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				s := newSim(shed.Settings{}, seed, 2)
				defer s.shedder.Close()
				test(t, s)
			})
		})
	}
}

// routesOn spreads calls that average a time over routes of uneven traffic and cost.
func (s *sim) routesOn(p *pool, n int, mean time.Duration) *stream {
	return s.manyRoutes(n, 1, 8, func(cost float64) handler { return p.holds(s.logNormal(scaled(mean, cost), 0.05)) })
}

func TestManyRoutesOnOnePool(t *testing.T) {
	for n, warmUps := range map[int][]time.Duration{12: {0}, 40: {0}, 200: {0, 5 * sec}} {
		for _, warm := range warmUps {
			service(t, fmt.Sprint(n, " after ", warm), func(t *testing.T, s *sim) {
				routes := s.routesOn(s.newPool(10), n, 10*ms)
				routes.offer(500, 0, warm, rule.Normal)
				routes.offer(3000, warm, warm+span, rule.Normal)
				got := routes.score(warm, warm+span, deadline)
				assert.Greater(t, got.work, 950.0)
				assert.Less(t, got.p99, 75*ms)
			})
		}
	}
}

func TestPoolThatServesWaitersAtRandom(t *testing.T) {
	service(t, "40 routes", func(t *testing.T, s *sim) {
		p := s.newPool(10)
		p.atRandom = true
		routes := s.routesOn(p, 40, 10*ms)
		routes.offer(3000, 0, span, rule.Normal)
		assert.Greater(t, routes.score(0, span, deadline).work, 930.0)
		// Shares are of work, so they are only as fair as the baselines are right.
		var off float64
		for _, r := range routes.routes[:10] {
			off += math.Abs(math.Log(float64(r.gate.Status().Baseline)/float64(scaled(10*ms, r.work)))) / 10
		}
		assert.Less(t, off, 0.2)
	})
}

func TestGentleOverloadOfASlowPoolIsLimited(t *testing.T) {
	for hold, routes := range map[time.Duration]int{80 * ms: 40, 250 * ms: 1} {
		t.Run(hold.String(), func(t *testing.T) {
			coldAndWarm(t, func(t *testing.T, s *sim, start time.Duration) {
				p, capacity := s.newPool(20), 20/hold.Seconds()
				calls := s.manyRoutes(routes, 1, 4, func(cost float64) handler { return p.holds(s.logNormal(scaled(hold, cost), 0.5)) })
				calls.overload(capacity, 1.3, start)
				assert.Greater(t, calls.score(start, start+span, 10*hold).work/capacity, 0.85)
			})
		})
	}
}

func TestPoolBehindACache(t *testing.T) {
	service(t, "40 routes", func(t *testing.T, s *sim) {
		p := s.newPool(5)
		p.cancels = true
		routes := s.manyRoutes(40, 1, 8, func(cost float64) handler {
			return s.sometimes(0.75, s.sleeps(fixed(0)), p.holds(fixed(scaled(10*ms, cost))))
		})
		routes.timeout = sec
		routes.offer(4000, 0, 10*sec, rule.Normal)
		got := routes.score(0, 10*sec, deadline)
		assert.Greater(t, got.work, 1800.0)
		assert.Greater(t, got.kept/(1-got.shed), 0.97, "the misses are in time too")
	})
}

func TestSecondPoolWithRoomIsLeftAlone(t *testing.T) {
	for _, mean := range []time.Duration{10 * ms, 25 * ms} {
		for _, warm := range []time.Duration{0, 3 * sec} {
			service(t, fmt.Sprint(mean, " after ", warm), func(t *testing.T, s *sim) {
				full, roomy := s.routesOn(s.newPool(10), 40, 10*ms), s.routesOn(s.newPool(5), 12, mean)
				full.offer(500, 0, warm, rule.Normal)
				full.offer(3000, warm, 10*sec, rule.Normal)
				roomy.offer(2.5/mean.Seconds(), 0, 10*sec, rule.Normal)
				assert.Greater(t, full.score(warm, 10*sec, deadline).work, 900.0)
				// In the onset, too little is known of rare routes, and in a new process of any.
				if warm == 0 {
					assert.Less(t, roomy.score(0, 10*sec, deadline).shed, 0.02)
					return
				}
				assert.Less(t, roomy.score(0, 10*sec, deadline).shed, 0.01)
				assert.Zero(t, roomy.score(warm+2*sec, 10*sec, deadline).shed)
			})
		}
	}
}

func TestTwoFullPoolsAreToldApart(t *testing.T) {
	service(t, "alike", func(t *testing.T, s *sim) {
		first, second := s.routesOn(s.newPool(10), 40, 10*ms), s.routesOn(s.newPool(5), 12, 10*ms)
		first.offer(3000, 0, span, rule.Normal)
		second.offer(1500, 0, span, rule.Normal)
		bottleneck := func(of *route) int { return of.gate.Status().Bottleneck }
		var apart, together int
		// A trial can set a route apart for a moment.
		for at := span - 9*sec; at <= span; at += sec {
			s.run(at)
			if bottleneck(first.routes[0]) != bottleneck(second.routes[0]) {
				apart++
			}
			if bottleneck(first.routes[1]) == bottleneck(first.routes[2]) {
				together++
			}
		}
		assert.GreaterOrEqual(t, apart, 8)
		assert.GreaterOrEqual(t, together, 8)
		assert.Greater(t, first.score(0, span, deadline).work, 900.0)
		assert.Greater(t, second.score(0, span, deadline).work, 450.0)
	})
}

func TestUpstreamThatServesOneCallAtATime(t *testing.T) {
	for _, cost := range []time.Duration{2 * ms, 5 * ms, 10 * ms} {
		service(t, cost.String(), func(t *testing.T, s *sim) {
			r := s.route(s.pool(1, s.logNormal(cost, 0.3)))
			r.offer(3/cost.Seconds(), 0, span, rule.Normal)
			assert.Greater(t, r.score(0, span, deadline).good*cost.Seconds(), 0.9)
		})
	}
}

func TestSlowPoolIsLimitedToo(t *testing.T) {
	service(t, "8 x 250 ms", func(t *testing.T, s *sim) {
		r := s.route(s.pool(8, s.logNormal(250*ms, 0.02)))
		r.offer(96, 0, span, rule.Normal)
		assert.Greater(t, r.score(0, span, 2500*ms).good/32, 0.65)
	})
}

func TestWorkersThatStartAtOnceLeaveRoomForCriticalCalls(t *testing.T) {
	for _, ownRoute := range []bool{false, true} {
		service(t, fmt.Sprint("own route ", ownRoute), func(t *testing.T, s *sim) {
			query := s.pool(10, s.logNormal(10*ms, 0.05))
			critical := s.route(query)
			low := critical.with(func(*request) {})
			if ownRoute {
				low = &s.route(query).stream
			}
			critical.offer(300, 0, 5*sec+span, rule.Critical)
			low.loop(workers{count: 300, from: 5 * sec, until: 5*sec + span, rest: 50 * ms, priority: rule.Low})
			assert.Greater(t, critical.score(5*sec, 5*sec+span, deadline).kept, 0.995)
			assert.Greater(t, low.score(5*sec, 5*sec+span, deadline).good, 600.0)
		})
	}
}

// Now and then a ramp is slow to show, and the workers must not all be let in meanwhile.
func TestWorkersWaitForARampToShow(t *testing.T) {
	t.Parallel()
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			s := newSim(shed.Settings{}, seed, 2)
			defer s.shedder.Close()
			critical := s.route(s.pool(10, s.logNormal(10500*time.Microsecond, 0.03)))
			low := critical.with(func(*request) {})
			critical.offer(285, 0, 4*sec, rule.Critical)
			low.loop(workers{count: 300, from: 2 * sec, joining: s.someTime(ms, 60*ms), until: 4 * sec, rest: 100 * ms, priority: rule.Low})
			assert.Greater(t, critical.score(2*sec, 4*sec, deadline).kept, 0.95, seed)
		})
	}
}

func TestHangIsCapped(t *testing.T) {
	for _, n := range []int{1, 40} {
		service(t, fmt.Sprint(n, " routes"), func(t *testing.T, s *sim) {
			p := s.newPool(math.MaxInt)
			p.hangsAt, p.hangsUntil = 5*sec, 13*sec
			routes, other := s.routesOn(p, n, 20*ms), s.route(s.sleeps(fixed(5*ms)))
			routes.offer(300, 0, span, rule.Normal)
			other.offer(100, 0, span, rule.Normal)
			assert.Zero(t, routes.score(13*sec+500*ms, span, deadline).shed)
			assert.LessOrEqual(t, routes.mostInFlight, 600)
			assert.Zero(t, other.score(0, span, deadline).shed)
		})
	}
}

func TestRecoveryFromAStallWithRetries(t *testing.T) {
	for _, cancels := range []bool{true, false} {
		service(t, fmt.Sprint("cancels ", cancels), func(t *testing.T, s *sim) {
			p := s.newPool(10)
			p.hangsAt, p.hangsUntil, p.cancels = 4*sec, 14*sec, cancels
			r := s.route(p.holds(s.logNormal(10*ms, 0.05)))
			r.timeout, r.retries = sec, 2
			r.offer(950, 0, span, rule.Normal)
			assert.Greater(t, r.score(16*sec, span, deadline).good, 900.0)
			assert.Greater(t, r.score(15*sec+500*ms, 16*sec+500*ms, deadline).good, 850.0)
		})
	}
}

// Calls under the cap on a stall can still wait so long that every client gives up.
func TestOverloadThatOutlastsAHangIsLimited(t *testing.T) {
	service(t, "slow pool", func(t *testing.T, s *sim) {
		p := s.newPool(2)
		p.hangsAt, p.hangsUntil = 2*sec, 6*sec
		r := s.route(p.holds(fixed(10 * ms)))
		r.timeout = sec
		r.offer(100, 0, 2*sec, rule.Normal)
		r.offer(400, 2*sec, span, rule.Normal)
		assert.Greater(t, r.score(13*sec, span, deadline).good, 180.0)
	})
}

func TestMemory(t *testing.T) {
	service(t, "held by calls", func(t *testing.T, s *sim) {
		s.memory.Limit = 256 * mb
		s.allocate(4 * mb)
		r, cheap := s.route(s.sleeps(fixed(sec)).holding(s, 8*mb)), s.route(s.sleeps(fixed(5*ms)))
		r.offer(128, sec, sec+span, rule.Normal)
		cheap.offer(200, 0, sec+span, rule.Normal)
		assert.Greater(t, r.score(sec, sec+span, 2*sec).good/32, 0.6)
		assert.Less(t, s.peak, int64(256*mb))
		assert.Less(t, cheap.score(0, span, deadline).shed, 0.01)
	})
	service(t, "held by a cache", func(t *testing.T, s *sim) {
		s.memory.Limit = 256 * mb
		fill := func(_ *request, done func()) {
			s.allocate(64 << 10)
			if s.live > 243*mb {
				s.allocate(-64 << 10)
			}
			done()
		}
		r := s.route(s.sleeps(s.random(50 * ms)).then(fill))
		r.offer(400, 0, span, rule.Normal)
		assert.Less(t, r.score(0, span, sec).shed, 0.001)
	})
}

func TestCheapRouteBesideACostlyOne(t *testing.T) {
	for name, cheapWork := range map[string]func(*sim) handler{
		"computes": func(s *sim) handler { return s.computes(fixed(50 * time.Microsecond)) },
		"waits":    func(s *sim) handler { return s.sleeps(fixed(100 * ms)) },
	} {
		service(t, name, func(t *testing.T, s *sim) {
			costly, cheap := s.route(s.computes(fixed(20*ms))), s.route(cheapWork(s))
			costly.offer(3*s.capacity(20*ms), 0, span, rule.Normal)
			cheap.offer(500, 0, span, rule.Normal)
			assert.Greater(t, cheap.score(0, span, map[string]time.Duration{"computes": deadline, "waits": 300 * ms}[name]).kept, 0.97)
			assert.Greater(t, costly.score(0, span, 10*20*ms).good/s.capacity(20*ms), 0.85)
		})
	}
}

func eachBottleneck(t *testing.T, test func(t *testing.T, r *route, capacity float64)) {
	t.Helper()
	for name, start := range map[string]server{"cpu": cpuServer, "pool": poolServer} {
		service(t, name, func(t *testing.T, s *sim) {
			r, capacity := start(s)
			test(t, r, capacity)
		})
	}
}

func TestQuietTenantsAreServed(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, r *route, capacity float64) {
		loud, quiet := r.from("loud", 1), r.from("quiet", 100)
		loud.offer(4*capacity, 0, span, rule.Normal)
		quiet.offer(0.2*capacity, 0, span, rule.Normal)
		got := quiet.score(0, span, deadline)
		assert.Greater(t, got.kept, 0.99)
		assert.Greater(t, (got.good+loud.score(0, span, deadline).good)/capacity, 0.85)
	})
}

func TestSharesFollowWeights(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, r *route, capacity float64) {
		free := r.from("free", 2)
		pro := r.from("pro", 1).with(func(req *request) { req.Weight = 6 })
		free.offer(3*capacity, 0, 8*sec, rule.Normal)
		pro.offer(1.5*capacity, 0, 8*sec, rule.Normal)
		assert.InDelta(t, 0.75, pro.score(2*sec, 8*sec, deadline).good/capacity, 0.08)
	})
}

func TestSharesAreOfWork(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, r *route, capacity float64) {
		cheap := r.from("cheap", 1).with(func(req *request) { req.cost = 0.5 })
		costly := r.from("costly", 1).with(func(req *request) { req.cost = 3 })
		cheap.offer(2*capacity, 0, 8*sec, rule.Normal)
		costly.offer(2*capacity, 0, 8*sec, rule.Normal)
		assert.InDelta(t, 0.5, cheap.score(2*sec, 8*sec, deadline).work/capacity, 0.12)
	})
}

func TestAFloodOfNewTenantsDoesNotStarveTheKnown(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, r *route, capacity float64) {
		known, flood := r.from("known", 20), r.from("once", math.MaxInt)
		known.offer(0.6*capacity, 0, 10*sec, rule.Normal)
		flood.offer(5*capacity, 2*sec, 10*sec, rule.Normal)
		assert.Greater(t, known.score(2*sec, 10*sec, deadline).kept, 0.9)
		assert.Greater(t, known.score(4*sec, 10*sec, deadline).kept, 0.98)
	})
}

func TestSharesAreMaxMinFair(t *testing.T) {
	service(t, "200 clients", func(t *testing.T, s *sim) {
		r := s.route(s.pool(5, s.logNormal(50*ms, 0.02)))
		slow, fast := r.from("slow", 180), r.from("fast", 20)
		slow.offer(90, 0, span, rule.Normal)
		fast.offer(200, 0, span, rule.Normal)
		assert.Greater(t, slow.score(0, span, sec).good+fast.score(0, span, sec).good, 95.0)
		assert.Greater(t, jainIndex(slices.Concat(slow.requests, fast.requests), sec), 0.98)
	})
}

// jainIndex holds what each tenant got against its max-min share of what all got.
func jainIndex(requests []*request, deadline time.Duration) float64 {
	sent, got := map[string]float64{}, map[string]float64{}
	var total float64
	for _, req := range requests {
		sent[req.Tenant]++
		if req.latency <= deadline {
			got[req.Tenant]++
			total++
		}
	}
	var share float64
	for given := 0.0; given < total; share += 0.01 {
		given = 0
		for _, n := range sent {
			given += min(n, share)
		}
	}
	var sum, squares float64
	for tenant, n := range sent {
		ratio := got[tenant] / min(n, share)
		sum, squares = sum+ratio, squares+ratio*ratio
	}
	return sum * sum / squares / float64(len(sent))
}

func TestSlowCallsAreNotOverload(t *testing.T) {
	geometric := func(s *sim, first, last time.Duration) time.Duration {
		return scaled(first, math.Pow(float64(last)/float64(first), float64(s.now)/float64(span)))
	}
	for name, wait := range map[string]func(*sim) time.Duration{
		"geometric":   func(s *sim) time.Duration { return geometric(s, 200*ms, 20*sec) },
		"noisy":       func(s *sim) time.Duration { return geometric(s, 200*ms, 20*sec) + s.exponential(5*ms) },
		"linear":      func(s *sim) time.Duration { return 200*ms + s.now },
		"jittered":    func(s *sim) time.Duration { return scaled(200*ms+s.now, 0.5+s.Float64()) },
		"exponential": func(s *sim) time.Duration { return s.exponential(geometric(s, 200*ms, 20*sec)) },
		"step":        func(s *sim) time.Duration { return s.shifts(200*ms, 20*sec)() },
	} {
		service(t, name+" polls", func(t *testing.T, s *sim) {
			r := s.route(s.sleeps(func() time.Duration { return wait(s) }))
			r.loop(workers{count: 300, joining: span / 2, until: span, rest: sec})
			assert.Less(t, r.score(0, span, time.Minute).shed, 0.01)
		})
	}
	service(t, "uploads", func(t *testing.T, s *sim) {
		r := s.route(s.sleeps(func() time.Duration { return scaled(geometric(s, 50*ms, 3*sec), 0.5+s.Float64()) }))
		r.offer(100, 0, span, rule.Normal)
		assert.Less(t, r.score(0, span, time.Minute).shed, 0.01)
	})
}

// In a new process the quick calls end first, and the rest pile up, much as behind a queue.
func TestNewProcessWithScatteredCallsIsNotShed(t *testing.T) {
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) {
			s := newSim(shed.Settings{}, seed, 2)
			defer s.shedder.Close()
			mean := s.someTime(200*ms, 600*ms)
			routes := s.manyRoutes(4, 1, 4, func(cost float64) handler { return s.sleeps(s.logNormal(scaled(mean, cost), 1.1)) })
			routes.offer(1200, 0, 2*sec, rule.Normal)
			assert.Zero(t, routes.score(0, 2*sec, time.Minute).shed, seed)
		})
	}
}

// The slowest hits must not pass for the baseline of the misses.
func TestNewProcessWithACacheIsNotShed(t *testing.T) {
	for _, hit := range []time.Duration{ms / 2, ms} {
		service(t, hit.String(), func(t *testing.T, s *sim) {
			lookup := s.sleeps(func() time.Duration { return hit + s.exponential(ms/3) })
			r := s.route(s.sometimes(0.4, lookup, lookup.then(s.sleeps(fixed(200*ms)))))
			r.offer(1000, 0, 3*sec, rule.Normal)
			assert.Zero(t, r.score(0, 3*sec, sec).shed)
		})
	}
}
