package sentinel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/rule"
)

// verdict is what became of one Sentinel rule.
type verdict struct {
	out weir.Rules
	// otherOrigins says that out is for the callers that no other rule names.
	otherOrigins bool

	failure        string // the first reason to leave it out
	changes, notes []string
}

func (v *verdict) fail(format string, args ...any) {
	v.failure = cmp.Or(v.failure, fmt.Sprintf(format, args...))
}

func (v *verdict) change(format string, args ...any) {
	v.changes = append(v.changes, fmt.Sprintf(format, args...))
}

func (v *verdict) note(text string) { v.notes = append(v.notes, text) }

// source is a JSON object: a rule, or a part of one. Its keys match in any case,
// and a null is no value. A value that cannot be read fails the rule.
type source struct {
	*verdict
	fields map[string]*sourceField // by the key in lower case
	parts  []*source
}

type sourceField struct {
	key   string
	value json.RawMessage
	read  bool
}

func newSource(data json.RawMessage) *source {
	s := (&source{verdict: new(verdict)}).part("the rule", data)
	// The dashboard wraps some rules in its own record.
	if inner := s.take("rule"); inner != nil {
		return s.part("rule", inner)
	}
	return s
}

func (s *source) part(name string, data json.RawMessage) *source {
	part := &source{verdict: s.verdict, fields: map[string]*sourceField{}}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil && data != nil {
		s.fail("%s is not a JSON object", name)
	}
	for key, value := range fields {
		if lower := strings.ToLower(key); part.fields[lower] != nil {
			s.fail("%s has a field twice, in different case", name)
		} else if string(value) != "null" {
			part.fields[lower] = &sourceField{key: key, value: value}
		}
	}
	if len(part.fields) > 0 {
		s.parts = append(s.parts, part)
	}
	return part
}

func (s *source) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return s.fields[strings.ToLower(key)] != nil })
}

func (s *source) take(key string) json.RawMessage {
	f := s.fields[strings.ToLower(key)]
	if f == nil {
		return nil
	}
	f.read = true
	return f.value
}

// ignore marks fields that change nothing about what the rule admits.
func (s *source) ignore(keys ...string) {
	for _, key := range keys {
		s.take(key)
	}
}

// reportUnread makes sure that no field is dropped in silence.
func (s *source) reportUnread() {
	s.ignore("id", "app", "ip", "port", "gmtCreate", "gmtModified")
	for _, key := range slices.Sorted(maps.Keys(s.fields)) {
		if f := s.fields[key]; !f.read {
			s.change("its field %.40q is unknown, and was ignored", f.key)
			break
		}
	}
	for _, part := range s.parts {
		part.reportUnread()
	}
}

func (s *source) object(key string) *source { return s.part(key, s.take(key)) }

func (s *source) objects(key string) []*source {
	var items []json.RawMessage
	data := s.take(key)
	if err := json.Unmarshal(data, &items); err != nil && data != nil {
		s.fail("%s is not a JSON array", key)
	}
	parts := make([]*source, 0, len(items))
	for i := 0; i < len(items) && s.failure == ""; i++ {
		// An empty item says nothing, and a file full of them must not cost a part each.
		if item := s.part(key, items[i]); len(item.fields) > 0 {
			parts = append(parts, item)
		}
	}
	return parts
}

// text takes a number or a boolean too, as Sentinel for Java does.
func (s *source) text(key string) string {
	data := s.take(key)
	text := string(data)
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") || strings.HasPrefix(text, `"`) {
		if err := json.Unmarshal(data, &text); err != nil {
			s.fail("%s is not a single value", key)
			return ""
		}
	}
	return text
}

func (s *source) flag(key string, fallback bool) bool {
	if !s.has(key) {
		return fallback
	}
	value, err := strconv.ParseBool(s.text(key))
	if err != nil {
		s.fail("%s is %.40q, want true or false", key, s.text(key))
	}
	return value
}

func (s *source) signed(key string, fallback float64) float64 {
	if !s.has(key) {
		return fallback
	}
	value, err := strconv.ParseFloat(s.text(key), 64)
	if err != nil || !(math.Abs(value) < flow.MaxLimit) {
		s.fail("%s is %.40q, want a number below %g", key, s.text(key), float64(flow.MaxLimit))
		return fallback
	}
	return value
}

func (s *source) number(key string, fallback float64) float64 {
	value := s.signed(key, fallback)
	if value < 0 {
		s.fail("%s is %v, want 0 or more", key, value)
		return fallback
	}
	return value
}

// required is for a threshold, whose absence would read as "refuse everything".
func (s *source) required(key string) float64 {
	if !s.has(key) {
		s.fail("%s is missing", key)
	}
	return s.number(key, 0)
}

// choice reads an enumeration from 0 to last.
func (s *source) choice(key string, fallback, last int) int {
	value := s.signed(key, float64(fallback))
	if value < 0 || value > float64(last) || value != math.Trunc(value) {
		s.fail("%s is %v, want 0 to %d", key, value, last)
		return fallback
	}
	return int(value)
}

func (s *source) duration(key string, fallback float64, unit time.Duration) time.Duration {
	nanos := s.number(key, fallback) * float64(unit)
	if nanos > float64(rule.MaxDuration) {
		s.fail("%s is more than %s", key, rule.FormatDuration(rule.MaxDuration))
		return unit
	}
	return time.Duration(nanos)
}
