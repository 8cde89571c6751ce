// Package rls is version 3 of Envoy's rate-limit protocol: its two messages, their
// forms in protobuf and JSON, and the gRPC service.
//
// The messages are plain structs, and nothing here enters the global protobuf
// registry. The generated ones would raise gRPC for everyone who requires Weir.
package rls

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/structpb"
)

// MaxRequestBytes bounds a request in either form.
const MaxRequestBytes = 1 << 20

// Request asks about one request at a proxy. It is plain data.
type Request struct {
	Domain      string
	Descriptors []Descriptor
	HitsAddend  uint32
}

// Descriptor names one counter. It is plain data.
type Descriptor struct {
	Entries []Entry
	// Override, if it is set, replaces the config's limit.
	Override *Override
	// HitsAddend, if it is set, replaces the request's.
	HitsAddend   *uint64
	NegativeHits bool
}

// Entry is one level of a descriptor. It is plain data.
type Entry struct{ Key, Value string }

// Override is a limit that comes with a request. It is plain data.
type Override struct {
	RequestsPerUnit uint32
	Unit            Unit
	// UnitMultiplier makes the period so many units. 0 is as 1.
	UnitMultiplier uint32
}

// Cost returns what a descriptor of the request is charged.
func (r *Request) Cost(d *Descriptor) uint64 {
	if d.HitsAddend != nil {
		return *d.HitsAddend
	}
	return uint64(max(1, r.HitsAddend))
}

// Response answers a [Request]. It is plain data.
type Response struct {
	Code Code
	// Statuses has one for each descriptor, in order.
	Statuses []Status
	// Headers are for the proxy's response.
	Headers  []Entry
	Metadata *structpb.Struct
}

// Status is the answer for one descriptor. It is plain data.
type Status struct {
	Code Code
	// Limit is nil when none applies, and there is then no ResetSeconds.
	Limit        *Limit
	Remaining    uint32
	ResetSeconds int64
}

// Limit is the limit that a descriptor met. It is plain data.
type Limit struct {
	RequestsPerUnit uint32
	Unit            Unit
	Name            string
	UnitMultiplier  uint32
}

// Code is a verdict.
type Code uint8

// The verdicts.
const (
	OK        Code = 1
	OverLimit Code = 2
)

// Unit is a period. The zero value is none.
type Unit int32

// The units, as the protocol numbers them.
const (
	Second Unit = iota + 1
	Minute
	Hour
	Day
	Month
	Year
	Week
)

const day = 24 * time.Hour

var units = [...]struct {
	name   string
	length time.Duration
}{
	{"UNKNOWN", 0}, {"SECOND", time.Second}, {"MINUTE", time.Minute}, {"HOUR", time.Hour},
	{"DAY", day}, {"MONTH", 30 * day}, {"YEAR", 365 * day}, {"WEEK", 7 * day},
}

// UnitNamed reads a name in any case, and returns 0 for an unknown one.
func UnitNamed(name string) Unit {
	for u := range units {
		if strings.EqualFold(name, units[u].name) {
			return Unit(u)
		}
	}
	return 0
}

func (u Unit) known() Unit {
	if u < 0 || int(u) >= len(units) {
		return 0
	}
	return u
}

// Length returns 0 for an unknown unit.
func (u Unit) Length() time.Duration { return units[u.known()].length }

func (u Unit) String() string { return units[u.known()].name }
