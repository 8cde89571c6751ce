package board

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir-go/weir"
)

// Warning is a set-up that cannot work, and the number of instances that say so.
type Warning struct {
	weir.Warning
	Instances int `json:"instances"`
}

func (b *Board) warnings() []Warning {
	type subject struct{ code, rule string }
	all := map[subject]Warning{}
	for m := range b.reporting {
		for _, w := range m.report.Warnings {
			about := subject{w.Code, w.Rule}
			all[about] = Warning{w, all[about].Instances + 1}
		}
	}
	return top(slices.Collect(maps.Values(all)), func(a, b Warning) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Rule, b.Rule))
	})
}
