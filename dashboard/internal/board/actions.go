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
	for m := range b.reporting {
		status := m.report.Actions
		if status == nil {
			all.Failing++
			continue
		}
		all.InForce = max(all.InForce, status.InForce)
		if status.Error != "" || len(status.Problems) > 0 {
			all.Failing++
		}
	}
	return all
}

// WithoutActions lists the live instances that take no actions from the fleet.
func (b *Board) WithoutActions() (ids []string) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for m := range b.reporting {
		if m.report.Actions == nil || m.report.Actions.Private {
			ids = append(ids, m.id)
		}
	}
	return ids
}

// KeyParams lists the params of each kind of key that a rule has.
func (b *Board) KeyParams() [][]string {
	all := [][]string{}
	for _, r := range b.Rules() {
		if r.Params != nil {
			all = append(all, r.Params)
		} else if r.Param != "" {
			all = append(all, []string{r.Param})
		}
	}
	slices.SortFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal)
}
