package shed

import (
	"sync/atomic"
	"time"
)

const (
	// longestBurst bounds the processor time that one gap between marks can stand for.
	longestBurst = 100 * time.Millisecond
	// costHorizon is the span, in seconds, over which a resource's CPU cost is averaged.
	costHorizon = 1
	// mostCPUWork bounds a call's cost, in typical calls, so that any can be admitted at last.
	mostCPUWork = 8
)

// Mark is the latest thing that a processor did for a gate: admit a call, or else
// refuse or end one. The zero value is nothing.
//
// Go does not time goroutines. But while processors are never idle, the time from
// one mark to the next on the same processor was spent on the call that the first
// admitted, or the one that the second ends.
type Mark struct {
	at   int64
	gate *Gate // nil unless a call was admitted
}

// bursts sums the gaps between marks that one resource's calls lay at an end of.
type bursts struct {
	// whole is the nanoseconds of the calls that ran without a break.
	whole atomic.Int64
	// first and last are the first and last bursts of the others.
	first, last harmonicSum
}

// harmonicSum gives a harmonic mean, which the shortest gaps decide. A gap also holds whatever ran
// without a mark, such as the middle of a long call, and an arithmetic mean would be mostly that.
type harmonicSum struct{ sum, count atomic.Int64 }

func (h *harmonicSum) add(nanoseconds int64) {
	h.sum.Add(int64(1 / max(leastWork, seconds(nanoseconds))))
	h.count.Add(1)
}

func (h *harmonicSum) take() moments {
	return moments{count: float64(h.count.Swap(0)), sum: float64(h.sum.Swap(0))}
}

// markBegin notes that a gate has admitted a call, or with nil that one was refused.
func (s *Shedder) markBegin(g *Gate, now int64) {
	last := s.signals.SwapMark(Mark{now, g})
	if last.gate != nil {
		last.gate.bursts.first.add(min(now-last.at, int64(longestBurst)))
	}
}

// markEnd notes that a call has ended. It returns the call's processor time, if that was all one burst.
func (s *Shedder) markEnd(g *Gate, start, now int64) (whole int64) {
	last := s.signals.SwapMark(Mark{at: now})
	burst := min(max(0, now-last.at), int64(longestBurst))
	if last.gate == g && last.at == start {
		g.bursts.whole.Add(burst)
		return burst
	}
	if last.gate != nil {
		last.gate.bursts.first.add(burst)
	}
	g.bursts.last.add(min(burst, now-start))
	return 0
}

// cpuCost is a resource's recent calls, and the sums of their bursts.
type cpuCost struct {
	calls, whole float64
	first, last  moments
}

func (c *cpuCost) update(b *bursts, finished, keep float64) {
	if c.calls > recentSamples {
		c.calls, c.whole = c.calls*keep, c.whole*keep
		c.first.fade(keep)
		c.last.fade(keep)
	}
	c.calls += finished
	c.whole += seconds(b.whole.Swap(0))
	c.first.merge(b.first.take())
	c.last.merge(b.last.take())
}

func (r *resource) cpuPerCall() float64 {
	c := &r.cpu
	broken := c.last.count / max(1, c.last.mean())
	if c.first.count > 0 {
		broken += c.last.count / c.first.mean()
	}
	// A call cannot compute for longer than it lasts.
	return leastWork + min((c.whole+broken)/max(1, c.calls), max(r.latency, r.baseline))
}

// priceCalls sets each gate's cpuWork, in units of a typical call: the one that a
// busy processor is likeliest to be running. It returns that unit in seconds, and the
// work of the mean call.
func priceCalls(resources []*resource, t *tick) (typical, mean float64) {
	keep := max(0, 1-t.elapsed/costHorizon)
	var calls, time, squares float64
	for _, r := range resources {
		r.cpu.update(&r.gate.bursts, r.allFinished, keep)
		cost := r.cpuPerCall()
		calls += r.served
		time += r.served * cost
		squares += r.served * cost * cost
	}
	if time == 0 {
		return 0, 1
	}
	typical = squares / time
	for _, r := range resources {
		work := 1.0
		if r.cpu.calls > 0 {
			work = min(r.cpuPerCall()/typical, mostCPUWork)
		}
		r.gate.cpuWork.store(work)
	}
	return typical, time / calls / typical
}
