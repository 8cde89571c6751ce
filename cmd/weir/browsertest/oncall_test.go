package browsertest

import (
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/dashboard"
)

func TestAnIncidentWithoutTheSecret(t *testing.T) {
	t.Parallel()
	store := memstore.New()
	guard := newGuard(t, weir.WithStore(store, cluster.WithID("web-1")), weir.WithRules(
		weir.Hotspot("search", "header:Key").SlidingLog(3, time.Hour).Named("quota"),
		weir.Breaker("payments").ErrorCount(5),
	))
	newGuard(t, weir.WithStore(struct{ cluster.Store }{store}, cluster.WithID("older")))
	scraper, customer := weir.Param("header:Key", "SECRET-scraper"), weir.Param("header:Key", "SECRET-customer")
	for range 4 {
		call(t, guard, "search", nil, customer)
	}
	keepCalling(t, func() {
		for range 5 {
			call(t, guard, "search", nil, scraper)
		}
		call(t, guard, "payments", nil)
	})
	b := open(t, dashboard.Fleet(t.Context(), store, dashboard.WithEdits(), dashboard.WithAuthor(func(*http.Request) string { return "ann" })), "/")
	b.see("#keys li:first-child", "refused")
	b.click("#keys li:first-child button", "Block")
	b.click("#confirm button", "Block")
	b.see("#toast", "But on older: takes no actions")
	_, err := guard.Entry(t.Context(), "search", scraper)
	assert.Equal(t, weir.ClassDenied, err.(*weir.BlockError).Class()) //nolint:errorlint // it is never wrapped

	b.click("#breakers button", "Force open")
	b.fill("#confirm [name=note]", "the provider is down\r")
	b.see("#breakers", "forced-open")
	b.focus("#alerts a", "2 actions in force")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("#in-force li", "by ann · the provider is down")
	b.fill("#lookup input", "SECRET-customer\r")
	b.see("#lookup", "3 of 3 per 1h")
	b.see("#lookup", "Refused 1 time lately")
	b.click("#lookup button", "Set a limit")
	b.fill("#confirm [name=limit]", "5\r")
	b.see("#lookup", "3 of 5 per 1h")
	b.checkLayouts("on-call")
	b.click("#lookup button", "Reset")
	b.click("#confirm button", "Reset")
	b.see("#lookup", "0 of 5 per 1h")
	b.see("#action-history .change", "used30")
	assert.NotContains(t, eval[string](b, "location.href + document.body.outerHTML"), "SECRET")

	b.click(`#in-force [data-text^="Force"]`, "Undo")
	b.click("#confirm button", "Undo")
	b.see("#toast", "Undo: Force the breaker on payments open")
	assert.True(t, call(t, guard, "payments", nil))

	b.click("#tabs a", "Rules")
	b.click("#rule-list [data-rule=quota]", "Shadow")
	b.click("#confirm button", "Put in shadow")
	b.see("#rule-list .chip", "put in shadow")
}

func TestNarrowingShowsThatResourcesKeysAndRefusals(t *testing.T) {
	t.Parallel()
	guard := newGuard(t, weir.WithRules(weir.Hotspot("tenant:*", "user").TokenBucket(1, time.Hour)))
	handler := dashboard.Handler(guard)
	for range 20 {
		call(t, guard, "tenant:quiet", nil, weir.Param("user", "ann"))
	}
	keepCalling(t, func() {
		for range 100 {
			call(t, guard, "tenant:loud", nil, weir.Param("user", "bob"))
		}
		call(t, guard, "tenant:quiet", nil, weir.Param("user", "ann"))
	})
	b := open(t, handler, "/#resource=tenant:quiet&events=refusals")
	b.see("#keys", "ann")
	b.see("#events", "tenant:quiet: hotspot, key ann")
	assert.NotContains(t, eval[string](b, `document.querySelector("#panels").textContent`), "bob")
	assert.Zero(t, b.count("#panels button"), "a viewer cannot act")
}
