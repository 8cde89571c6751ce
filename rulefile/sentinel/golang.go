package sentinel

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/hotspot"
)

// The values of sentinel-golang's enumerations.
const (
	goSlowRatio, goErrorRatio, goErrorCount               = 0, 1, 2
	goInt, goString, goBool, goFloat                      = 0, 1, 2, 3
	goLoad, goLatency, goConcurrency, goInboundQPS, goCPU = 0, 1, 2, 3, 4
)

// coldFactor is the only one that Weir has.
const coldFactor = 3

func goFlow(_ *importer, s *source) {
	const warmUp, memoryAdaptive = 1, 2
	s.ignore("refResource", "lowMemUsageThreshold", "highMemUsageThreshold", "memLowWaterMarkBytes", "memHighWaterMarkBytes")
	scope, threshold := s.scope(anyPart), s.required("threshold")
	per, wait := cmp.Or(s.duration("statIntervalInMs", 0, time.Millisecond), time.Second), s.duration("maxQueueingTimeMs", 0, time.Millisecond)
	period, cold := s.duration("warmUpPeriodSec", 0, time.Second), s.number("warmUpColdFactor", 0)
	if s.choice("relationStrategy", 0, 1) == 1 {
		s.fail(noRelatedUse)
	}
	spec := s.rate(s.choice("controlBehavior", 0, 1) == 1, threshold, per, wait)
	switch s.choice("tokenCalculateStrategy", 0, memoryAdaptive) {
	case memoryAdaptive:
		s.fail("its threshold follows the memory in use, which Weir does not watch")
	case warmUp:
		s.discardIf(cold == 1, "warmUpColdFactor is 1")
		spec = s.warmed(spec, period)
		if cold != 0 && cold != coldFactor {
			s.change("warmUpColdFactor is %v, and Weir always starts at a third of the rate", cold)
		}
	}
	s.addFlow(scope, spec)
}

func goIsolation(_ *importer, s *source) {
	s.choice("metricType", 0, 0)
	threshold := s.required("threshold")
	s.discardIf(threshold == 0, "threshold is 0")
	s.addFlow(s.scope(anyPart), s.concurrency(threshold))
}

func goBreaker(_ *importer, s *source) {
	s.ignore("statSlidingWindowBucketCount")
	r := breaker.Rule{
		Scope:    s.scope(anyPart),
		MinCalls: new(int(s.number("minRequestAmount", 0))),
		Window:   new(s.duration("statIntervalMs", 0, time.Millisecond)),
		OpenFor:  new(s.duration("retryTimeoutMs", 0, time.Millisecond)),
	}
	if probes := int(s.number("probeNum", 0)); probes > 0 {
		r.Probes = &probes
	}
	threshold, slow := s.required("threshold"), s.duration("maxAllowedRtMs", 0, time.Millisecond)
	switch s.choice("strategy", goSlowRatio, goErrorCount) {
	case goSlowRatio:
		r.SlowRatio, r.SlowerThan = &threshold, new(max(slow, time.Millisecond))
	case goErrorRatio:
		r.ErrorRatio = &threshold
	default:
		r.ErrorCount = new(s.whole(threshold))
	}
	s.out.Breaker = append(s.out.Breaker, r)
}

func goHotspot(_ *importer, s *source) {
	r := hotspot.Rule{Scope: s.scope(anyPart), Param: s.argument("paramIndex"), Overrides: map[string]int{}}
	if key := s.text("paramKey"); key != "" {
		s.change("Sentinel's JSON loader drops paramKey %.40q and keys on paramIndex, so the param is %s: rename it if you meant the key", key, r.Param)
	}
	r.Spec = s.keyed(s.choice("metricType", 0, 1) == 1, s.choice("controlBehavior", 0, 1) == 1,
		s.required("threshold"), s.number("burstCount", 0),
		s.duration("durationInSec", 0, time.Second), s.duration("maxQueueingTimeMs", 0, time.Millisecond))
	if capacity := int(s.number("paramsMaxCapacity", 0)); capacity > 0 {
		r.MaxKeys = &capacity
	}
	for _, item := range s.objects("specificItems") {
		value, valid := goValue(item)
		limit := max(0, item.signed("threshold", 0))
		if !valid {
			s.skipItem()
			continue
		}
		if !item.has("threshold") {
			s.note("An item with no threshold has a limit of 0, as it had in Sentinel.")
		}
		s.override(r.Overrides, value, limit)
	}
	s.addHotspot(r)
}

// goValue spells an item's value as strconv would, if it is of its type.
func goValue(item *source) (value string, valid bool) {
	const precision = 1e5 // Sentinel keeps five decimals
	text := item.text("valStr")
	switch item.signed("valKind", goInt) {
	case goInt:
		return integerText(text, 64)
	case goString:
		return text, true
	case goBool:
		b, err := strconv.ParseBool(text)
		return strconv.FormatBool(b), err == nil
	case goFloat:
		f, err := strconv.ParseFloat(text, 64)
		return strconv.FormatFloat(math.Round(f*precision)/precision, 'f', -1, 64), err == nil
	}
	return "", false
}

func goSystem(_ *importer, s *source) {
	s.ignore("strategy", "adaptiveStrategy")
	// It refuses once the trigger is reached, so a fraction admits one more.
	trigger := s.required("triggerCount")
	switch s.choice("metricType", goLoad, goCPU) {
	case goLoad:
		s.fail("Weir has no threshold on the load average; %s", useAdaptive)
	case goLatency:
		s.fail("Weir has no threshold on the mean latency; %s", useAdaptive)
	case goConcurrency:
		s.addSystemLimit(s.concurrency(math.Ceil(trigger)))
	case goInboundQPS:
		s.addSystemLimit(s.window(math.Ceil(trigger), time.Second))
	default:
		s.addCPULimit(trigger)
	}
}
