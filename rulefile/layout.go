package rulefile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/rule"
)

// field is a struct field under its name in a file. The json tags of the plain
// rules define the format, so that no builder option can be missing from it.
type field struct {
	name     string
	index    []int
	optional bool
	// rest is the index of a list that is tagged to continue this field. A file may then
	// give a list here, whose first entry is the field's own.
	rest []int
}

type layout []field

func layoutOf(t reflect.Type) layout {
	var fields layout
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if first := f.Tag.Get("continues"); first != "" {
			fields[fields.find(first)].rest = f.Index
		} else if name != "" && name != "-" {
			fields = append(fields, field{name: name, index: f.Index, optional: options != ""})
		}
	}
	return fields
}

// of returns the field's value in a struct, as a file has it.
func (f field) of(v reflect.Value) reflect.Value {
	value := v.FieldByIndex(f.index)
	if f.rest == nil || v.FieldByIndex(f.rest).Len() == 0 {
		return value
	}
	rest := v.FieldByIndex(f.rest)
	return reflect.AppendSlice(reflect.Append(reflect.Zero(rest.Type()), value), rest)
}

func (l layout) find(name string) int {
	return slices.IndexFunc(l, func(f field) bool { return f.name == name })
}

// unknown words the problem with a name that the layout lacks.
func (l layout) unknown(name string) string {
	names := make([]string, len(l))
	for i, f := range l {
		if fold(f.name) == fold(name) {
			return "is unknown, want it spelled " + f.name
		}
		names[i] = f.name
	}
	return "is unknown, want one of " + strings.Join(names, ", ")
}

// fold drops the differences of case, "_" and "-".
func fold(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "_", ""), "-", ""))
}

// choicesOf lists the values of a type that is an enumeration.
func choicesOf(t reflect.Type) []string {
	switch t {
	case reflect.TypeFor[flow.Algorithm]():
		return []string{
			string(flow.TokenBucket), string(flow.LeakyBucket), string(flow.FixedWindow),
			string(flow.SlidingWindow), string(flow.SlidingLog), string(flow.Calendar), string(flow.Concurrency),
		}
	case reflect.TypeFor[flow.Period]():
		return []string{string(flow.Day), string(flow.Week), string(flow.Month), string(flow.Year)}
	case reflect.TypeFor[rule.Mode]():
		return []string{string(rule.Exact), string(rule.Leased), string(rule.Split)}
	case reflect.TypeFor[rule.Policy]():
		return []string{string(rule.Share), string(rule.Admit), string(rule.Refuse)}
	}
	return nil
}
