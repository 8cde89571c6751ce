package shed_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

var (
	shapes = flag.Uint64("shapes", 4, "how many generated services to simulate, from -seed on")
	listed = flag.Int("worst", 6, "how many of the worst parts of generated services to list")
)

// part is the traffic to one bottleneck of a generated service.
type part struct {
	*stream
	// capacity is in calls a second, and is 0 for calls that only wait.
	capacity   float64
	overloaded bool
	deadline   time.Duration
	// Requests count from this time on.
	from  time.Duration
	about []string
}

func (p *part) say(format string, args ...any) {
	p.about = append(p.about, fmt.Sprintf(format, args...))
}

func (s *sim) chance(share float64) bool { return s.Float64() < share }

// between is uniform on a logarithmic scale.
func (s *sim) between(low, high float64) float64 { return low * math.Pow(high/low, s.Float64()) }

func (s *sim) someTime(low, high time.Duration) time.Duration {
	return time.Duration(s.between(float64(low), float64(high))).Round(ms / 10)
}

func oneOf[T any](s *sim, choices ...T) T { return choices[s.IntN(len(choices))] }

// someRoutes gives a part routes of uneven traffic and cost.
func (s *sim) someRoutes(p *part, serve func(cost float64) handler) {
	n, ratio := int(s.between(1, 150)), oneOf(s, 1.0, 4, 10)
	p.stream = s.manyRoutes(n, oneOf(s, 0, 0.7, 1.2), ratio, serve)
	p.say("%d routes with costs %vx apart", n, ratio)
}

// poolPart is routes that query one pool, perhaps several times, behind a cache or beside another call.
func (s *sim) poolPart(start time.Duration) *part {
	size, sigma := int(s.between(1, 80)), oneOf(s, 0.05, 0.3, 0.8)
	hold := max(s.someTime(2*ms, 120*ms), time.Duration(size)*ms).Round(ms / 10)
	hold = min(hold, time.Duration(size)*30*ms)
	queries, hits, besides := oneOf(s, 1, 1, 1, 2, 3), oneOf(s, 0, 0, 0, 0.4, 0.8), oneOf(s, 0, 0, 0, hold/2, 2*hold)
	pool := s.newPool(size)
	pool.atRandom, pool.cancels = s.chance(0.3), s.chance(0.5)
	p := &part{capacity: float64(size) / hold.Seconds() / (1 - hits), deadline: max(deadline, 10*(hold+besides), 30*hold/time.Duration(size)), from: start}
	p.say("pool of %d x %v, sigma %v, at random %v, %d queries, %v hits, %v besides", size, hold, sigma, pool.atRandom, queries, hits, besides)
	if s.chance(0.1) {
		pool.hangsAt, pool.hangsUntil = start+2*sec, start+6*sec
		p.from = pool.hangsUntil + 2*sec
		p.say("hangs")
	}
	s.someRoutes(p, func(cost float64) handler {
		h := s.sleeps(s.logNormal(besides, sigma))
		for range queries {
			h = h.then(pool.holds(s.logNormal(scaled(hold, cost/float64(queries)), sigma)))
		}
		return s.sometimes(hits, s.sleeps(fixed(ms/2)), h)
	})
	return p
}

// cpuPart is routes that compute, and perhaps wait in between.
func (s *sim) cpuPart(start time.Duration) *part {
	cost, sigma, wait := s.someTime(time.Duration(s.procs)*ms, 20*ms), oneOf(s, 0.05, 0.3, 0.8), oneOf(s, 0, 0, 3*ms, 15*ms)
	p := &part{capacity: s.capacity(cost), deadline: max(deadline, 30*cost) + 2*wait, from: start}
	p.say("%v of CPU on %d, sigma %v, around a wait of %v", cost, s.procs, sigma, wait)
	s.someRoutes(p, func(share float64) handler {
		if wait == 0 {
			return s.computes(s.logNormal(scaled(cost, share), sigma))
		}
		half := s.computes(s.logNormal(scaled(cost, share/2), sigma))
		return half.then(s.sleeps(s.logNormal(wait, sigma))).then(half)
	})
	return p
}

// waitingPart is calls to something with room for any number: quick ones, slow ones or long polls.
func (s *sim) waitingPart(start time.Duration) *part {
	mean, sigma := s.someTime(2*ms, 10*sec), oneOf(s, 0.05, 0.5, 1)
	p := &part{deadline: time.Hour, from: start}
	p.say("waits of %v, sigma %v", mean, sigma)
	s.someRoutes(p, func(cost float64) handler { return s.sleeps(s.logNormal(scaled(mean, cost), sigma)) })
	if mean > sec {
		p.loop(workers{count: int(s.between(20, 400)), joining: s.someTime(ms, span), until: start + span, rest: sec})
	} else {
		p.offer(s.between(10, 300), 0, start+span, rule.Normal)
	}
	return p
}

// load sends a part's traffic: a light one until the start, and then open or closed loops.
func (s *sim) load(p *part, start time.Duration) {
	if s.chance(0.25) {
		tenants := int(s.between(2, 2000))
		p.stream = p.stream.from("tenant", tenants)
		p.say("%d tenants", tenants)
	}
	if s.chance(0.2) {
		p.stream = p.with(func(req *request) { req.Priority = oneOf(s, rule.Low, rule.Normal, rule.Normal, rule.Critical) })
		p.say("priorities")
	}
	p.timeout = max(sec, 3*p.deadline)
	p.offer(0.4*p.capacity, 0, start, rule.Normal)
	load := s.between(0.2, 0.7)
	if p.overloaded {
		load = s.between(1.3, 6)
	}
	if p.overloaded && s.chance(0.25) {
		clients := int(load * p.capacity * p.deadline.Seconds())
		p.loop(workers{count: clients, from: start, joining: s.someTime(ms, 5*sec), until: start + span, rest: p.deadline})
		p.say("%d clients", clients)
		return
	}
	p.offer(load*p.capacity, start, start+span, rule.Normal)
	p.say("%.1fx", load)
}

// generate makes a service from the simulation's seed.
func (s *sim) generate() (parts []*part, start time.Duration) {
	start = oneOf(s, 0, 5*sec)
	if s.chance(0.25) {
		parts = append(parts, s.cpuPart(start))
	} else {
		for range oneOf(s, 1, 1, 2, 2, 3) {
			parts = append(parts, s.poolPart(start))
		}
	}
	for _, p := range parts {
		p.overloaded = s.chance(0.65)
		s.load(p, start)
	}
	if s.chance(0.4) {
		parts = append(parts, s.waitingPart(start))
	}
	return parts, start
}

// generatePlain makes an overloaded pool: alone, beside one with room, or beside another that is overloaded.
func (s *sim) generatePlain() (parts []*part, start time.Duration) {
	start = oneOf(s, 0, 4*sec)
	parts = []*part{s.plainPool(start, oneOf(s, 1.5, 3, 3))}
	if second := oneOf(s, 0, 0.5, oneOf(s, 1.5, 3, 3)); second > 0 {
		parts = append(parts, s.plainPool(start, second))
	}
	return parts, start
}

func (s *sim) plainPool(start time.Duration, load float64) *part {
	size, sigma := int(s.between(5, 30)), oneOf(s, 0.02, 0.3, 0.8)
	hold := max(s.someTime(5*ms, 25*ms), time.Duration(size)*ms*7/10)
	pool := s.newPool(size)
	pool.atRandom, pool.cancels = s.chance(0.3), true
	p := &part{capacity: float64(size) / hold.Seconds(), deadline: max(deadline, 10*hold), from: start, overloaded: load > 1}
	routes := oneOf(s, 1, 4, 12, 40, 200)
	p.say("pool of %d x %v, sigma %v, at random %v, %d routes, %.1fx", size, hold, sigma, pool.atRandom, routes, load)
	p.stream = s.manyRoutes(routes, oneOf(s, 0.0, 1), oneOf(s, 1.0, 4, 8), func(cost float64) handler {
		return pool.holds(s.logNormal(scaled(hold, cost), sigma))
	})
	p.timeout = sec
	p.overload(p.capacity, load, start)
	return p
}

// figure is one part's goodput or its share of calls shed.
type figure struct {
	value float64
	about string
	// cold is whether the process started under its load.
	cold bool
}

func summarize(t *testing.T, name string, worstFirst []figure) (median float64) {
	t.Helper()
	if len(worstFirst) == 0 {
		return 0
	}
	at := func(share float64) float64 { return worstFirst[int(share*float64(len(worstFirst)))].value }
	var sum float64
	for _, f := range worstFirst {
		sum += f.value
	}
	t.Logf("%s of %d parts: mean %.3f, median %.3f, worst tenth %.3f, worst hundredth %.3f, worst %.3f", name, len(worstFirst), sum/float64(len(worstFirst)), at(0.5), at(0.1), at(0.01), at(0))
	for _, f := range worstFirst[:min(*listed, len(worstFirst))] {
		t.Logf("  %.3f %s", f.value, f.about)
	}
	return at(0.5)
}

// Goodput is work answered in time over the capacity, for each part that is
// overloaded. False shedding is the share of calls refused, for each that is not.
func TestGeneratedServices(t *testing.T) {
	t.Parallel()
	simulateAll(t, (*sim).generate)
}

// Plain services are one or two pools of ordinary size, with queries of 5 to 25 ms.
func TestGeneratedPlainServices(t *testing.T) {
	t.Parallel()
	simulateAll(t, (*sim).generatePlain)
}

func simulateAll(t *testing.T, generate func(*sim) ([]*part, time.Duration)) {
	t.Helper()
	var goodputs, falseShedding []figure
	for seed := *firstSeed; seed < *firstSeed+*shapes; seed++ {
		synctest.Test(t, func(*testing.T) {
			s := newSim(shed.Settings{}, seed, 1<<(seed%3))
			defer s.shedder.Close()
			parts, start := generate(s)
			s.trace(parts, start)
			for i, p := range parts {
				got := p.score(p.from, start+span, p.deadline)
				about := fmt.Sprintf("seed %d, part %d of %d after %v: %s", seed, i+1, len(parts), start, strings.Join(p.about, ", "))
				if p.overloaded {
					goodputs = append(goodputs, figure{min(1, got.work/p.capacity), about, start == 0})
				} else {
					falseShedding = append(falseShedding, figure{got.shed, about, start == 0})
				}
			}
		})
	}
	slices.SortFunc(goodputs, func(a, b figure) int { return cmp.Compare(a.value, b.value) })
	slices.SortFunc(falseShedding, func(a, b figure) int { return cmp.Compare(b.value, a.value) })
	if len(goodputs) > 0 {
		summarize(t, "goodput after a calm", slices.DeleteFunc(slices.Clone(goodputs), func(f figure) bool { return f.cold }))
		median := summarize(t, "goodput", goodputs)
		assert.Greater(t, median, 0.9)
	}
	if len(falseShedding) > 0 {
		median := summarize(t, "false shedding", falseShedding)
		assert.Less(t, median, 0.01)
	}
}

// trace prints, for each part, its calls in flight, its goodput, its share shed, and how many of its routes are under which limit.
func (s *sim) trace(parts []*part, start time.Duration) {
	step := *traceStep
	for i, p := range parts {
		if step > 0 {
			fmt.Printf("part %d: %s\n", i+1, strings.Join(p.about, ", "))
		}
	}
	for at := start; step > 0 && at < start+span; at += step {
		s.run(at + step)
		fmt.Printf("%6.2f", s.now.Seconds())
		for _, p := range parts {
			under := map[int]int{}
			for _, r := range p.routes {
				under[r.gate.Status().Bottleneck]++
			}
			var done float64
			for _, req := range p.requests {
				if end := req.at + req.latency; end >= at && req.latency <= p.deadline {
					done += req.work / step.Seconds() / cmp.Or(p.capacity, math.Inf(1))
				}
			}
			fmt.Printf(" | %4d %.2f %.2f %-18s", p.inFlight, done, p.count(at, at+step, p.deadline, nil).shed, fmt.Sprint(under)[3:])
		}
		fmt.Println(" |", describe(s.shedder.Status()))
	}
}
