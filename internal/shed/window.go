package shed

// window sums a span of finished calls on one resource. Times are in seconds.
// The zero value is empty.
type window struct {
	samples, failed     float64
	sum, squares, ahead float64
	longest             float64

	elapsed float64
	// finished counts the calls that were not sampled too.
	finished float64
	// current is the number in flight at the window's end.
	current float64
	// target is the queue delay to allow.
	target float64
	// pressed is whether the limit has refused a call of late.
	pressed bool
}

func (w *window) add(latency, inFlight float64, failed bool) {
	w.samples++
	w.sum += latency
	w.squares += latency * latency
	w.ahead += inFlight
	w.longest = max(w.longest, latency)
	if failed {
		w.failed++
	}
}

func (w *window) latency() float64    { return w.sum / w.samples }
func (w *window) variance() float64   { return max(0, w.squares-w.sum*w.latency()) / w.samples }
func (w *window) throughput() float64 { return w.finished / w.elapsed }

// skew is how much longer than the mean, up to four times, the calls are that
// fill the slots. It is 1 when all calls take as long.
func (w *window) skew() float64 {
	if w.sum == 0 {
		return 1
	}
	return min(4, w.squares*w.samples/(w.sum*w.sum))
}

// inFlight is the mean number that these calls found in flight as they began.
func (w *window) inFlight() float64 { return w.ahead / w.samples }
