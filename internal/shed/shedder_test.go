package shed_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

// steady is a process that keeps some cores busy, and may have a stuck queue.
type steady struct {
	start       time.Time
	busy, cores float64
	jammed      bool
}

func (s *steady) Queue(int64) shed.Queue {
	if !s.jammed {
		return shed.Queue{}
	}
	return shed.Queue{Waiting: time.Since(s.start), Runnable: 500, Procs: 2}
}

func (s *steady) CPU() (time.Duration, float64) {
	return time.Duration(s.busy * float64(time.Since(s.start))), s.cores
}

func (*steady) Memory() shed.Memory          { return shed.Memory{} }
func (*steady) Wall(now int64) int64         { return now }
func (*steady) SwapMark(shed.Mark) shed.Mark { return shed.Mark{} }

// drive makes a call in each millisecond, and returns the last refusal's cause.
func drive(s *shed.Shedder, span time.Duration, nested bool) (last shed.Cause) {
	gate := s.NewGate("route")
	for range span / ms {
		time.Sleep(ms)
		ticket, refused := gate.Admit(s.Now(), shed.Call{Nested: nested})
		if refused != "" {
			last = refused
		}
		gate.Done(ticket, s.Now(), rule.Success)
	}
	return last
}

func TestCPUIsAShareOfTheQuota(t *testing.T) {
	for _, c := range []struct {
		busy, cores, reads float64
		cause              shed.Cause
	}{
		{busy: 1.25, cores: 1.25, reads: 1, cause: shed.CauseCPU},
		{busy: 1, cores: 4, reads: 0.25},
		{busy: 1, cores: 0, reads: 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			signals := &steady{start: time.Now(), busy: c.busy, cores: c.cores}
			s := shed.New(shed.Settings{MaxCPU: 0.8}, shed.Config{Signals: signals})
			defer s.Close()
			assert.Zero(t, s.Status().CPU, "no time has passed")
			assert.Equal(t, c.cause, drive(s, 3*sec, false))
			assert.InDelta(t, c.reads, s.Status().CPU, 1e-6)
			assert.InDelta(t, c.reads, s.Status().CPU, 1e-6)

			s.Update(shed.Settings{})
			assert.Empty(t, drive(s, sec, false))
		})
	}
}

func TestSheddingIsReportedOnceAndEndsWithoutCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		changes := make(chan shed.Change, 10)
		s := shed.New(shed.Settings{}, shed.Config{
			Signals:  &steady{start: time.Now(), jammed: true},
			OnChange: func(c shed.Change) { changes <- c },
		})
		defer s.Close()
		drive(s, 2*sec, false)
		status := s.Status()
		assert.Equal(t, shed.CauseQueue, status.Cause)
		assert.Equal(t, 500, status.Queue)
		assert.InEpsilon(t, 2*sec, status.Delay, 0.01)
		assert.Equal(t, shed.Change{Shedding: true, Cause: shed.CauseQueue}, <-changes)
		assert.Empty(t, changes)

		time.Sleep(2 * sec)
		assert.Equal(t, shed.Change{Cause: shed.CauseQueue}, <-changes)
		assert.Equal(t, shed.Status{TargetDelay: shed.DefaultTargetDelay}, s.Status())
	})
}

func TestNestedCallsAndClosedSheddersIgnoreTheProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := shed.New(shed.Settings{}, shed.Config{Signals: &steady{start: time.Now(), jammed: true}})
		require.NotEmpty(t, drive(s, sec, false))
		assert.Empty(t, drive(s, sec, true))
		s.Close()
		s.Close()
		assert.Empty(t, drive(s, sec, false))
	})
}

func TestCallsThatNeverEndDoNotShutALimitForGood(t *testing.T) {
	simulate(t, shed.Settings{}, func(t *testing.T, s *sim) {
		r, capacity := poolServer(s)
		r.offer(3*capacity, 0, 2*sec, rule.Normal)
		r.offer(capacity/2, 2*sec, 12*sec, rule.Normal)
		s.run(sec)
		require.NotZero(t, r.gate.Status().Limit)
		answers := r.handler
		r.handler = s.sleeps(fixed(time.Hour))
		s.run(2 * sec)
		r.handler = answers
		assert.Zero(t, r.score(5*sec, 12*sec, sec).shed)
	})
}

// The bubble would hang on a probe that blocked, and fail on one that outlived Close.
func TestRealSignalsWorkInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := shed.New(shed.Settings{}, shed.Config{CPUQuota: 0.5})
		defer s.Close()
		assert.Empty(t, drive(s, sec, false))
		synctest.Wait()
		time.Sleep(1000 * time.Hour)
		assert.Empty(t, drive(s, sec, false))
		assert.InDelta(t, 0.5, s.Status().CPUQuota, 0)
	})
}

func TestRealQueueIsSeenAndEveryTicketComesBack(t *testing.T) {
	s := shed.New(shed.Settings{TargetDelay: ms}, shed.Config{})
	defer s.Close()
	gate := s.NewGate("route")
	var wasShed atomic.Bool
	var wg sync.WaitGroup
	limit := time.Now().Add(time.Minute)
	for i := 0; !wasShed.Load() && time.Now().Before(limit); i++ {
		wg.Go(func() {
			ticket, refused := gate.Admit(s.Now(), shed.Call{Priority: rule.Priority(i%6 - 2)})
			if refused == shed.CauseQueue {
				wasShed.Store(true)
			}
			for start := time.Now(); !wasShed.Load() && time.Since(start) < ms; {
				continue
			}
			if i%5 == 0 {
				gate.Cancel(ticket)
			} else {
				gate.Done(ticket, s.Now(), rule.Success)
			}
		})
		if i%5000 == 4999 {
			wg.Wait()
		}
	}
	wg.Wait()
	assert.True(t, wasShed.Load())
	assert.Zero(t, gate.Status().InFlight)
}

func BenchmarkCalm(b *testing.B) {
	s := shed.New(shed.Settings{}, shed.Config{})
	defer s.Close()
	gate, now := s.NewGate("route"), s.Now()
	for i := 0; b.Loop(); i++ {
		var end int64
		if i%32 == 0 {
			now = s.Now()
			end = now
		}
		if ticket, calm := gate.AdmitCalm(now); calm {
			gate.Done(ticket, end, rule.Success)
		}
	}
}
