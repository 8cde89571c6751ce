package words

import (
	"slices"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/mask"
	"github.com/weir-go/weir/rule"
)

// Conditions words a rule's When and Unless, as "when plan is free, unless ip is in
// 10.0.0.0/8". It only counts the values that can be secrets.
func Conditions(s *rule.Scope) string {
	var when, unless, both Clauses
	for _, c := range s.Conditions() {
		to := &when
		if c.Field == field.Unless {
			to = &unless
		}
		to.Add("%s is %s", Show(c.Param), alternatives(c.Param, c.List))
	}
	both.AddIf(when != nil, "when %s", when.Join(" and "))
	both.AddIf(unless != nil, "unless %s", unless.Join(" or "))
	return both.Join(", ")
}

func alternatives(param string, values []string) string {
	var c Clauses
	listed := slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" || v == "*" })
	switch {
	case slices.Contains(values, "*"):
		c.Add("present")
	case len(listed) == 0:
	case mask.Policy(nil).Secret(param):
		c.Add("on a list of %s", Count(len(listed), "value"))
	case param == "ip":
		c.Add("in %s", Some(listed))
	case len(listed) == 1:
		c.Add("%s", Show(listed[0]))
	default:
		c.Add("one of %s", Some(listed))
	}
	c.AddIf(slices.Contains(values, ""), "missing")
	return c.Join(" or ")
}
