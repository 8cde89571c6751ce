package board

import (
	"slices"
)

// Actions counts operators' actions, as the instances report them.
type Actions struct {
	InForce int `json:"in_force"`
	// Failing counts the instances that do not apply them all.
	Failing int `json:"failing"`
}

func (b *Board) actions() (all Actions) {
	without := 0
	for m := range b.reporting {
		status := m.report.Actions
		if status == nil {
			without++
			continue
		}
		all.InForce = max(all.InForce, status.InForce)
		if status.Error != "" || len(status.Problems) > 0 {
			all.Failing++
		}
	}
	all.Failing += without
	return all
}

// WithoutActions lists the live instances that take no actions.
func (b *Board) WithoutActions() (ids []string) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for m := range b.reporting {
		if m.report.Actions == nil {
			ids = append(ids, m.id)
		}
	}
	return ids
}

// KeyParams lists the params of each kind of key that a rule has.
func (b *Board) KeyParams() [][]string {
	all := [][]string{}
	for _, r := range b.Rules() {
		if r.Param != "" {
			all = append(all, paramsOf(r.Param))
		}
	}
	slices.SortFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal)
}
