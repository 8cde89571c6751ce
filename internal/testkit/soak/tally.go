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
	// slowestCall is far above the store's timeout, so that a busy machine passes, and
	// far below a Redis client's.
	slowestCall = 1500 * time.Millisecond
)

// tally is the workers' reports, by Unix second.
type tally struct {
	mu       sync.Mutex
	admitted map[string]map[int64]int
	held     [][2]int64
	refused  map[int64]int  // on "within quota"
	cutOff   map[int64]bool // a worker was without Redis
	faults   map[int64]severity
	episodes []episode
	slowest  time.Duration

	heaps, goroutines [survivors][]int
}

func newTally() *tally {
	return &tally{admitted: map[string]map[int64]int{}, refused: map[int64]int{}, cutOff: map[int64]bool{}, faults: map[int64]severity{}}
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
		t.cutOff[s] = true
	}
	for _, second := range r.WronglyRefused {
		t.refused[second]++
	}
	t.held, t.slowest = append(t.held, r.Held...), max(t.slowest, r.Slowest)
	if worker < survivors && r.Heap > 0 {
		t.heaps[worker], t.goroutines[worker] = append(t.heaps[worker], r.Heap), append(t.goroutines[worker], r.Goroutines)
	}
}

// episode is a fault, and the Unix seconds in which it began and ended.
type episode struct {
	fault
	from, to int64
}

func (t *tally) fault(f fault, from, to time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := episode{f, from.Unix(), to.Unix()}
	t.episodes = append(t.episodes, e)
	for s := e.from; s <= e.to+1; s++ {
		t.faults[s] = min(f.severity, disruptive)
		if s > e.from && s < e.to {
			t.faults[s] = f.severity
		}
	}
}

// troubled says that shares may have admitted calls in a second, beside Redis.
func (t *tally) troubled(second int64) bool { return t.faults[second] > harmless || t.cutOff[second] }

func (t *tally) calm(second int64) bool { return t.faults[second] == 0 && !t.cutOff[second] }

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
	t.checkEpisodes(table, &v)
	t.checkSlots(table, &v)
	fmt.Fprintf(table, "\nslowest call\t%s\n", t.slowest.Round(time.Millisecond))
	v.require(t.slowest < slowestCall, "a call took %s", t.slowest)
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
		if n := t.admitted[r.name][start]; t.faults[start] == outage {
			down.add(n, r.limitAt(start))
		} else if t.calm(start) {
			calm.add(n, r.limitAt(start))
		}
		// Instances that run different limits stay within the larger.
		admitted, troubled, limit := 0, false, float64(max(r.limitAt(start-2), r.limitAt(start+span)))
		for s := start; s < start+span; s++ {
			admitted, troubled = admitted+t.admitted[r.name][s], troubled || t.troubled(s)
		}
		bound, share := limit*(span+r.ahead)+inTransit, float64(admitted)/limit/span
		most = max(most, share)
		if troubled {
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

// checkEpisodes wants the fleet back on Redis before the next fault, and no wrong
// answer during a harmless one.
func (t *tally) checkEpisodes(out io.Writer, v *verdict) {
	fmt.Fprintln(out, "\nfault\tseconds on shares\tback after\trefused within quota\tadmitted while locked")
	for _, e := range t.episodes {
		var refused, admitted, onShares int
		for s := e.from; s <= e.to; s++ {
			refused, admitted = refused+t.refused[s], admitted+t.admitted["locked"][s]
			if t.cutOff[s] {
				onShares++
			}
		}
		back := e.to + 1
		for t.cutOff[back] {
			back++
		}
		after, at := time.Duration(back-e.to)*time.Second, time.Unix(e.from, 0).Format(time.TimeOnly)
		fmt.Fprintf(out, "%s\t%d\t%s\t%d\t%d\n", e.name, onShares, after, refused, admitted)
		v.require(after < calm, "%s, at %s: a worker was still without Redis %s later", e.name, at, after)
		v.require(admitted <= 2*tries, "%s, at %s: a locked account got %d tries, want at most %d", e.name, at, admitted, 2*tries)
		v.require(e.severity != harmless || refused+admitted == 0,
			"%s, at %s: %d calls were refused within their quota and %d admitted on a spent one, want none", e.name, at, refused, admitted)
	}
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
		most = max(most, inFlight)
		if !t.troubled(e.at / 1e9) {
			mostCalm = max(mostCalm, inFlight)
		}
	}
	fmt.Fprintf(out, "\nslots\tat most %d of %d in flight while calm, and %d at any time\n", mostCalm, slots, most)
	v.require(mostCalm == slots && most <= 2*slots, "slots: %d in flight while calm and %d at any time, want %d and at most twice that", mostCalm, most, slots)
}
