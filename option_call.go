package weir

import (
	"math"
	"unsafe"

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
	// Four words stay in registers. A fifth costs each option a tenth of a call,
	// so a string is held in parts, as in slog.Value.
	name   string // of a param, or a path's method
	data   *byte  // a string's, or one of optionTags
	number int    // the length of a param's value, its complement for a path, MinInt plus a count of values, or else the number
}

type optionKind uint8

const (
	optionCost optionKind = iota
	optionPriority
	optionNoWait
	optionParam
	optionPath
	optionValues
)

// optionTags has an address for each kind of option that holds no string.
var optionTags [optionParam]byte

func numberOption(kind optionKind, n int) CallOption {
	return CallOption{data: &optionTags[kind], number: n}
}

func (o *CallOption) kind() optionKind {
	if tag := uintptr(unsafe.Pointer(o.data)) - uintptr(unsafe.Pointer(&optionTags)); tag < uintptr(len(optionTags)) {
		return optionKind(tag)
	}
	switch {
	case o.number >= 0:
		return optionParam
	case o.number < math.MinInt/2:
		return optionValues
	}
	return optionPath
}

func (o *CallOption) text() string { return unsafe.String(o.data, o.number) }
func (o *CallOption) path() string { return unsafe.String(o.data, ^o.number) }

// Param gives the value that hotspot and access rules on this param see. An
// empty value is a missing one.
func Param(name, value string) CallOption {
	return CallOption{name, unsafe.StringData(value), len(value)}
}

// Cost is how much of a rate limit the call uses. The default is 1. A cost of 0
// is free, and passes unless the limit is 0 or in debt.
func Cost(n int) CallOption { return numberOption(optionCost, n) }

// AtPriority sets the call's priority.
func AtPriority(p Priority) CallOption {
	return numberOption(optionPriority, int(min(max(p, Low), Critical)))
}

// AtPath gives the method and the decoded path of an HTTP request. Access rules
// on routes then hold against the cleaned path as well as the resource, so that
// a catch-all route cannot hide them. HTTP adapters set it.
func AtPath(method, path string) CallOption {
	return CallOption{method, unsafe.StringData(path), ^len(path)}
}

// findNumber returns the number of the last option of this kind.
func findNumber(opts []CallOption, kind optionKind) (n int, ok bool) {
	for i := range opts {
		if o := &opts[i]; o.data == &optionTags[kind] {
			n, ok = o.number, true
		}
	}
	return n, ok
}

// findParam returns the last value given for a name. The name must not be empty,
// as that is the name of every number.
func findParam(opts []CallOption, name string) (value string, ok bool) {
	for i := range opts {
		if o := &opts[i]; o.name == name && o.number >= 0 {
			value, ok = o.text(), true
		}
	}
	return value, ok
}
