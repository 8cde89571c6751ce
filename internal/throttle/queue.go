package throttle

import "time"

const (
	// A queue stands if the least recent latency is queueFactor times the usual one,
	// and queueSlack more.
	queueFactor = 1.5
	queueSlack  = int64(15 * time.Millisecond)
	// minLatencies is how many the least is taken over.
	minLatencies = 8
	// It is drained at drainRate times the capacity. A delay that outlasts maxDrain is
	// no queue: the dependency has become slower.
	drainRate = 0.85
	maxDrain  = int64(5 * time.Second)
	// capacityWeight is that of one reading in the moving average of the capacity.
	capacityWeight = 0.25
)

// queueWatch finds a queue inside the dependency, and its capacity: while calls
// queue there, it answers as many as it can. The zero value has seen none.
type queueWatch struct {
	recent   sample  // too few calls to judge yet
	unqueued float64 // the least mean latency seen
	since    int64   // when the queue formed, or 0 while none stands
	capacity float64 // as a share of the offered calls; 0 until a queue has stood
}

func (q *queueWatch) seen() bool          { return q.capacity > 0 }
func (q *queueWatch) drainShare() float64 { return drainRate * q.capacity }

func (q *queueWatch) stands(last sample, now int64) bool {
	if last.succeeded < last.ended { // a queue that fails calls hides its capacity
		q.recent, q.since = sample{}, 0
		return false
	}
	q.recent.add(last)
	if q.recent.succeeded < minLatencies {
		return q.since != 0
	}
	recent := q.recent
	q.recent = sample{}
	if q.since != 0 && now-q.since > maxDrain {
		*q = queueWatch{}
	}
	if mean := float64(recent.latencies) / recent.succeeded; q.unqueued == 0 || mean < q.unqueued {
		q.unqueued = mean
	}
	if float64(recent.fastest) <= queueFactor*q.unqueued+float64(queueSlack) {
		q.since = 0
		return false
	}
	if q.since == 0 {
		q.since = now
	}
	served := recent.served()
	if q.seen() {
		served = q.capacity + capacityWeight*(served-q.capacity)
	}
	q.capacity = served
	return true
}
