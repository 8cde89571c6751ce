package action

import (
	"fmt"
	"strconv"
	"time"

	"github.com/weir-go/weir/internal/audit"
)

// Kind says what an action does.
type Kind string

// The kinds.
const (
	// Block refuses one key wherever its rule applies.
	Block Kind = "block"
	// Limit gives one key another limit under a hotspot rule.
	Limit Kind = "limit"
	// Shadow puts a rule in shadow mode.
	Shadow Kind = "shadow"
	// Open and Closed force the breakers on a resource.
	Open   Kind = "open"
	Closed Kind = "closed"

	// Reset forgets what a key has used, and Auto ends Open or Closed. They happen
	// once, and are never in force.
	Reset Kind = "reset"
	Auto  Kind = "auto"
)

// OnBreaker reports whether the kind names a resource, and not a rule.
func (k Kind) OnBreaker() bool { return k == Open || k == Closed || k == Auto }

// Action is something that an operator did. It is plain data.
type Action struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`

	Rule     string `json:"rule,omitempty"`
	Resource string `json:"resource,omitempty"`
	Key      Key    `json:"key,omitzero"`
	Limit    *int   `json:"limit,omitempty"`

	audit.Signature
	Taken time.Time `json:"taken"`
	// Until is zero for an action that lasts until it is undone.
	Until time.Time `json:"until,omitzero"`
}

// InForce reports whether the action has not yet expired.
func (a Action) InForce(now time.Time) bool { return a.Until.IsZero() || now.Before(a.Until) }

// replaces reports whether both set the same thing.
func (a Action) replaces(other Action) bool {
	if a.Kind.OnBreaker() {
		return other.Kind.OnBreaker() && a.Resource == other.Resource
	}
	return a.Kind == other.Kind && a.Rule == other.Rule && a.Key.ID == other.Key.ID
}

// String says what the action does, with no secret in it.
func (a Action) String() string {
	switch a.Kind {
	case Block:
		return fmt.Sprintf("Block %v under %s", a.Key, a.Rule)
	case Limit:
		return fmt.Sprintf("Limit %v to %s under %s", a.Key, a.setting(), a.Rule)
	case Reset:
		if a.Key == (Key{}) {
			return "Reset " + a.Rule
		}
		return fmt.Sprintf("Reset %v under %s", a.Key, a.Rule)
	case Shadow:
		return fmt.Sprintf("Put %s in shadow", a.Rule)
	case Open, Closed:
		return fmt.Sprintf("Force the breaker on %s %s", a.Resource, a.Kind)
	}
	return fmt.Sprintf("%s %s%s", a.Kind, a.Rule, a.Resource) // of a later release
}

// FieldChange is one value that comes, goes or changes. It is plain data.
type FieldChange struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

// field names what the action sets, and says what that is while no action does.
func (a Action) field() (name, unset string) {
	switch a.Kind {
	case Block:
		return "blocked", "false"
	case Limit:
		return "limit", "as in the rule"
	case Shadow:
		return "shadow", "as in the rule"
	default:
		return "breaker", string(Auto)
	}
}

func (a Action) setting() string {
	switch {
	case a.Limit != nil:
		return strconv.Itoa(*a.Limit)
	case a.Kind.OnBreaker():
		return string(a.Kind)
	}
	return "true"
}

// compare lists what differs between two actions on one thing. One of them may be nil.
func compare(was, is *Action) []FieldChange {
	var setting, until FieldChange
	describe := func(a, other *Action) (value, end string) {
		if a == nil {
			_, value = other.field()
			return value, ""
		}
		setting.Field, _ = a.field()
		if a.Until.IsZero() {
			return a.setting(), "undone"
		}
		return a.setting(), a.Until.UTC().Format(time.RFC3339)
	}
	setting.From, until.From = describe(was, is)
	setting.To, until.To = describe(is, was)
	until.Field = "until"

	var changes []FieldChange
	for _, c := range []FieldChange{setting, until} {
		if c.From != c.To {
			changes = append(changes, c)
		}
	}
	return changes
}
