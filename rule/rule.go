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

// The kinds, in the order in which a call meets them.
const (
	KindAccess   Kind = "access"
	KindAdaptive Kind = "adaptive"
	KindBreaker  Kind = "breaker"
	KindHotspot  Kind = "hotspot"
	KindFlow     Kind = "flow"
)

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
	// Shadow counts what the rule would refuse, and never refuses or waits.
	Shadow bool `json:"shadow,omitempty"`
	// Disabled keeps the rule listed and validated, but applies it to no call.
	Disabled bool `json:"disabled,omitempty"`
}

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
