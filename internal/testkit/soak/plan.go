package main

import (
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
)

const (
	workers = 4
	// callers is how many goroutines of one worker call one resource.
	callers = 4
	// slots is the fleet's limit on the resource "slots".
	slots = 8
	// Every limit doubles or halves again after this many seconds.
	phaseSeconds = 11
	// On "within quota" each worker is a user of its own, who may make quota calls a
	// second. It makes fewer, but more than a share would admit.
	quota, quotaUsed = 20, 12
	// "locked" is one account, which the first calls lock with so many tries.
	tries = 5
)

// A rate is a resource with one fleet limit, which the load keeps exhausted.
type rate struct {
	name  string
	limit int // a second, in the low phase
	// ahead is the seconds of the limit that may be admitted on top of the rate:
	// a burst or a window, and the shift of a lease.
	ahead float64
	rule  func(f weir.FlowBuilder, limit int) weir.Rule
}

func rates() []rate {
	const s = time.Second
	return []rate{
		{"exact bucket", 100, 0.2, func(f weir.FlowBuilder, n int) weir.Rule {
			return f.TokenBucket(n, s).Burst(n / 5).Cluster(cluster.Exact)
		}},
		{"exact log", 50, 0, func(f weir.FlowBuilder, n int) weir.Rule { return f.SlidingLog(n, s).Cluster(cluster.Exact) }},
		{"exact leaky", 50, 0.2, func(f weir.FlowBuilder, n int) weir.Rule {
			return f.LeakyBucket(n, s).MaxWait(200 * time.Millisecond).Cluster(cluster.Exact)
		}},
		{"exact hotspot", 50, 1, func(_ weir.FlowBuilder, n int) weir.Rule {
			return weir.Hotspot("exact hotspot", "user").SlidingWindow(n, s).Cluster(cluster.Exact)
		}},
		{"leased bucket", 1000, 1.2, func(f weir.FlowBuilder, n int) weir.Rule {
			return f.TokenBucket(n, s).Burst(n / 5).Cluster(cluster.Leased)
		}},
		{"leased window", 1000, 0, func(f weir.FlowBuilder, n int) weir.Rule { return f.FixedWindow(n, s).Cluster(cluster.Leased) }},
		{"split bucket", 200, 0.2, func(f weir.FlowBuilder, n int) weir.Rule {
			return f.TokenBucket(n, s).Burst(n / 5).Cluster(cluster.Split)
		}},
	}
}

// phase follows the wall clock, so that every process knows the limits.
func phase(unix int64) int { return int(unix / phaseSeconds % 2) }

func (r rate) limitAt(unix int64) int { return r.limit << phase(unix) }

// rulesAt also has rules whose limits are not checked. They give the guard keys,
// names, breakers and rules to churn through.
func rulesAt(unix int64) []weir.Rule {
	rules := []weir.Rule{
		weir.Flow("slots").Concurrency(slots).MaxWait(100 * time.Millisecond).Cluster(cluster.Exact).Named("slots"),
		weir.Hotspot("within quota", "user").TokenBucket(quota, time.Second).Cluster(cluster.Exact),
		weir.Hotspot("locked", "user").SlidingLog(tries, 15*time.Minute).Cluster(cluster.Exact),
		weir.Hotspot("churn*", "user").TokenBucket(2, 5*time.Second).MaxKeys(1000).Cluster(cluster.Exact),
		weir.Hotspot("churn*", "user").SlidingLog(3<<phase(unix), time.Minute).MaxKeys(1000),
		weir.Flow("churn*").Concurrency(2).MaxWait(10 * time.Millisecond),
		weir.Breaker("flaky").ErrorRatio(0.1).MinCalls(10).Window(time.Second).OpenFor(200 * time.Millisecond),
		weir.Adaptive("flaky"),
	}
	if phase(unix) == 1 {
		rules = append(rules, weir.Flow("churn*").TokenBucket(5, time.Second).Cluster(cluster.Leased).Shadow())
	}
	for _, r := range rates() {
		rules = append(rules, r.rule(weir.Flow(r.name), r.limitAt(unix)))
	}
	return rules
}

// report is what a worker did since its last one. Times are Unix nanoseconds.
type report struct {
	From, To int64
	// Admitted counts by resource and Unix second.
	Admitted map[string]map[int64]int
	// WronglyRefused has the Unix second of each refusal on "within quota".
	WronglyRefused []int64
	// Held has the start and end of each call on "slots".
	Held [][2]int64
	// Troubled says that it was without Redis for some of the time.
	Troubled bool
	// Slowest is the longest Entry under a rule that never waits.
	Slowest          time.Duration
	Heap, Goroutines int
}
