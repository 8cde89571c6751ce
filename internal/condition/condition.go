// Package condition judges the When and Unless of a rule against a param's values.
package condition

import (
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/iprange"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/rule"
)

// Condition is one param of a When or an Unless. It is immutable.
type Condition struct {
	Param    string
	Unless   bool
	IsParent bool

	missing  bool // "" is among the values
	values   iprange.Set
	patterns *pattern.Globs // nil if there are none
}

// Compile returns the conditions of a valid scope. The rule applies if all of them hold.
func Compile(s *rule.Scope) (conditions []Condition) {
	for _, listed := range s.Conditions() {
		c := Condition{Param: listed.Param, Unless: listed.Field == field.Unless, IsParent: listed.Param == field.ParentParam}
		var values, patterns []string
		for _, value := range spellings(listed.Param, listed.List) {
			switch {
			case value == "":
				c.missing = true
			case pattern.IsWild(value):
				patterns = append(patterns, value)
			default:
				values = append(values, value)
			}
		}
		c.values = iprange.NewSet(values)
		if patterns != nil {
			c.patterns = pattern.NewGlobs(patterns)
		}
		conditions = append(conditions, c)
	}
	return conditions
}

// spellings returns a sorted copy of the values, with each also as adapters give it.
func spellings(param string, values []string) []string {
	all := slices.Clone(values)
	for _, value := range values {
		switch {
		case param == field.MethodParam && strings.EqualFold(value, "GET"):
			all = append(all, "GET", "HEAD") // servers give both to one handler
		case param == field.MethodParam:
			all = append(all, strings.ToUpper(value))
		case field.IsHost(param):
			all = append(all, strings.ToLower(value))
		default:
			all = append(all, field.Canonical(param, value))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Holds reports whether the condition lets the rule apply to a call with this value.
// A missing value is "".
func (c *Condition) Holds(value string) bool {
	if value == "" {
		return c.missing != c.Unless
	}
	// A route such as "GET /x" also answers to "/x", as it does in a rule's resource.
	matches := c.lists(value) || c.IsParent && c.lists(pattern.WithoutMethod(value))
	return matches != c.Unless
}

func (c *Condition) lists(value string) bool {
	return c.values.Has(value) || c.patterns != nil && c.patterns.Match(value)
}
