package board

import (
	"cmp"
	"slices"

	"github.com/weir-go/weir/adaptive"
)

// Bottleneck is something that is full in one instance, and sheds calls. Its tenants
// are as their guard masked them.
type Bottleneck struct {
	adaptive.Bottleneck
	Rule     string `json:"rule"`
	Instance string `json:"instance"`
	Shadow   bool   `json:"shadow,omitempty"`
}

func (b *Board) bottlenecks(q Query) []Bottleneck {
	var all []Bottleneck
	for m := range b.reporting {
		for _, r := range m.report.Rules {
			if r.Adaptive == nil {
				continue
			}
			for _, full := range r.Adaptive.Bottlenecks {
				if full.Shedding && (len(full.Resources) == 0 || slices.ContainsFunc(full.Resources, q.covers)) {
					all = append(all, Bottleneck{full, r.Name, m.id, r.Shadow})
				}
			}
		}
	}
	return top(all, func(a, b Bottleneck) int {
		return cmp.Or(cmp.Compare(a.Instance, b.Instance), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.ID, b.ID))
	})
}
