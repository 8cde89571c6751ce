package weir

import (
	"math"
	"slices"
	"unsafe"

	"github.com/weir-go/weir/internal/meter"
)

// These bound the keys that one call may draw on under one rule. In a store each
// costs a round trip, and enough of them would use up the call's timeout, after
// which its rules decide as in an outage.
const (
	maxValues        = 100
	maxClusterValues = 8
)

// ParamValues is [Param] for a name that a request may repeat, such as a
// header's, where there is no telling which value its handler will read. An
// access rule must admit each value. A hotspot rule charges each one, and
// refuses a call that has over 100 different ones, or over 8 if it is a cluster
// rule. LimitBy reads the first.
func ParamValues(name string, values []string) CallOption {
	switch len(values) {
	case 0:
		return Param(name, "")
	case 1:
		return Param(name, values[0])
	}
	return CallOption{name, (*byte)(unsafe.Pointer(unsafe.SliceData(values))), math.MinInt + len(values)}
}

// findValues returns the values given for a name, if there are several.
func findValues(opts []CallOption, name string) (values []string) {
	for i := range opts {
		switch o := &opts[i]; {
		case o.name != name || name == "":
		case o.kind() == optionValues:
			values = unsafe.Slice((*string)(unsafe.Pointer(o.data)), o.number-math.MinInt)
		case o.kind() == optionParam:
			values = nil
		}
	}
	return values
}

func hasSeveralValues(opts []CallOption) bool {
	for i := range opts {
		if opts[i].kind() == optionValues {
			return true
		}
	}
	return false
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// deniedValue returns a value that an access rule does not admit, if the call
// has one, and otherwise any.
func deniedValue(opts []CallOption, s *step, only string) string {
	values := findValues(opts, s.param)
	if values == nil {
		return only
	}
	return values[max(0, slices.IndexFunc(values, func(v string) bool { return !s.def.list.Admits(v) }))]
}

// spread gives the call a plan of its own, in which a hotspot rule stands once
// for each value. Waits, refunds and settling then work as for any other rules.
func (c *call) spread(opts []CallOption) error {
	p, charges := *c.plan, []charge(nil)
	p.limits = nil
	for i := range c.plan.limits {
		s, key := &c.plan.limits[i], c.charges[i].key
		if plans := findValues(opts, s.limitBy); plans != nil {
			key.Plan = plans[0]
		}
		values := []string{key.Value}
		if several := findValues(opts, s.param); several != nil {
			// In one order, so that two calls cannot each wait for the other's slot.
			values = distinct(several)
		}
		most := maxValues
		if s.def.limit.Cluster != "" {
			most = maxClusterValues
		}
		if len(values) > most && !s.shadow {
			return c.refuse(s, "", meter.Never)
		}
		for n, value := range values[:min(len(values), most)] {
			key.Value = value
			p.limits, charges = append(p.limits, *s), append(charges, charge{key: key, cost: c.charges[i].cost, budget: &c.budget})
			s.aim(&charges[len(charges)-1])
			if n > 0 && i < c.plan.slotsAt {
				p.slotsAt++
			}
			if n > 0 && i < c.plan.shadowsAt {
				p.shadowsAt++
			}
		}
	}
	if charges != nil {
		c.plan, c.charges = &p, append(charges, charge{budget: &c.budget}) // the short way counts on two
	}
	return nil
}
