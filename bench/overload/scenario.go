package main

import (
	"slices"
	"time"

	"github.com/weir-go/weir/bench/loadgen"
)

// step is a load on a workload, as a multiple of its capacity.
type step struct {
	workload
	load float64
}

// stream is one class of traffic, which is scored apart from the others.
type stream struct {
	// name labels its figures. A scenario's only stream needs none.
	name string
	step
	// before runs for a quarter of the span and is not scored. If no stream has
	// one, the load meets a guard that has never seen a call.
	before step
	// burst is a number of extra requests, sent at once in each second.
	burst int
	// retries is how often a request that failed is sent again.
	retries int
	// workers, if it has any, replaces the open loop with a closed one. The
	// runner fills in its mix, its start and its end.
	workers loadgen.Workers
}

// stall is a time, from the start of the scored span, when the dependency hangs.
type stall struct{ from, length time.Duration }

// scenario is one row of the table.
type scenario struct {
	name    string
	streams []stream
	// figures are printed for each guard. Those with a target are held against Weir.
	figures []figure

	server serverSpec
	// needs, if set, starts a program that the server depends on.
	needs backend
	stall stall
	// span, if set, replaces -span, because the scenario has its own timeline.
	span time.Duration
	// deadline is the latency up to which an answer is good. 0 is 100 ms.
	deadline time.Duration
	// timeout is when clients hang up. 0 is twice the deadline, and at least 1 s.
	timeout   time.Duration
	reconnect bool

	// peers are the guards that run it beside Weir, unless -guards names others.
	peers []string
	// light is whether it leaves most of a core idle, so that others can run beside it.
	light bool
}

// alone returns the streams of a scenario that has one.
func alone(w workload, load float64) []stream { return []stream{{step: step{w, load}}} }

// after is like alone, with a step that comes first.
func after(before, then step) []stream { return []stream{{before: before, step: then}} }

func scenarios() []scenario {
	return slices.Concat(oneRoute(), sharedPools(), upstreams(), faults(), fairness(), calm(), otherShapes())
}
