package doctest

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/lint"
	"github.com/weir-go/weir/rulefile"
)

// A YAML block is a rules file if it begins with one of the schema's keys.
func TestRulesFilesLoadWithoutAWarning(t *testing.T) {
	var schema struct{ Properties map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal(rulefile.Schema(), &schema))
	loaded := 0
	for page, text := range pages(t) {
		for _, block := range blocks(text, "yaml") {
			if key := regexp.MustCompile(`(?m)^\w+`).FindString(block); schema.Properties[key] == nil {
				continue
			}
			rules, err := rulefile.ParseNamed(page, []byte(block))
			assert.NoError(t, err, block)
			for r := range rules.All() {
				onPatterns, _ := lint.Patterns(r)
				onParams, _ := lint.Params(r)
				assert.Empty(t, onPatterns.Problem+onParams.Problem, page)
				loaded++
			}
		}
	}
	assert.NotZero(t, loaded)
}
