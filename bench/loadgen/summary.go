package loadgen

import (
	"maps"
	"math"
	"net/http"
	"slices"
	"time"
)

// Sample is one request and its fate.
type Sample struct {
	Request
	// Due counts from the start of the run, and Latency from Due.
	Due, Latency time.Duration
	// Lag is the part of Latency that passed before the generator sent it.
	Lag time.Duration
	// Status is 0 when no answer came.
	Status int
}

// Good reports whether the request was answered with 200 by a deadline.
func (s *Sample) Good(deadline time.Duration) bool {
	return s.Status == http.StatusOK && s.Latency <= deadline
}

// Samples are requests in the order in which they were due.
type Samples []*Sample

// Between returns those due from one time until another.
func (all Samples) Between(from, until time.Duration) Samples {
	return slices.DeleteFunc(slices.Clone(all), func(s *Sample) bool { return s.Due < from || s.Due >= until })
}

// Summary counts what became of some requests.
type Summary struct {
	// Good is answered with 200 by the deadline, and Shed with 429 or 503.
	Sent, Good, Shed int
	// GoodWork is the work of the good requests.
	GoodWork float64
	// P99 is the latency of requests that were not shed, lost ones included.
	P99 time.Duration
	// LastShed is when the last shed request was due.
	LastShed time.Duration
}

// Summarize counts the samples against a deadline.
func (all Samples) Summarize(deadline time.Duration) Summary {
	sum := Summary{Sent: len(all)}
	var latencies []time.Duration
	for _, s := range all {
		if s.Status == http.StatusTooManyRequests || s.Status == http.StatusServiceUnavailable {
			sum.Shed++
			sum.LastShed = s.Due
			continue
		}
		latencies = append(latencies, s.Latency)
		if s.Good(deadline) {
			sum.Good++
			sum.GoodWork += s.Work
		}
	}
	if len(latencies) > 0 {
		slices.Sort(latencies)
		sum.P99 = latencies[(len(latencies)-1)*99/100]
	}
	return sum
}

// Lagged returns the share of requests that were sent later than a bound.
func (all Samples) Lagged(bound time.Duration) float64 {
	late := 0
	for _, s := range all {
		if s.Lag > bound {
			late++
		}
	}
	return float64(late) / float64(max(1, len(all)))
}

// Fairness returns Jain's index of what each key got in time over its max-min
// fair share of a capacity, in requests. It is 1 when all got the same part of
// their share, and 0 when nothing was answered.
func (all Samples) Fairness(capacity float64, deadline time.Duration) float64 {
	asked, got := map[string]float64{}, map[string]float64{}
	for _, s := range all {
		asked[s.Key]++
		if s.Good(deadline) {
			got[s.Key]++
		}
	}
	if len(got) == 0 {
		return 0
	}
	level := waterLevel(slices.Sorted(maps.Values(asked)), capacity)
	var sum, squares float64
	for key, demand := range asked {
		part := got[key] / min(demand, level)
		sum += part
		squares += part * part
	}
	return sum * sum / (float64(len(asked)) * squares)
}

// waterLevel returns the most that any of the rising demands gets under max-min
// fairness.
func waterLevel(demands []float64, capacity float64) float64 {
	for i, demand := range demands {
		level := capacity / float64(len(demands)-i)
		if demand > level {
			return level
		}
		capacity -= demand
	}
	return math.Inf(1)
}
