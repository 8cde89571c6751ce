// Package access admits or refuses calls by allow and deny lists.
package access

import (
	"fmt"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/iprange"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

const maxEntries = 1_000_000

// Rule admits or refuses the calls to a resource by the value of a param. It
// is plain data.
//
// An entry is an exact value, an address or a CIDR range. For the param "ip"
// it must be one of the last two. Deny wins over Allow, and a call without the
// param fails an allow list.
type Rule struct {
	rule.Scope
	Param string `json:"param"`
	// Allow, unless it is nil, lists the only values that pass.
	Allow []string `json:"allow,omitempty"`
	// Deny lists values that never pass.
	Deny []string `json:"deny,omitempty"`
	// Refusal is the HTTP response to the calls that the rule refuses.
	Refusal *rule.Response `json:"refusal,omitempty"`
}

// ID returns the rule's identity, such as "access:/admin/*:ip".
func (r Rule) ID() string { return field.ID(r.Scope, rule.KindAccess, r.Param) }

// Response returns the Refusal.
func (r Rule) Response() *rule.Response { return r.Refusal }

// Validate returns every fault of the rule.
func (r Rule) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope, r.Param)
	response.Check(&f, r.Refusal)
	f.Param("param", r.Param)
	if r.Allow == nil && r.Deny == nil {
		f.Add("allow", "is missing, want allow, deny or both")
	} else if r.Allow != nil && len(r.Allow) == 0 {
		// It could mean everyone or no one, and either guess does harm.
		f.Add("allow", "is empty, want at least one value")
	}
	r.checkEntries(&f, "allow", r.Allow)
	r.checkEntries(&f, "deny", r.Deny)
	return f.Of(rule.KindAccess, r.ID())
}

// Kind returns [rule.KindAccess].
func (Rule) Kind() rule.Kind { return rule.KindAccess }

// Params returns the rule's Param.
func (r Rule) Params() []string { return []string{r.Param} }

// Values returns the two lists.
func (r Rule) Values() []rule.Values {
	return []rule.Values{{Field: "allow", Param: r.Param, List: r.Allow}, {Field: "deny", Param: r.Param, List: r.Deny}}
}

// Describe says what a valid rule does, in one line.
func (r Rule) Describe() string {
	values := func(list []string) string {
		if r.Param == "ip" {
			return "in " + words.Some(list)
		}
		return "on a list of " + words.Count(len(list), "value")
	}
	var c words.Clauses
	c.AddIf(r.Allow != nil, "admit only calls whose %s is %s", words.Show(r.Param), values(r.Allow))
	c.AddIf(len(r.Deny) > 0, "refuse calls whose %s is %s", words.Show(r.Param), values(r.Deny))
	c.AddIf(len(c) == 0, "refuse nothing, as the deny list is empty")
	return c.Join("; ")
}

// maxFaults keeps a long list of the wrong thing quick to refuse.
const maxFaults = 1000

func (r Rule) checkEntries(f *field.Faults, field string, entries []string) {
	if len(entries) > maxEntries {
		f.Add(field, fmt.Sprintf("has %d entries, want at most %d", len(entries), maxEntries))
		return
	}
	for _, entry := range entries {
		if len(*f) > maxFaults {
			return
		}
		if _, ok := iprange.Parse(entry); !ok && (r.Param == "ip" || iprange.Resembles(entry)) {
			f.Add(field, fmt.Sprintf("has %.60q, want an address or a CIDR range such as 10.0.0.0/8", entry))
		} else if entry == "" {
			f.Add(field, "has an empty value, want at least one character")
		}
	}
}

// List enforces one [Rule], in time that grows with the logarithm of its
// ranges. It is immutable, and its zero value admits everything.
type List struct {
	allow, deny iprange.Set
	allowOnly   bool
}

// New compiles the lists of a rule that [Rule.Validate] accepts. Which calls they apply to,
// by resource and conditions, is the caller's to decide.
func New(r Rule) *List {
	return &List{allow: iprange.NewSet(r.Allow), deny: iprange.NewSet(r.Deny), allowOnly: r.Allow != nil}
}

// Admits reports whether a call with this value passes. A missing value is "".
func (l *List) Admits(value string) bool {
	return !l.deny.Has(value) && (!l.allowOnly || l.allow.Has(value))
}
