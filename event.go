package weir

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/abridge"
	"github.com/weir-go/weir/internal/meter/compile"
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
	// and Resource unless the whole process is overloaded.
	EventOverload EventKind = "overload"
	// EventStore is the start or end of a store outage: Active, Error.
	EventStore EventKind = "store"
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

	Reason Reason `json:"reason,omitempty"`
	// Key is the param's value, as [Guard.Mask] shows it.
	Key    string `json:"key,omitempty"`
	Shadow bool   `json:"shadow,omitempty"`
}

// Mask returns a param's value as it may be shown: abridged to 96 bytes and, if it is
// from a header, a cookie or a query and not named in [WithPublicParams],
// replaced by a short hash that is the same in every process.
func (g *Guard) Mask(param, value string) string {
	value = abridge.Text(value)
	from, _, _ := strings.Cut(strings.ToLower(param), ":")
	public := func(name string) bool { return strings.EqualFold(name, param) }
	if value == "" || from != "header" && from != "cookie" && from != "query" || slices.ContainsFunc(g.publicParams, public) {
		return value
	}
	sum := sha256.Sum256([]byte(value))
	return "•••" + hex.EncodeToString(sum[:4])
}

// inShadow goes by a rule's current version, as its state outlasts a change.
func (g *Guard) inShadow(rule string) bool {
	d := g.rules.Load().byID[rule]
	return d != nil && d.Shadow
}

func (c *call) sampleRefusal(s *step, value string) {
	if c.guard.events.refusalObservers.Load() > 0 {
		c.publishRefusal(s.def, value)
	}
}

func (c *call) publishRefusal(d *definition, value string) {
	samples := &d.live.samples
	if samples.Load() == nil {
		samples.CompareAndSwap(nil, compile.Meter(flow.Spec{Limit: 20, Per: time.Second, Burst: new(100)}, c.now).NewLimiter())
	}
	if samples.Load().Take(c.now, 1, 0).OK() {
		c.guard.events.publish(Event{
			Kind: EventRefusal, Resource: c.plan.node.name(), Rule: d.id,
			Reason: d.reason, Key: c.guard.Mask(d.param, value), Shadow: d.Shadow,
		})
	}
}
