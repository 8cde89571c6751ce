package observe

import (
	"time"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/rule"
)

// EventKind says what an [Event] is about, and so which of its fields are set.
type EventKind string

// The kinds of event.
const (
	// EventRules is a change of rules, or one that failed: Source, Version, Error.
	EventRules EventKind = "rules"
	// EventBreaker is a transition: Resource, Rule, From, To, Shadow.
	EventBreaker EventKind = "breaker"
	// EventOverload is the start or end of shedding: Rule, Active, Cause, Shadow,
	// and Resource and SharedWith unless the CPU is the bottleneck.
	EventOverload EventKind = "overload"
	// EventStore is the start or end of a store outage: Active, Error.
	EventStore EventKind = "store"
	// EventAction is an operator's action that begins, when Active, or ends: Action,
	// and Error if it cannot be applied.
	EventAction EventKind = "action"
	// EventRefusal is one refused call: Resource, Rule, Reason, Key, Shadow.
	// Each rule reports at most 100 at once and 20 a second.
	EventRefusal EventKind = "refusal"
)

// Event is something that happened in a guard. It is plain data.
type Event struct {
	Kind     EventKind `json:"kind"`
	Time     time.Time `json:"time"`
	Resource string    `json:"resource,omitempty"`
	Rule     string    `json:"rule,omitempty"`

	Source  string `json:"source,omitempty"`
	Version string `json:"version,omitempty"`
	Error   string `json:"error,omitempty"`

	From breaker.State `json:"from,omitempty"`
	To   breaker.State `json:"to,omitempty"`

	Active bool   `json:"active,omitempty"`
	Cause  string `json:"cause,omitempty"`
	// SharedWith names, as text, up to five other resources that wait for the same thing.
	SharedWith string `json:"shared_with,omitempty"`

	// Action is in plain words, with no secret in it.
	Action string `json:"action,omitempty"`

	Reason rule.Reason `json:"reason,omitempty"`
	// Key is the param's value, masked if it can be a secret.
	Key    string `json:"key,omitempty"`
	Shadow bool   `json:"shadow,omitempty"`
}
