package sentinel

import (
	"path/filepath"
	"strings"
)

// converter fills a source's verdict.
type converter func(*importer, *source)

// recognize picks each rule's converter, as the files carry no mark of their kind.
func recognize(fileName string, sources []*source) []converter {
	converters := make([]converter, len(sources))
	// A Go rule with only a resource and a threshold fits several kinds. It is of
	// its neighbors' kind, or else of the one that the file is named for.
	var bare converter
	for i, s := range sources {
		converters[i] = converterFor(s)
		if bare == nil && s.has("threshold") {
			bare = converters[i]
		}
	}
	switch name := strings.ToLower(filepath.Base(fileName)); {
	case bare != nil:
	case strings.Contains(name, "isolation"):
		bare = goIsolation
	case strings.Contains(name, "hotspot"), strings.Contains(name, "param"):
		bare = goHotspot
	default:
		bare = func(im *importer, s *source) {
			s.note(`A rule with only a resource and a threshold was read as a flow rule. For an isolation rule, add "metricType": 0.`)
			goFlow(im, s)
		}
	}
	for i := range converters {
		if converters[i] == nil {
			converters[i] = bare
		}
	}
	return converters
}

func converterFor(s *source) converter {
	switch {
	case s.has("count") && s.has("threshold"):
		return unrecognized("it has both count, as in Java, and threshold, as in Go")
	case s.has("highestSystemLoad", "highestCpuUsage", "qps", "avgRt", "maxThread"):
		return javaSystem
	case s.has("triggerCount"):
		return goSystem
	case s.has("count"):
		return javaConverterFor(s)
	case s.has("threshold"):
		return goConverterFor(s)
	case s.has("limitApp") && !s.has("grade", "controlBehavior", "timeWindow", "paramIdx", "clusterMode"):
		return javaAuthority
	}
	return unrecognized("it has neither count, as in Java, nor threshold, as in Go")
}

func javaConverterFor(s *source) converter {
	switch {
	case s.has("paramItem", "resourceMode", "intervalSec", "intervalUnit", "burst", "maxQueueingTimeoutMs"):
		return javaGateway
	case s.has("paramIdx", "paramFlowItemList", "durationInSec", "burstCount"):
		return javaParamFlow
	case s.has("timeWindow", "minRequestAmount", "slowRatioThreshold", "statIntervalMs"):
		return javaDegrade
	}
	return javaFlow
}

func goConverterFor(s *source) converter {
	switch {
	case s.has("retryTimeoutMs", "minRequestAmount", "maxAllowedRtMs", "strategy"):
		return goBreaker
	case s.has("paramIndex", "paramKey", "durationInSec", "burstCount", "specificItems", "paramsMaxCapacity"),
		s.has("metricType") && s.has("controlBehavior"):
		return goHotspot
	case s.has("metricType"):
		return goIsolation
	case s.has("tokenCalculateStrategy", "controlBehavior", "statIntervalInMs", "relationStrategy", "maxQueueingTimeMs"):
		return goFlow
	}
	return nil
}

func unrecognized(reason string) converter {
	return func(_ *importer, s *source) { s.fail("%s", reason) }
}
