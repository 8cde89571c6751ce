package shed

// A point of a history is the mean of pointSamples, and historyPoints are kept.
const (
	pointSamples  = 12
	historyPoints = 128
)

// point is the queue delay that calls met, which began at about one instant.
type point struct {
	start int64
	delay float64
}

// history is a dependency's recent queue delay. Make one with [newHistory].
type history struct {
	points ring[point]
	// starts and delays gather the next point. Starts are in seconds since origin.
	origin         int64
	starts, delays moments
}

func newHistory(first point) history {
	h := history{origin: first.start}
	h.points.add(first, historyPoints)
	return h
}

func (h *history) add(start int64, delay float64) {
	h.starts.add(seconds(start - h.origin))
	h.delays.add(delay)
	if h.delays.count >= pointSamples {
		h.points.add(point{h.origin + nanoseconds(h.starts.mean()), h.delays.mean()}, historyPoints)
		h.starts, h.delays = moments{}, moments{}
	}
}

// shift corrects every delay, after the baselines have moved.
func (h *history) shift(by float64) {
	for i := range h.points.values {
		h.points.values[i].delay += by
	}
	h.starts, h.delays = moments{}, moments{}
}

// at returns the delay of the calls that began nearest to an instant.
func (h *history) at(start int64) float64 {
	later := h.points.latest(0)
	for i := range h.points.values {
		p := h.points.latest(i)
		if p.start > start {
			later = p
			continue
		}
		if start-p.start > later.start-start {
			return later.delay
		}
		return p.delay
	}
	return later.delay
}

// correlation compares the latest points since an instant with another history. It is 0 while there are too few.
func (h *history) correlation(other *history, since int64) float64 {
	var both regression
	for i := range min(twinPoints, len(h.points.values)) {
		if p := h.points.latest(i); p.start > since {
			both.add(p.delay, other.at(p.start))
		}
	}
	if both.x.count < twinPoints/2 {
		return 0
	}
	return both.correlation()
}
