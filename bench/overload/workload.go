package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir-go/weir/bench/loadgen"
)

// workload is what some clients ask of the server under test.
type workload struct {
	// name is the same for workloads that have the same capacity.
	name string
	mix  loadgen.Mix
	// clients is how many closed-loop clients, for each processor, fill it.
	clients int
	// rate stands for the capacity of a workload that has none to measure.
	rate float64
	// unsteady marks work that is bound by memory, whose speed on a shared
	// machine moves by a third within seconds.
	unsteady bool
}

var (
	cpu2ms    = route("/cpu?for=2ms", 4)
	cpu200us  = route("/cpu?for=200us", 8)
	cpu20ms   = route("/cpu?for=20ms", 2)
	cpu50ms   = route("/cpu?for=50ms", 2)
	cpuSleep  = route("/cpu?for=2ms&then=10ms", 16)
	sleepCPU  = route("/cpu?for=2ms&first=10ms", 16)
	pool      = route("/main/0?hold=10ms", 2*mainSlots)
	allocates = workload{name: "allocate", mix: loadgen.Get("/allocate"), clients: 4, unsteady: true}
)

// route is one request, whose capacity is measured.
func route(path string, clients int) workload {
	return workload{name: path, mix: loadgen.Get(path), clients: clients}
}

// atRate is one request, for which a load of 1 is so many a second.
func atRate(path string, rate float64) workload { return workload{mix: loadgen.Get(path), rate: rate} }

func sleeps(d string) workload { return atRate("/sleep?then="+d, 1000) }

// manyRoutes spreads calls over n routes of one pool. Traffic follows Zipf's law.
// Costs are drawn apart from it, up to eightfold from each other, and average
// 10 ms a call.
func manyRoutes(pool string, n int) workload {
	const meanHold, costRange = 10 * time.Millisecond, 8
	rng := rand.New(rand.NewPCG(uint64(n), 0))
	upTo, costs := make([]float64, n), make([]float64, n)
	var traffic, work float64
	for i := range n {
		share := 1 / float64(i+1)
		costs[i] = math.Pow(costRange, rng.Float64())
		traffic += share
		work += share * costs[i]
		upTo[i] = traffic
	}
	requests := make([]loadgen.Request, n)
	for i, cost := range costs {
		relative := cost * traffic / work
		hold := time.Duration(relative * float64(meanHold)).Round(time.Microsecond)
		requests[i] = loadgen.Request{Path: fmt.Sprintf("/%s/%d?hold=%v", pool, i, hold), Work: relative}
	}
	return workload{name: fmt.Sprint(pool, n), clients: 2 * mainSlots, mix: func(rng *rand.Rand, _ time.Duration) loadgen.Request {
		i, _ := slices.BinarySearch(upTo, rng.Float64()*traffic)
		return requests[i]
	}}
}

// edited returns the workload with a change to each request. It keeps its name,
// and so its capacity.
func (w workload) edited(edit func(r *loadgen.Request, rng *rand.Rand, due time.Duration)) workload {
	mix := w.mix
	w.mix = func(rng *rand.Rand, due time.Duration) loadgen.Request {
		r := mix(rng, due)
		edit(&r, rng, due)
		return r
	}
	return w
}

func (w workload) withPriority(priority string) workload {
	return w.edited(func(r *loadgen.Request, _ *rand.Rand, _ time.Duration) { r.Priority = priority })
}

// fromTenants spreads the calls evenly over n API keys.
func (w workload) fromTenants(class string, n int) workload {
	return w.edited(func(r *loadgen.Request, rng *rand.Rand, _ time.Duration) { r.Key = fmt.Sprint(class, rng.IntN(n)) })
}

// rising returns a time that grows by the same factor each second, from first to
// last over a span.
func rising(first, last, span, due time.Duration) time.Duration {
	factor := math.Pow(float64(last)/float64(first), float64(due)/float64(span))
	return time.Duration(factor * float64(first)).Round(time.Millisecond)
}
