package action

import (
	"slices"
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

const (
	maxParams = 16
	maxValue  = 16 << 10
	minFor    = 100 * time.Millisecond
	maxFor    = 366 * 24 * time.Hour
)

// Order is an action as an operator asks for it. It is plain data.
type Order struct {
	Kind Kind `json:"kind"`
	Subject
	Limit *int `json:"limit,omitempty"`
	// For is how long it lasts, as a rules file writes a duration. Empty is until it is undone.
	For string `json:"for,omitempty"`
}

func (s Subject) keyed() bool { return len(s.Params) > 0 || s.Key != KeyID{} }

func (s Subject) validate() error {
	switch {
	case max(len(s.Rule), len(s.Resource)) > 4*rule.MaxNameLength:
		return Mistakef("the name of the rule or resource is over %d bytes long", 4*rule.MaxNameLength)
	case len(s.Params) > maxParams:
		return Mistakef("there are %d params, want at most %d", len(s.Params), maxParams)
	case len(s.Params) > 0 && s.Key != KeyID{}:
		return Mistake("the key is given both by its params and by its ID, want one of them")
	}
	for name, value := range s.Params {
		if len(name) > rule.MaxNameLength || len(value) > maxValue {
			return Mistakef("the param %.40q is too long, want a value of at most %d bytes", name, maxValue)
		}
	}
	return nil
}

// Validate returns a [Mistake], or nil.
func (o Order) Validate() error {
	lasts, _ := rule.ParseDuration(o.For) // a bad one is 0
	kinds := []string{string(Block), string(Limit), string(Shadow), string(Open), string(Closed), string(Reset), string(Auto)}
	switch breaker := o.Kind.OnBreaker(); {
	case !slices.Contains(kinds, string(o.Kind)):
		return Mistakef("no action is called %.40q%s", o.Kind, words.Suggest(string(o.Kind), kinds))
	case breaker && (o.Resource == "" || o.Rule != ""):
		return Mistake("a breaker is named by its resource, want that and no rule")
	case !breaker && o.Rule == "":
		return Mistakef("%s needs a rule", o.Kind)
	case !breaker && o.Kind != Reset && o.Resource != "":
		return Mistakef("%s holds wherever its rule does, want no resource", o.Kind)
	case (breaker || o.Kind == Shadow) && o.keyed():
		return Mistakef("%s holds for all keys, want none", o.Kind)
	case (o.Kind == Limit) != (o.Limit != nil):
		return Mistakef("the action %s needs a limit, and no other takes one", Limit)
	case o.Limit != nil && (*o.Limit < 0 || int64(*o.Limit) > flow.MaxLimit):
		return Mistakef("the limit is %d, want 0 to %d", *o.Limit, int64(flow.MaxLimit))
	case o.For != "" && (o.Kind == Reset || o.Kind == Auto):
		return Mistakef("%s happens once, so it cannot last for a time", o.Kind)
	case o.For != "" && (lasts < minFor || lasts > maxFor):
		return Mistakef("the action is to last for %.40q, want a time such as 15m or 7d, from %v to %s", o.For, minFor, rule.FormatDuration(maxFor))
	}
	return o.validate()
}
