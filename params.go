package weir

import (
	"slices"

	"github.com/weir-go/weir/rule"
)

// Priority orders calls for shedding under overload. The zero value is Normal.
type Priority = rule.Priority

// The priorities. Lower ones are shed first, and Critical only when it alone
// exceeds capacity.
const (
	Low      = rule.Low
	Normal   = rule.Normal
	High     = rule.High
	Critical = rule.Critical
)

// CallOption says something about one call. It is a plain value that costs no
// allocation, and its zero value says nothing. Of two that say the same thing,
// the later wins.
type CallOption struct {
	kind   optionKind
	name   string    // of a param, or a path's method
	value  string    // of a param, or a path
	values *[]string // of a param that has several
	number int
}

type optionKind uint8

const (
	optionParam optionKind = iota
	optionValues
	optionCost
	optionPriority
	optionPath
	optionOutbound
	optionNoWait
	optionWaitOut
	optionPatient // in place of optionWaitOut, with the milliseconds waited so far
	optionTooMany // stands for more keys than one call may have
)

// Param gives the value that rules on this param see. An empty value is a
// missing one.
func Param(name, value string) CallOption { return CallOption{name: name, value: value} }

// ParamValues is [Param] for a name that a request may repeat, such as a
// header's, where there is no telling which value its handler will read. An
// access rule must admit each value. A hotspot rule charges each one, and
// refuses a call that has over 100 different ones, or over 8 if it is a cluster
// rule. Under a key of several params those bounds are on the combinations. LimitBy
// reads the first.
func ParamValues(name string, values []string) CallOption {
	switch len(values) {
	case 0:
		return Param(name, "")
	case 1:
		return Param(name, values[0])
	}
	return CallOption{kind: optionValues, name: name, values: new(values)}
}

// Cost is how much of a rate limit the call uses. The default is 1. A cost of 0
// is free, and passes unless the limit is 0 or in debt.
func Cost(n int) CallOption { return CallOption{kind: optionCost, number: n} }

// AtPriority sets the call's priority.
func AtPriority(p Priority) CallOption {
	return CallOption{kind: optionPriority, number: int(min(max(p, Low), Critical))}
}

// AtPath gives the method and the decoded path of an HTTP request, whose route is the
// call's resource. Rules then hold against the path as well, so that a catch-all route
// cannot hide them. [Router] does the same faster, and reads only the params it needs.
func AtPath(method, path string) CallOption {
	return CallOption{kind: optionPath, name: method, value: path}
}

// Outbound marks a request that the program sends. Under a request that it serves,
// the call then gets no "host", "method", "header:", "query:", "cookie:" or "path:" from that one.
func Outbound() CallOption { return CallOption{kind: optionOutbound} }

// findNumber returns the number of the last option of this kind.
func findNumber(opts []CallOption, kind optionKind) (n int, ok bool) {
	for i := range opts {
		if o := &opts[i]; o.kind == kind {
			n, ok = o.number, true
		}
	}
	return n, ok
}

// findParam returns the last single value given for a name.
func findParam(opts []CallOption, name string) (value string, ok bool) {
	for i := range opts {
		if o := &opts[i]; o.kind == optionParam && o.name == name {
			value, ok = o.value, true
		}
	}
	return value, ok
}

// findValues returns the values given for a name, if there are several.
func findValues(opts []CallOption, name string) []string {
	if o := findOption(opts, name); o.kind == optionValues {
		return *o.values
	}
	return nil
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
