package rulebook

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/deepcopy"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/rulefile"
)

// Entry is one rule of any kind.
type Entry struct {
	Kind rule.Kind
	// ID is the rule's name, given or derived.
	ID string
	rule.Scope
	// rule shares its memory with the set.
	rule rule.Rule
}

// Entries lists rules in the order in which a call meets their kinds.
func Entries(rules weir.Rules) []Entry {
	all := make([]Entry, 0, rules.Len())
	for r := range rules.All() {
		all = append(all, Entry{r.Kind(), r.ID(), *r.Common(), r})
	}
	return all
}

// Set is all that a rules file holds.
type Set struct {
	Entries []Entry
	// Refusal is the default response. No form edits it, so each edit carries it over.
	Refusal *weir.Response
}

// SetOf shares its memory with the rules.
func SetOf(rules weir.Rules) Set { return Set{Entries(rules), rules.Refusal} }

// asSet returns a set that holds only this rule.
func (e Entry) asSet() (set weir.Rules) {
	set.Add(e.rule)
	return set
}

// Words is the whole rule in one line, with no secret in it.
func (e Entry) Words() string { return rulefile.Describe(e.asSet())[0].Text }

// Effect is the part of Words that says what the rule does, and not where.
func (e Entry) Effect() string { return response.DescribeRule(e.rule) + "." }

// Tag changes whenever the rule does.
func (e Entry) Tag() string {
	text, _ := json.Marshal(e.asSet()) // valid rules always encode
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// clone returns an entry that shares no memory with e.
func (e Entry) clone() Entry {
	set := e.asSet()
	deepcopy.Detach(&set)
	return Entries(set)[0]
}

// Form is a rule as an editor holds it.
type Form struct {
	Kind rule.Kind `json:"kind"`
	// Fields is the rule as in a rules file, with its secrets masked.
	Fields json.RawMessage `json:"fields"`
	// Tag is that of the rule when it was read.
	Tag string `json:"tag,omitempty"`
}

// Form returns the rule for an editor.
func (e Entry) Form(mask Mask) (Form, error) {
	fields, err := mask.newMasker().hide(e).fields()
	return Form{e.Kind, fields, e.Tag()}, err
}

// fields returns the rule as in a rules file.
func (e Entry) fields() (json.RawMessage, error) {
	text, err := rulefile.JSON(e.asSet())
	if err != nil {
		return nil, err
	}
	var file map[rule.Kind]json.RawMessage
	var list [1]json.RawMessage
	if err = json.Unmarshal(text, &file); err == nil {
		err = json.Unmarshal(file[e.Kind], &list)
	}
	return list[0], err
}

func (f Form) entry() (Entry, error) {
	text, err := json.Marshal(map[rule.Kind][]json.RawMessage{f.Kind: {f.Fields}})
	if err != nil {
		return Entry{}, err
	}
	rules, err := rulefile.Parse(text)
	if err != nil {
		return Entry{}, faultsOf(err)
	}
	if rules.Len() != 1 {
		return Entry{}, Faults{{"kind", fmt.Sprintf("is %.40q, want a kind of rule", f.Kind)}}
	}
	return Entries(rules)[0], nil
}
