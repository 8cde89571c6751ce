package observe

import (
	"time"

	"github.com/weir-go/weir/internal/stats"
)

// Latency is a histogram of the time from admission to exit, since the start.
// Waiting for a rule is not part of it. While calls shorter than 20 µs come back
// to back, one in 32 is timed and stands for the rest, so Count approximates the
// calls that ended. It is plain data, and the zero value is empty.
type Latency struct {
	Count uint64 `json:"count"`
	// Seconds is the sum of the latencies.
	Seconds float64 `json:"seconds"`
	// Buckets ascend, and leave out the empty ones. Their bounds are the same
	// in every histogram, eight to each doubling, from 256 ns to 73 minutes.
	Buckets []LatencyBucket `json:"buckets,omitempty"`
}

// LatencyBucket counts the calls of one bucket alone. It is plain data.
type LatencyBucket struct {
	Below time.Duration `json:"below"`
	Count uint64        `json:"count"`
}

// Quantile returns the latency that the share q of calls stayed within, to
// within about 6%, or 0 when there were none.
func (l Latency) Quantile(q float64) time.Duration {
	var seen uint64
	for i, b := range l.Buckets {
		if seen += b.Count; float64(seen) >= q*float64(l.Count) || i == len(l.Buckets)-1 {
			return (stats.Floor(b.Below) + b.Below) / 2
		}
	}
	return 0
}
