package flow

import (
	"cmp"
	"strings"

	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

// Describe says what a valid rule does, in one line.
func (r Rule) Describe() string { return r.DescribeFor() }

// DescribeFor is Describe for a limit that each value of some params has to itself.
func (r Rule) DescribeFor(params ...string) string {
	s, each := r.WithDefaults(), ""
	if len(params) > 0 {
		each = " for each " + words.List(params, " and ")
	}
	calls, per := words.Count(s.Limit, "call"), rule.FormatDuration(s.Per)
	var c words.Clauses
	switch {
	case s.Limit == 0:
		c.Add("admit no calls%s", each)
	case s.Algorithm == Concurrency:
		c.Add("admit %s at a time%s", calls, each)
	case s.Algorithm == FixedWindow:
		c.Add("admit %s in each fixed window of %s%s", calls, per, each)
	case s.Algorithm == SlidingWindow:
		c.Add("admit %s in a sliding window of %s%s", calls, per, each)
	case s.Algorithm == SlidingLog:
		c.Add("admit %s in any span of %s%s", calls, per, each)
	case s.Algorithm == Calendar:
		c.Add("admit %s in each calendar %s (%s)%s", calls, s.Period, s.TimeZone, each)
	case s.Capacity() == 1:
		c.Add("admit %s per %s%s, evenly spaced", calls, per, each)
	default:
		c.Add("admit %s per %s%s, in bursts of up to %d", calls, per, each, s.Capacity())
	}
	c.AddIf(s.LimitFrom != "", "a number in %s replaces that limit", words.Show(s.LimitFrom))
	c.AddIf(*s.MaxWait > 0, "a call may wait %s", rule.FormatDuration(*s.MaxWait))
	c.AddIf(s.WarmUp > 0, "warm up over %s", rule.FormatDuration(s.WarmUp))
	c.AddIf(s.PerCall, "a call's cost is ignored")
	c.AddIf(s.CountStatuses != nil, "a call counts only if it is answered with %s, or not at all", s.describeStatuses())
	c.AddIf(s.BanFor > 0, "going over the limit is a ban for %s", rule.FormatDuration(s.BanFor))
	c.AddIf(s.Shared, "all matching resources share the limit")
	c.AddIf(!s.Shared && strings.Contains(r.Resource, "*"), "each matching resource has its own limit")
	c.AddIf(s.Cluster != "", "the limit is for the whole fleet (%s), and while the store is down %s", s.Cluster, map[rule.Policy]string{
		rule.Share:  "each instance enforces its share",
		rule.Admit:  "every call passes",
		rule.Refuse: "every call is refused",
	}[cmp.Or(s.OnStoreFailure, rule.Share)])
	return c.Join("; ")
}
