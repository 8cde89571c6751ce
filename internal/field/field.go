// Package field checks the fields of rules and settings, and fills in their defaults.
package field

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/rule"
)

// Faults collects what is wrong with some fields. The zero value is empty and
// ready. It is not safe for concurrent use.
type Faults []rule.Fault

// Of labels the faults with the rule that they belong to, and returns them.
func (f Faults) Of(kind rule.Kind, id string) rule.Faults {
	for i := range f {
		f[i].Kind, f[i].Rule = kind, id
	}
	return rule.Faults(f)
}

// Add records a problem, worded to follow the field's name.
func (f *Faults) Add(field, problem string) {
	*f = append(*f, rule.Fault{Field: field, Problem: problem})
}

// Text requires 1 to MaxNameLength bytes of UTF-8.
func (f *Faults) Text(field, v string) {
	if v == "" || len(v) > rule.MaxNameLength || !utf8.ValidString(v) {
		f.Add(field, fmt.Sprintf("is %.40q, want 1 to %d bytes of UTF-8", v, rule.MaxNameLength))
	}
}

// Int requires v, when it is set, to lie from lo to hi.
func (f *Faults) Int(field string, v *int, lo, hi int64) {
	if v != nil && (int64(*v) < lo || int64(*v) > hi) {
		f.Add(field, fmt.Sprintf("is %d, want %d to %d", *v, lo, hi))
	}
}

// Duration requires v, when it is set, to lie from lo to hi.
func (f *Faults) Duration(field string, v *time.Duration, lo, hi time.Duration) {
	if v != nil && (*v < lo || *v > hi) {
		f.Add(field, fmt.Sprintf("is %s, want %s to %s", rule.FormatDuration(*v), rule.FormatDuration(lo), rule.FormatDuration(hi)))
	}
}

// Fraction requires v, when it is set, to be above 0 and at most 1.
func (f *Faults) Fraction(field string, v *float64) {
	if v != nil && !(*v > 0 && *v <= 1) {
		f.Add(field, fmt.Sprintf("is %v, want above 0 and at most 1", *v))
	}
}

// OneOf requires v to be one of the choices.
func (f *Faults) OneOf(field, v string, choices ...string) {
	if !slices.Contains(choices, v) {
		f.Add(field, fmt.Sprintf("is %.40q, want one of %s", v, strings.Join(choices, ", ")))
	}
}

// Scope requires valid names and patterns. params are those that the rule reads.
func (f *Faults) Scope(s rule.Scope, params ...string) {
	if s.Name != "" {
		f.Text("name", s.Name)
	}
	f.Text("resource", s.Resource)
	// Elsewhere an address can be a resource, as the host of an outbound request.
	aboutClients := strings.Contains(s.Resource, "/") || slices.Contains(params, clientaddr.Param)
	for _, pattern := range s.Except {
		f.Text("except", pattern)
		_, rangeErr := netip.ParsePrefix(pattern)
		_, addressErr := netip.ParseAddr(pattern)
		if rangeErr == nil || addressErr == nil && aboutClients {
			f.Add("except", fmt.Sprintf("has %q, want a resource: to leave out clients, write unless: {ip: [%[1]q]}", pattern))
		}
	}
	f.conditions(&s)
}

// Unpassed refuses a LimitFrom, for a limiter whose calls have no params.
func (f *Faults) Unpassed(limitFrom string) {
	if limitFrom != "" {
		f.Add("limit_from", "is set, want none: this limiter's calls have no params, so use weir.NewLimiter")
	}
}

// ID returns a rule's name, or else its kind, resource, details and conditions joined by colons.
func ID(s rule.Scope, kind rule.Kind, details ...string) string {
	if s.Name != "" {
		return s.Name
	}
	if s.Conditional() {
		details = append(details, conditionsTag(&s))
	}
	return strings.Join(append([]string{string(kind), s.Resource}, details...), ":")
}

// Shape returns a limit's algorithm and period as they stand in its default name and in
// its keys in a store, such as "token-bucket:1s" or "calendar:month:UTC". It never changes.
func Shape[Algorithm, Period ~string](algorithm Algorithm, per time.Duration, period Period, zone string) string {
	switch algorithm {
	case "concurrency":
		return string(algorithm)
	case "calendar":
		return string(algorithm) + ":" + string(period) + ":" + cmp.Or(zone, "UTC")
	}
	return cmp.Or(string(algorithm), "token-bucket") + ":" + rule.FormatDuration(per)
}

// Or returns *v, or the fallback when an optional field is not set.
func Or[T any](v *T, fallback T) T {
	if v == nil {
		return fallback
	}
	return *v
}

// Unanswered refuses CountStatuses in a limiter that stands alone.
func (f *Faults) Unanswered(statuses []int) {
	if statuses != nil {
		f.Add("count_statuses", "is set, want none: a limiter never learns a call's status, so give the rule to a guard")
	}
}
