package sentinel

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/rule"
)

// The bits of controlBehavior.
const javaWarmUp, javaPacing = 1, 2

// The values of a flow rule's strategy, and of a degrade rule's grade.
const (
	javaDirect, javaRelated, javaChain            = 0, 1, 2
	javaSlowRatio, javaErrorRatio, javaErrorCount = 0, 1, 2
)

// The defaults of Sentinel for Java.
const (
	javaQueueingMs    = 500
	javaWarmUpSeconds = 10
	javaIntervalMs    = 1000
	javaMinRequests   = 5
)

// isRate reads the grade of a Java rule, which limits QPS or else threads.
func (s *source) isRate() bool { return s.choice("grade", 1, 1) == 1 }

func javaFlow(im *importer, s *source) {
	s.ignore("refResource")
	scope, count, origin := s.scope(wholeName), s.required("count"), s.text("limitApp")
	behavior, isRate, config := s.choice("controlBehavior", 0, javaWarmUp|javaPacing), s.isRate(), s.clusterConfig()
	s.discardBadFlow(config, isRate, behavior)
	wait, period := s.duration("maxQueueingTimeMs", javaQueueingMs, time.Millisecond), s.duration("warmUpPeriodSec", javaWarmUpSeconds, time.Second)
	switch s.choice("strategy", javaDirect, javaChain) {
	case javaRelated:
		s.fail(noRelatedUse)
	case javaChain:
		s.limitChain(&scope)
	}
	spec, isGlobal := s.fleetLimit(config, count, isRate, true)
	switch {
	case isGlobal:
	case !isRate:
		spec = s.concurrency(count)
	case behavior&javaWarmUp != 0:
		spec = s.warmed(s.rate(behavior&javaPacing != 0, count, time.Second, wait), period)
	default:
		spec = s.rate(behavior == javaPacing, count, time.Second, wait)
	}
	switch {
	case isGlobal && scope.Conditional():
		s.fail("it limits a call chain in cluster mode, where Sentinel counts all calls together")
	case strings.TrimSpace(origin) == "" || origin == "default":
		s.addFlow(scope, spec)
	case isGlobal:
		s.fail("it names a caller in cluster mode, where Sentinel counts all callers together")
	default:
		im.limitOrigin(s, scope, spec, origin)
	}
}

// fleetLimit returns the limit of a rule that a token server holds the whole
// fleet to. The server ignores controlBehavior.
func (s *source) fleetLimit(config *source, count float64, isRate, fallsBack bool) (flow.Spec, bool) {
	if config == nil {
		return flow.Spec{}, false
	}
	per, fallsBack := config.duration("windowIntervalMs", javaIntervalMs, time.Millisecond), config.flag("fallbackToLocalWhenFail", fallsBack)
	if config.choice("thresholdType", 0, 1) == 0 {
		s.change("its count is per instance and pooled over the fleet; it is now a local limit, which no instance can lend to another")
		return flow.Spec{}, false
	}
	// The count is a second's, averaged over the window.
	spec := s.window(count*float64(per)/float64(time.Second), per)
	if !isRate {
		spec = s.concurrency(count)
	}
	spec.Cluster = rule.Exact
	s.note("A cluster rule needs a store: weir.WithStore, or --redis for weir gateway.")
	if fallsBack {
		s.note("While the store is down, each instance enforces its share of a cluster limit. Sentinel gave each the whole of it.")
	} else {
		spec.OnStoreFailure = rule.Admit
	}
	return spec, true
}

func javaDegrade(_ *importer, s *source) {
	s.ignore("limitApp", "passCount")
	s.discardIf(s.signed("timeWindow", 0) < 1, "timeWindow is missing or less than 1")
	s.discardUnlessPositive("minRequestAmount", "statIntervalMs")
	r := breaker.Rule{
		Scope:    s.scope(wholeName),
		MinCalls: new(int(s.number("minRequestAmount", javaMinRequests))),
		Window:   new(s.duration("statIntervalMs", javaIntervalMs, time.Millisecond)),
		OpenFor:  new(s.duration("timeWindow", 0, time.Second)),
	}
	count, slowRatio := s.required("count"), s.number("slowRatioThreshold", 1)
	switch s.choice("grade", javaSlowRatio, javaErrorCount) {
	case javaSlowRatio:
		r.SlowRatio = s.above(slowRatio)
		r.SlowerThan = new(max(s.duration("count", 0, time.Millisecond).Round(time.Millisecond), time.Millisecond))
	case javaErrorRatio:
		r.ErrorRatio = s.above(count)
		if count == 1 {
			s.fail("it opens above an error ratio of 1, which is never")
		}
	default:
		s.note(aboveNote)
		r.ErrorCount = new(int(count) + 1)
	}
	s.out.Breaker = append(s.out.Breaker, r)
}

const aboveNote = "Sentinel for Java acts above a threshold and Weir at it, so such counts are one higher, and ratios the least step higher."

// above returns the least ratio that is above a threshold.
func (s *source) above(ratio float64) *float64 {
	if ratio >= 1 {
		return &ratio
	}
	s.note(aboveNote)
	const oneInAnyWindow = 1e-12
	return new(max(math.Nextafter(ratio, 1), oneInAnyWindow))
}

func javaParamFlow(_ *importer, s *source) {
	s.ignore("limitApp")
	if !s.has("paramIdx") {
		s.fail("paramIdx is missing")
	}
	r := hotspot.Rule{Scope: s.scope(wholeName), Param: s.argument("paramIdx"), Overrides: map[string]int{}}
	s.discardUnlessPositive("durationInSec")
	s.discardIfNegative("controlBehavior")
	count, isRate, config := s.required("count"), s.isRate(), s.clusterConfig()
	if !isRate {
		config = nil // Sentinel counts threads locally
	}
	burst, per, wait := s.number("burstCount", 0), s.duration("durationInSec", 1, time.Second), s.duration("maxQueueingTimeMs", 0, time.Millisecond)
	spec, isGlobal := s.fleetLimit(config, count, isRate, false)
	seconds := spec.Per.Seconds()
	if !isGlobal {
		spec, seconds = s.keyed(isRate, s.signed("controlBehavior", 0) == javaPacing, count, burst, per, wait), 1
	}
	r.Spec = spec
	for _, item := range s.objects("paramFlowItemList") {
		value, valid := javaValue(item)
		if limit := item.signed("count", -1); valid && limit >= 0 {
			s.override(r.Overrides, value, limit*seconds)
		} else {
			s.skipItem()
		}
	}
	s.addHotspot(r)
}

// javaValue spells an item's value as strconv would, if it is of its type.
func javaValue(item *source) (value string, valid bool) {
	text := item.text("object")
	switch strings.ToLower(strings.TrimPrefix(item.text("classType"), "java.lang.")) {
	case "byte":
		return integerText(text, 8)
	case "short":
		return integerText(text, 16)
	case "int", "integer":
		return integerText(text, 32)
	case "long":
		return integerText(text, 64)
	case "double", "float":
		f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		return strconv.FormatFloat(f, 'f', -1, 64), err == nil
	case "boolean":
		text = strconv.FormatBool(strings.EqualFold(text, "true"))
	}
	return text, item.has("object")
}

func javaGateway(_ *importer, s *source) {
	s.note("A gateway rule's resource is the name of a route or an API group. For weir gateway, replace it with a path such as /api/*.")
	s.discardIfNegative("resourceMode", "controlBehavior")
	s.discardUnlessPositive("intervalSec")
	per := s.duration("intervalSec", 1, time.Second)
	if s.has("intervalUnit") { // as the dashboard saves it
		units := []time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour}
		per = s.duration("interval", 1, units[s.choice("intervalUnit", 0, len(units)-1)])
	}
	r := hotspot.Rule{Scope: s.scope(wholeName)}
	r.Spec = s.keyed(s.isRate(), s.signed("controlBehavior", 0) == javaPacing,
		s.required("count"), s.number("burst", 0), per, s.duration("maxQueueingTimeoutMs", javaQueueingMs, time.Millisecond))
	if !s.has("paramItem") {
		s.addFlow(r.Scope, r.Spec)
		return
	}
	item := s.object("paramItem")
	item.ignore("matchStrategy", "index")
	params := []string{"ip", "host", "header:", "query:", "cookie:"}
	r.Param = params[item.choice("parseStrategy", 0, len(params)-1)]
	if name := s.trimmed("fieldName", item.text("fieldName")); strings.HasSuffix(r.Param, ":") {
		r.Param += name
		if name == "" {
			s.fail("fieldName is missing")
		}
	}
	s.limitMatching(&r.Scope, r.Param, item)
	s.addHotspot(r)
}

func javaSystem(_ *importer, s *source) {
	s.ignore("limitApp", "regex")
	if qps := s.signed("qps", -1); qps >= 0 {
		s.addSystemLimit(s.window(qps, time.Second))
	}
	if threads := s.signed("maxThread", -1); threads >= 0 {
		s.note(aboveNote)
		s.addSystemLimit(s.concurrency(threads + 1))
	}
	if cpu := s.signed("highestCpuUsage", -1); cpu > 1 {
		s.discardIf(s.out.Len() == 0, "highestCpuUsage is above 1")
		s.note("A highestCpuUsage above 1 was left out. Sentinel ignores it too.")
	} else if cpu >= 0 {
		s.addCPULimit(cpu)
	}
	lost := slices.DeleteFunc([]string{"highestSystemLoad", "avgRt"}, func(key string) bool { return s.signed(key, -1) < 0 })
	if len(lost) > 0 {
		report := s.change
		if s.out.Len() == 0 {
			report = s.fail
		}
		report("Weir has no %s; %s", strings.Join(lost, " or "), useAdaptive)
	}
}
