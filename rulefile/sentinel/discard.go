package sentinel

import "strings"

// Sentinel drops an invalid rule or item with a line in its own log, so files keep
// some that never held. Importing those would refuse calls that used to pass. The
// conditions follow the isValidRule functions of Sentinel 1.8 and sentinel-golang 1.0.

// discardIf leaves out a rule that Sentinel does not load.
func (s *source) discardIf(invalid bool, reason string) {
	if invalid {
		s.fail("%s, so Sentinel ignores the rule too", reason)
	}
}

// discardUnlessPositive is for fields whose defaults are valid.
func (s *source) discardUnlessPositive(keys ...string) {
	for _, key := range keys {
		s.discardIf(s.signed(key, 1) < 1, key+" is less than 1")
	}
}

func (s *source) discardIfNegative(keys ...string) {
	for _, key := range keys {
		s.discardIf(s.signed(key, 0) < 0, key+" is negative")
	}
}

// clusterConfig returns the settings of a Java rule in cluster mode, or nil.
func (s *source) clusterConfig() *source {
	if !s.flag("clusterMode", false) {
		s.ignore("clusterConfig")
		return nil
	}
	const samples = 10 // by default
	config := s.object("clusterConfig")
	id := config.text("flowId") // it can be too large for a float
	s.discardIf(strings.Trim(id, "0.") == "" || id[0] == '-', "it is in cluster mode with no flowId above 0")
	config.discardUnlessPositive("sampleCount", "windowIntervalMs")
	s.discardIf(int64(config.signed("windowIntervalMs", javaIntervalMs))%max(1, int64(config.signed("sampleCount", samples))) != 0,
		"windowIntervalMs is not a multiple of sampleCount")
	config.ignore("thresholdType", "fallbackToLocalWhenFail", "strategy",
		"resourceTimeout", "resourceTimeoutStrategy", "acquireRefuseStrategy", "clientOfflineTime")
	return config
}

func (s *source) discardBadFlow(config *source, isRate bool, behavior int) {
	s.discardIf(s.flag("regex", false) && (config != nil || behavior != 0), "it has a regular expression together with clusterMode or a controlBehavior")
	if isRate && behavior&javaPacing != 0 {
		s.discardUnlessPositive("maxQueueingTimeMs")
	}
	if isRate && behavior&javaWarmUp != 0 {
		s.discardUnlessPositive("warmUpPeriodSec")
	}
	switch {
	case config == nil:
	case isRate:
		s.discardIf(config.signed("strategy", 0) != 0, "its cluster strategy is not 0")
	default:
		config.discardUnlessPositive("resourceTimeout", "clientOfflineTime")
		config.discardIfNegative("acquireRefuseStrategy", "resourceTimeoutStrategy")
	}
}

// skipItem leaves out one item of a param rule, and keeps the rule.
func (s *source) skipItem() {
	s.note("An item with no count, or with a value that is not of its type, was left out. Sentinel ignores it too.")
}
