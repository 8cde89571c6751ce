package browsertest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/internal/mask"
)

func (b tab) focus(selector, text string) {
	b.Helper()
	b.see(selector, text)
	b.until("(" + visible(selector, text) + ".focus(), true)")
}

// doubleClick waits between its clicks until the first has had its effect.
func (b tab) doubleClick(selector, text string, between func()) {
	b.Helper()
	box := b.box(selector, text)
	x, y := box.X+box.Width/2, box.Y+box.Height/2
	b.do(chromedp.MouseClickXY(x, y))
	between()
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

func flows(names ...string) (rules []weir.Rule) {
	for _, name := range names {
		rules = append(rules, weir.Flow(name).TokenBucket(1, time.Second).Named(name))
	}
	return rules
}

func disabled(guard *weir.Guard) (names []string) {
	for _, r := range guard.Snapshot().Rules {
		if r.Disabled {
			names = append(names, r.Name)
		}
	}
	return names
}

func TestAButtonActsOnceAndOnItsOwnRow(t *testing.T) {
	t.Parallel()
	guard := newGuard(t, weir.WithRules(flows("a", "b", "c")...))
	b := open(t, dashboard.Handler(guard, dashboard.WithEdits()), "/#view=rules")
	b.focus(`[data-name=b]`, "Disable")
	require.NoError(t, guard.SetRules(flows("new", "c", "a", "b")...))
	b.see("#rule-list tbody tr:first-child", "new")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("#toast", "Disabled b.")
	assert.Equal(t, []string{"b"}, disabled(guard))

	b.doubleClick(`[data-name=a]`, "Disable", func() { b.see(`[data-name=a]`, "Enable") })
	b.click(`#history [data-number="2"]`, "Roll back")
	b.see("#confirm", "This changes 2 rules")
	b.doubleClick("#confirm button", "Roll back", func() { b.see("#toast", "Rolled back to version 2. Saved as version 5") })
	assert.Zero(t, b.count("dialog[open]"))

	for _, name := range []string{"b", "c"} {
		call(t, guard, name, nil)
	}
	b.click("#tabs a", "Overview")
	b.click("#resources th a", "Name")
	b.see("#resources th[aria-sort]", "Name")
	b.focus("#resources a.name", "b")
	call(t, guard, "a", nil)
	b.see("#resources tbody tr:first-child a", "a")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("#scope span", "")
	assert.Equal(t, "b", eval[string](b, `document.querySelector("#scope span").textContent`))
}

func TestRollbackPreviewShowsEachFieldWithSecretsMasked(t *testing.T) {
	t.Parallel()
	quota := weir.Hotspot("api", "header:Key").TokenBucket(5, time.Second).Named("quota")
	bans := weir.Access("api", "user").Named("bans")
	guard := newGuard(t, weir.WithRules(quota.Override("SECRET", 50), bans.Deny("ann", "bob")))
	b := open(t, dashboard.Handler(guard, dashboard.WithEdits()), "/#view=rules")
	b.see("#history", "v1")
	require.NoError(t, guard.SetRules(quota.Override("SECRET", 0), bans.Deny("ann", "eve")))
	b.click("#history button", "Roll back")
	b.see("#confirm .change", "overrides["+mask.Policy{}.Show("header:Key", "SECRET")+"]050")
	b.see("#confirm del", "eve")
	b.see("#confirm ins", "bob")
	assert.NotRegexp(t, "SECRET|ann", eval[string](b, `document.querySelector("#confirm").textContent`))
	b.click("#confirm button", "Cancel")
	b.click("#history li:first-child button", "Changes")
	b.see("#confirm ins", "eve")
	b.checkLayouts("changes")
}

func TestRuleListTellsTheTruth(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 47 {
		names = append(names, fmt.Sprintf("r%02d", i))
	}
	guard := newGuard(t,
		weir.WithRules(append(flows(names...),
			weir.Access("admin", "ip").Deny("10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4", "10.0.0.5", "203.0.113.9").Named("bans"),
			weir.Hotspot("api", "tenant").TokenBucket(1, time.Second).Shadow().Named("quota"),
			weir.Flow("derived").TokenBucket(1, time.Second), weir.Flow("last").Concurrency(1))...),
		weir.WithChecks(weir.Check("api", "signed", func(context.Context, weir.Call) weir.Verdict { return weir.Verdict{} })))
	l := &link{Handler: dashboard.Handler(guard, dashboard.WithEdits())}
	b := open(t, l, "/#view=rules&offset=50")
	b.see("#rule-list tr", "a check in the program's own code")
	assert.Zero(t, b.count("[data-name=signed]"))

	for _, c := range [][2]string{{"203.0.113.9", "bans"}, {"tenant", "quota"}, {"r07 ", "r07"}, {"shadow", "quota"}, {"flow:derived:token-bucket:1s", "derived"}} {
		b.fill("#rule-list input", c[0])
		b.until(script(`document.querySelectorAll("#rule-list tbody tr").length === 1 && document.querySelector("#rule-list tbody").textContent.includes(%s)`, c[1]))
	}
	b.click("#rule-list button", "Edit")
	b.fill("[name=per]", "1m")
	l.loseNextReply()
	b.click("#editor button", "Save")
	b.see("#editor .notice", "may or may not be saved")
	b.click("#editor button", "Save")
	b.see("#toast", "Already saved, in version 2")
	b.see("#rule-list tbody", "flow:derived:token-bucket:1m")

	require.NoError(t, guard.SetRules(flows(append(names, "x", "y", "z")...)...))
	b.until(`location.hash = "view=rules&search=flow&offset=50"`)
	b.see("#rule-list tbody", "r00")
}

func TestOverviewIsExactAboutWhatItShows(t *testing.T) {
	t.Parallel()
	const service = "/shop.inventory.v1.WarehouseReservationService/"
	guard := newGuard(t, weir.WithRules(
		weir.Hotspot("tenant:*", "user").TokenBucket(1, time.Hour),
		weir.Breaker("trial").ErrorCount(1).OpenFor(time.Hour).Shadow(),
	))
	l := &link{Handler: dashboard.Handler(guard)}
	failure := errors.New("down")
	for range 20 {
		call(t, guard, "tenant:quiet", nil, weir.Param("user", "ann"))
	}
	keepCalling(t, func() {
		for i := range 20 {
			call(t, guard, "busy", map[bool]error{true: failure}[i < 2])
			call(t, guard, "busy", nil)
		}
		for range 5 {
			call(t, guard, "tenant:loud", nil, weir.Param("user", "0b9c7a52-1c3e-4f6a-9d27-5e8f0a1b2c3d"))
		}
		call(t, guard, "trial", failure)
		call(t, guard, service+"ReserveItems", nil)
	})
	b := open(t, l, "/#span=5m&offset=x&sort=failed")
	b.see("#link", "Live")
	b.see("#alerts", "tenant:loud: 100% of calls refused")
	b.see("#resources tbody tr:first-child", "trial")
	b.see("#breakers li", "trialshadowopen")
	b.see("#events", "Breaker open: trial (shadow)")
	assert.Zero(t, b.count("#alerts .bad, #breakers .bad, #events .bad"))

	b.focus("#chart-traffic .plot", "")
	b.do(chromedp.KeyEvent(kb.ArrowLeft))
	const cursor = `document.querySelector("#chart-traffic .cursor").getAttribute("x1")`
	const tooltip = `document.querySelector("#chart-traffic .tooltip small").textContent`
	at, held := eval[string](b, cursor), eval[string](b, tooltip)
	b.until(cursor + " !== " + script("%s", at))
	assert.Equal(t, held, eval[string](b, tooltip))

	b.do(chromedp.EmulateViewport(375, 700))
	b.see("#resources a", service+"ReserveItems")
	b.see("#keys a", "5e8f0a1b2c3d")
	b.until(`[...document.querySelectorAll("#overview .name")].every((e) => e.scrollWidth <= e.clientWidth)`)

	b.fill("#resources input", "e")
	b.see("#resources .pager", "of 5")
	b.do(chromedp.KeyEvent(kb.Backspace))
	b.see("#resources .pager", "5 in all")
	assert.Positive(t, eval[float64](b, "scrollY"))
	l.down.Store(true)
	b.see("#offline", "s out of date")
	b.see("#tiles", "StoreUnknown")
	b.until(`document.querySelector("#offline").getBoundingClientRect().top >= 0`)
	l.down.Store(false)

	b.until(`location.hash = "resource=tenant:quite"`)
	b.see("#alerts", `did you mean "tenant:quiet"`)
}

func TestEventsOfSeveralInstancesMergeInOrder(t *testing.T) {
	t.Parallel()
	var events []map[string]any // newest first
	story := func(instance string, at time.Duration, states ...string) {
		for i, to := range states {
			when := time.Unix(1e9, 0).Add(at - time.Duration(i)*time.Millisecond)
			events = append(events, map[string]any{"kind": "breaker", "resource": "pay", "instance": instance, "to": to, "time": when})
		}
	}
	story("a", time.Second, "half-open")
	story("b", time.Second/2, "closed", "half-open", "open")
	story("c", 0, "closed", "half-open", "open")
	l := &link{Handler: dashboard.Handler(newGuard(t))}
	l.overview.Store(&map[string]any{"changes": events, "fleet": true})
	b := open(t, l, "/")
	b.see("#events", "Breaker")
	assert.Equal(t,
		[]string{"Breaker half-open: pay a", "Breaker closed: pay 2 instances", "Breaker half-open: pay 2 instances", "Breaker open: pay 2 instances"},
		eval[[]string](b, `[...document.querySelectorAll("#events .text")].map((e) => e.textContent)`))
}
