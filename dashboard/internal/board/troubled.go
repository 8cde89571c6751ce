package board

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/words"
)

// A resource needs attention when these shares of its calls are refused or fail, and
// that is enough calls a second not to be chance.
const (
	alarmingRefusals = 0.2
	alarmingFailures = 0.05
	alarmingRate     = 1
)

// Troubled is the resources that need attention, worst first.
type Troubled struct {
	Refused []Trouble `json:"refused"`
	Failed  []Trouble `json:"failed"`
}

// Trouble is a share of a resource's calls. Resource is empty for all calls together.
type Trouble struct {
	Resource string  `json:"resource,omitempty"`
	Share    float32 `json:"share"`
	rate     float32
}

func (b *Board) troubled(q Query) Troubled {
	return Troubled{
		Refused: b.exceeding(q, alarmingRefusals, func(r Rates) (float32, float32) { return r.Refused(), r.Refused() + r.Passed }),
		Failed:  b.exceeding(q, alarmingFailures, func(r Rates) (float32, float32) { return r.Failed, r.Passed }),
	}
}

func (b *Board) exceeding(q Query, alarming float32, measure func(Rates) (part, whole float32)) []Trouble {
	var list []Trouble
	consider := func(resource string, h *history) {
		if part, whole := measure(h.now.Rates); q.covers(resource) && part >= alarmingRate && part > alarming*whole {
			list = append(list, Trouble{resource, share(part, whole), part})
		}
	}
	for name, h := range b.resources {
		consider(name, h)
	}
	if len(list) == 0 {
		consider("", &b.total)
	}
	return top(list, func(a, b Trouble) int {
		return cmp.Or(cmp.Compare(b.rate, a.rate), strings.Compare(a.Resource, b.Resource))
	})
}

// share is at most 1, although calls can end in a later second than they began.
func share(part, whole float32) float32 {
	if part == 0 {
		return 0
	}
	return part / max(part, whole)
}

// unknown says so if no instance has heard of the query's resource.
func (b *Board) unknown(q Query) string {
	if q.Resource == "" {
		return ""
	}
	rows := b.rows()
	if rows[q.Resource] != nil {
		return ""
	}
	return "no resource is named " + words.Show(q.Resource) + words.Suggest(q.Resource, slices.Collect(maps.Keys(rows)))
}
