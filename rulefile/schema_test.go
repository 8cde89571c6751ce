package rulefile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/weir-go/weir"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", doc))
	compiled, err := compiler.Compile("schema.json")
	require.NoError(t, err)
	return compiled
}

func kinds() layout {
	return slices.DeleteFunc(layoutOf(reflect.TypeFor[weir.Rules]()), func(f field) bool { return f.name == "refusal" })
}

func TestSchemaAndSampleHaveEveryField(t *testing.T) {
	schema := compileSchema(t)
	sample, err := os.ReadFile("testdata/all.yaml")
	require.NoError(t, err)
	rules := reflect.TypeFor[weir.Rules]()
	for _, kind := range kinds() {
		require.NotNil(t, schema.Properties[kind.name], "schema.json lacks the list %s", kind.name)
		item := schema.Properties[kind.name].Items.(*jsonschema.Schema)
		var names, required []string
		for _, f := range layoutOf(rules.FieldByIndex(kind.index).Type.Elem()) {
			if names = append(names, f.name); !f.optional {
				required = append(required, f.name)
			}
			assert.Contains(t, string(sample), f.name+":")
		}
		assert.ElementsMatch(t, names, slices.Collect(maps.Keys(item.Properties)))
		assert.ElementsMatch(t, required, item.Required)
	}
}

func TestSchemaHasWhatTheFormNeeds(t *testing.T) {
	var schema struct {
		Properties map[string]struct {
			Title string
			Main  []string `json:"x-main"`
		}
	}
	require.NoError(t, json.Unmarshal(Schema(), &schema))
	for _, kind := range kinds() {
		assert.NotEmpty(t, schema.Properties[kind.name].Title, "%s has no title", kind.name)
		assert.NotEmpty(t, schema.Properties[kind.name].Main, "%s has no x-main", kind.name)
	}
}

func TestSchemaTakesEachNumberAndBooleanInQuotes(t *testing.T) {
	assert.NotRegexp(t, `"type": "(integer|number|boolean)"`, string(Schema()), `want the type "string" too, and a pattern for it`)
}

func TestSchemaAgreesWithParse(t *testing.T) {
	schema := compileSchema(t)
	agree := func(text string) {
		t.Helper()
		var doc any
		require.NoError(t, yaml.Unmarshal([]byte(text), &doc))
		_, err := Parse([]byte(text))
		assert.Equal(t, err == nil, schema.Validate(doc) == nil, "%s: %v", text, err)
	}
	sample, err := os.ReadFile("testdata/all.yaml")
	require.NoError(t, err)
	agree(string(sample))
	for template, values := range map[string][]any{
		"{%v}": {"", "version: 1", "version: 1.0", `version: "1"`, "version: 2", "flows: []", "flow: []", "flow: ", "$schema: a.json"},
		"flow: [{resource: a, limit: 1, per: %v}]":                     {"1s", "1.5d", "1d12h", "90m", "5us", 1, 0, "1w", "1 s", "d", "1h1d", "-1s"},
		"flow: [{resource: a, limit: %v, per: 1d}]":                    {0, -1, 1.5, "100.0", `"1"`, `"1.5"`, `"-1"`, `""`, "[]", "null", "2000000000000000"},
		"flow: [{resource: a, limit: 1, per: 1s, algorithm: %v}]":      {"token-bucket", "leaky_bucket", "FixedWindow", "SLIDING-LOG", "sliding-window", "gcra"},
		"flow: [{resource: a, limit: 1, %v}]":                          {"algorithm: Concurrency", "", "per: 1s, burst: 0", "per: 1s, bust: 1", "per: 1s, shared: 1", `per: 1s, shared: "true"`, `per: 1s, shared: "1"`, `per: 1s, burst: "0"`},
		"flow: [{resource: a, limit: 1, per: 1s, %v}]":                 {"cluster: Exact", "cluster: leased", "cluster: split", "cluster: true", "on_store_failure: admit"},
		"hotspot: [{resource: a, param: p, limit: 1, per: 1s, %v}]":    {"overrides: {a: 0}", "overrides: {a: -1}", `overrides: {a: "5"}`, "limit_by: p", "limits: {a: 1}", "max_keys: 0"},
		"breaker: [{resource: a, %v}]":                                 {"", "error_ratio: 1", "error_ratio: 0", "error_ratio: 50", `error_ratio: "0.5"`, `error_ratio: "50"`, `error_ratio: "0.0"`, `error_ratio: "1"`, "slow_ratio: 0.5", "error_count: 0"},
		"breaker: [{resource: a, error_count: 1, %v}]":                 {"probes: 10000", "probes: 10001", "min_calls: 0", "slower_than: 1s"},
		"access: [{resource: a, param: p, %v}]":                        {"", "allow: []", "deny: []", "allow: [42]", "allow: a", `deny: [""]`},
		"hotspot: [{resource: a, limit: 1, per: 1s, param: %v}]":       {"[a]", "[a, b]", "[]", "[a, a]", "[a, b, c, d, e]", `[a, ""]`, "[a, [b]]", "a, more_params: [b]", "ip, ipv6_prefix: 15", `ip, ipv6_prefix: "48"`},
		"access: [{resource: a, deny: [], param: %v}]":                 {"[a, b]"},
		"retry: [{resource: a, when: %v}]":                             {"{}", "{a: b}", "{a: 1}", `{a: ""}`, "{a: [b, 1, true]}", "{a: []}", "{a: }", "{a: [null]}", "{a: {b: c}}", "[a]", "a"},
		"{flow: [], refusal: %v}":                                      {"{}", "5", "{status: 402}", `{status: "402"}`, "{status: 200}", "{text: a}", "{body: a}", "{headers: {A: 1}}", "{headers: [a]}"},
		"flow: [{resource: a, limit: 1, per: 1s, count_statuses: %v}]": {"[401]", `["401"]`, "[]", "[16]", "[401, 401]"},
		"adaptive: [{%v}]":                                             {"", "resource: 404", `resource: ""`, "resource: a, max_cpu: 1.1", "resource: a, except: [b]"},
	} {
		for _, value := range values {
			agree(fmt.Sprintf(template, value))
		}
	}
}
