package browsertest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/rule"
)

func TestEditingConditionsAndAKeyOfSeveralParams(t *testing.T) {
	t.Parallel()
	guard := newGuard(t, weir.WithRules(
		weir.Hotspot("login", "ip", "header:Key").SlidingLog(3, time.Hour).Override("10.0.0.1,SECRET-vip", 9).Unless("cookie:pass", "SECRET-pass"),
	))
	held := func() (id string, scope rule.Scope, overrides map[string]int) {
		r := guard.Source(weir.CodeSource).Rules().Hotspot[0]
		return r.ID(), r.Scope, r.Overrides
	}
	l := &link{Handler: dashboard.Handler(guard, dashboard.WithEdits())}
	b := open(t, l, "/#view=rules")
	b.see("#rule-list", "unless cookie:pass is on a list of 1 value")
	b.see("#rule-list", "for each ip and header:Key")
	b.click("#rule-list button", "Edit")
	b.fill("[name=when]", "plan = free\rplan = \"\"\rip = 10.0.0/8")
	b.click("#editor button", "Save")
	b.see("[name=when] + .fault", "want an address or a CIDR range")
	assert.NotContains(t, eval[string](b, `[...document.querySelectorAll("#editor [name]")].map((e) => e.value) + document.body.outerHTML`), "SECRET")
	assert.NotContains(t, eval[string](b, `{ const r = new XMLHttpRequest(); r.open("GET", "api/rules", false); r.send(); r.responseText }`), "SECRET")
	b.fill("[name=when]", "plan = free\rplan = \"\"")
	b.click("#editor button", "Save")
	b.see("#rule-list", "when plan is free or missing, unless")
	id, scope, overrides := held()
	b.see("#toast", id)
	assert.Equal(t, rule.Conditions{"plan": {"free", ""}}, scope.When)
	assert.Equal(t, rule.Conditions{"cookie:pass": {"SECRET-pass"}}, scope.Unless)
	assert.Equal(t, map[string]int{"10.0.0.1,SECRET-vip": 9}, overrides)

	caller := []weir.CallOption{weir.Param("ip", "10.0.0.2"), weir.Param("header:Key", "SECRET-key")}
	for range 3 {
		require.True(t, call(t, guard, "login", nil, caller...))
	}
	b.click("#tabs a", "On call")
	b.fill(`#lookup [data-key="ip"]`, "10.0.0.2")
	b.fill(`#lookup [data-key="header:Key"]`, "SECRET-key\r")
	b.see("#lookup", "3 of 3 per 1h")
	b.checkLayouts("pair")
	b.click("#lookup button", "Reset")
	b.click("#confirm button", "Reset")
	b.see("#lookup", "0 of 3 per 1h")
}
