package rule

import (
	"maps"
	"slices"
)

// Conditions lists values for some params. Each is an exact value, a pattern in which
// "*" matches any text, an address, a CIDR range, or "" for a param that is missing. A
// param matches if any of its values does.
type Conditions map[string][]string

// Conditional reports whether the rule has a When or an Unless.
func (s *Scope) Conditional() bool { return len(s.When)+len(s.Unless) > 0 }

// Conditions returns the params of When and then those of Unless, each in the order
// of their names.
func (s *Scope) Conditions() (all []Values) {
	add := func(field string, conditions Conditions) {
		for _, param := range slices.Sorted(maps.Keys(conditions)) {
			all = append(all, Values{Field: field, Param: param, List: conditions[param]})
		}
	}
	if s.Conditional() {
		add("when", s.When)
		add("unless", s.Unless)
	}
	return all
}
