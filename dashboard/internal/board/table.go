package board

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir-go/weir"
)

// Resources is one page of the table of resources.
type Resources struct {
	Rows []Row `json:"rows"`
	// Total counts all resources, and Matched those that the search found.
	Total   int `json:"total"`
	Matched int `json:"matched"`
	// Offset is that of the first row.
	Offset int `json:"offset"`
	// Omitted is the most that one instance left out of its report.
	Omitted int `json:"omitted,omitempty"`
}

// Row is one resource.
type Row struct {
	Name     string `json:"name"`
	Now      Point  `json:"now"`
	InFlight int    `json:"in_flight"`
	// Passed and Refused count from the start of each live instance.
	Passed  uint64 `json:"passed"`
	Refused uint64 `json:"refused"`
	// Trend is the passed and refused rates at each point of the last minute.
	Trend [][2]float32 `json:"trend"`
	// Reason refused the most in that minute.
	Reason weir.Reason `json:"reason,omitempty"`
	minute float32     // calls
}

// measures are the orders of the table, each by what its column shows, from the
// largest down.
var measures = map[string]func(*Row) float32{
	"name":    func(*Row) float32 { return 0 },
	"calls":   func(r *Row) float32 { return r.minute },
	"passed":  func(r *Row) float32 { return r.Now.Passed },
	"refused": func(r *Row) float32 { return r.Now.Refused() },
	"failed":  func(r *Row) float32 { return share(r.Now.Failed, r.Now.Passed) },
	"p99":     func(r *Row) float32 { return r.Now.P99 },
	"active":  func(r *Row) float32 { return float32(r.InFlight) },
}

// Page returns at most limit items from an offset. If the list has shrunk below the
// offset it returns the last page, and its offset.
func Page[T any](list []T, offset, limit int) ([]T, int) {
	if offset >= len(list) && limit > 0 {
		offset = max(0, len(list)-1) / limit * limit
	}
	list = list[min(offset, len(list)):]
	return list[:min(limit, len(list))], offset
}

func (b *Board) rows() map[string]*Row {
	byName := map[string]*Row{}
	for name, h := range b.resources {
		byName[name] = &Row{Name: name, Now: h.now, minute: h.minute}
	}
	for m := range b.reporting {
		for i := range m.report.Resources {
			r := &m.report.Resources[i]
			row := byName[r.Name]
			if row == nil {
				row = &Row{Name: r.Name}
				byName[r.Name] = row
			}
			row.InFlight, row.Passed, row.Refused = row.InFlight+r.InFlight, row.Passed+r.Passed, row.Refused+r.Refused.Total()
		}
	}
	return byName
}

func (b *Board) table(q Query) Resources {
	page, byName := Resources{Rows: []Row{}}, b.rows()
	for m := range b.reporting {
		page.Omitted = max(page.Omitted, m.report.Omitted)
	}
	var rows []*Row
	search := strings.ToLower(strings.TrimSpace(q.Search))
	for name, row := range byName {
		if search == "" || strings.Contains(strings.ToLower(name), search) {
			rows = append(rows, row)
		}
	}
	measure := measures[q.Sort]
	if measure == nil {
		measure = measures["calls"]
	}
	slices.SortFunc(rows, func(a, b *Row) int {
		return cmp.Or(cmp.Compare(measure(b), measure(a)), strings.Compare(a.Name, b.Name))
	})

	page.Total, page.Matched = len(byName), len(rows)
	rows, page.Offset = Page(rows, q.Offset, q.Limit)
	for _, row := range rows {
		row.Trend = [][2]float32{}
		if h := b.resources[row.Name]; h != nil {
			var minute traffic
			for _, p := range h.short.along(b.total.short) {
				minute.add(traffic{Rates: p.Rates}, 1)
				row.Trend = append(row.Trend, [2]float32{p.Passed, p.Refused()})
			}
			row.Reason = minute.mainReason()
		}
		page.Rows = append(page.Rows, *row)
	}
	return page
}
