package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/bench/loadgen"
)

// result is one guard's score in one scenario.
type result struct {
	Capacity float64
	// Goodput is answers in time over the capacity of the unguarded server.
	Goodput, Shed float64
	CriticalGood  float64
	P99           float64 // milliseconds
	LastShed      float64 // seconds into the scored span
	CPU           float64 // of Procs
}

// runner measures scenarios at one GOMAXPROCS.
type runner struct {
	procs, roundsPerMs int
	span               time.Duration
	trace              time.Duration
	capacities         map[string]float64
}

// unsteadyRuns is how many runs of an unsteady workload make one result.
const unsteadyRuns = 3

// score runs a scenario against a capacity that is measured once for each
// workload, or around each run for an unsteady one.
func (r *runner) score(s scenario, guard string) (result, error) {
	key := fmt.Sprint(s.path, s.reconnect)
	capacity, err := cmp.Or(s.rate, r.capacities[key]), error(nil)
	if capacity == 0 {
		if capacity, err = r.capacity(s.workload, s.reconnect); err != nil {
			return result{}, err
		}
		r.capacities[key] = capacity
	}
	if !s.unsteady || guard != "weir" {
		return r.run(s, guard, capacity)
	}
	var results [unsteadyRuns]result
	for i := range results {
		if results[i], err = r.run(s, guard, capacity); err != nil {
			return result{}, err
		}
		before := capacity
		if capacity, err = r.capacity(s.workload, s.reconnect); err != nil {
			return result{}, err
		}
		results[i].Capacity = (before + capacity) / 2
		results[i].Goodput *= before / results[i].Capacity
	}
	slices.SortFunc(results[:], func(a, b result) int { return cmp.Compare(a.Goodput, b.Goodput) })
	return results[unsteadyRuns/2], nil
}

// capacity is what the unguarded server answers to closed-loop clients.
func (r *runner) capacity(w workload, reconnect bool) (capacity float64, err error) {
	_, err = withServer(serverSpec{Guard: "none", Procs: r.procs, RoundsPerMs: r.roundsPerMs}, func(addr string) error {
		client, err := loadgen.NewClient(addr, 10*time.Second, !reconnect)
		if err != nil {
			return err
		}
		defer client.Close()
		// The kernel can take a while to spread a new process over the cores.
		client.Capacity(w.path, w.clients*r.procs, time.Second)
		rates := make([]float64, 3)
		for i := range rates {
			rates[i] = client.Capacity(w.path, w.clients*r.procs, max(time.Second, r.span/15))
		}
		if capacity = measure.Median(rates); capacity == 0 {
			return errors.New("the unguarded server answered nothing")
		}
		return nil
	})
	return capacity, err
}

func (r *runner) run(s scenario, guard string, capacity float64) (result, error) {
	var lead time.Duration
	if s.before.load > 0 {
		lead = r.span / 4
	}
	deadline := cmp.Or(s.deadline, 100*time.Millisecond)
	var samples, beside loadgen.Samples
	spec := serverSpec{Guard: guard, Procs: r.procs, RoundsPerMs: r.roundsPerMs, MaxCPU: s.maxCPU, Hogs: s.hogs}
	used, err := withServer(spec, func(addr string) error {
		client, err := loadgen.NewClient(addr, max(time.Second, 2*deadline), !s.reconnect)
		if err != nil {
			return err
		}
		defer client.Close()
		var wg sync.WaitGroup
		if s.beside.load > 0 {
			wg.Go(func() {
				beside = client.Offer(2, loadgen.Phase{Path: s.beside.path, Rate: s.beside.load * s.beside.rate, Span: r.span})
			})
		}
		phases := []loadgen.Phase{{Path: s.path, Rate: s.load * capacity, Span: r.span, Critical: s.critical, Burst: s.burst}}
		if lead > 0 {
			phases = []loadgen.Phase{{Path: s.before.path, Rate: s.before.load * capacity, Span: lead}, phases[0]}
		}
		samples = client.Offer(1, phases...)
		wg.Wait()
		return nil
	})
	if err != nil {
		return result{}, err
	}
	if beside != nil {
		samples, capacity = beside, s.beside.rate
	}
	r.printTrace(samples, capacity, deadline)
	sum := samples.Between(lead, lead+r.span).Summarize(deadline)
	return result{
		Capacity:     capacity,
		Goodput:      float64(sum.Good) / (capacity * r.span.Seconds()),
		Shed:         float64(sum.Shed) / float64(max(1, sum.Sent)),
		CriticalGood: float64(sum.CriticalGood) / float64(max(1, sum.Critical)),
		P99:          sum.P99.Seconds() * 1000,
		LastShed:     max(0, sum.LastShed-lead).Seconds(),
		CPU:          used.Seconds() / (lead + r.span).Seconds() / float64(r.procs),
	}, nil
}

func (r *runner) printTrace(samples loadgen.Samples, capacity float64, deadline time.Duration) {
	if r.trace <= 0 || len(samples) == 0 {
		return
	}
	for at := time.Duration(0); at <= samples[len(samples)-1].Due; at += r.trace {
		sum := samples.Between(at, at+r.trace).Summarize(deadline)
		fmt.Fprintf(os.Stderr, "%8v  sent %5d  shed %5d  goodput %.2f  p99 %v\n", at, sum.Sent, sum.Shed,
			float64(sum.Good)/capacity/r.trace.Seconds(), sum.P99.Round(time.Millisecond))
	}
}
