package rulefile_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/rulefile"
)

func parse(t *testing.T, text string) weir.Rules {
	t.Helper()
	rules, err := rulefile.Parse([]byte(text))
	require.NoError(t, err)
	return rules
}

func faultsOf(t *testing.T, text string) rulefile.Faults {
	t.Helper()
	rules, err := rulefile.Parse([]byte(text))
	faults, ok := errors.AsType[rulefile.Faults](err)
	require.True(t, ok, "%.200s: %v", text, err)
	require.Zero(t, rules)
	return faults
}

// The sample also pins version 1 of the format, which every release must read.
func TestFileSaysWhatBuildersSay(t *testing.T) {
	got, err := rulefile.Load("testdata/all.yaml")
	require.NoError(t, err)
	newYork, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	want := collect(t,
		weir.Access("/admin/*", "ip").Allow("10.0.0.0/8", "2001:db8::/32").Deny("10.9.0.0/16"),
		weir.Access("*", "header:X-Api-Key").Deny("stolen").Named("revoked").Shadow().
			When("method", "POST").When("user", "").Unless("ip", "10.0.0.0/8").Unless("cookie:pass", "secret"),
		weir.Adaptive("*").Except("/healthz").FairBy("header:X-Api-Key").WeightBy("plan", map[string]int{"pro": 4}).MaxCPU(0.9).TargetDelay(20*time.Millisecond),
		weir.Breaker("payments").ErrorRatio(0.5).ErrorCount(100).ConsecutiveErrors(10).SlowRatio(0.8, 250*time.Millisecond).
			MinCalls(30).Window(time.Minute).OpenFor(2*time.Second).MaxOpenFor(90*time.Second).Probes(3).ProbeTimeout(4*time.Second),
		weir.Hotspot("GET /search", "header:X-Api-Key").TokenBucket(5, time.Minute).Override("vip", 100).
			LimitBy("plan", map[string]int{"free": 2, "pro": 50}).MaxKeys(5000).BanFor(time.Hour).SkipMissing(),
		weir.Hotspot("/login", "ip", "account").IPv6Prefix(56).TokenBucket(5, time.Minute).Override("10.0.0.1,root", 1),
		weir.RefuseWith(weir.Response{Body: `{"wait": ${retry_after}}`, Headers: map[string]string{"Cache-Control": "no-store"}, AllowOrigins: []string{"https://app.example.com"}}),
		weir.Breaker("search").Adaptive().RefuseWith(weir.Response{Status: 502}), weir.Timeout("search", 300*time.Millisecond),
		weir.Retry("search").Attempts(4).Backoff(10*time.Millisecond, time.Second).Budget(0.2).Hedge(),
		weir.Flow("checkout").TokenBucket(100, time.Second).Burst(20).MaxWait(0).WarmUp(10*time.Second).PerCall().CountStatuses(401, 403),
		weir.Flow("export/*").SlidingLog(1000, 24*time.Hour).Shared().Cluster(cluster.Exact).OnStoreFailure(rule.Refuse),
		weir.Flow("reports").Concurrency(4).MaxWait(2*time.Second).Disabled(),
		weir.Flow("invoices").Calendar(500, weir.Month).In(newYork).LimitFrom("quota"))
	want.Hotspot[0].Algorithm, want.Flow[0].Algorithm = "", ""
	assert.Equal(t, want, got)

	_, err = rulefile.Load("testdata/missing.yaml")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "flow:\n  - resource: é😀\n    algorithm: sliding-log\n    limit: 1000\n    per: 36h\n"
	const json = "{\n\t\"flow\": [{\"resource\": \"\\u00e9\\ud83d\\ude00\", \"algorithm\": \"sliding-log\",\n\t\"limit\": 1000, \"per\": \"36h\"}]\n}"
	utf16 := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	texts := []string{json, "\uFEFF" + json, utf16(json), "\uFEFF" + clean, utf16(clean), "---\n" + clean + "---\n", "# rules\n" + clean + "...\n"}
	for _, swap := range [][2]string{
		{"\n", "\r\n"}, {"\n", " \t\n\n"}, {"sliding-log", "SLIDING_LOG"}, {"sliding-log", "SlidingLog"},
		{"1000", "1_000"}, {"1000", "1e3"}, {"1000", "1000.0"}, {"1000", "01000"}, {"36h", "1.5d"}, {"36h", "1d12h"}, {"36h", `"2160m"`},
	} {
		texts = append(texts, strings.ReplaceAll(clean, swap[0], swap[1]))
	}
	for _, text := range texts {
		assert.Equal(t, parse(t, clean), parse(t, text), "%q", text)
	}
}

func TestTextStaysAsWritten(t *testing.T) {
	rules := parse(t, "access: [{resource: 404, param: id, deny: [007, no, 1e3, 1.10, 2020-01-01]}]")
	assert.Equal(t, []string{"007", "no", "1e3", "1.10", "2020-01-01"}, rules.Access[0].Deny)
	requireRoundTrip(t, rules)
}

func TestAliasesAndMerges(t *testing.T) {
	assert.Equal(t,
		parse(t, "flow: [{resource: a, limit: 1, per: 1s, except: [x]}, {resource: b, limit: 1, per: 1s, except: [x]}]"),
		parse(t, "flow: [&base {resource: a, limit: 1, per: 1s, except: &x [x]}, {resource: b, <<: *base, except: *x}]"))
}

func TestEachFaultHasItsLine(t *testing.T) {
	const ok = "flow:\n  - resource: a\n    limit: 1\n    per: 1s\n"
	swap := func(old, replacement string) string { return strings.Replace(ok, old, replacement, 1) }
	for text, want := range map[string]string{
		"":                          "line 1: the file is empty",
		"# nothing\n---\n":          "line 1: the file is empty",
		"version: 1\n":              "line 1: the file has no rules",
		"flow:\n":                   "line 1: flow has no value",
		"[]":                        "line 1: the file is a list",
		"version: 2\nquota: []":     `line 1: version is "2", want 1`,
		ok + "Breaker: []":          "line 5: Breaker is unknown, want it spelled breaker",
		ok + "    maxWait: 1s":      "line 5: flow rule 1: maxWait is unknown, want it spelled max_wait",
		ok + "    limit: 2":         "line 5: flow rule 1: limit is also on line 3",
		ok + "flow: []":             "line 5: flow is also on line 1",
		ok + "    burst:":           "line 5: flow rule 1: burst has no value",
		ok + "    algorithm: gcra":  `line 5: flow rule 1: algorithm is "gcra", want one of token-bucket,`,
		ok + `    cluster: ""`:      `line 5: flow rule 1: cluster is "", want one of`,
		ok + "    except: /a":       `line 5: flow rule 1: except is "/a", want a list: put it in square brackets`,
		ok + "    when: {plan: }":   `line 5: flow rule 1: when has no value for "plan", want at least one: "" means`,
		ok + "    except: [!a b]":   "line 5: flow rule 1: except has the YAML tag !a",
		ok + "    shadow: maybe":    "want true or false",
		swap("a\n", "'a '\n"):       `line 2: flow rule 1: resource is "a ", want no space around it`,
		swap(": 1\n", ":\u00a01\n"): "line 3: bad syntax: the line has a no-break space",
		"// rules\n" + ok:           "line 1: bad syntax: the line has a comment",
		ok + "    except: [\"a\", // why\n      \"b\"]": "line 5: flow rule 1: except has a comment",
		ok + "  - 5":                  `line 5: flow rule 2: is "5", want a mapping`,
		ok + "---\n" + ok:             "line 5: a second document",
		ok + ok[6:]:                   "line 5: flow rule 2: name flow:a:token-bucket:1s is used by two rules",
		ok + "   burst: 1\n\n\n":      "line 5: bad syntax",
		ok + "\tburst: 1\n\n":         "line 5: bad syntax",
		ok + "  - {limit: 1\n" + ok:   "line 5: bad syntax",
		ok + "  - resource: *\n" + ok: "line 5: bad syntax",
		ok + "    name: *x\n" + ok:    "line 5: bad syntax: unknown anchor 'x' referenced; put a pattern that starts with * in quotes",
		ok + "    name: caf\xe9":      "line 5: the text is not UTF-8",
		swap("    limit: 1\n", ""):    "line 2: flow rule 1: limit is missing",
		swap("    per: 1s\n", ""):     "line 2: flow rule 1: per is missing",
		swap("1\n", "-1\n"):           "line 3: flow rule 1: limit is -1, want 0 to",
		swap("1\n", "1.5\n"):          "want a whole number",
		swap("1\n", "1.000\n"):        "want a whole number",
		swap("1\n", "1,000\n"):        "want a whole number",
		swap("1\n", "1e30\n"):         "want a whole number",
		swap("1\n", "'1,000'\n"):      `is "1,000", want a whole number`,
		swap("1s", "60"):              `line 4: flow rule 1: per is "60", want a duration with a unit`,
		swap("1s", "1M"):              "want a duration with a unit",
		swap("1s", "999999d"):         "want a duration with a unit",
		ok + "    max_wait: 0":        "want a duration with a unit",

		"{\n\"flow\": [\n{\"resource\": \"a\",\n\"limit\": 1, \"per\": 60}]}":            `line 4: flow rule 1: per is "60"`,
		`{"flow": [{"resource": "a", "limit": 1, "limit": 2, "per": "1s"}]}`:             "limit is also on line 1",
		"access:\n- resource: a\n  param: ip\n  deny:\n  - 10.0.0.1\n  - 10.0.0/8\n":     `line 6: access rule 1: deny has "10.0.0/8"`,
		"hotspot: [{resource: a, param: p, limit: 1, per: 1s, overrides: {k: 1, k: 2}}]": "overrides repeats the key of line 1",
	} {
		faults := faultsOf(t, text)
		assert.Len(t, faults, 1, "%q", text)
		assert.ErrorContains(t, faults, want, "%q", text)
	}
}

func TestAllFaultsComeAtOnceAndInOrder(t *testing.T) {
	var got []string
	for _, f := range faultsOf(t, `flow:
  - {resource: a, limit: 1, per: 1s}
  - {resource: b, limit: -1, per: 1s}
  - {resource: c, limit: 1, per: 5, color: red}
breaker:
  - {resource: d, error_ratio: 50}`) {
		got = append(got, fmt.Sprintf("%d %s %d %s", f.Line, f.Kind, f.Index, f.Field))
	}
	assert.Equal(t, []string{"3 flow 1 limit", "4 flow 2 per", "4 flow 2 color", "6 breaker 0 error_ratio"}, got)
}

func manyRules(n int) string {
	var b strings.Builder
	b.WriteString("flow:\n")
	for i := range n {
		fmt.Fprintf(&b, "  - {resource: r%d, algorithm: sliding-window, limit: 100, per: 1s}\n", i)
	}
	return b.String()
}

func TestBounds(t *testing.T) {
	laughs := "flow:\n  - &a0 {}\n"
	for i := range 12 {
		laughs += fmt.Sprintf("  - &a%d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 20))
	}
	long := "access:\n  - {resource: a, param: p, deny: &l [" + strings.Repeat("x", 1<<16) + "]}\n"
	for text, want := range map[string]string{
		"flow: {" + strings.Repeat("a,", 2_000_000):                           "more than 1250000 keys and values",
		"```yaml\nflow: []\n```":                                              "Markdown fence",
		strings.Repeat("%TAG ! a\n", 101):                                     "directives",
		"hotspot: [{resource: a, param: 'header: X', limit: 1, per: 1s}]":     `param is "header: X", want "header:X"`,
		strings.Repeat(" ", rulefile.MaxSize+1):                               "larger than 8 MB",
		"flow: [" + strings.Repeat("a,", rulefile.MaxRules+1) + "]":           "more than 50000 rules",
		"flow: [" + strings.Repeat("a,", 2000) + "]":                          "more than 1000 faults",
		long + strings.Repeat("  - {resource: a, param: p, deny: *l}\n", 200): "aliases",
		manyRules(rulefile.MaxRules + 1):                                      "more than 50000 rules",
		`{"flow": [` + strings.Repeat("0,", rulefile.MaxRules) + "0]}":        "more than 50000 rules",
		laughs:                       "aliases",
		"flow: [&a {<<: *a}]":        "aliases",
		"flow: &a [*a]":              "is a list",
		strings.Repeat("[", 100_000): "depth",
	} {
		assert.ErrorContains(t, faultsOf(t, text), want)
	}
}

func TestLongListIsOneRule(t *testing.T) {
	rules := parse(t, "access:\n- resource: a\n  param: p\n  deny:\n"+strings.Repeat("  - x\n", rulefile.MaxRules+1))
	assert.Len(t, rules.Access[0].Deny, rulefile.MaxRules+1)
}

func FuzzParse(f *testing.F) {
	sample, err := os.ReadFile("testdata/all.yaml")
	require.NoError(f, err)
	f.Add(sample)
	f.Add([]byte(`{"access": [{"resource": "a\n", "param": "<<", "deny": ["null", "-", "---"]}]}`))
	f.Add([]byte(`hotspot: [&a {resource: a, param: b, limit: 1, per: 1d, overrides: {"": 1}}, {<<: *a, name: b}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		rules, err := rulefile.Parse(data)
		if err != nil {
			for _, fault := range faultsOf(t, string(data)) {
				require.Positive(t, fault.Line)
			}
			return
		}
		requireRoundTrip(t, rules)
		for _, d := range rulefile.Describe(rules) {
			require.NotContains(t, d.Text, "\n")
		}
	})
}

// BenchmarkLoad reads a file of 10,000 rules into a guard.
func BenchmarkLoad(b *testing.B) {
	data := []byte(manyRules(10_000))
	for b.Loop() {
		rules, err := rulefile.Parse(data)
		require.NoError(b, err)
		guard, err := weir.New(weir.WithRules(rules))
		require.NoError(b, err)
		require.NoError(b, guard.Close())
	}
}

func TestQuotedNumbersAndBooleansAreTheSame(t *testing.T) {
	const template = `{
		hotspot: [{resource: a, param: p, limit: '100', per: 1s, shadow: 'true', shared: 'false', overrides: {vip: '1e3'}}],
		breaker: [{resource: a, error_ratio: '0.5'}]}`
	want, err := rulefile.Parse([]byte(strings.NewReplacer("'", "", "\t", " ").Replace(template)))
	require.NoError(t, err)
	got, err := rulefile.Parse([]byte(strings.ReplaceAll(template, "\t", " ")))
	require.NoError(t, err)
	assert.Equal(t, want, got)

	// What a template leaves when its variable is not set.
	for _, field := range []string{`burst: ""`, `shadow: ""`, `shadow: "null"`, `burst: "<no value>"`} {
		_, err := rulefile.Parse([]byte("flow: [{resource: a, limit: 1, per: 1s, " + field + "}]"))
		assert.Error(t, err, field)
	}
}

func TestAnAddressThatNothingWouldMatchIsAFault(t *testing.T) {
	for fields, want := range map[string]string{
		`resource: a, param: u, limit_by: ip, limits: {10.0.0.0/8: 5}`:    "",
		`resource: a, param: u, limit_by: ip, limits: {"2001:DB8::1": 5}`: "",
		`resource: a, param: u, limit_by: ip, limits: {10.0.0: 5}`:        "want an address",
		`resource: a, param: ip, overrides: {"10.0.*": 5}`:                "no wildcards",
		`resource: a, param: u, except: [10.0.0.0/8]`:                     "write unless",
		`resource: a, param: u, except: ["fc00::/7"]`:                     "write unless",
		`resource: /a/*, param: u, except: [10.0.0.1]`:                    "write unless",
		`resource: "*", param: ip, except: [10.0.0.1]`:                    "write unless",
		`resource: "*", param: u, except: [10.0.0.1]`:                     "",
	} {
		_, err := rulefile.Parse([]byte("hotspot: [{limit: 1, per: 1s, " + fields + "}]"))
		if want == "" {
			assert.NoError(t, err, fields)
		} else {
			assert.ErrorContains(t, err, want, fields)
		}
	}
}
