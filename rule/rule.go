// Package rule holds the vocabulary that every kind of Weir rule shares: what
// a rule covers, how a call ended, and how a bad rule is reported.
//
// Most programs meet these types through their aliases in packages weir and
// cluster.
package rule

// MaxNameLength bounds, in bytes, a rule's name, resource, param and patterns.
const MaxNameLength = 1024

// Kind names a family of rules, as a rules file spells it.
type Kind string

// The kinds.
const (
	KindAccess   Kind = "access"
	KindAdaptive Kind = "adaptive"
	KindBreaker  Kind = "breaker"
	KindTimeout  Kind = "timeout"
	KindRetry    Kind = "retry"
	KindHotspot  Kind = "hotspot"
	KindFlow     Kind = "flow"
	// KindCheck is a check of the program's own. No rules file can hold one.
	KindCheck Kind = "check"
)

// Rule is a plain rule of any kind, such as a *flow.Rule. It is all that the
// guard, the rules file and the dashboard need to know of a kind.
type Rule interface {
	Kind() Kind
	// ID returns the rule's name, or else the one derived from its fields.
	ID() string
	// Common returns the fields that every kind has. An embedded [Scope] provides it.
	Common() *Scope
	// Params names the params that the rule reads, with its key first. It leaves out
	// those of the Scope's conditions.
	Params() []string
	// Validate returns every fault of the rule.
	Validate() Faults
	// Describe says in one line what a valid rule does. It leaves out the Scope, and
	// every value that could be a secret.
	Describe() string
}

// ValueHolder is a [Rule] that lists values of params. They can be secrets, so a
// page masks them.
type ValueHolder interface {
	Values() []Values
}

// Values is one field that lists values of a param, as a List or as the keys of
// Limits. It shares its memory with the rule.
type Values struct {
	// Field is spelled as in a rules file.
	Field, Param string
	// MoreParams is set if each key of Limits has a value for these too, after commas.
	MoreParams []string
	List       []string
	Limits     map[string]int
}

// Scope is the part that all rules have in common. It is plain data, and its
// zero value is invalid because it lacks a Resource.
type Scope struct {
	// Name is the rule's identity. Empty means a name derived from the rule.
	Name string `json:"name,omitempty"`
	// Resource is a name or a pattern. "*" matches any run of characters, and
	// a pattern that starts with "/" matches that route under any HTTP method.
	Resource string `json:"resource"`
	// Except lists patterns that the rule leaves alone.
	Except []string `json:"except,omitempty"`
	// When applies the rule only to the calls in which each of these params matches.
	When Conditions `json:"when,omitempty"`
	// Unless leaves alone the calls in which any of these params matches.
	Unless Conditions `json:"unless,omitempty"`
	// Shadow counts what the rule would refuse, and never refuses or waits.
	Shadow bool `json:"shadow,omitempty"`
	// Disabled keeps the rule listed and validated, but applies it to no call.
	Disabled bool `json:"disabled,omitempty"`
}

// Common returns s.
func (s *Scope) Common() *Scope { return s }

// Mode says how a fleet shares a limit. The zero value is a local limit.
type Mode string

// The modes. Package cluster describes them.
const (
	Exact  Mode = "exact"
	Leased Mode = "leased"
	Split  Mode = "split"
)

// Policy says what a cluster rule does while its store is down. The zero value
// means Share.
type Policy string

// The policies.
const (
	// Share makes each instance enforce its share of the limit.
	Share Policy = "share"
	// Admit lets every call through.
	Admit Policy = "admit"
	// Refuse refuses every call.
	Refuse Policy = "refuse"
)
