package weir

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir-go/weir/access"
	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

// maxRules bounds the rules of one source.
const maxRules = 100_000

// Rule is a builder, or a [Rules].
type Rule interface {
	// addTo also notes the mistakes that the plain rule cannot show.
	addTo(all *Rules, mistakes *rule.Faults)
}

// Rules is a set of plain rules, as a rules file holds them. It is itself a
// [Rule]. The zero value is empty. A guard keeps its own copy.
type Rules struct {
	Access   []access.Rule   `json:"access,omitempty"`
	Adaptive []adaptive.Rule `json:"adaptive,omitempty"`
	Breaker  []breaker.Rule  `json:"breaker,omitempty"`
	Hotspot  []hotspot.Rule  `json:"hotspot,omitempty"`
	Flow     []flow.Rule     `json:"flow,omitempty"`
}

func (r Rules) addTo(all *Rules, _ *rule.Faults) {
	all.Access = append(all.Access, r.Access...)
	all.Adaptive = append(all.Adaptive, r.Adaptive...)
	all.Breaker = append(all.Breaker, r.Breaker...)
	all.Hotspot = append(all.Hotspot, r.Hotspot...)
	all.Flow = append(all.Flow, r.Flow...)
}

// Collect turns builders into plain rules and validates them. If any is
// invalid, the error is a [rule.Faults] that lists every fault.
func Collect(rules ...Rule) (Rules, error) {
	var all Rules
	var faults rule.Faults
	for _, r := range rules {
		if r == nil {
			return Rules{}, errors.New("weir: a rule is nil")
		}
		r.addTo(&all, &faults)
	}
	if n := all.Len(); n > maxRules {
		return Rules{}, fmt.Errorf("weir: %d rules, want at most %d", n, maxRules)
	}
	seen := make(map[string]bool, all.Len())
	faults = slices.Concat(faults,
		validate(all.Access, rule.KindAccess, seen), validate(all.Adaptive, rule.KindAdaptive, seen),
		validate(all.Breaker, rule.KindBreaker, seen), validate(all.Hotspot, rule.KindHotspot, seen),
		validate(all.Flow, rule.KindFlow, seen))
	if len(faults) > 0 {
		return Rules{}, faults
	}
	all.detach()
	return all, nil
}

// Len counts the rules.
func (r Rules) Len() int {
	return len(r.Access) + len(r.Adaptive) + len(r.Breaker) + len(r.Hotspot) + len(r.Flow)
}

type plainRule interface {
	ID() string
	Validate() rule.Faults
}

func validate[R plainRule](rules []R, kind rule.Kind, seen map[string]bool) rule.Faults {
	var all rule.Faults
	for i, r := range rules {
		faults, id := field.Faults(r.Validate()), r.ID()
		if seen[id] {
			faults.Add("name", "is used by two rules, want each rule to have its own: name one of them")
		}
		seen[id] = true
		for _, f := range faults.Of(kind, id) {
			f.Index = i
			all = append(all, f)
		}
	}
	return all
}

// detach copies all that the rules point to, so that whoever else holds them
// can go on to change it.
func (r *Rules) detach() {
	for i := range r.Access {
		a := &r.Access[i]
		a.Except, a.Allow, a.Deny = slices.Clone(a.Except), slices.Clone(a.Allow), slices.Clone(a.Deny)
	}
	for i := range r.Adaptive {
		a := &r.Adaptive[i]
		a.Except = slices.Clone(a.Except)
		detach(&a.MaxCPU)
		detach(&a.TargetDelay)
	}
	for i := range r.Breaker {
		b := &r.Breaker[i]
		b.Except = slices.Clone(b.Except)
		detach(&b.ErrorRatio, &b.SlowRatio)
		detach(&b.ErrorCount, &b.ConsecutiveErrors, &b.MinCalls, &b.Probes)
		detach(&b.SlowerThan, &b.Window, &b.OpenFor, &b.MaxOpenFor, &b.ProbeTimeout)
	}
	for i := range r.Hotspot {
		h := &r.Hotspot[i]
		h.Except, h.Overrides, h.Limits = slices.Clone(h.Except), maps.Clone(h.Overrides), maps.Clone(h.Limits)
		detach(&h.Burst, &h.MaxKeys)
		detach(&h.MaxWait)
	}
	for i := range r.Flow {
		f := &r.Flow[i]
		f.Except = slices.Clone(f.Except)
		detach(&f.Burst)
		detach(&f.MaxWait)
	}
}

func detach[T any](fields ...**T) {
	for _, field := range fields {
		if *field != nil {
			*field = new(**field)
		}
	}
}
