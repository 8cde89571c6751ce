package retrier

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// hedgeQuantile leaves 4% of calls to be hedged. hedgeMargin keeps calls that all
	// take the same time from racing their own timer.
	hedgeQuantile = 0.96
	hedgeMargin   = 1.1
	// The quantile is taken over the last maxLatencies, after each latencyBatch.
	maxLatencies = 512
	latencyBatch = 32
)

// Hedge learns how long a first attempt may take before a second is sent. It takes
// 4 KB once in use. The zero value is ready, and it is safe for concurrent use.
type Hedge struct {
	delay atomic.Int64

	mu        sync.Mutex
	latencies []time.Duration // a ring
	seen      int
}

// Delay returns 0 until enough calls have been seen.
func (h *Hedge) Delay() time.Duration { return time.Duration(h.delay.Load()) }

// Observe records how long a call took to get its answer.
func (h *Hedge) Observe(latency time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.seen < maxLatencies {
		h.latencies = append(h.latencies, latency)
	} else {
		h.latencies[h.seen%maxLatencies] = latency
	}
	h.seen++
	if h.seen%latencyBatch == 0 {
		sorted := slices.Sorted(slices.Values(h.latencies))
		quantile := sorted[int(hedgeQuantile*float64(len(sorted)-1))]
		h.delay.Store(max(1, int64(hedgeMargin*float64(quantile))))
	}
}
