package browsertest

import (
	"log/slog"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cmd/weir/internal/control"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/mask"
)

func TestAddEditDisableDeleteAndRollBack(t *testing.T) {
	t.Parallel()
	guard := newGuard(t)
	b := open(t, dashboard.Handler(guard, dashboard.WithEdits()), "/#view=rules")
	saved := func(version string) { b.see("#history li:first-child b", version) }
	b.click("#add-rule", "")
	b.fill("[name=resource]", "checkout")
	b.fill("[name=limit]", "lots")
	b.fill("[name=per]", "10")
	b.click("#editor button", "Save")
	b.see("[name=limit] + .fault", "Limit")
	b.fill("[name=limit]", "0")
	b.click("#editor button", "Save")
	b.see("[name=per] + .fault", "unit")
	b.fill("[name=per]", "1s\r")
	saved("v2")
	assert.False(t, call(t, guard, "checkout", nil))

	b.click("#rule-list button", "Disable")
	saved("v3")
	assert.True(t, call(t, guard, "checkout", nil))
	b.click("#rule-list button", "Delete")
	b.click("#confirm button", "Delete")
	b.see("#rule-list", "No rules yet")

	b.click(`#history [data-number="2"]`, "Roll back")
	b.see("#confirm ins", "checkout: admit no calls")
	b.click("#confirm button", "Roll back")
	saved("v5")
	assert.False(t, call(t, guard, "checkout", nil))

	b.click("#rule-list button", "Edit")
	b.fill("[name=limit]", "7")
	require.NoError(t, guard.SetRules(weir.Flow("checkout").TokenBucket(3, time.Second)))
	b.click("#editor button", "Save")
	b.see("#editor .notice", "Someone else changed this rule")
	b.checkLayouts("editor")
	assert.Equal(t, 3, guard.Source(weir.CodeSource).Rules().Flow[0].Limit)
}

func TestEditKeepsSecretsAndUntouchedFields(t *testing.T) {
	t.Parallel()
	rule := weir.Hotspot("a", "header:Key").TokenBucket(5, time.Minute).Override("SECRET=1", 9).
		LimitBy("plan", map[string]int{" odd\nplan": 2, "__proto__": 3}).MaxWait(0)
	guard := newGuard(t, weir.WithRules(rule))
	b := open(t, dashboard.Handler(guard, dashboard.WithEdits()), "/#view=rules")
	b.click("#rule-list button", "Edit")
	b.see("[name=overrides]", "")
	masked := eval[string](b, `document.querySelector("[name=overrides]").value`)
	require.Equal(t, mask.Policy{}.Show("header:Key", "SECRET=1")+" = 9", masked)
	b.click("[name=overrides]", "")
	b.do(chromedp.KeyEvent("\rnew"))
	b.click("#editor button", "Save")
	b.see("[name=overrides] + .fault", "want value = limit")
	b.click("[name=overrides]", "")
	b.until(`(document.activeElement.selectionStart = 1000)`)
	b.do(chromedp.KeyEvent("== = 4"))
	b.click("#editor button", "Save")
	b.see("#toast", "Saved as version 2")

	want, err := weir.Collect(rule.Override("new==", 4))
	require.NoError(t, err)
	assert.Equal(t, want, guard.Source(weir.CodeSource).Rules())
}

func TestSignInAndChangeTheFleet(t *testing.T) {
	t.Parallel()
	store := memstore.New()
	handler, err := control.New(t.Context(), control.Config{
		Store: store, Tokens: control.Tokens{Admin: "admin", Instance: "instance", Viewer: "viewer"}, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	b := open(t, handler, "/")
	b.fill("[name=token]", "instance\r")
	b.see("#sign-in .fault", "not this server's")
	b.checkLayouts("sign-in")
	b.fill("[name=token]", "viewer\r")
	b.see("#instances", "No instances yet")
	b.checkLayouts("empty-fleet")
	b.click("#tabs a", "Rules")
	b.see("#rule-list", "read-only")

	web := newGuard(t, weir.WithStore(store, cluster.WithID("web-1"), cluster.WithWeight(42)))
	follower, err := fleetrules.Follow(web, store)
	require.NoError(t, err)
	defer follower.Close()
	newGuard(t, weir.WithStore(store, cluster.WithID("web-2")))
	b.until(`location.hash = "view=rules&token=admin"`)
	b.click("#add-rule", "")
	assert.NotContains(t, eval[string](b, "location.href"), "admin")
	b.chooseKind("access")
	b.fill("[name=resource]", "/admin/*")
	b.fill("[name=param]", "ip")
	b.fill("[name=allow]", "10.0.0.0/8")
	b.click("#editor button", "Save")
	b.see("#rule-list", "only calls whose ip is in 10.0.0.0/8")
	b.checkLayouts("rules")

	b.click("#tabs a", "Overview")
	b.see("#instances tr", "web-1Healthyv142")
	b.see("#instances tr", "web-2Healthynot following")
	assert.False(t, call(t, web, "/admin/users", nil))
}

func TestEditARefusal(t *testing.T) {
	t.Parallel()
	own := weir.Response{Body: "<script>alert(1)</script>\r\n", Headers: map[string]string{"X-Plan": "free"}}
	guard := newGuard(t, weir.WithRules(weir.RefuseWith(weir.Response{Status: 420}),
		weir.Hotspot("POST /login", "ip").SlidingLog(5, time.Hour).CountStatuses(401, 403).RefuseWith(own)))
	b := open(t, dashboard.Handler(guard, dashboard.WithEdits()), "/#view=rules")
	b.see("#rule-list", "refuse with a body of 27 bytes, 1 header")
	b.click("#rule-list button", "Edit")
	b.fill(`[name="refusal.status"]`, "200")
	b.click("#editor button", "Save")
	b.see(`[name="refusal.status"] + .fault`, "Refusal status is 200, want 400 to 599")
	b.checkLayouts("refusal")
	b.fill(`[name="refusal.status"]`, "402\r")
	b.see("#history li:first-child b", "v2")

	own.Status = 402
	rules := guard.Source(weir.CodeSource).Rules()
	assert.Equal(t, &own, rules.Hotspot[0].Refusal)
	assert.Equal(t, []int{401, 403}, rules.Hotspot[0].CountStatuses)
	assert.Equal(t, &weir.Response{Status: 420}, rules.Refusal)
}
