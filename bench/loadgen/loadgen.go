// Package loadgen sends traffic to an HTTP server on loopback and reports how
// much of it was answered in time.
//
// [Sender.Offer] is an open loop: Poisson arrivals, whose latency counts from the
// moment a request was due, so a slow server cannot slow the generator down and
// hide its own queue. [Sender.Loop] is a closed one: workers that each wait for an
// answer before they ask again.
package loadgen

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Request is one thing to ask of a server.
type Request struct {
	Path string
	// Priority and Key are sent as X-Priority and X-Api-Key, if set.
	Priority, Key string
	// Work is what the request costs the server, where the average one costs 1.
	Work float64
	// Upload, if set, makes the request a POST whose body takes this long to send.
	Upload time.Duration
	// Timeout, if set, replaces the client's.
	Timeout time.Duration
}

// Mix draws the request that is due some time into a run. It must be safe for
// concurrent use with different generators.
type Mix func(rng *rand.Rand, due time.Duration) Request

// Get returns a mix of one request.
func Get(path string) Mix {
	return func(*rand.Rand, time.Duration) Request { return Request{Path: path, Work: 1} }
}

// Sender makes one request, and returns an HTTP status for its fate, or 0 when no
// answer came. It must be safe for concurrent use.
type Sender func(Request) int

// Phase is a span of steady open-loop traffic.
type Phase struct {
	Mix Mix
	// Rate is in requests a second. With 0 the phase is silent.
	Rate float64
	Span time.Duration
	// Burst is a number of extra requests, sent at once in each second.
	Burst int
	// Retries is how often a request that fails is sent again, after Backoff.
	// Each attempt is a sample of its own.
	Retries int
	Backoff time.Duration
}

// Offer sends the phases in turn, and returns when every request has ended.
func (send Sender) Offer(seed uint64, phases ...Phase) Samples {
	rng := rand.New(rand.NewPCG(seed, 0))
	r := newRecorder(send)
	var wg sync.WaitGroup
	arrive := func(p Phase, due time.Duration) {
		r.sleepUntil(due)
		request := p.Mix(rng, due)
		wg.Go(func() {
			status := r.record(request, due)
			for retry := 0; retry < p.Retries && status != http.StatusOK; retry++ {
				time.Sleep(p.Backoff)
				status = r.record(request, r.elapsed())
			}
		})
	}
	var end time.Duration
	for _, p := range phases {
		due, burst := end, end+time.Second/2
		end += p.Span
		for p.Rate > 0 && due < end {
			due += time.Duration(rng.ExpFloat64() / p.Rate * float64(time.Second))
			for ; burst < min(due, end); burst += time.Second {
				for range p.Burst {
					arrive(p, burst)
				}
			}
			if due < end {
				arrive(p, due)
			}
		}
	}
	wg.Wait()
	return r.sorted()
}

// Workers are closed-loop clients.
type Workers struct {
	Mix   Mix
	Count int
	// They join evenly from From until From+Ramp, and ask nothing after Until.
	From, Ramp, Until time.Duration
	// Backoff is the mean of a random pause after a request that failed.
	Backoff time.Duration
}

// Loop runs the workers, and returns when every request has ended.
func (send Sender) Loop(seed uint64, w Workers) Samples {
	r := newRecorder(send)
	var wg sync.WaitGroup
	for i := range w.Count {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(seed, uint64(i)))
			r.sleepUntil(w.From + w.Ramp*time.Duration(i)/time.Duration(w.Count))
			for due := r.elapsed(); due < w.Until; due = r.elapsed() {
				status := r.record(w.Mix(rng, due), due)
				if status != http.StatusOK {
					time.Sleep(time.Duration(2 * rng.Float64() * float64(w.Backoff)))
				}
			}
		})
	}
	wg.Wait()
	return r.sorted()
}

// Capacity returns the average requests a second that closed-loop clients get
// answered. It counts work, so the luck of the draw from the mix plays no part.
func (send Sender) Capacity(mix Mix, clients int, span time.Duration) float64 {
	const forever = time.Duration(1<<63 - 1)
	start := time.Now()
	samples := send.Loop(1, Workers{Mix: mix, Count: clients, Until: span})
	took := time.Since(start)
	return samples.Summarize(forever).GoodWork / took.Seconds()
}

// recorder keeps the samples of one run.
type recorder struct {
	send  Sender
	start time.Time

	mu      sync.Mutex
	samples Samples
}

func newRecorder(send Sender) *recorder { return &recorder{send: send, start: time.Now()} }

func (r *recorder) elapsed() time.Duration { return time.Since(r.start) }

func (r *recorder) sleepUntil(due time.Duration) { time.Sleep(due - r.elapsed()) }

// record sends a request and returns its status.
func (r *recorder) record(request Request, due time.Duration) int {
	lag := r.elapsed() - due
	status := r.send(request)
	sample := &Sample{Request: request, Due: due, Lag: lag, Latency: r.elapsed() - due, Status: status}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samples = append(r.samples, sample)
	return status
}

func (r *recorder) sorted() Samples {
	slices.SortFunc(r.samples, func(a, b *Sample) int { return cmp.Compare(a.Due, b.Due) })
	return r.samples
}
