package board

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/rule"
)

// Refusing is a rule that refuses calls now, or would if it left shadow mode.
type Refusing struct {
	Rule     string    `json:"rule"`
	Kind     rule.Kind `json:"kind"`
	Resource string    `json:"resource"`
	Param    string    `json:"param,omitempty"`
	// Refused and Shadowed are calls a second, over the last five.
	Refused  float32 `json:"refused"`
	Shadowed float32 `json:"shadowed"`
}

func (b *Board) refusing(q Query) []Refusing {
	byRule := map[string]Refusing{}
	ticks := float32(min(b.ticks, ticksPerStep))
	for _, rates := range slices.Concat(b.refusers[:]...) {
		for key, rate := range rates {
			if q.covers(key.resource) {
				sum := byRule[key.rule]
				sum.Rule, sum.Refused, sum.Shadowed = key.rule, sum.Refused+rate.refused/ticks, sum.Shadowed+rate.shadowed/ticks
				byRule[key.rule] = sum
			}
		}
	}
	for m := range b.reporting {
		for _, r := range m.report.Rules {
			if sum, found := byRule[r.Name]; found {
				sum.Kind, sum.Resource, sum.Param = r.Kind, r.Resource, r.Param
				byRule[r.Name] = sum
			}
		}
	}
	return top(slices.Collect(maps.Values(byRule)), func(a, b Refusing) int {
		return cmp.Or(cmp.Compare(b.Refused+b.Shadowed, a.Refused+a.Shadowed), strings.Compare(a.Rule, b.Rule))
	})
}

// bindings yields each rule on each resource that the query covers, on each instance.
func (b *Board) bindings(q Query) func(func(binding, *weir.ResourceRule) bool) {
	return func(yield func(binding, *weir.ResourceRule) bool) {
		for m := range b.reporting {
			for i := range m.report.Resources {
				r := &m.report.Resources[i]
				for j := 0; j < len(r.Rules) && q.covers(r.Name); j++ {
					if !yield(binding{r.Name, r.Rules[j].Rule}, &r.Rules[j]) {
						return
					}
				}
			}
		}
	}
}

// Breaker is one rule on one resource, over all instances.
type Breaker struct {
	Resource string `json:"resource"`
	Rule     string `json:"rule"`
	// Status has the gravest state, and the counts summed.
	breaker.Status
	// Instances counts those in that state, and Of those that have the breaker.
	Instances int  `json:"instances"`
	Of        int  `json:"of"`
	Shadow    bool `json:"shadow,omitempty"`
	// Refuses says that it is open or throttling, and not in shadow mode.
	Refuses bool `json:"refuses"`
}

// Breakers is the gravest breakers.
type Breakers struct {
	Rows []Breaker `json:"rows"`
	// Total counts all breakers, and Open those that refuse calls.
	Total int `json:"total"`
	Open  int `json:"open"`
}

func gravity(s breaker.State) int {
	return slices.Index([]breaker.State{breaker.Closed, breaker.ForcedClosed, breaker.HalfOpen, breaker.Throttling, breaker.Open, breaker.ForcedOpen}, s)
}

// urgency puts the breakers that refuse calls above all in shadow mode.
func (b Breaker) urgency() int {
	if b.Refuses {
		return gravity(breaker.ForcedOpen) + gravity(b.State)
	}
	return gravity(b.State)
}

// enforced tells the rules that are in shadow mode on every instance from the rest.
func (b *Board) enforced() func(rule string) bool {
	shadow := map[string]bool{}
	for m := range b.reporting {
		for i := range m.report.Rules {
			r := &m.report.Rules[i]
			elsewhere, seen := shadow[r.Name]
			shadow[r.Name] = r.Shadow && (elsewhere || !seen)
		}
	}
	return func(rule string) bool { return !shadow[rule] }
}

func (b *Board) breakers(q Query) Breakers {
	all, enforced := map[binding]Breaker{}, b.enforced()
	for key, r := range b.bindings(q) {
		s := r.Breaker
		if s == nil {
			continue
		}
		sum := all[key]
		if gravity(s.State) > gravity(sum.State) {
			sum.State, sum.Instances = s.State, 0
		}
		if s.State == sum.State {
			sum.Instances++
		}
		sum.Resource, sum.Rule, sum.Of, sum.Shadow = key.resource, key.rule, sum.Of+1, !enforced(key.rule)
		sum.Refuses = !sum.Shadow && gravity(sum.State) >= gravity(breaker.Throttling)
		sum.Dropping = max(sum.Dropping, s.Dropping)
		sum.Calls, sum.Failures, sum.Slow, sum.Opened = sum.Calls+s.Calls, sum.Failures+s.Failures, sum.Slow+s.Slow, sum.Opened+s.Opened
		all[key] = sum
	}
	list := Breakers{Total: len(all)}
	for _, sum := range all {
		if sum.Refuses {
			list.Open++
		}
	}
	list.Rows = top(slices.Collect(maps.Values(all)), func(a, b Breaker) int {
		return cmp.Or(b.urgency()-a.urgency(), cmp.Compare(b.Opened, a.Opened), cmp.Compare(b.Failures, a.Failures),
			strings.Compare(a.Resource, b.Resource), strings.Compare(a.Rule, b.Rule))
	})
	return list
}

// Shedding is overload of one cause.
type Shedding struct {
	// Resource is empty when whole processes are overloaded.
	Resource string         `json:"resource,omitempty"`
	Cause    adaptive.Cause `json:"cause"`
}

func (b *Board) shedding(q Query) []Shedding {
	seen := map[Shedding]bool{}
	for m := range b.reporting {
		if cause := m.overload(); cause != "" {
			seen[Shedding{Cause: cause}] = true
		}
	}
	enforced := b.enforced()
	for key, r := range b.bindings(q) {
		if r.Adaptive != nil && r.Adaptive.Shedding && enforced(key.rule) {
			seen[Shedding{key.resource, adaptive.CauseConcurrency}] = true
		}
	}
	return top(slices.Collect(maps.Keys(seen)), func(a, b Shedding) int {
		return cmp.Or(strings.Compare(a.Resource, b.Resource), cmp.Compare(a.Cause, b.Cause))
	})
}

func (m *member) overload() adaptive.Cause {
	for _, r := range m.report.Rules {
		if r.Adaptive != nil && r.Adaptive.Shedding && !r.Shadow {
			return r.Adaptive.Cause
		}
	}
	return ""
}
