package rulefile

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/access"
	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	rulefield "github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

// Description is a rule in plain words. It is plain data.
type Description struct {
	Kind rule.Kind `json:"kind"`
	// Index is the rule's position among those of its kind, from 0.
	Index int `json:"index"`
	// Name is the rule's identity.
	Name string `json:"name"`
	// Text is one line. Of a param's values, which can be secrets, it shows only
	// those of "ip".
	Text string `json:"text"`
}

// Describe puts valid rules in plain words, in the order in which a call meets
// their kinds.
func Describe(rules weir.Rules) []Description {
	all := make([]Description, 0, rules.Len())
	add := func(kind rule.Kind, i int, id string, s rule.Scope, text string) {
		where := show(s.Resource)
		if len(s.Except) > 0 {
			where += " except " + some(s.Except)
		}
		if s.Disabled {
			where += " (disabled)"
		} else if s.Shadow {
			where += " (shadow: counts, never refuses)"
		}
		all = append(all, Description{kind, i, id, where + ": " + text + "."})
	}
	for i, r := range rules.Access {
		add(rule.KindAccess, i, r.ID(), r.Scope, accessWords(r))
	}
	for i, r := range rules.Adaptive {
		add(rule.KindAdaptive, i, r.ID(), r.Scope, adaptiveWords(r))
	}
	for i, r := range rules.Breaker {
		add(rule.KindBreaker, i, r.ID(), r.Scope, breakerWords(r))
	}
	for i, r := range rules.Hotspot {
		add(rule.KindHotspot, i, r.ID(), r.Scope, hotspotWords(r))
	}
	for i, r := range rules.Flow {
		add(rule.KindFlow, i, r.ID(), r.Scope, limitWords(r.Scope, r.Spec, "").join("; "))
	}
	return all
}

type clauses []string

func (c *clauses) addIf(wanted bool, format string, args ...any) {
	if wanted {
		*c = append(*c, fmt.Sprintf(format, args...))
	}
}

func (c clauses) join(separator string) string { return strings.Join(c, separator) }

func accessWords(r access.Rule) string {
	values := func(list []string) string {
		if r.Param == "ip" {
			return "in " + some(list)
		}
		return "on a list of " + count(len(list), "value")
	}
	var c clauses
	c.addIf(r.Allow != nil, "admit only calls whose %s is %s", show(r.Param), values(r.Allow))
	c.addIf(len(r.Deny) > 0, "refuse calls whose %s is %s", show(r.Param), values(r.Deny))
	c.addIf(len(c) == 0, "refuse nothing, as the deny list is empty")
	return c.join("; ")
}

func adaptiveWords(r adaptive.Rule) string {
	c := clauses{"shed calls under overload, lowest priority first"}
	c.addIf(r.TargetDelay != nil, "a standing queue of %s is overload", span(r.TargetDelay, 0))
	c.addIf(r.MaxCPU != nil, "keep the CPU under %s", percent(r.MaxCPU))
	return c.join("; ")
}

func breakerWords(r breaker.Rule) string {
	window := span(r.Window, breaker.DefaultWindow)
	calls := fmt.Sprintf("at least %s in %s", count(rulefield.Or(r.MinCalls, breaker.DefaultMinCalls), "call"), window)
	failures := count(rulefield.Or(r.ErrorCount, 0), "failure")
	if r.MinCalls != nil {
		failures += " among " + calls
	} else {
		failures += " in " + window
	}
	var when clauses
	when.addIf(r.ErrorRatio != nil, "when %s of %s fail", percent(r.ErrorRatio), calls)
	when.addIf(r.ErrorCount != nil, "after %s", failures)
	when.addIf(r.ConsecutiveErrors != nil, "after %s in a row", count(rulefield.Or(r.ConsecutiveErrors, 0), "failure"))
	when.addIf(r.SlowRatio != nil, "when %s of %s take over %s", percent(r.SlowRatio), calls, span(r.SlowerThan, 0))

	c := clauses{"stop calls for " + span(r.OpenFor, breaker.DefaultOpenFor) + " " + when.join(", or ")}
	c.addIf(r.MaxOpenFor != nil, "each failed probe doubles the pause, up to %s", span(r.MaxOpenFor, 0))
	c.addIf(r.Probes != nil, "resume after %s", count(rulefield.Or(r.Probes, 0), "good probe"))
	c.addIf(r.ProbeTimeout != nil, "a probe has %s to end", span(r.ProbeTimeout, 0))
	return c.join("; ")
}

func hotspotWords(r hotspot.Rule) string {
	param := show(r.Param)
	c := limitWords(r.Scope, r.Spec, " for each "+param)
	c.addIf(r.LimitBy != "", "%s picks another limit for %s", show(r.LimitBy), count(len(r.Limits), "value"))
	c.addIf(len(r.Overrides) > 0, "%s", count(len(r.Overrides), "override"))
	c.addIf(r.SkipMissing, "calls without %s are exempt", param)
	c.addIf(r.MaxKeys != nil, "track up to %s", count(rulefield.Or(r.MaxKeys, 0), "key"))
	return c.join("; ")
}

func limitWords(scope rule.Scope, s flow.Spec, each string) clauses {
	calls, per := count(s.Limit, "call"), rule.FormatDuration(s.Per)
	var c clauses
	switch method := s.WithDefaults().Algorithm; {
	case s.Limit == 0:
		c.addIf(true, "admit no calls%s", each)
	case method == flow.Concurrency:
		c.addIf(true, "admit %s at a time%s", calls, each)
	case method == flow.FixedWindow:
		c.addIf(true, "admit %s in each fixed window of %s%s", calls, per, each)
	case method == flow.SlidingWindow:
		c.addIf(true, "admit %s in a sliding window of %s%s", calls, per, each)
	case method == flow.SlidingLog:
		c.addIf(true, "admit %s in any span of %s%s", calls, per, each)
	case s.Capacity() == 1:
		c.addIf(true, "admit %s per %s%s, evenly spaced", calls, per, each)
	default:
		c.addIf(true, "admit %s per %s%s, in bursts of up to %d", calls, per, each, s.Capacity())
	}
	c.addIf(*s.WithDefaults().MaxWait > 0, "a call may wait %s", rule.FormatDuration(*s.WithDefaults().MaxWait))
	c.addIf(s.WarmUp > 0, "warm up over %s", rule.FormatDuration(s.WarmUp))
	c.addIf(s.PerCall, "a call's cost is ignored")
	c.addIf(s.Shared, "all matching resources share the limit")
	c.addIf(!s.Shared && strings.Contains(scope.Resource, "*"), "each matching resource has its own limit")
	c.addIf(s.Cluster != "", "the limit is for the whole fleet (%s), and while the store is down %s", s.Cluster, map[rule.Policy]string{
		rule.Share:  "each instance enforces its share",
		rule.Admit:  "every call passes",
		rule.Refuse: "every call is refused",
	}[cmp.Or(s.OnStoreFailure, rule.Share)])
	return c
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func span(d *time.Duration, fallback time.Duration) string {
	return rule.FormatDuration(rulefield.Or(d, fallback))
}

func percent(fraction *float64) string { return fmt.Sprintf("%.6g%%", 100*rulefield.Or(fraction, 0)) }

// some lists the first few values.
func some(values []string) string {
	const few = 5
	var c clauses
	for _, value := range values[:min(len(values), few)] {
		c = append(c, show(value))
	}
	if len(values) > few {
		return fmt.Sprintf("%s or %d more", c.join(", "), len(values)-few)
	}
	return c.join(", ")
}
