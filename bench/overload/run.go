package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/bench/loadgen"
)

const (
	defaultDeadline = 100 * time.Millisecond
	// retryBackoff is how long a client waits before it tries again.
	retryBackoff = 100 * time.Millisecond
	// unsteadyRuns is how many runs of an unsteady workload make one result.
	unsteadyRuns = 3
	// A capacity is the median of some rounds, after one that warms the server up.
	capacityRounds = 3
	capacityRound  = time.Second
)

// runner measures scenarios at one GOMAXPROCS. It is safe for concurrent use.
type runner struct {
	procs, roundsPerMs int
	span               time.Duration
	seed               uint64

	mu         sync.Mutex
	capacities map[string]func() (float64, error)
}

// score runs a scenario against capacities that are measured once for each
// workload, or around each run for an unsteady one.
func (r *runner) score(s scenario, guard string) (outcome, error) {
	capacities, err := r.streamCapacities(s)
	if err != nil {
		return outcome{}, err
	}
	if s.streams[0].unsteady && guard == weirGuard {
		return r.medianRun(s, guard, capacities[0])
	}
	return r.run(s, guard, capacities)
}

// medianRun scores each run of a single stream against the mean of the capacity
// before and after it.
func (r *runner) medianRun(s scenario, guard string, before float64) (outcome, error) {
	var outcomes []outcome
	for range unsteadyRuns {
		o, err := r.run(s, guard, []float64{before})
		if err != nil {
			return outcome{}, err
		}
		after, err := r.measureCapacity(s, s.streams[0].workload)
		if err != nil {
			return outcome{}, err
		}
		o.streams[0].capacity = (before + after) / 2
		outcomes, before = append(outcomes, o), after
	}
	value := goodput().value
	slices.SortFunc(outcomes, func(a, b outcome) int { return cmp.Compare(value(a), value(b)) })
	return outcomes[unsteadyRuns/2], nil
}

func (r *runner) streamCapacities(s scenario) ([]float64, error) {
	capacities := make([]float64, len(s.streams))
	for i, st := range s.streams {
		capacity, err := r.capacity(s, st.workload)
		if err != nil {
			return nil, err
		}
		capacities[i] = capacity
	}
	return capacities, nil
}

func (r *runner) capacity(s scenario, w workload) (float64, error) {
	if w.rate > 0 {
		return w.rate, nil
	}
	key := fmt.Sprint(w.name, s.reconnect)
	r.mu.Lock()
	if r.capacities[key] == nil {
		r.capacities[key] = sync.OnceValues(func() (float64, error) { return r.measureCapacity(s, w) })
	}
	measured := r.capacities[key]
	r.mu.Unlock()
	return measured()
}

// measureCapacity returns what the unguarded server answers to closed-loop clients.
func (r *runner) measureCapacity(s scenario, w workload) (float64, error) {
	const patience = 10 * time.Second
	srv, err := startServer(serverSpec{Guard: noGuard, Procs: r.procs, RoundsPerMs: r.roundsPerMs}, s.needs)
	if err != nil {
		return 0, err
	}
	defer srv.stop()
	client, err := loadgen.NewClient(srv.addr, patience, !s.reconnect)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	// The kernel can take a while to spread a new process over the cores.
	client.Capacity(w.mix, w.clients*r.procs, capacityRound)
	rates := make([]float64, capacityRounds)
	for i := range rates {
		rates[i] = client.Capacity(w.mix, w.clients*r.procs, capacityRound)
	}
	capacity := measure.Median(rates)
	if capacity == 0 {
		return 0, errors.New("the unguarded server answered nothing")
	}
	return capacity, nil
}

// run sends a scenario's streams to a fresh server.
func (r *runner) run(s scenario, guard string, capacities []float64) (outcome, error) {
	span := cmp.Or(s.span, r.span)
	o := outcome{deadline: cmp.Or(s.deadline, defaultDeadline), streams: make([]streamOutcome, len(s.streams))}
	if slices.ContainsFunc(s.streams, func(st stream) bool { return st.before.load > 0 }) {
		o.from = span / 4
	}
	o.until = o.from + span
	o.stallEnd = o.from + s.stall.from + s.stall.length

	spec := s.server
	spec.Guard, spec.Procs, spec.RoundsPerMs = guard, r.procs, r.roundsPerMs
	srv, err := startServer(spec, s.needs)
	if err != nil {
		return outcome{}, err
	}
	defer srv.stop()
	client, err := loadgen.NewClient(srv.addr, cmp.Or(s.timeout, max(time.Second, 2*o.deadline)), !s.reconnect)
	if err != nil {
		return outcome{}, err
	}
	defer client.Close()

	began := time.Now()
	var running errgroup.Group
	for i, st := range s.streams {
		running.Go(func() error {
			samples := st.send(client.Sender, r.seed+uint64(i), capacities[i], o.from, o.until)
			o.streams[i] = streamOutcome{name: st.name, capacity: capacities[i], samples: samples}
			return nil
		})
	}
	if s.stall.length > 0 {
		running.Go(func() error {
			time.Sleep(o.from + s.stall.from)
			return srv.stall(s.stall.length)
		})
	}
	if err := running.Wait(); err != nil {
		return outcome{}, err
	}
	o.usage, err = srv.usage()
	o.cpuShare = o.usage.CPUTime.Seconds() / time.Since(began).Seconds() / float64(r.procs)
	return o, err
}

// send sends the stream, whose scored part lasts from one time until another.
func (st stream) send(to loadgen.Sender, seed uint64, capacity float64, from, until time.Duration) loadgen.Samples {
	if st.workers.Count > 0 {
		workers := st.workers
		workers.Mix, workers.From, workers.Until = st.mix, from, until
		return to.Loop(seed, workers)
	}
	return to.Offer(seed,
		loadgen.Phase{Mix: st.before.mix, Rate: st.before.load * capacity, Span: from},
		loadgen.Phase{Mix: st.mix, Rate: st.load * capacity, Span: until - from, Burst: st.burst, Retries: st.retries, Backoff: retryBackoff},
	)
}
