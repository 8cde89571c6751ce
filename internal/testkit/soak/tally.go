package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"text/tabwriter"
	"time"
)

const (
	// span is the seconds over which a limit is checked.
	span = 3
	// A call is counted when its caller next runs, which can be in a later second.
	inTransit = workers * callers
	// stall is far above the store's timeout, so that a busy machine passes, and
	// far below a Redis client's.
	stall = 1500 * time.Millisecond
)

// tally is the workers' reports, by Unix second.
type tally struct {
	mu       sync.Mutex
	admitted map[string]map[int64]int
	held     [][2]int64
	troubled map[int64]bool // by a fault, or a worker that was without Redis
	outage   map[int64]bool // Redis was down from start to end
	slowest  time.Duration

	heaps, goroutines [survivors][]int
}

func newTally() *tally {
	return &tally{admitted: map[string]map[int64]int{}, troubled: map[int64]bool{}, outage: map[int64]bool{}}
}

func (t *tally) add(worker int, r report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, seconds := range r.Admitted {
		if t.admitted[name] == nil {
			t.admitted[name] = map[int64]int{}
		}
		for second, n := range seconds {
			t.admitted[name][second] += n
		}
	}
	for s := r.From / 1e9; r.Troubled && s <= r.To/1e9; s++ {
		t.troubled[s] = true
	}
	t.held, t.slowest = append(t.held, r.Held...), max(t.slowest, r.Slowest)
	if worker < survivors && r.Heap > 0 {
		t.heaps[worker], t.goroutines[worker] = append(t.heaps[worker], r.Heap), append(t.goroutines[worker], r.Goroutines)
	}
}

func (t *tally) fault(from, to time.Time, outage bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := from.Unix(); s <= to.Unix()+1; s++ {
		t.troubled[s], t.outage[s] = true, outage && s > from.Unix() && s < to.Unix()
	}
}

// verdict gathers what went wrong.
type verdict []error

func (v *verdict) require(ok bool, format string, args ...any) {
	if !ok {
		*v = append(*v, fmt.Errorf(format, args...))
	}
}

// check prints what happened between two seconds, and returns what should not have.
func (t *tally) check(out io.Writer, first, last int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var v verdict
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "admitted/limit\tcalm\tRedis down\tmost in 3 calm s\tmost in any 3 s")
	for _, r := range rates() {
		t.checkRate(table, &v, r, first, last)
	}
	t.checkSlots(table, &v)
	fmt.Fprintf(table, "\nslowest call\t%s\n", t.slowest.Round(time.Millisecond))
	v.require(t.slowest < stall, "a call took %s", t.slowest)
	for i := range survivors {
		early, late := quarters(t.heaps[i])
		fewer, more := quarters(t.goroutines[i])
		fmt.Fprintf(table, "worker %d\theap %d KB, then %d KB; %d goroutines, then %d\n", i, early>>10, late>>10, fewer, more)
		v.require(late <= early+early/10+1<<20, "worker %d: the heap grew from %d to %d bytes", i, early, late)
		v.require(more <= fewer+10, "worker %d: goroutines grew from %d to %d", i, fewer, more)
	}
	return errors.Join(v...)
}

// quarters returns the medians of the second and the last quarter.
func quarters(samples []int) (early, late int) {
	n := len(samples) / 4
	if n == 0 {
		return 0, 0
	}
	return slices.Sorted(slices.Values(samples[n : 2*n]))[n/2], slices.Sorted(slices.Values(samples[len(samples)-n:]))[n/2]
}

type ratio struct{ admitted, limit float64 }

func (r *ratio) add(admitted, limit int) { r.admitted += float64(admitted); r.limit += float64(limit) }
func (r *ratio) value() float64          { return r.admitted / r.limit }

func (t *tally) checkRate(out io.Writer, v *verdict, r rate, first, last int64) {
	var calm, down ratio
	var mostCalm, most float64
	for start := first; start <= last; start++ {
		if n := t.admitted[r.name][start]; t.outage[start] {
			down.add(n, r.limitAt(start))
		} else if !t.troubled[start] {
			calm.add(n, r.limitAt(start))
		}
		// Instances that run different limits stay within the larger.
		admitted, troubled, limit := 0, false, float64(max(r.limitAt(start-2), r.limitAt(start+span)))
		for s := start; s < start+span; s++ {
			admitted, troubled = admitted+t.admitted[r.name][s], troubled || t.troubled[s]
		}
		bound, share := limit*(span+r.ahead)+inTransit, float64(admitted)/limit/span
		if most = max(most, share); troubled {
			bound *= 2 // Redis and the shares can each admit the limit
		} else {
			mostCalm = max(mostCalm, share)
		}
		v.require(float64(admitted) <= bound, "%s: %d admitted in %d s from %s, want at most %.0f",
			r.name, admitted, span, time.Unix(start, 0).Format(time.TimeOnly), bound)
	}
	fmt.Fprintf(out, "%s\t%.3f\t%.3f\t%.2f\t%.2f\n", r.name, calm.value(), down.value(), mostCalm, most)
	v.require(calm.value() >= 0.85 && calm.value() <= 1.02, "%s: %.3f of the limit while calm, want 0.85 to 1.02", r.name, calm.value())
	v.require(down.value() >= 0.85 && down.value() <= 1.1, "%s: %.3f of the limit without Redis, want 0.85 to 1.1", r.name, down.value())
}

func (t *tally) checkSlots(out io.Writer, v *verdict) {
	type edge struct{ at, change int64 }
	var edges []edge
	for _, call := range t.held {
		edges = append(edges, edge{call[0], 1}, edge{call[1], -1})
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.change, b.change)) })
	var inFlight, mostCalm, most int64
	for _, e := range edges {
		inFlight += e.change
		if most = max(most, inFlight); !t.troubled[e.at/1e9] {
			mostCalm = max(mostCalm, inFlight)
		}
	}
	fmt.Fprintf(out, "\nslots\tat most %d of %d in flight while calm, and %d at any time\n", mostCalm, slots, most)
	v.require(mostCalm == slots && most <= 2*slots, "slots: %d in flight while calm and %d at any time, want %d and at most twice that", mostCalm, most, slots)
}
