package browsertest

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/internal/mask"
)

func newGuard(t *testing.T, opts ...weir.Option) *weir.Guard {
	guard, err := weir.New(opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, guard.Close()) })
	return guard
}

// call reports whether the guard admitted it.
func call(t *testing.T, guard *weir.Guard, resource string, outcome error, opts ...weir.CallOption) bool {
	entry, err := guard.Entry(t.Context(), resource, opts...)
	entry.Exit(&outcome)
	return err == nil
}

// keepCalling makes traffic until the test ends.
func keepCalling(t *testing.T, calls func()) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			calls()
		}
	}()
}

func TestShowsWhatIsRefusedAndWhy(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="troubles.push('ran')">`
	guard := newGuard(t, weir.WithRules(
		weir.Flow("checkout").TokenBucket(0, time.Second),
		weir.Flow("cart").TokenBucket(0, time.Second).Shadow(),
		weir.Hotspot("search", "header:Key").TokenBucket(1, time.Hour),
		weir.Hotspot(markup, "user").TokenBucket(1, time.Hour),
		weir.Breaker("payments").ErrorCount(1).OpenFor(time.Hour),
	))
	mux := http.NewServeMux()
	mux.Handle("/debug/weir/", dashboard.Handler(guard))
	keepCalling(t, func() {
		call(t, guard, "checkout", nil)
		call(t, guard, "cart", nil)
		call(t, guard, "search", nil, weir.Param("header:Key", "SECRET"))
		call(t, guard, markup, nil, weir.Param("user", markup))
		call(t, guard, "payments", errors.New("down"))
	})
	b := open(t, mux, "/debug/weir")
	b.see("#alerts", "Breaker open: payments")
	b.see("#breakers .chip", "open")
	b.see("#events", "Breaker open: payments")
	b.see("#refusing", "checkout")
	b.see("#refusing .chip", "shadow")
	b.see("#keys", mask.Policy{}.Show("header:Key", "SECRET"))
	b.see("#keys", markup)
	b.see("#resources", markup)
	b.click("#events a", "Refusals")
	b.see("#events", "key "+markup)
	assert.Equal(t, 1, b.count("img"), "only the logo")
	assert.NotContains(t, eval[string](b, "document.body.outerHTML"), "SECRET")

	b.click("#resources a", "search")
	b.see("#scope", "search")
	b.until(`document.querySelector("#chart-traffic .area.hotspot").getAttribute("d") && !document.querySelector("#chart-traffic .area.flow").getAttribute("d")`)
	plot := b.box("#chart-traffic .plot", "")
	b.do(chromedp.MouseEvent("mouseMoved", plot.X+plot.Width-2, plot.Y+plot.Height/2))
	b.until(`/Passed0Flow0Hotspot[1-9]/.test(document.querySelector("#chart-traffic .tooltip:not([hidden])")?.textContent)`)
	b.click("#spans a", "10 min")
	b.see("#spans [aria-current]", "10 min")

	b.click("#tabs a", "Rules")
	b.see("#rule-list", "read-only")
	b.see("#rule-list", markup)
	b.click("#rule-list button", "View")
	b.see("#editor fieldset:disabled", "Error ratio")
	assert.Zero(t, b.count("#add-rule:not([hidden]), [data-action=edit]"))
}

// timeUpdates changes every row of the table each time, and waits for layout.
const timeUpdates = `(async () => {
	const { showOverview } = await import("./assets/overview.js");
	const times = [];
	for (let i = 0; i < 21; i++) {
		const data = await (await fetch("api/overview?span=1m&offset=" + 40 * i)).json();
		const began = performance.now();
		showOverview(data);
		document.body.offsetHeight;
		times.push(performance.now() - began);
	}
	return times.sort((a, b) => a - b)[10];
})()`

func TestEmptyThenAThousandResources(t *testing.T) {
	t.Parallel()
	guard := newGuard(t, weir.WithRules(weir.Flow("*7").TokenBucket(2, time.Second), weir.Breaker("*").ErrorRatio(0.9)))
	b := open(t, dashboard.Handler(guard, dashboard.WithTitle("orders")), "/")
	b.see("#resources", "No calls yet")
	b.see("#alerts", "No incidents")
	b.checkLayouts("empty")

	var names []string
	for i := range 999 {
		names = append(names, fmt.Sprintf("GET /orders/%04d", i))
	}
	names = append(names, strings.Repeat("long", 200)+"7")
	round := 0
	keepCalling(t, func() {
		round++
		for i, name := range names {
			if round%(1+(999-i)/50) == 0 {
				call(t, guard, name, nil)
			}
		}
	})
	b.see("#resources .pager", "1–50 of 1,000")
	b.see("#refusing", "*7")
	assert.Less(t, b.count("*"), 2000, "the page does not grow with the resources")
	t.Logf("one update takes %.1f ms, the median of 21", eval[float64](b, timeUpdates))
	b.checkLayouts("thousand")

	b.click("#resources th a", "Name")
	b.see("#resources tbody tr:first-child", "/0000")
	// Until the page is drawn again, its links keep the old order.
	b.click(`#resources .pager a[href*="sort=name"]`, "›")
	b.see("#resources tbody tr:first-child", "/0050")
	b.fill("#resources input", "0123")
	b.see("#resources .pager", "1 of 1,000")
	b.see("#resources tbody", "GET /orders/0123")
}

func TestSaysWhenItIsOutOfDateAndKeepsItsTheme(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	handler := dashboard.Handler(newGuard(t))
	b := open(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}), "/")
	b.see("#link", "Live")
	down.Store(true)
	b.see("#offline", "out of date")
	down.Store(false)
	b.see("#link", "Live")

	const background = "getComputedStyle(document.body).backgroundColor"
	first := eval[string](b, background)
	b.click("#theme", "")
	b.do(chromedp.Reload())
	b.see("#link", "Live")
	assert.NotEqual(t, first, eval[string](b, background))
}
