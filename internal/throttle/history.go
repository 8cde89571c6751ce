package throttle

import (
	"math"
	"slices"
	"time"
)

// A window reaches back at least minWindow, which covers a dependency that counts
// calls by the second. It reaches further until it has minCalls, but never past
// maxWindow.
const (
	minWindow = int64(time.Second)
	maxWindow = int64(10 * time.Second)
	minCalls  = 100

	// A ratio is judged on at least minFailures or minSuccesses, and is sure to
	// significance standard deviations.
	minFailures  = 10
	minSuccesses = 10
	significance = 1.5
)

// sample is the calls of one tick, or of several.
type sample struct {
	end              int64
	ended, succeeded float64
	offered          float64
	byPriority       [priorities]float64 // the offered calls, while throttling
	slowest          int64               // the greatest latency that was timed
	latencies        int64               // the sum of those of the successes
	fastest          int64               // the least latency of a success, or 0
}

func (s *sample) record(succeeded bool, latency int64) {
	one := sample{ended: 1, slowest: latency}
	if succeeded {
		one.succeeded, one.fastest, one.latencies = 1, latency, latency
	}
	s.add(one)
}

func (s *sample) add(other sample) {
	s.slowest = max(s.slowest, other.slowest)
	s.latencies += other.latencies
	s.ended += other.ended
	s.succeeded += other.succeeded
	s.offered += other.offered
	for i, n := range other.byPriority {
		s.byPriority[i] += n
	}
	if s.fastest == 0 || other.fastest != 0 && other.fastest < s.fastest {
		s.fastest = other.fastest
	}
}

// ratio is the share of the calls sent that succeeded.
func (s sample) ratio() float64 { return s.succeeded / s.ended }

// served is the share of the calls offered that succeeded.
func (s sample) served() float64 { return s.succeeded / max(1, s.offered) }

func (s sample) margin() float64 {
	return significance * math.Sqrt(s.ratio()*(1-s.ratio())/s.ended)
}

// surelyBelow reports whether chance cannot explain a success ratio so far under the given one.
func (s sample) surelyBelow(ratio float64) bool {
	return s.ended-s.succeeded >= minFailures && s.ratio()+s.margin() < ratio
}

// leastRatio is the lowest true success ratio that the sample fits.
func (s sample) leastRatio() float64 { return s.ratio() - s.margin() }

// offeredFrom counts the offered calls of this priority and above.
func (s sample) offeredFrom(class int) (n float64) {
	for _, offered := range s.byPriority[class:] {
		n += offered
	}
	return n
}

// history is the recent ticks, oldest first.
type history []sample

// add drops the ticks that no window needs.
func (h *history) add(s sample, now int64) (window sample) {
	*h = append(*h, s)
	for i, s := range slices.Backward(*h) {
		if age := now - s.end; age >= maxWindow || age >= minWindow && window.ended >= minCalls {
			*h = slices.Delete(*h, 0, i+1)
			break
		}
		window.add(s)
	}
	return window
}

// timeBelow returns how long the success ratio has been below the given one.
func (h history) timeBelow(ratio float64) (span int64) {
	for _, s := range slices.Backward(h) {
		if s.ratio() < ratio {
			span += tick
		}
	}
	return span
}

// span returns how far back the ticks reach.
func (h history) span(now int64) int64 { return max(minWindow, now-h[0].end+tick) }
