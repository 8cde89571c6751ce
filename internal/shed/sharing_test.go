package shed_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

// coldAndWarm runs a test in a process that starts under overload, and in one that has been calm.
func coldAndWarm(t *testing.T, test func(t *testing.T, s *sim, start time.Duration)) {
	t.Helper()
	for _, start := range []time.Duration{0, 4 * sec} {
		service(t, fmt.Sprint("after ", start), func(t *testing.T, s *sim) { test(t, s, start) })
	}
}

// overload offers half of a capacity until a time, and then a multiple of it.
func (t *stream) overload(capacity, load float64, start time.Duration) {
	t.offer(capacity/2, 0, start, rule.Normal)
	t.offer(load*capacity, start, start+span, rule.Normal)
}

func TestUnlikePoolsThatFillAtOnceAreBothUsed(t *testing.T) {
	coldAndWarm(t, func(t *testing.T, s *sim, start time.Duration) {
		quick, slow := s.routesOn(s.newPool(10), 40, 10*ms), s.routesOn(s.newPool(30), 6, 60*ms)
		quick.overload(1000, 3, start)
		slow.overload(500, 3, start)
		assert.Greater(t, quick.score(start, start+span, deadline).work, 850.0)
		assert.Greater(t, slow.score(start, start+span, 600*ms).work, 425.0)
	})
}

// No one route of the tiny pool has the calls to show that it waits far longer than the rest.
func TestTinyPoolOfManyRoutesDoesNotStarveALargeOne(t *testing.T) {
	coldAndWarm(t, func(t *testing.T, s *sim, start time.Duration) {
		large, tiny := s.routesOn(s.newPool(10), 26, 10*ms), s.routesOn(s.newPool(1), 48, 16*ms)
		large.overload(1000, 3, start)
		tiny.overload(62, 3, start)
		assert.Greater(t, large.score(start, start+span, deadline).work, 900.0)
		assert.Greater(t, tiny.score(start, start+span, sec).work, 0.7*62)
	})
}

func TestCostlyQueriesDoNotCrowdOutCheapOnesOnTheirPool(t *testing.T) {
	coldAndWarm(t, func(t *testing.T, s *sim, start time.Duration) {
		p := s.newPool(20)
		costly, cheap := s.route(p.holds(s.logNormal(100*ms, 0.3))), s.route(p.holds(s.logNormal(4*ms, 0.3)))
		costly.overload(180, 3, start)
		cheap.offer(500, 0, start+span, rule.Normal)
		assert.Greater(t, cheap.score(start+3*sec, start+span, 150*ms).kept, 0.9)
		assert.Greater(t, costly.score(start, start+span, sec).good, 0.85*180)
	})
}

func TestScatteredCallsBesideAFullPoolAreLeftAlone(t *testing.T) {
	coldAndWarm(t, func(t *testing.T, s *sim, start time.Duration) {
		full := s.routesOn(s.newPool(10), 40, 10*ms)
		remote := s.manyRoutes(4, 1, 4, func(cost float64) handler { return s.sleeps(s.logNormal(scaled(150*ms, cost), 0.8)) })
		full.overload(1000, 3, start)
		remote.offer(300, 0, start+span, rule.Normal)
		assert.Greater(t, full.score(start, start+span, deadline).work, 900.0)
		assert.Less(t, remote.score(start+4*sec, start+span, time.Minute).shed, 0.02)
	})
}

// Each process sees a queue that the others hold up, and must not take it for a floor.
func TestProcessesThatShareADatabaseKeepItsQueueShort(t *testing.T) {
	for processes, load := range map[int]float64{2: 3, 4: 1.25, 6: 3, 12: 3} {
		t.Run(fmt.Sprint(processes), func(t *testing.T) {
			coldAndWarm(t, func(t *testing.T, s *sim, start time.Duration) {
				database := s.newPool(20)
				var routes []*route
				var shares []float64
				for range processes {
					s.shedder = shed.New(shed.Settings{}, shed.Config{Now: s.clock, Signals: idleProcess{s.someTime(ms, 10*ms)}})
					defer s.shedder.Close()
					routes, shares = append(routes, s.route(database.holds(s.logNormal(10*ms, 0.3)))), append(shares, 1)
				}
				balancer := s.mix(routes, shares)
				balancer.overload(2000, load, start)
				got := balancer.score(start, start+span, deadline)
				assert.Greater(t, got.good, 1800.0)
			})
		})
	}
}

// idleProcess has processors and memory to spare, and a wall clock that is a little off.
type idleProcess struct{ skew time.Duration }

func (p idleProcess) Wall(now int64) int64 { return now + int64(p.skew) }

func (idleProcess) Queue(int64) shed.Queue        { return shed.Queue{} }
func (idleProcess) CPU() (time.Duration, float64) { return 0, 1 }
func (idleProcess) Memory() shed.Memory           { return shed.Memory{} }
func (idleProcess) SwapMark(shed.Mark) shed.Mark  { return shed.Mark{} }
