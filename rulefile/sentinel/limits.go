package sentinel

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/rule"
)

// whole drops a fraction, as Sentinel does when it compares a count with it.
func (s *source) whole(threshold float64) int {
	if threshold != math.Floor(threshold) {
		s.note("A threshold with a fraction was rounded down, as Sentinel admits only whole calls under it.")
	}
	return int(threshold)
}

func (s *source) concurrency(threshold float64) flow.Spec {
	return flow.Spec{Algorithm: flow.Concurrency, Limit: s.whole(threshold)}
}

func (s *source) window(threshold float64, per time.Duration) flow.Spec {
	return flow.Spec{Algorithm: flow.SlidingWindow, Limit: s.whole(threshold), Per: per}
}

// paced keeps a fraction by lengthening the period: 2.5 a second is 25 in 10 s.
func (s *source) paced(threshold float64, per, wait time.Duration) flow.Spec {
	const tolerance = 1e-4
	exact := func() bool { return math.Abs(threshold-math.Round(threshold)) <= threshold*tolerance }
	for ; !exact() && per <= rule.MaxDuration/10 && per > 0; per *= 10 {
		threshold *= 10
	}
	if !exact() {
		s.fail("its rate is too low for a period of at most %s", rule.FormatDuration(rule.MaxDuration))
	}
	return flow.Spec{Algorithm: flow.LeakyBucket, Limit: int(math.Round(threshold)), Per: per, MaxWait: &wait}
}

// warmed needs a bucket, as a window cannot warm up.
func (s *source) warmed(spec flow.Spec, period time.Duration) flow.Spec {
	s.discardIf(period == 0, "warmUpPeriodSec is 0")
	if spec.Algorithm == flow.SlidingWindow {
		spec.Algorithm = flow.TokenBucket
	}
	spec.WarmUp = period
	return spec
}

// keyed is the limit of a rule on a param. Sentinel calls it a token bucket, but
// refills it only once a whole period has passed, which a log is nearest to. Its
// burst adds to the threshold.
func (s *source) keyed(isRate, isPaced bool, threshold, burst float64, per, wait time.Duration) flow.Spec {
	limit := s.whole(threshold)
	switch {
	case !isRate:
		return s.concurrency(threshold)
	case isPaced:
		return s.paced(float64(limit), per, wait)
	case burst >= 1 && limit > 0:
		s.change("a burst needs a token bucket, which refills all the time and not once in each period, so the first period can admit up to %d more", limit)
		return flow.Spec{Algorithm: flow.TokenBucket, Limit: limit, Per: per, Burst: new(limit + int(burst))}
	default:
		return flow.Spec{Algorithm: flow.SlidingLog, Limit: limit, Per: per}
	}
}

// argument names the param for a position among a call's arguments.
func (s *source) argument(key string) string {
	s.note(`Sentinel picks a param by its position and Weir by its name: pass argument 0 as weir.Param("arg0", value), and so on. "arg-1" is the last.`)
	return fmt.Sprintf("arg%d", int(s.signed(key, 0)))
}

// addHotspot exempts calls without the param, as Sentinel does.
func (s *source) addHotspot(r hotspot.Rule) {
	if len(r.Overrides) == 0 {
		r.Overrides = nil
	} else if r.Burst != nil {
		s.change("Sentinel adds burstCount to an item's threshold, and Weir scales the burst with it")
	}
	r.SkipMissing = true
	s.out.Hotspot = append(s.out.Hotspot, r)
}

func (s *source) override(overrides map[string]int, value string, threshold float64) {
	if limit, twice := overrides[value]; twice && limit != int(threshold) {
		s.change("two items are the same as text, so the last one holds")
	}
	overrides[value] = s.whole(threshold)
}

func (s *source) addFlow(scope rule.Scope, spec flow.Spec) {
	s.out.Flow = append(s.out.Flow, flow.Rule{Scope: scope, Spec: spec})
}

// addSystemLimit limits all resources together.
func (s *source) addSystemLimit(spec flow.Spec) {
	s.change(`Sentinel counts inbound calls only, and "*" is every resource: list outbound ones under except`)
	spec.Shared = true
	s.addFlow(rule.Scope{Resource: "*"}, spec)
}

func (s *source) addCPULimit(fraction float64) {
	s.change("max_cpu is the share of this process's CPU quota, and the adaptive rule also sheds when calls queue")
	s.out.Adaptive = append(s.out.Adaptive, adaptive.Rule{Scope: rule.Scope{Resource: "*"}, MaxCPU: &fraction})
}

const (
	useAdaptive  = `an adaptive rule on "*" finds overload with no threshold`
	noRelatedUse = "it limits one resource by the traffic of another, which Weir does not"
)

// rate is the limit of a flow rule that refuses, or else paces.
func (s *source) rate(isPaced bool, threshold float64, per, wait time.Duration) flow.Spec {
	if isPaced {
		return s.paced(threshold, per, wait)
	}
	return s.window(threshold, per)
}

// integerText spells an item's integer as strconv would. It can be an ID too
// large for a float.
func integerText(text string, bits int) (value string, valid bool) {
	n, err := strconv.ParseInt(text, 10, bits)
	return strconv.FormatInt(n, 10), err == nil
}
