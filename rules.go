package weir

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/weir-go/weir/access"
	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/deepcopy"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/mask"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/retry"
	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/timeout"
)

// maxRules bounds the rules of one source.
const maxRules = 100_000

// Rule is a builder, or a [Rules].
type Rule interface {
	// addTo also notes the mistakes that the plain rule cannot show.
	addTo(all *Rules, mistakes *rule.Faults)
}

// Rules is a set of plain rules, as a rules file holds them. It is itself a
// [Rule]. The zero value is empty. A guard keeps its own copy.
type Rules struct {
	// These fields list the kinds, in the order in which a call meets them. The
	// methods below, the rules file and the dashboard all read this list.

	Access   []access.Rule   `json:"access,omitempty"`
	Adaptive []adaptive.Rule `json:"adaptive,omitempty"`
	Breaker  []breaker.Rule  `json:"breaker,omitempty"`
	Hotspot  []hotspot.Rule  `json:"hotspot,omitempty"`
	Flow     []flow.Rule     `json:"flow,omitempty"`
	Timeout  []timeout.Rule  `json:"timeout,omitempty"`
	Retry    []retry.Rule    `json:"retry,omitempty"`

	// Refusal is the default response to the rules' refusals.
	Refusal *Response `json:"refusal,omitempty"`
}

func (r *Rules) lists() iter.Seq[reflect.Value] {
	return func(yield func(reflect.Value) bool) {
		for _, field := range reflect.ValueOf(r).Elem().Fields() {
			if field.Kind() == reflect.Slice && !yield(field) {
				return
			}
		}
	}
}

// All yields each rule, in the order of the fields. A rule points into its list, so
// a change to it is a change to r.
func (r Rules) All() iter.Seq[rule.Rule] {
	return func(yield func(rule.Rule) bool) {
		for list := range r.lists() {
			for i := range list.Len() {
				if !yield(list.Index(i).Addr().Interface().(rule.Rule)) {
					return
				}
			}
		}
	}
}

// Add appends a rule to the list of its kind. It panics for a type that no list holds.
func (r *Rules) Add(one rule.Rule) {
	value := reflect.ValueOf(one).Elem()
	for list := range r.lists() {
		if list.Type().Elem() == value.Type() {
			list.Set(reflect.Append(list, value))
			return
		}
	}
	panic(fmt.Sprintf("weir: Rules has no list for %T", one))
}

// Len counts the rules.
func (r Rules) Len() (n int) {
	for list := range r.lists() {
		n += list.Len()
	}
	return n
}

func (r Rules) addTo(all *Rules, mistakes *rule.Faults) {
	for one := range r.All() {
		all.Add(one)
	}
	if r.Refusal != nil && all.Refusal != nil && !reflect.DeepEqual(r.Refusal, all.Refusal) {
		*mistakes = append(*mistakes, rule.Fault{Field: response.Field, Problem: "has two defaults, want one for each source of rules"})
	}
	all.Refusal = cmp.Or(r.Refusal, all.Refusal)
}

// Collect turns builders into plain rules and validates them. If any is
// invalid, the error is a [rule.Faults] that lists every fault.
func Collect(rules ...Rule) (Rules, error) {
	var all Rules
	var faults rule.Faults
	for _, r := range rules {
		if r == nil {
			return Rules{}, errors.New("weir: a rule is nil")
		}
		r.addTo(&all, &faults)
	}
	if n := all.Len(); n > maxRules {
		return Rules{}, fmt.Errorf("weir: %d rules, want at most %d", n, maxRules)
	}
	response.Check((*field.Faults)(&faults), all.Refusal)
	faults = append(faults, validate(all.All())...)
	if len(faults) > 0 {
		return Rules{}, faults
	}
	deepcopy.Detach(&all)
	return all, nil
}

func validate(rules iter.Seq[rule.Rule]) rule.Faults {
	var all rule.Faults
	seen, counts := map[string]bool{}, map[rule.Kind]int{}
	for r := range rules {
		faults, id := field.Faults(r.Validate()), r.ID()
		if seen[id] {
			faults.Add("name", "is used by two rules, want each rule to have its own: name one of them"+whyAlike(r.Common()))
		}
		seen[id] = true
		for _, f := range faults.Of(r.Kind(), id) {
			f.Index = counts[r.Kind()]
			all = append(all, f)
		}
		counts[r.Kind()]++
	}
	return all
}

// whyAlike explains how rules with different conditions can have one default name.
func whyAlike(s *rule.Scope) string {
	isSecret := func(c rule.Values) bool { return mask.Policy(nil).Secret(c.Param) }
	if s.Name == "" && slices.ContainsFunc(s.Conditions(), isSecret) {
		return ", as a default name leaves out the values of headers, cookies and query parameters"
	}
	return ""
}
