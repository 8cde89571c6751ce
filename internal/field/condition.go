package field

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/iprange"
	"github.com/weir-go/weir/internal/mask"
	"github.com/weir-go/weir/rule"
)

// Unless is the Field of an Unless among [rule.Scope.Conditions].
const Unless = "unless"

// These bound the params of a When or an Unless, and the values and patterns of each.
const (
	maxConditions        = 16
	maxConditionValues   = 1_000_000
	maxConditionPatterns = 1000
)

// conditions quotes a value only if it is meant for an address, as others can be secrets.
func (f *Faults) conditions(s *rule.Scope) {
	for field, n := range map[string]int{"when": len(s.When), Unless: len(s.Unless)} {
		if n > maxConditions {
			f.Add(field, fmt.Sprintf("has %d params, want at most %d", n, maxConditions))
			return
		}
	}
	for _, c := range s.Conditions() {
		f.Param(c.Field, c.Param)
		if problem := conditionProblem(c.Param, c.List); problem != "" {
			f.Add(c.Field, problem)
		}
	}
}

func conditionProblem(param string, values []string) string {
	switch {
	case param != strings.TrimSpace(param):
		return fmt.Sprintf("has the param %.40q, want no space around it", param)
	case len(values) == 0:
		return fmt.Sprintf(`has no value for %.40q, want at least one: "" means that the param is missing, and "*" that it is there`, param)
	case len(values) > maxConditionValues:
		return fmt.Sprintf("has %d values for %.40q, want at most %d", len(values), param, maxConditionValues)
	}
	patterns := 0
	for _, value := range values {
		if param == clientaddr.Param && value != "" && value != "*" || iprange.Resembles(value) {
			if _, ok := iprange.Parse(value); !ok {
				return fmt.Sprintf("has %.60q, want an address or a CIDR range such as 10.0.0.0/8", value)
			}
		}
		if !strings.Contains(value, "*") {
			continue
		}
		patterns++
		if patterns > maxConditionPatterns || len(value) > rule.MaxNameLength {
			return fmt.Sprintf("has too much to match for %.40q, want at most %d patterns of up to %d bytes", param, maxConditionPatterns, rule.MaxNameLength)
		}
	}
	return ""
}

// NoConditions refuses them in a rule that is used without a guard, and so sees no params.
func (f *Faults) NoConditions(s rule.Scope) {
	for _, c := range s.Conditions() {
		f.Add(c.Field, "is set, want none: only a guard or weir.NewLimiter can judge a condition")
	}
}

// conditionsTag stands for the conditions in a rule's default name. It ends up in a store's
// keys, so it never changes.
func conditionsTag(s *rule.Scope) string {
	const digestSize = 6
	h := sha256.New()
	for _, c := range s.Conditions() {
		fmt.Fprintf(h, "%s%q%q", c.Field, c.Param, slices.Compact(slices.Sorted(slices.Values(publicValues(c)))))
	}
	return fmt.Sprintf("if-%x", h.Sum(nil)[:digestSize])
}

// publicValues has one stand-in for any value that can be a secret. Clients see a rule's name
// in the RateLimit headers, and could test guesses against a digest of the value itself.
func publicValues(c rule.Values) []string {
	if !mask.Policy(nil).Secret(c.Param) {
		return c.List
	}
	values := slices.Clone(c.List)
	for i, value := range values {
		if value != "" && value != "*" {
			values[i] = mask.Prefix
		}
	}
	return values
}

// ParamsOf lists all the params that a rule reads: its own, and then its conditions'.
func ParamsOf(r rule.Rule) []string {
	params := slices.Clip(r.Params())
	for _, c := range r.Common().Conditions() {
		if !slices.Contains(params, c.Param) {
			params = append(params, c.Param)
		}
	}
	return params
}
