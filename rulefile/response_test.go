package rulefile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/rulefile"
)

func TestABadResponseIsAFaultOnItsLine(t *testing.T) {
	for field, want := range map[string]string{
		"status: 200":                           "refusal.status is 200, want 400 to 599",
		"status: soon":                          "refusal.status is \"soon\", want a whole number",
		"Body: x":                               "refusal.Body is unknown, want it spelled body",
		"body: {error: slow}":                   "refusal.body is a mapping, want text",
		"body: 'wait ${retry}'":                 "refusal.body has \"${retry}\", want ${status}",
		"body: 'wait ${limit'":                  "refusal.body has \"${limit\"",
		`body: '{"a": ${reason}'`:               "refusal.body begins as JSON",
		`body: '{"a": ${reason}}'`:              "refusal.body begins as JSON",
		"body: " + strings.Repeat("x", 8193):    "refusal.body has 8193 bytes, want at most 8192",
		"headers: {content-length: 5}":          "refusal.headers has \"content-length\", want it left to the server",
		"headers: {'a b': c}":                   "refusal.headers has \"a b\", want a header's name",
		`headers: {A: "b\r\nC: d"}`:             "refusal.headers has \"A\" with a line break",
		"headers: {A: b, a: c}":                 "refusal.headers has \"a\" in two spellings",
		"allow_origins: ['https://a.test/']":    "refusal.allow_origins has \"https://a.test/\", want an origin",
		"allow_origins: [a.test]":               "refusal.allow_origins has \"a.test\", want an origin",
		"allow_origins: ['https://A.test']":     "refusal.allow_origins has \"https://A.test\", want an origin",
		"allow_origins: ['https://a*.test']":    "refusal.allow_origins has \"https://a*.test\", want an origin",
		"allow_origins: ['https://a.test:443']": "refusal.allow_origins has \"https://a.test:443\", want an origin",
		"headers: {Access-Control-Allow-Origin: 'https://a.test, https://b.test'}": "refusal.headers has several origins",
	} {
		for place, text := range map[string]string{
			"line 3: ":              "flow: []\nrefusal:\n  " + field + "\n",
			"line 6: flow rule 1: ": "flow:\n- resource: a\n  limit: 1\n  per: 1s\n  refusal:\n    " + field + "\n",
		} {
			_, err := rulefile.Parse([]byte(text))
			require.Len(t, err, 1, field)
			assert.ErrorContains(t, err, place+want)
		}
	}
	_, err := rulefile.Parse([]byte("{refusal: {}}"))
	assert.ErrorContains(t, err, "refusal is empty")
	_, err = weir.Collect(weir.RefuseWith(weir.Response{Status: 400}), weir.RefuseWith(weir.Response{Status: 401}))
	assert.EqualError(t, err, "refusal has two defaults, want one for each source of rules")
}

func TestAResponsesTextSurvivesAFile(t *testing.T) {
	r := weir.Response{
		Status: 420, Body: "<p>\n  \"a\" - b: #c \\ é\u2028$${x}\n</p>\n", Headers: map[string]string{"X-Id": "007", "X-Gone": ""},
		AllowOrigins: []string{"*", "http://[::1]:3000", "capacitor://localhost"},
	}
	for _, given := range [][]weir.Rule{{weir.RefuseWith(r)}, {weir.RefuseWith(r), weir.Adaptive("*").RefuseWith(r)}} {
		rules, err := weir.Collect(given...)
		require.NoError(t, err)
		requireRoundTrip(t, rules)
	}
}
