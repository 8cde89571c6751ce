package weirhttp_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/weirhttp"
)

// ask sends requests such as "POST /login", and returns their statuses.
func ask(h http.Handler, lines ...string) (codes []int) {
	for _, line := range lines {
		method, target, _ := strings.Cut(line, " ")
		codes = append(codes, serve(h, httptest.NewRequest(method, target, nil)).Code)
	}
	return codes
}

func hourly(resource string, limit int) weir.FlowBuilder {
	return weir.Flow(resource).SlidingLog(limit, time.Hour)
}

func warningCodes(guard *weir.Guard) (codes []string) {
	for _, w := range guard.Snapshot().Warnings {
		codes = append(codes, w.Code)
	}
	return codes
}

// arrangements serve each route under "/api" with a handler.
var arrangements = map[string]func(g *weir.Guard, h http.Handler, routes ...string) http.Handler{
	"flat": func(g *weir.Guard, h http.Handler, routes ...string) http.Handler {
		return weirhttp.Middleware(g)(muxOf(h, routes...))
	},
	"hidden": func(g *weir.Guard, h http.Handler, routes ...string) http.Handler {
		return weirhttp.Middleware(g)(opaque(muxOf(h, routes...)))
	},
	"nested": func(g *weir.Guard, h http.Handler, routes ...string) http.Handler {
		return weirhttp.Middleware(g)(muxOf(muxOf(h, routes...), "/api/"))
	},
	"stripped": func(g *weir.Guard, h http.Handler, routes ...string) http.Handler {
		inner := http.NewServeMux()
		for _, route := range routes {
			inner.Handle(strings.Replace(route, "/api", "", 1), h)
		}
		return muxOf(http.StripPrefix("/api", weirhttp.Middleware(g)(inner)), "/api/")
	},
}

func TestALoginLimitHoldsAndCanBeReadAndReset(t *testing.T) {
	for name, build := range arrangements {
		for _, resource := range []string{"POST /api/login", "/api/login"} {
			guard := serverGuard(t, weir.Hotspot(resource, "ip").Named("login").SlidingLog(2, time.Minute))
			h, ip := build(guard, hello, "POST /api/login", "GET /api/other"), weir.Param("ip", "192.0.2.1")
			for _, given := range []string{"", "/api/login", "POST /api/login"} {
				assert.Equal(t, []int{200, 200, 429, 200}, ask(h, "POST /api/login", "POST /api/login", "POST /api/login", "GET /api/other"), name)
				quota, err := guard.Usage(t.Context(), "login", given, ip)
				require.NoError(t, err)
				assert.EqualValues(t, 2, quota.Used, "%s %q", name, given)
				require.NoError(t, guard.Reset(t.Context(), "login", given, ip))
			}
			assert.Empty(t, warningCodes(guard), name)
		}
	}
}

func TestARuleOnOnePathOfARouteHoldsForThatPathAlone(t *testing.T) {
	h := weirhttp.Middleware(serverGuard(t, hourly("POST /c/users/records", 1)))(muxOf(hello, "POST /c/{collection}/records"))
	assert.Equal(t, []int{200, 200, 429, 200}, ask(h, "POST /c/posts/records", "POST /c/users/records", "POST /c/users/records", "POST /c/posts/records"))
}

func TestWildcardsAndExceptionsHoldOnAHiddenMux(t *testing.T) {
	guard := serverGuard(t, hourly("/v*/orders", 1), hourly("*", 3).Shared().Except("/health*"))
	h := weirhttp.Middleware(guard)(opaque(muxOf(hello, "/v1/orders", "/healthz", "/a")))
	assert.Equal(t, []int{200, 429, 200, 200, 429, 200}, statuses(h, "/v1/orders", "/v2/orders", "/a", "/a", "/a", "/healthz"))
	assert.Equal(t, []string{"hidden-mux"}, warningCodes(guard))
}

func TestAWildcardHasAStateForEachRouteThatIsNamed(t *testing.T) {
	for name, want := range map[string][]int{"flat": {200, 429, 200}, "stripped": {200, 429, 200}, "hidden": {200, 429, 429}, "nested": {200, 429, 429}} {
		guard := serverGuard(t, hourly("/api/*", 1).Named("api"))
		h := arrangements[name](guard, hello, "GET /api/a/{x}", "GET /api/b")
		assert.Equal(t, want, statuses(h, "/api/a/1", "/api/a/2", "/api/b"), name)
		err := guard.Reset(t.Context(), "api", "/api/a/7")
		if name == "stripped" {
			require.ErrorContains(t, err, "give its route")
			err = guard.Reset(t.Context(), "api", "GET /a/{x}")
		}
		require.NoError(t, err)
		assert.Equal(t, []int{200}, statuses(h, "/api/a/1"), name)
	}
}

var failing = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(r.URL.Path, "broken") {
		w.WriteHeader(http.StatusInternalServerError)
	}
})

func TestOneRouteCannotOpenAWildcardBreakerForOthers(t *testing.T) {
	for name, build := range arrangements {
		guard := serverGuard(t, weir.Breaker("*").ConsecutiveErrors(2))
		h := build(guard, failing, "GET /api/broken", "GET /api/healthz")
		assert.Equal(t, []int{500, 500, 503, 200}, statuses(h, "/api/broken", "/api/broken", "/api/broken", "/api/healthz"), name)
		var open []string
		for _, r := range guard.Snapshot().Resources {
			if b := r.Rules[0].Breaker; b != nil && b.State == breaker.Open {
				open = append(open, strings.Replace(r.Name, "/api", "", 1))
			}
		}
		assert.Equal(t, []string{"GET /broken"}, open, name)
	}
}

func TestATemplateIsOneRouteToABreaker(t *testing.T) {
	for name, build := range arrangements {
		h := build(serverGuard(t, weir.Breaker("/api/broken/{id}").ConsecutiveErrors(2)), failing, "GET /api/broken/{n}")
		assert.Equal(t, []int{500, 500, 503}, statuses(h, "/api/broken/1", "/api/broken/2", "/api/broken/3"), name)
	}
}

func TestABreakerCanBeForcedBeforeItsRouteIsServed(t *testing.T) {
	for name, build := range arrangements {
		for _, resource := range []string{"/api/pay", "POST /api/pay", "/api/*", "*"} {
			guard := serverGuard(t, weir.Breaker(resource).ErrorCount(1))
			h := build(guard, hello, "POST /api/pay", "POST /api/cart")
			require.NoError(t, guard.ForceBreaker("/api/pay", breaker.ForcedOpen))
			assert.Equal(t, []int{503, 200}, ask(h, "POST /api/pay", "POST /api/cart"), "%s %s", name, resource)
			require.NoError(t, guard.ForceBreaker("/api/pay", breaker.Closed))
			assert.Equal(t, []int{200}, ask(h, "POST /api/pay"), "%s %s", name, resource)
		}
	}
}

func TestAnInstanceThatHasNotServedARouteCanReadAndResetIt(t *testing.T) {
	for name, build := range arrangements {
		for _, resource := range []string{"/api/login", "/api/*"} {
			if name == "stripped" && resource == "/api/*" {
				continue
			}
			store, ip := memstore.New(), weir.Param("ip", "192.0.2.1")
			var guards [2]*weir.Guard
			for i := range guards {
				var err error
				guards[i], err = weir.New(weir.WithStore(store, cluster.WithTimeout(time.Minute)),
					weir.WithRules(weir.Hotspot(resource, "ip").Named("login").SlidingLog(1, time.Hour).Cluster(cluster.Exact)))
				require.NoError(t, err)
				defer guards[i].Close()
			}
			h := build(guards[0], hello, "POST /api/login")
			assert.Equal(t, []int{200}, ask(h, "POST /api/login"))
			quota, err := guards[1].Usage(t.Context(), "login", "/api/login", ip)
			require.NoError(t, err)
			assert.EqualValues(t, 1, quota.Used, "%s %s", name, resource)
			require.NoError(t, guards[1].Reset(t.Context(), "login", "/api/login", ip))
			assert.Equal(t, []int{200, 429}, ask(h, "POST /api/login", "POST /api/login"), "%s %s", name, resource)
		}
	}
}

func TestAPrefixedPathHoldsUnderAnyMethod(t *testing.T) {
	for _, next := range []http.Handler{muxOf(hello, "POST /api/x"), opaque(hello)} {
		h := weirhttp.Middleware(serverGuard(t, hourly("edge:/api/*", 1), hourly("/api/*", 0)), weirhttp.WithPrefix("edge:"))(next)
		assert.Equal(t, []int{200, 429}, ask(h, "POST /api/x", "POST /api/x"))
	}
}

func TestEachRuleReadsItsOwnWildcard(t *testing.T) {
	guard := serverGuard(t,
		weir.Hotspot("/users/{id}/*", "path:id").TokenBucket(2, time.Hour),
		weir.Hotspot("/users/{user}/posts/{id}", "path:id").TokenBucket(1, time.Hour),
		weir.Access("/{id}/*", "path:id").Allow("users"))
	h := weirhttp.Middleware(guard)(muxOf(hello, "/"))
	assert.Equal(t, []int{200, 429, 200, 429, 403}, statuses(h, "/users/a/posts/1", "/users/b/posts/1", "/users/a/posts/2", "/users/a/posts/3", "/a/b"))
}

func TestIgnoreCase(t *testing.T) {
	guard := serverGuard(t, weir.Access("/Users/{id}", "path:id").Deny("Bob"))
	h := weirhttp.Middleware(guard, weirhttp.WithIgnoreCase())(hello)
	assert.Equal(t, []int{403, 200}, statuses(h, "/USERS/Bob", "/users/bob"))
}

func TestASecondPassDoesNotWaitForItsOwnSlot(t *testing.T) {
	guard := serverGuard(t, weir.Flow("/a").Concurrency(1), weir.Hotspot("/a", "ip").TokenBucket(2, time.Hour))
	guarded := weirhttp.Middleware(guard)
	assert.Equal(t, []int{200, 200, 429}, statuses(guarded(muxOf(guarded(hello), "/a")), "/a", "/a", "/a"))
	assert.Equal(t, []string{"met-twice", "met-twice"}, warningCodes(guard))
}

func TestASecondPassThatKnowsMoreIsCharged(t *testing.T) {
	guard := serverGuard(t, weir.Hotspot("/a", "tenant").TokenBucket(1, time.Hour).SkipMissing())
	inner := weirhttp.Middleware(guard, weirhttp.WithParam("tenant", func(*http.Request) string { return "acme" }))
	assert.Equal(t, []int{200, 429}, statuses(weirhttp.Middleware(guard)(muxOf(inner(hello), "/a")), "/a", "/a"))
}

func TestEachRequestOfABatchIsCharged(t *testing.T) {
	mux := muxOf(hello, "/item")
	h := weirhttp.Middleware(serverGuard(t, hourly("*", 3).Shared(), hourly("/batch", 1)))(mux)
	mux.HandleFunc("/batch", func(w http.ResponseWriter, r *http.Request) {
		for range 3 {
			item := r.Clone(r.Context())
			item.URL.Path = "/item"
			fmt.Fprint(w, serve(h, item).Code, " ")
		}
	})
	assert.Equal(t, "200 200 429 ", serve(h, httptest.NewRequest(http.MethodGet, "/batch", nil)).Body.String())
}

func TestARuleThatNoRouteServesIsReported(t *testing.T) {
	guard := serverGuard(t, hourly("POST /logni", 1).Named("typo"), hourly("PUT /login", 1).Named("method"),
		hourly("/login", 1), hourly("/users/{id}", 1), hourly("/shop.Orders/Create", 1), hourly("job", 1), hourly("/x/*", 1),
		hourly("/wp-admin", 0), weir.Access("/secret", "ip").Deny("::1"))
	statuses(weirhttp.Middleware(guard)(muxOf(hello, "POST /login", "GET /users/{name}")), "/")
	var rules []string
	for _, w := range guard.Snapshot().Warnings {
		rules = append(rules, w.Code+" "+w.Rule)
	}
	assert.Equal(t, []string{"no-route typo", "no-route method"}, rules)
}

func TestARuleThatMeetsNoRequestIsReportedWhereRoutesAreOutOfSight(t *testing.T) {
	mux := muxOf(hello, "/api/login", "/api/rare")
	for name, c := range map[string]struct {
		build func(*weir.Guard) http.Handler
		want  []string
	}{
		"a hidden mux":   {func(g *weir.Guard) http.Handler { return weirhttp.Middleware(g)(opaque(mux)) }, []string{"no-requests typo", "no-requests rare"}},
		"a mounted mux":  {func(g *weir.Guard) http.Handler { return weirhttp.Middleware(g)(muxOf(mux, "/api/")) }, []string{"no-requests typo", "no-requests rare"}},
		"a proxy":        {func(g *weir.Guard) http.Handler { return weirhttp.Middleware(g, weirhttp.WithoutRoutes())(opaque(mux)) }, []string{"no-requests typo", "no-requests rare"}},
		"a mux in sight": {func(g *weir.Guard) http.Handler { return weirhttp.Middleware(g)(mux) }, []string{"no-route typo"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			guard := serverGuard(t, hourly("/api/logni", 1).Named("typo"), hourly("/api/rare", 1).Named("rare"),
				hourly("/api/login", 1).When("method", "PUT"), hourly("/wp-admin", 0), hourly("job", 1), hourly("/off", 1).Disabled())
			warnings := func() (all []string) {
				for _, w := range guard.Snapshot().Warnings {
					all = append(all, w.Code+" "+w.Rule)
				}
				return all
			}
			h := c.build(guard)
			statuses(h, slices.Repeat([]string{"/api/login"}, 200)...)
			assert.NotContains(t, warnings(), "no-requests typo", name)
			time.Sleep(5 * time.Minute)
			statuses(h, "/api/login")
			assert.Equal(t, c.want, warnings(), name)
			statuses(h, "/api/rare")
			assert.Equal(t, c.want[:1], warnings(), name)
		})
	}
}

func TestRightSetUpsGiveNoWarning(t *testing.T) {
	for name, build := range map[string]func(*weir.Guard) http.Handler{
		"a mux": func(g *weir.Guard) http.Handler { return weirhttp.Middleware(g)(muxOf(hello, "/login", "/a")) },
		"hostful": func(g *weir.Guard) http.Handler {
			return weirhttp.Middleware(g)(muxOf(hello, "example.com/login", "example.com/a"))
		},
		"routes":  func(g *weir.Guard) http.Handler { return muxOf(weirhttp.Middleware(g)(hello), "/login", "/a") },
		"a proxy": func(g *weir.Guard) http.Handler { return weirhttp.Middleware(g, weirhttp.WithoutRoutes())(hello) },
		"two muxes": func(g *weir.Guard) http.Handler {
			mux := muxOf(weirhttp.Middleware(g)(muxOf(hello, "/a")), "/a")
			mux.Handle("/login", weirhttp.Middleware(g)(muxOf(hello, "/login")))
			return mux
		},
		"two passes": func(g *weir.Guard) http.Handler {
			return weirhttp.Middleware(g, weirhttp.WithPrefix("edge:"))(muxOf(weirhttp.Middleware(g)(hello), "/login", "/a"))
		},
	} {
		guard := serverGuard(t, weir.Hotspot("/login", "ip").TokenBucket(5, time.Hour), weir.Breaker("/*").ErrorRatio(0.5),
			weir.Hotspot("/*", "header:X-Api-Key").TokenBucket(1000, time.Hour).SkipMissing())
		h := build(guard)
		for range 100 {
			statuses(h, "/a", "/login")
		}
		assert.Empty(t, guard.Snapshot().Warnings, name)
	}
}

func TestALimitIsExactWhileOtherRulesChangeAndResourcesMakeRoom(t *testing.T) {
	const limit, clients, each = 500, 4, 400
	own := []weir.Rule{hourly("/api/*", limit).Named("api"), weir.Breaker("*").ErrorRatio(0.5)}
	guard, err := weir.New(weir.WithMaxResources(1), weir.WithRules(own...), weir.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	defer guard.Close()
	h := weirhttp.Middleware(guard, weirhttp.WithoutRoutes())(hello)
	var passed atomic.Int64
	var wg sync.WaitGroup
	for client := range clients {
		wg.Go(func() {
			for i := range each {
				if statuses(h, fmt.Sprintf("/api/%d/%d", i%5, client*each+i))[0] == http.StatusOK {
					passed.Add(1)
				}
				if i%20 == client {
					assert.NoError(t, guard.SetRules(hourly(fmt.Sprintf("/api/%d/*", i%3), 1).Shadow(), own[0], own[1]))
					assert.NoError(t, guard.ForceBreaker("/other", breaker.ForcedOpen))
					guard.Snapshot()
				}
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, limit, passed.Load())
}
