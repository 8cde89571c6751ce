package lint_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/internal/lint"
	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/timeout"
)

func TestConditionsThatNoCallMeets(t *testing.T) {
	for _, c := range []struct {
		when, unless rule.Conditions
		flawed       bool
	}{
		{rule.Conditions{"plan": {"free"}}, rule.Conditions{"plan": {"pro", "free"}}, true},
		{rule.Conditions{"plan": {"free"}}, rule.Conditions{"plan": {"*"}}, true},
		{nil, rule.Conditions{"plan": {"*", ""}}, true},
		{rule.Conditions{"method": {"PUT, POST"}}, nil, true},
		{rule.Conditions{"host": {"localhost:8080"}}, nil, true},
		{nil, rule.Conditions{"header:Host": {"https://example.com"}}, true},
		{nil, rule.Conditions{"host": {"[::1]"}}, true},
		{rule.Conditions{"host": {"", "Example.com", "*.example.com", "::1", "10.0.0.0/8"}}, nil, false},
		{rule.Conditions{"plan": {"free", ""}}, rule.Conditions{"plan": {"*"}}, false},
		{rule.Conditions{"plan": {"*"}}, rule.Conditions{"plan": {"pro"}}, false},
		{nil, rule.Conditions{"plan": {"*"}, "user": {""}}, false},
	} {
		_, found := lint.Patterns(&timeout.Rule{Scope: rule.Scope{Resource: "r", When: c.when, Unless: c.unless}})
		assert.Equal(t, c.flawed, found, c)
	}
	w, _ := lint.Params(&timeout.Rule{Scope: rule.Scope{Resource: "/a", Unless: rule.Conditions{"X-Plan": {"pro"}}}})
	assert.Equal(t, `write "header:X-Plan"`, w.Fix)
}
