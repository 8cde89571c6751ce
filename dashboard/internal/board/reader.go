package board

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/report"
)

// Reading is one live instance at one tick.
type Reading struct {
	ID     string
	Weight int
	// Report may repeat the last one. It is unset if there is a Problem.
	Report  report.Report
	Problem string
	// Waiting says that the instance has a newer report, which is not read yet.
	Waiting bool
}

// Reader parses the reports of a fleet. The zero value is ready. It is not safe
// for concurrent use.
type Reader struct {
	last  map[string]parsed
	turns int
}

type parsed struct {
	Reading
	raw  []byte
	turn int
}

// Read parses new reports until the budget is spent, the longest unread first. A
// large fleet's rates are then means over a few ticks, and no less true.
func (r *Reader) Read(instances []cluster.Instance, budget time.Duration) []Reading {
	instances = slices.SortedStableFunc(slices.Values(instances), func(a, b cluster.Instance) int {
		return cmp.Compare(r.last[a.ID].turn, r.last[b.ID].turn)
	})
	readings, next := make([]Reading, len(instances)), make(map[string]parsed, len(instances))
	began, first := time.Now(), r.turns
	for i, in := range instances {
		p := r.last[in.ID]
		switch {
		case p.turn > 0 && bytes.Equal(p.raw, in.Report):
		case r.turns == first || time.Since(began) < budget:
			r.turns++
			p = parsed{raw: in.Report, turn: r.turns}
			var err error
			if p.Report, err = report.Parse(in.Report); err != nil {
				p.Problem = err.Error()
			}
		case p.turn == 0:
			p.Problem = "its first report is not read yet"
		default:
			p.Waiting = p.Problem == ""
		}
		p.ID, p.Weight = in.ID, in.Weight
		readings[i], next[in.ID] = p.Reading, p
	}
	r.last = next
	return readings
}
