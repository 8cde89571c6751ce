package throttle

import (
	"cmp"
	"container/heap"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/internal/stats"
	"github.com/weir-go/weir/rule"
)

const (
	second     = int64(time.Second)
	faultStart = 5 * second
	faultEnd   = faultStart + 30*second
	quick      = int64(5 * time.Millisecond)
)

// A dependency answers the call that it gets at a time.
type dependency func(now int64) (ok bool, latency int64)

// A fault makes a dependency, given its capacity a second.
type fault func(capacity float64, rng *rand.Rand) dependency

func bucket(burstSeconds float64) fault {
	return func(capacity float64, _ *rand.Rand) dependency {
		var tokens float64
		var last int64
		return func(now int64) (bool, int64) {
			tokens, last = min(max(2, capacity*burstSeconds), tokens+capacity*float64(now-last)/1e9), now
			if tokens < 1 {
				return false, quick
			}
			tokens--
			return true, quick
		}
	}
}

func eachSecond(capacity float64, _ *rand.Rand) dependency {
	used := map[int64]float64{}
	return func(now int64) (bool, int64) {
		used[now/second]++
		return used[now/second] <= capacity, quick
	}
}

// pool refuses a call when its 20 slots are taken.
func pool(capacity float64, _ *rand.Rand) dependency {
	var free [20]int64
	latency := int64(float64(len(free)) / capacity * 1e9)
	return func(now int64) (bool, int64) {
		i := slices.IndexFunc(free[:], func(at int64) bool { return at <= now })
		if i < 0 {
			return false, quick
		}
		free[i] = now + latency
		return true, latency
	}
}

// queue serves every call in turn, even those whose callers have timed out.
func queue(timeout time.Duration) fault {
	return func(capacity float64, _ *rand.Rand) dependency {
		var free int64
		return func(now int64) (bool, int64) {
			free = max(free, now) + int64(1e9/capacity)
			latency := free - now + quick
			return latency <= int64(timeout), min(latency, int64(timeout))
		}
	}
}

func random(failing float64, behind fault) fault {
	return func(capacity float64, rng *rand.Rand) dependency {
		next := behind(capacity, rng)
		return func(now int64) (bool, int64) {
			ok, latency := next(now)
			return ok && rng.Float64() >= failing, latency
		}
	}
}

// atFirst has one fault for three seconds, and then another.
func atFirst(first, then fault) fault {
	return func(capacity float64, rng *rand.Rand) dependency {
		early, late := first(capacity, rng), then(capacity, rng)
		return func(now int64) (bool, int64) {
			if now < faultStart+3*second {
				return early(now)
			}
			return late(now)
		}
	}
}

func healthy(float64, *rand.Rand) dependency { return func(int64) (bool, int64) { return true, quick } }

// uneven gives the calls exponential latencies.
func uneven(behind fault) fault {
	return func(capacity float64, rng *rand.Rand) dependency {
		next := behind(capacity, rng)
		return func(now int64) (bool, int64) {
			ok, _ := next(now)
			return ok, int64(rng.ExpFloat64() * float64(200*time.Millisecond))
		}
	}
}

type inFlight struct {
	end, latency int64
	ok           bool
	ticket       Ticket
	by           *Throttle
}

type byEnd []inFlight

func (h byEnd) Len() int           { return len(h) }
func (h byEnd) Less(i, j int) bool { return h[i].end < h[j].end }
func (h byEnd) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byEnd) Push(c any)        { *h = append(*h, c.(inFlight)) }
func (h *byEnd) Pop() any          { last := (*h)[len(*h)-1]; *h = (*h)[:len(*h)-1]; return last }

// tally counts the calls of the fault.
type tally struct {
	offered, sent, succeeded float64
	dropped                  map[rule.Priority]float64
	recovery                 time.Duration // from the fault's end to the last refusal
}

// simulate offers Poisson traffic, a tenth of it High and a tenth Low, to a dependency
// whose capacity is a third of it during the fault.
func simulate(f fault, rate float64, callers int, seed uint64) tally {
	rng := rand.New(rand.NewPCG(seed, 1))
	faulty, throttles, result := f(rate/3, rng), make([]Throttle, callers), tally{dropped: map[rule.Priority]float64{}}
	var calls byEnd
	var stripe stats.Stripe
	for now := second; now < faultEnd+10*second; now += int64(rng.ExpFloat64() / rate * 1e9) {
		for len(calls) > 0 && calls[0].end <= now {
			c := heap.Pop(&calls).(inFlight)
			c.by.Done(c.ticket, &stripe, map[bool]rule.Outcome{false: rule.Failure}[c.ok], c.end, c.latency)
		}
		priority := map[int]rule.Priority{0: rule.Low, 1: rule.High}[rng.IntN(10)]
		c, admitted, inFault := inFlight{by: &throttles[rng.IntN(callers)], ok: true, latency: quick}, true, now >= faultStart && now < faultEnd
		if !c.by.Calm(now) {
			c.ticket, admitted = c.by.Admit(now, priority)
		}
		switch {
		case !admitted && inFault:
			result.offered++
			result.dropped[priority]++
		case !admitted:
			result.recovery = time.Duration(now - faultEnd)
		case inFault:
			c.ok, c.latency = faulty(now)
			result.offered++
			result.sent++
			result.succeeded += map[bool]float64{true: 1}[c.ok]
		}
		if admitted {
			c.end = now + c.latency
			heap.Push(&calls, c)
		}
	}
	return result
}

func median[T cmp.Ordered](runs []tally, of func(tally) T) T {
	var values []T
	for _, run := range runs {
		values = append(values, of(run))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func TestItSendsWhatTheDependencyCanUse(t *testing.T) {
	const third = 1.0 / 3
	for name, c := range map[string]struct {
		fault       fault
		callers     int     // each makes 600 calls a second
		possible    float64 // the successes, as a share of the offered calls
		leastUseful float64 // of the possible
		maxSent     float64 // of the offered
	}{
		"a bucket":                    {bucket(0.05), 1, third, 0.98, 1.3 * third},
		"a deep bucket":               {bucket(1), 1, third, 0.98, 1.3 * third},
		"a bucket for a fleet":        {bucket(0.05), 4, third, 0.98, 1.3 * third},
		"a count each second":         {eachSecond, 1, third, 0.97, 1.3 * third},
		"a pool":                      {pool, 1, third, 0.88, 1.3 * third},
		"a queue":                     {queue(300 * time.Millisecond), 1, third, 0.8, third},
		"a long queue":                {queue(time.Second), 1, third, 0.78, third},
		"uneven latency":              {uneven(bucket(0.1)), 1, third, 0.98, 1.3 * third},
		"a bucket and 30% fail":       {random(0.3, bucket(0.05)), 1, 0.7 * third, 0.9, 1.3 * third},
		"18% fail":                    {random(0.18, healthy), 1, 0.82, 0.99, 1},
		"30% fail":                    {random(0.3, healthy), 1, 0.7, 0.98, 1},
		"60% fail":                    {random(0.6, healthy), 1, 0.4, 0.95, 1},
		"60% fail, and unevenly":      {uneven(random(0.6, healthy)), 1, 0.4, 0.92, 1},
		"down, and then 20% fail":     {atFirst(random(1, healthy), random(0.2, healthy)), 1, 0.8 * 0.9, 0.9, 1},
		"overload, and then 20% fail": {atFirst(bucket(0.05), random(0.2, healthy)), 1, 0.8*0.9 + 0.1*third, 0.75, 1},
		"down":                        {random(1, healthy), 1, 0, 0, 0.04},
	} {
		t.Run(name, func(t *testing.T) {
			var runs []tally
			for seed := range uint64(5) {
				runs = append(runs, simulate(c.fault, 600*float64(c.callers), c.callers, seed))
			}
			useful := func(r tally) float64 { return r.succeeded / r.offered / c.possible }
			if c.possible > 0 {
				assert.GreaterOrEqual(t, median(runs, useful), c.leastUseful)
				for seed, run := range runs {
					assert.GreaterOrEqual(t, useful(run), 0.75*c.leastUseful, "seed %d collapses", seed)
				}
			}
			assert.LessOrEqual(t, median(runs, func(r tally) float64 { return r.sent / r.offered }), c.maxSent)
			assert.Less(t, median(runs, func(r tally) time.Duration { return r.recovery }), 2*time.Second)
		})
	}
}

func TestLowPrioritiesAreDroppedFirst(t *testing.T) {
	got := simulate(bucket(0.05), 600, 1, 1)
	tenth := got.offered / 10
	assert.Less(t, got.dropped[rule.High]/tenth, 0.01)
	assert.Greater(t, got.dropped[rule.Low]/tenth, 0.9)
}

func TestSparseTrafficIsThrottledAndComesBack(t *testing.T) {
	got := simulate(random(1, healthy), 10, 1, 1)
	assert.Less(t, got.sent/got.offered, 0.5)
	assert.Less(t, got.recovery, 5*time.Second)
}
