package rulefile

import (
	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

// Description is a rule in plain words. It is plain data.
type Description struct {
	Kind rule.Kind `json:"kind"`
	// Index is the rule's position among those of its kind, from 0.
	Index int `json:"index"`
	// Name is the rule's identity.
	Name string `json:"name"`
	// Text is one line. Of a param's values, which can be secrets, it shows only
	// those of "ip", and those of a condition that is not on a header, a cookie or a query.
	Text string `json:"text"`
}

// Describe puts valid rules in plain words, in the order in which a call meets
// their kinds.
func Describe(rules weir.Rules) []Description {
	all := make([]Description, 0, rules.Len())
	counts := map[rule.Kind]int{}
	for r := range rules.All() {
		all = append(all, Description{r.Kind(), counts[r.Kind()], r.ID(), where(r.Common()) + ": " + response.DescribeRule(r) + "."})
		counts[r.Kind()]++
	}
	return all
}

func where(s *rule.Scope) string {
	text := words.Show(s.Resource)
	if len(s.Except) > 0 {
		text += " except " + words.Some(s.Except)
	}
	if s.Conditional() {
		text += " " + words.Conditions(s)
	}
	switch {
	case s.Disabled:
		return text + " (disabled)"
	case s.Shadow:
		return text + " (shadow: counts, never refuses)"
	}
	return text
}
