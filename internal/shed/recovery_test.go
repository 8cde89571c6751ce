package shed_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

func TestLimitGoesWhenFewCallsCome(t *testing.T) {
	for _, gap := range []time.Duration{sec / 2, time.Hour} {
		simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
			r, capacity := poolServer(s)
			r.offer(3*capacity, 0, sec, rule.Normal)
			s.run(sec)
			require.NotZero(t, r.gate.Status().Limit)
			for range 5 {
				s.run(s.now + gap)
				r.send(rule.Normal)
			}
			s.run(s.now + sec/2)
			for range 100 {
				r.send(rule.Normal)
			}
			assert.Zero(t, r.score(s.now, s.now+sec, sec).shed, "a burst, after calls %v apart", gap)
		})
	}
}

// A window that spans a pause has next to no throughput, and so a backlog that
// seems to last for hours.
func TestAPauseAtAnyMomentLeavesNoMark(t *testing.T) {
	t.Parallel()
	for cut := 20 * ms; cut < 400*ms; cut += 20 * ms {
		simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
			r, capacity := poolServer(s)
			r.offer(capacity/3, 0, sec, rule.Normal)
			r.offer(3*capacity, sec, sec+cut, rule.Normal)
			s.run(time.Hour)
			back := s.now
			r.offer(3*capacity, back, back+3*sec, rule.Normal)
			r.offer(capacity/2, back+3*sec, back+6*sec, rule.Normal)
			s.run(back + 6*sec)
			assert.Zero(t, r.gate.Status().Limit, "paused after %v", cut)
			assert.Greater(t, r.score(back+2*sec, back+3*sec, deadline).good, 0.85*capacity, "paused after %v", cut)
		})
	}
}

func TestLeavingShadowModeEndsAnOverloadUnderWay(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]server{"cpu": cpuServer, "pool": poolServer} {
		simulate(t, shed.Settings{Shadow: true}, func(t *testing.T, s *sim) {
			r, capacity := start(s)
			r.offer(capacity/3, 0, sec, rule.Normal)
			s.run(2 * sec)
			// Refused calls run all the same, and so many clients keep a queue standing.
			var call func()
			call = func() {
				s.enqueue(func() {
					ticket, _ := r.gate.Admit(s.clock(), shed.Call{})
					r.handler(&request{}, func() {
						r.gate.Done(ticket, s.clock(), rule.Success)
						if s.yield(); s.now < 12*sec {
							call()
						}
					})
				})
			}
			for i := range 500 {
				s.after(time.Duration(i)*5*ms, call)
			}
			s.run(12 * sec)
			s.shedder.Update(shed.Settings{})
			r.offer(2*capacity, 12*sec, 18*sec, rule.Normal)
			assert.Greater(t, r.score(16*sec, 18*sec, deadline).good, 0.9*capacity, name)
		})
	}
}

func TestOverloadAfterBackgroundWorkIsShed(t *testing.T) {
	t.Parallel()
	simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
		r, capacity := cpuServer(s)
		for range 20 * s.procs {
			s.enqueue(func() { s.compute(150*ms, s.yield) })
		}
		r.offer(capacity/5, 0, 3*sec, rule.Normal)
		r.offer(1.3*capacity, 3*sec, 12*sec, rule.Normal)
		assert.Greater(t, r.score(9*sec, 12*sec, deadline).good, 0.9*capacity)
	})
}

func TestVeryCostlyCallsAreShedAndForgotten(t *testing.T) {
	for _, procs := range []int{2, 32} {
		synctest.Test(t, func(t *testing.T) {
			s := newSim(shed.Settings{}, 1, procs)
			defer s.shedder.Close()
			r := s.route(s.computes(s.shifts(500*ms, 50*ms)))
			r.offer(s.capacity(50*ms)/2, 0, span, rule.Normal)
			assert.Greater(t, r.score(2*sec, 5*sec, sec).shed, 0.7, "five times the capacity")
			assert.Less(t, r.score(10*sec, span, sec).shed, 0.01, "half of it")
		})
	}
}
