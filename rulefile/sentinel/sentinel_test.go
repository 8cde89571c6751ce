package sentinel_test

import (
	"fmt"
	"log"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/rulefile"
	"github.com/weir-go/weir/rulefile/sentinel"
)

// conversion writes Sentinel's JSON with ' for ", and R for `"resource": "r"`.
type conversion struct{ from, to, problem string }

func (c conversion) data() []byte {
	return []byte("[" + strings.NewReplacer("'", `"`, "{R", `{"resource": "r"`).Replace(c.from) + "]")
}

const (
	window = "algorithm: sliding-window, per: 1s"
	leaky  = "algorithm: leaky-bucket"
	bucket = "algorithm: token-bucket"
	logged = "algorithm: sliding-log"
	slots  = "algorithm: concurrency"
	keyed  = "skip_missing: true"
	two    = "limit: 2, per: 1s, " + logged + ", " + keyed
)

func conversions() []conversion {
	return []conversion{
		// Java: flow.
		{`{R, 'count': 20.0, 'id': 7, 'app': 'a', 'refResource': null}`, `flow: [{R, limit: 20, ` + window + `}]`, ""},
		{`{R, 'COUNT': '2.9'}`, `flow: [{R, limit: 2, ` + window + `}]`, ""},
		{`{R, 'count': 5, 'grade': 0, 'controlBehavior': 2}`, `flow: [{R, limit: 5, ` + slots + `}]`, ""},
		{`{R, 'count': 5, 'controlBehavior': 1}`, `flow: [{R, limit: 5, per: 1s, warm_up: 10s, ` + bucket + `}]`, ""},
		{`{R, 'count': 2.5, 'controlBehavior': 2}`, `flow: [{R, limit: 25, per: 10s, max_wait: 500ms, ` + leaky + `}]`, ""},
		{`{R, 'count': 5, 'controlBehavior': 3, 'warmUpPeriodSec': 2}`, `flow: [{R, limit: 5, per: 1s, max_wait: 500ms, warm_up: 2s, ` + leaky + `}]`, ""},
		{`{R, 'count': 5, 'clusterMode': true, 'clusterConfig': {'flowId': 1, 'thresholdType': 1}}`, `flow: [{R, limit: 5, cluster: exact, ` + window + `}]`, ""},
		{`{R, 'count': 5, 'clusterMode': true, 'clusterConfig': {'flowId': 9007199254740993, 'thresholdType': 1, 'windowIntervalMs': 2000, 'fallbackToLocalWhenFail': false}}`,
			`flow: [{R, limit: 10, per: 2s, algorithm: sliding-window, cluster: exact, on_store_failure: admit}]`, ""},
		{`{R, 'count': 5, 'clusterMode': true, 'clusterConfig': {'flowId': 1}}`, `flow: [{R, limit: 5, ` + window + `}]`, "changed: its count is per instance"},
		{`{R, 'count': 5, 'limitApp': 'other', 'grade': 0}, {R, 'count': 9, 'limitApp': 'web'}`,
			`hotspot: [{R, param: origin, limit: 5, unless: {origin: web}, ` + slots + `, ` + keyed + `}],
			 flow: [{R, limit: 9, when: {origin: web}, ` + window + `}]`, ""},
		{`{'resource': '/a/.*', 'regex': true, 'count': 1}`, `flow: [{resource: /a/*, limit: 1, ` + window + `}]`, ""},
		{`{R, 'count': 1}, {R, 'count': 2}`, `flow: [{R, limit: 1, ` + window + `}, {R, name: "2:flow:r:sliding-window:1s", limit: 2, ` + window + `}]`, ""},
		{`{R, 'count': 1, 'colour': 1}`, `flow: [{R, limit: 1, ` + window + `}]`, `changed: its field "colour" is unknown`},
		{`{R, 'count': 1, 'strategy': 1, 'refResource': 'b'}, {R, 'count': 2}`, `flow: [{R, limit: 2, ` + window + `}]`, `rule 1 ("r"): left out`},
		{`{'resource': ' r', 'count': 1}`, `flow: [{R, limit: 1, ` + window + `}]`, "changed: the spaces"},
		{`{R, 'count': 1, 'limitApp': 'Default'}`, `flow: [{R, limit: 1, when: {origin: Default}, ` + window + `}]`, "one caller's name"},
		{`{R, 'count': 1, 'limitApp': 'other.'}`, `flow: [{R, limit: 1, when: {origin: other.}, ` + window + `}]`, "one caller's name"},
		{`{R, 'count': 1, 'strategy': 2}`, ``, "no refResource"},
		{`{R, 'count': 1, 'strategy': 2, 'refResource': '/a'}, {R, 'count': 2, 'strategy': 2, 'refResource': '/b'}`,
			`flow: [{R, limit: 1, when: {parent: /a}, ` + window + `}, {R, limit: 2, when: {parent: /b}, ` + window + `}]`, ""},
		{`{R, 'count': 1, 'strategy': 2, 'refResource': 'a', 'limitApp': 'web'}`, `flow: [{R, limit: 1, when: {parent: a, origin: web}, ` + window + `}]`, "every caller in the chain"},
		{`{R, 'count': 1, 'strategy': 2, 'refResource': 'a', 'clusterMode': true, 'clusterConfig': {'flowId': 1, 'thresholdType': 1}}`, ``, "chain in cluster mode"},
		{`{R, 'count': 1, 'strategy': 2, 'refResource': 'sentinel_spring_web_context'}`,
			`flow: [{R, limit: 1, when: {parent: sentinel_spring_web_context}, ` + window + `}]`, "a context that Sentinel itself enters"},
		{`{R, 'count': 1, 'strategy': 2, 'refResource': '/a/**'}`, ``, "refResource holds a *"},
		{`{'resource': 'a[0-9]+', 'regex': true, 'count': 1}`, ``, "regular expression"},
		{`{'resource': '/a/**', 'count': 1}`, ``, "holds a *"},
		{`{R, 'count': -1}`, ``, "count is -1"},
		{`{R, 'count': 'many'}`, ``, "want a number"},
		{`{R, 'count': 1, 'grade': 5}`, ``, "grade is 5"},
		{`{R, 'grade': 1, 'limitApp': 'default'}`, ``, "neither count"},
		{`5`, ``, "not a JSON object"},

		// Java: the other kinds.
		{`{R, 'grade': 2, 'count': 5, 'timeWindow': 10}`, `breaker: [{R, error_count: 6, min_calls: 5, window: 1s, open_for: 10s}]`, ""},
		{`{R, 'grade': 1, 'count': 0.5, 'timeWindow': 1}`, `breaker: [{R, error_ratio: 0.5000000000000001, min_calls: 5, window: 1s, open_for: 1s}]`, ""},
		{`{R, 'count': 20, 'timeWindow': 1, 'passCount': 0}`, `breaker: [{R, slow_ratio: 1, slower_than: 20ms, min_calls: 5, window: 1s, open_for: 1s}]`, ""},
		{`{R, 'grade': 1, 'count': 1, 'timeWindow': 1}`, ``, "never"},
		{`{R, 'grade': 1, 'count': 50, 'timeWindow': 1}`, ``, "error_ratio is 50"},
		{`{'id': 1, 'rule': {R, 'paramIdx': 1, 'count': 5, 'paramFlowItemList': [{'object': '07', 'classType': 'int', 'count': 150.0}]}}`,
			`hotspot: [{R, param: arg1, limit: 5, per: 1s, overrides: {7: 150}, ` + logged + `, ` + keyed + `}]`, ""},
		{`{R, 'paramIdx': -1, 'count': 5, 'burstCount': 2, 'durationInSec': 60}`, `hotspot: [{R, param: arg-1, limit: 5, per: 1m, burst: 7, ` + bucket + `, ` + keyed + `}]`, "changed: a burst"},
		{`{R, 'limitApp': 'a, b', 'strategy': 1}, {R, 'limitApp': 'c'}`, `access: [{R, param: origin, deny: [a, " b"]}]`, "only the first"},
		{`{R, 'limitApp': 'a'}`, `access: [{R, param: origin, allow: [a], unless: {origin: ""}}]`, ""},
		{`{'maxThread': 10, 'qps': -1, 'avgRt': 5}`, `flow: [{resource: "*", limit: 11, shared: true, ` + slots + `}]`, "Weir has no avgRt"},
		{`{'highestCpuUsage': 0.8}`, `adaptive: [{resource: "*", max_cpu: 0.8}]`, "changed"},
		{`{'highestSystemLoad': 4}`, ``, "left out"},
		{`{R, 'count': 2, 'intervalSec': 5, 'paramItem': {'parseStrategy': 2, 'fieldName': 'X-Key'}}`,
			`hotspot: [{R, param: "header:X-Key", limit: 2, per: 5s, ` + logged + `, ` + keyed + `}]`, ""},
		{`{R, 'count': 2, 'paramItem': {'pattern': '10.0.0.1'}}`, `hotspot: [{R, param: ip, when: {ip: 10.0.0.1}, ` + two + `}]`, ""},
		{`{R, 'count': 2, 'paramItem': {'parseStrategy': 1, 'matchStrategy': 3, 'pattern': 'a'}}`, `hotspot: [{R, param: host, when: {host: "*a*"}, ` + two + `}]`, ""},
		{`{R, 'count': 2, 'paramItem': {'parseStrategy': 1, 'matchStrategy': 2, 'pattern': 'a.*'}}`, `hotspot: [{R, param: host, when: {host: a*}, ` + two + `}]`, ""},
		{`{R, 'count': 2, 'paramItem': {'parseStrategy': 1, 'matchStrategy': 1, 'pattern': 'a'}}`, `hotspot: [{R, param: host, ` + two + `}]`, ""},
		{`{R, 'count': 2, 'paramItem': {'parseStrategy': 1, 'matchStrategy': 2, 'pattern': 'a+'}}`, ``, "regular expression"},
		{`{R, 'count': 2, 'paramItem': {'matchStrategy': 3, 'pattern': '10.'}}`, ``, "want an address or a CIDR range"},

		// What Sentinel itself ignores.
		{`{R, 'count': 5, 'controlBehavior': 2, 'maxQueueingTimeMs': 0}`, ``, "maxQueueingTimeMs is less than 1, so Sentinel ignores"},
		{`{R, 'count': 5, 'controlBehavior': 2, 'regex': true}`, ``, "together with"},
		{`{R, 'count': 5, 'clusterMode': true}`, ``, "no flowId"},
		{`{R, 'count': 5, 'clusterMode': true, 'clusterConfig': {'flowId': 0, 'thresholdType': 1}}`, ``, "no flowId"},
		{`{R, 'count': 5, 'clusterMode': true, 'clusterConfig': {'flowId': 1, 'sampleCount': 3}}`, ``, "not a multiple"},
		{`{R, 'count': 5, 'clusterMode': true, 'clusterConfig': {'flowId': 1, 'strategy': 1}}`, ``, "cluster strategy"},
		{`{R, 'count': 5, 'grade': 0, 'clusterMode': true, 'clusterConfig': {'flowId': 1, 'resourceTimeout': 0}}`, ``, "resourceTimeout"},
		{`{R, 'count': 5, 'grade': 2, 'timeWindow': 1, 'minRequestAmount': 0}`, ``, "minRequestAmount"},
		{`{R, 'count': 5, 'grade': 0, 'paramIdx': 0, 'durationInSec': 0}`, ``, "durationInSec"},
		{`{R, 'count': 5, 'grade': 0, 'paramIdx': 0, 'clusterMode': true}`, ``, "no flowId"},
		{`{R, 'count': 5, 'grade': 0, 'intervalSec': 0}`, ``, "intervalSec"},
		{`{'qps': 5, 'highestCpuUsage': 80}`, `flow: [{resource: "*", limit: 5, shared: true, ` + window + `}]`, "inbound"},
		{`{R, 'threshold': 5, 'tokenCalculateStrategy': 1, 'warmUpPeriodSec': 9, 'warmUpColdFactor': 1}`, ``, "warmUpColdFactor is 1"},
		{`{R, 'paramIdx': 0, 'count': 5, 'paramFlowItemList': [{'object': 'a'}, {'object': 'b', 'count': -1}, {'count': 1}, {},
			{'object': 'x', 'classType': 'int', 'count': 1}, {'object': '300', 'classType': 'byte', 'count': 1}, {'object': 'c', 'count': 9}]}`,
			`hotspot: [{R, param: arg0, limit: 5, per: 1s, overrides: {c: 9}, ` + logged + `, ` + keyed + `}]`, ""},
		{`{R, 'paramIndex': 0, 'threshold': 5, 'specificItems': [{'valStr': 'x', 'threshold': 1}, {'valKind': 1, 'valStr': 'a'}]}`,
			`hotspot: [{R, param: arg0, limit: 5, overrides: {a: 0}, ` + slots + `, ` + keyed + `}]`, ""},

		// Go.
		{`{R, 'threshold': 5, 'controlBehavior': 1}`, `flow: [{R, limit: 5, per: 1s, max_wait: 0s, ` + leaky + `}]`, ""},
		{`{R, 'id': 'x', 'threshold': 5, 'statIntervalInMs': 100}`, `flow: [{R, limit: 5, per: 100ms, algorithm: sliding-window}]`, ""},
		{`{'resource': '^a', 'regex': true, 'threshold': 5}`, `flow: [{resource: a*, limit: 5, ` + window + `}]`, ""},
		{`{R, 'threshold': 5, 'tokenCalculateStrategy': 1, 'warmUpPeriodSec': 9, 'warmUpColdFactor': 5}`, `flow: [{R, limit: 5, per: 1s, warm_up: 9s, ` + bucket + `}]`, "warmUpColdFactor"},
		{`{R, 'threshold': 5, 'tokenCalculateStrategy': 2}`, ``, "memory"},
		{`{'Resource': 'b', 'Threshold': 1}, {R, 'MetricType': 0, 'Threshold': 5}`, `flow: [{resource: b, limit: 1, ` + slots + `}, {R, limit: 5, ` + slots + `}]`, ""},
		{`{R, 'strategy': 2, 'threshold': 5, 'retryTimeoutMs': 10, 'statIntervalMs': 500, 'probeNum': 2}`,
			`breaker: [{R, error_count: 5, min_calls: 0, window: 500ms, open_for: 10ms, probes: 2}]`, ""},
		{`{R, 'threshold': 0.2, 'maxAllowedRtMs': 50, 'retryTimeoutMs': 10, 'statIntervalMs': 500}`,
			`breaker: [{R, slow_ratio: 0.2, slower_than: 50ms, min_calls: 0, window: 500ms, open_for: 10ms}]`, ""},
		{`{R, 'paramIndex': 0, 'threshold': 5, 'specificItems': [{'valKind': 3, 'valStr': '1.50', 'threshold': 1}, {'valKind': 2, 'valStr': 'T', 'threshold': 2}]}`,
			`hotspot: [{R, param: arg0, limit: 5, overrides: {1.5: 1, true: 2}, ` + slots + `, ` + keyed + `}]`, ""},
		{`{R, 'paramKey': 'user', 'threshold': 5}`, `hotspot: [{R, param: arg0, limit: 5, ` + slots + `, ` + keyed + `}]`, "drops paramKey"},
		{`{R, 'metricType': 1, 'paramIndex': 0, 'threshold': 5}`, ``, "per is 0s"},
		{`{'metricType': 2, 'triggerCount': 10}`, `flow: [{resource: "*", limit: 10, shared: true, ` + slots + `}]`, "inbound"},
		{`{'metricType': 1, 'triggerCount': 10}`, ``, "latency"},
	}
}

func TestConversions(t *testing.T) {
	for _, c := range conversions() {
		got := sentinel.Import(sentinel.File{Name: "rules.json", Data: c.data()})
		want, err := rulefile.Parse([]byte("{" + strings.NewReplacer("{R", "{resource: r", "\t", "").Replace(c.to) + "}"))
		require.NoError(t, err, c.to)
		assert.Equal(t, want, got.Rules, c.from)
		if c.problem == "" {
			assert.Empty(t, got.Problems, c.from)
		} else if assert.Len(t, got.Problems, 1, c.from) {
			assert.Contains(t, got.Problems[0].String(), c.problem)
		}
	}
}

func TestBadFilesDoNotStopTheRest(t *testing.T) {
	good := sentinel.File{Name: "isolation.json", Data: []byte("\uFEFF[{\"resource\": \"a\",\r\n\"threshold\": 1}]\r\n")}
	for text, want := range map[string]string{
		"": "line 1", "[\n// a comment\n]": "line 2", "{}": "not a JSON array", "null": "not a JSON array", "[\"\xe9\"]": "not UTF-8",
		strings.Repeat(" ", rulefile.MaxSize+1):              "larger than",
		"[" + strings.Repeat("0,", rulefile.MaxRules) + "0]": "more than 50000",
	} {
		got := sentinel.Import(sentinel.File{Name: "bad.json", Data: []byte(text)}, good)
		require.Len(t, got.Problems, 1)
		assert.Contains(t, got.Problems[0].Reason, want)
		require.Len(t, got.Rules.Flow, 1)
		assert.EqualValues(t, "concurrency", got.Rules.Flow[0].Algorithm)
	}
}

func TestJavaBreakerStaysClosedAtItsThreshold(t *testing.T) {
	c := conversion{from: `{R, 'grade': 1, 'count': 0.5, 'timeWindow': 600, 'statIntervalMs': 600000}`}
	guard, err := weir.New(weir.WithRules(sentinel.Import(sentinel.File{Data: c.data()}).Rules))
	require.NoError(t, err)
	defer guard.Close()
	for _, outcome := range "...xxxx" {
		entry, err := guard.Entry(t.Context(), "r")
		require.NoError(t, err)
		entry.End(map[rune]weir.Outcome{'.': weir.Success, 'x': weir.Failure}[outcome])
	}
	_, err = guard.Entry(t.Context(), "r")
	assert.ErrorIs(t, err, weir.ErrBlocked)
}

func TestAParamRuleAdmitsItsCountOnceInEachPeriod(t *testing.T) {
	for _, from := range []string{
		`{R, 'paramIdx': 0, 'count': 10, 'durationInSec': 5}`,
		`{R, 'paramIndex': 0, 'metricType': 1, 'threshold': 10, 'durationInSec': 5}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			limiter, err := weir.NewLimiter(sentinel.Import(sentinel.File{Data: conversion{from: from}.data()}).Rules)
			require.NoError(t, err)
			defer limiter.Close()
			time.Sleep(1400 * time.Millisecond)
			for range 3 {
				passed := 0
				for range 500 {
					if limiter.Allow(weir.Param("arg0", "a")) {
						passed++
					}
					time.Sleep(10 * time.Millisecond)
				}
				assert.Equal(t, 10, passed, from)
			}
		})
	}
}

func FuzzImport(f *testing.F) {
	for _, c := range conversions() {
		f.Add(c.data())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := rulefile.YAML(sentinel.Import(sentinel.File{Data: data}).Rules)
		require.NoError(t, err)
		_, err = rulefile.Parse(text)
		require.NoError(t, err, "%s", text)
	})
}

func ExampleImport() {
	result := sentinel.Import(sentinel.File{Name: "flow.json", Data: []byte(`[
		{"resource": "checkout", "count": 20},
		{"resource": "read", "count": 5, "strategy": 1, "refResource": "write"}
	]`)})
	text, err := rulefile.YAML(result.Rules)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s%s\n", text, result.Problems[0])
	// Output:
	// version: 1
	// flow:
	//   - resource: checkout
	//     algorithm: sliding-window
	//     limit: 20
	//     per: 1s
	// flow.json: rule 2 ("read"): left out: it limits one resource by the traffic of another, which Weir does not
}
