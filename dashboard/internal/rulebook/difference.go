package rulebook

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/response"
)

const (
	maxDifferences  = 200
	maxFieldChanges = 50
)

// Change is what one set of rules does differently from another.
type Change struct {
	// Differences holds the first 200 of Count.
	Differences []Difference `json:"differences"`
	Count       int          `json:"count"`
}

// Difference is what happens to one rule. From and To are the rule in plain words:
// From is empty for a rule that is added, and To for one that is removed.
type Difference struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Fields holds the first 50 changes, and More counts the rest.
	Fields []FieldChange `json:"fields"`
	More   int           `json:"more,omitempty"`
}

// FieldChange has its secrets masked. Its Field is spelled as in a rules file, and an
// entry of a map as "overrides[vip]".
type FieldChange = action.FieldChange

// Compare pairs rules by their names.
func (m Mask) Compare(was, is Set) Change {
	c, from, to := Change{Differences: []Difference{}}, was.Entries, is.Entries
	if !reflect.DeepEqual(was.Refusal, is.Refusal) {
		c.Count, c.Differences = 1, append(c.Differences, defaultsDifference(was.Refusal, is.Refusal))
	}
	add := func(name string, from, to *Entry) {
		c.Count++
		if c.Count <= maxDifferences {
			c.Differences = append(c.Differences, m.difference(name, from, to))
		}
	}
	left := make(map[string]*Entry, len(from))
	for i, e := range from {
		left[e.ID] = &from[i]
	}
	for _, is := range to {
		if was := left[is.ID]; was == nil || was.Tag() != is.Tag() {
			add(is.ID, was, &is)
		}
		delete(left, is.ID)
	}
	for _, was := range from {
		if left[was.ID] != nil {
			add(was.ID, &was, nil)
		}
	}
	return c
}

func (m Mask) difference(name string, from, to *Entry) Difference {
	// One masker for both sides, so that two secrets with one mask still differ.
	hider := m.newMasker()
	side := func(e *Entry) (words string, fields json.RawMessage) {
		if e == nil {
			return "", nil
		}
		fields, _ = hider.hide(*e).fields() // valid rules always encode
		return e.Words(), fields
	}
	d := Difference{Name: name}
	var was, is json.RawMessage
	d.From, was = side(from)
	d.To, is = side(to)
	return d.withFields(was, is)
}

func defaultsDifference(from, to *weir.Response) Difference {
	side := func(r *weir.Response) (words string, fields json.RawMessage) {
		if r == nil {
			return "", nil
		}
		fields, _ = json.Marshal(r) // plain data always encodes
		return "Refuse with " + response.Describe(r) + ".", fields
	}
	d := Difference{Name: "the default refusal"}
	var was, is json.RawMessage
	d.From, was = side(from)
	d.To, is = side(to)
	return d.withFields(was, is)
}

func (d Difference) withFields(was, is json.RawMessage) Difference {
	changes := compareValues("", was, is)
	d.Fields, d.More = append([]FieldChange{}, changes[:min(len(changes), maxFieldChanges)]...), max(0, len(changes)-maxFieldChanges)
	return d
}

// compareValues walks two JSON values, of which either may be absent.
func compareValues(path string, from, to json.RawMessage) (changes []FieldChange) {
	if bytes.Equal(from, to) {
		return nil
	}
	fromMap, toMap := decode[map[string]json.RawMessage](from), decode[map[string]json.RawMessage](to)
	if fromMap != nil || toMap != nil {
		keys := slices.AppendSeq(slices.Collect(maps.Keys(fromMap)), maps.Keys(toMap))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			field := key
			if path != "" {
				field = path + "[" + key + "]"
			}
			changes = append(changes, compareValues(field, fromMap[key], toMap[key])...)
		}
		return changes
	}
	fromList, toList := decode[[]json.RawMessage](from), decode[[]json.RawMessage](to)
	if len(from) > 0 && fromList == nil || len(to) > 0 && toList == nil {
		return []FieldChange{{Field: path, From: plain(from), To: plain(to)}}
	}
	for _, value := range without(fromList, toList) {
		changes = append(changes, FieldChange{Field: path, From: value})
	}
	for _, value := range without(toList, fromList) {
		changes = append(changes, FieldChange{Field: path, To: value})
	}
	if changes == nil { // only the order differs
		return []FieldChange{{Field: path, From: plain(from), To: plain(to)}}
	}
	return changes
}

// decode returns nil for a value of another type.
func decode[T map[string]json.RawMessage | []json.RawMessage](value json.RawMessage) (decoded T) {
	if json.Unmarshal(value, &decoded) != nil {
		return nil
	}
	return decoded
}

func without(list, others []json.RawMessage) (rest []string) {
	known := make(map[string]bool, len(others))
	for _, value := range others {
		known[string(value)] = true
	}
	for _, value := range list {
		if !known[string(value)] {
			rest = append(rest, plain(value))
		}
	}
	return rest
}

// plain writes a value without JSON's quotes, unless it is empty.
func plain(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil && text != "" {
		return text
	}
	return strings.Join(strings.Fields(string(value)), " ")
}
