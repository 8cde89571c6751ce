package board

import (
	"slices"
	"time"
)

const (
	// Tick is how often a Board expects an update.
	Tick = time.Second
	// Short is kept at one point a tick.
	Short = time.Minute
	// Long is kept at one point for every five.
	Long = 10 * time.Minute

	ticksPerStep = 5
)

// history is the traffic of one resource, or of all. It takes about 12 KB.
type history struct {
	recent [ticksPerStep]traffic
	// now is the mean of recent, which is steady enough to read as a number.
	now         Point
	short, long series
	// minute is the calls in short.
	minute float32
}

// record returns false once nothing is left of the history. Unless it is dense,
// it keeps no point for an idle step.
func (h *history) record(tick int, at time.Time, t traffic, cpu float32, dense bool) bool {
	h.recent[tick%ticksPerStep] = t
	var mean traffic
	for _, t := range h.recent {
		mean.add(t, 1/float32(min(tick+1, ticksPerStep)))
	}
	last := t.point(at)
	h.now = mean.point(at)
	h.now.CPU, last.CPU = cpu, cpu

	h.short.expire(at.Add(-Short))
	h.long.expire(at.Add(-Long))
	if dense || !t.idle() {
		h.short = append(h.short, last)
	}
	if (dense || !mean.idle()) && tick%ticksPerStep == ticksPerStep-1 {
		h.long = append(h.long, h.now)
	}
	h.minute = 0
	for i := range h.short {
		h.minute += h.short[i].Passed + h.short[i].Refused()
	}
	return len(h.short)+len(h.long) > 0
}

func (h *history) over(span time.Duration) series {
	if span > Short {
		return h.long
	}
	return h.short
}

// series is points in order of time.
type series []Point

func (s *series) expire(before time.Time) {
	n := 0
	for n < len(*s) && (*s)[n].Time < before.UnixMilli() {
		n++
	}
	*s = slices.Delete(*s, 0, n)
}

// along returns a point for each of the dense series', with its time and CPU.
func (s series) along(dense series) []Point {
	points := make([]Point, len(dense))
	for i, step := range dense {
		if len(s) > 0 && s[0].Time == step.Time {
			points[i], s = s[0], s[1:]
		}
		points[i].Time, points[i].CPU = step.Time, step.CPU
	}
	return points
}
