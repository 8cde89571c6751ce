package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
)

const (
	free = 1
	pro  = 10
)

func TestSheddingComesBeforeAuthAndSparesHealthChecks(t *testing.T) {
	onBothStores(t, defaultLimits(), func(t *testing.T, f *fleet) {
		assert.Equal(t, http.StatusUnauthorized, f.call(0, "GET /v1/projects", "").status)
		assert.Equal(t, http.StatusUnauthorized, f.call(tenants+1, "GET /v1/projects", "").status)

		// A ceiling this low makes the test's own requests an overload.
		r := f.replicas[0]
		require.NoError(t, r.guard.SetRules(append(defaultLimits().rules(), shedding().MaxCPU(0.01))...))
		shed, served := 0, 0
		for start := time.Now(); shed < 20; {
			require.Less(t, time.Since(start), patience, "nothing was shed")
			if f.send(r.api, 0, "GET /v1/projects", "").status != http.StatusServiceUnavailable {
				continue
			}
			require.Equal(t, http.StatusOK, f.send(r.api, 0, "GET /healthz", "").status)
			switch f.send(r.api, pro, "GET /v1/projects", "").status {
			case http.StatusServiceUnavailable:
				shed++
			case http.StatusOK:
				served++
			}
		}
		assert.JSONEq(t, fmt.Sprintf(`{"limit": 10000, "used": %d}`, served), f.operate("GET /usage/10").body, "a shed request is free")
	})
}

func TestLimitsByPlanHoldAcrossRoutesAndReplicas(t *testing.T) {
	l := defaultLimits()
	l.perMinute["pro"] = 25
	onBothStores(t, l, func(t *testing.T, f *fleet) {
		first := f.call(free, "GET /v1/projects", "")
		assert.Regexp(t, `^"per-minute";q=10;w=60, "per-month";q=1000;w=2\d{6}$`, first.header.Get("RateLimit-Policy"))
		assert.Regexp(t, `^"per-minute";r=9;t=\d+, "per-month";r=999;t=\d+$`, first.header.Get("RateLimit"))

		routes := []string{"GET /v1/projects", "GET /v1/export", "POST /v1/payments"}
		flood := func(tenant int) map[int]int {
			return atOnce(40, func(i int) response { return f.call(tenant, routes[i%len(routes)], "") })
		}
		assert.Equal(t, map[int]int{200: 9, 429: 31}, flood(free))
		assert.Equal(t, map[int]int{200: 25, 429: 15}, flood(pro))

		refused := f.call(free, "GET /v1/projects", "")
		wait := refused.header.Get("Retry-After")
		assert.Equal(t, `"per-minute";r=0;t=`+wait, refused.header.Get("RateLimit"))
		assert.JSONEq(t, `{"error": "Too Many Requests", "retry_after": `+wait+`}`, refused.body)
		assert.JSONEq(t, `{"limit": 1000, "used": 10}`, f.operate("GET /usage/1").body, "a refused request is free")
	})
}

func TestEachTenantHasItsOwnMonthlyQuota(t *testing.T) {
	l := defaultLimits()
	l.perMinute = map[string]int{"free": 1e6, "pro": 1e6}
	onBothStores(t, l, func(t *testing.T, f *fleet) {
		for number, quota := range map[int]int{free: 1000, pro: 10_000, tenants: 50_000_000} {
			who, _ := findTenant(strconv.Itoa(number))
			entry, err := f.replicas[0].guard.Entry(t.Context(), "GET /v1/projects", append(who.params(), weir.Cost(min(quota-1, 500_000)))...)
			require.NoError(t, err)
			entry.Exit(nil)
			require.Equal(t, http.StatusOK, f.call(number, "GET /v1/projects", "").status)
			next := f.call(number, "GET /v1/projects", "")
			if number == tenants {
				assert.Equal(t, http.StatusOK, next.status)
				continue
			}
			year, month, _ := time.Now().UTC().Date()
			assert.Equal(t, http.StatusPaymentRequired, next.status)
			var body struct {
				Limit    int
				ResetsAt int64 `json:"resets_at"`
			}
			require.NoError(t, json.Unmarshal([]byte(next.body), &body))
			assert.Equal(t, quota, body.Limit)
			assert.WithinDuration(t, time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC), time.Unix(body.ResetsAt, 0), patience)
		}
	})
}

func TestEveryTenantKeepsItsOwnCount(t *testing.T) {
	onBothStores(t, defaultLimits(), func(t *testing.T, f *fleet) {
		for _, r := range f.replicas {
			require.NoError(t, r.guard.SetRules(defaultLimits().rules()...)) // unshed, as this test fills the CPU
		}
		const some = 5000
		assert.Equal(t, map[int]int{200: some}, atOnce(some, func(i int) response { return f.call(i, "GET /v1/projects", "") }))
		for _, number := range []int{1, 10, some} {
			assert.Contains(t, f.operate("GET /usage/"+strconv.Itoa(number)).body, `"used":1}`)
		}
	})
}

func TestLockoutCountsOnlyFailedLogins(t *testing.T) {
	onBothStores(t, defaultLimits(), func(t *testing.T, f *fleet) {
		login := func(account, password string) response {
			return f.call(0, "POST /login", "account="+account+"&password="+password)
		}
		assert.Equal(t, http.StatusUnauthorized, login("user1", "guess").status)
		atOnce(60, func(int) response { return login("user1", "sesame") })
		require.Equal(t, http.StatusOK, login("user1", "sesame").status, "good logins at once ban no one")

		assert.Equal(t, map[int]int{401: 4, 429: 26}, atOnce(30, func(int) response { return login("User1", "guess") }))
		banned := login("user1", "sesame")
		assert.Equal(t, http.StatusTooManyRequests, banned.status)
		assert.Regexp(t, `^3\d{3}$`, banned.header.Get("Retry-After"))
		assert.Equal(t, http.StatusOK, login("user2", "sesame").status)

		require.Equal(t, http.StatusNoContent, f.operate("POST /unlock/user1/127.0.0.1").status)
		for _, r := range f.replicas {
			assert.Equal(t, http.StatusOK, f.callOn(r, 0, "POST /login", "account=user1&password=sesame").status)
		}
	})
}

func TestTheModelIsHeldToRequestsAndToRealTokens(t *testing.T) {
	l := defaultLimits()
	l.llmRequests, l.llmTokens = 5, 2000
	onBothStores(t, l, func(t *testing.T, f *fleet) {
		chat := func(tokens int) response {
			return f.call(pro, "POST /v1/chat", "prompt="+strings.Repeat("word", tokens))
		}
		used := func(rule string) int {
			quota, err := f.replicas[1].guard.Usage(t.Context(), rule, "")
			require.NoError(t, err)
			return quota.Used
		}
		// Each reserves 1,100 and uses 200, so without Settle only one would fit.
		for range 4 {
			require.Equal(t, http.StatusOK, chat(100).status)
		}
		assert.Equal(t, 800, used("llm-tokens"))

		long := chat(201)
		assert.Equal(t, http.StatusTooManyRequests, long.status)
		assert.Contains(t, long.header.Get("RateLimit"), `"llm-tokens";r=1200`)

		require.Equal(t, http.StatusOK, chat(1).status)
		assert.Contains(t, chat(1).header.Get("RateLimit"), `"llm-requests";r=0`)
		assert.Equal(t, 5, used("llm-requests"))
		assert.Equal(t, 802, used("llm-tokens"))
		assert.JSONEq(t, `{"limit": 10000, "used": 5}`, f.operate("GET /usage/10").body)
	})
}

func TestDeclinedCardsDoNotOpenThePaymentBreaker(t *testing.T) {
	onBothStores(t, defaultLimits(), func(t *testing.T, f *fleet) {
		pay := func(card string) response { return f.callOn(f.replicas[0], pro, "POST /v1/payments", "card="+card) }
		for range 20 {
			require.Equal(t, http.StatusPaymentRequired, pay("declined").status)
		}
		assert.JSONEq(t, `{"status": "paid"}`, pay("good").body)
		for range 5 {
			require.Equal(t, http.StatusBadGateway, pay("outage").status)
		}
		assert.JSONEq(t, `{"status": "pay by invoice"}`, pay("good").body)
		assert.Regexp(t, `weir_breaker_state\{resource="payments",.*\} 2\n`, f.operate("GET /metrics").body)
	})
}

func TestAShadowLimitNamesTenantsAndRefusesNone(t *testing.T) {
	onBothStores(t, defaultLimits(), func(t *testing.T, f *fleet) {
		for tenant, exports := range map[int]int{1: 3, 2: 5, 3: 4, pro: 5} {
			// The first three use up the limit on one replica, and the other sees it.
			for i := range exports {
				resp := f.callOn(f.replicas[1-i/3], tenant, "GET /v1/export", "")
				require.Equal(t, http.StatusOK, resp.status)
				assert.NotContains(t, resp.header.Get("RateLimit"), "exports")
			}
		}
		assert.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.JSONEq(t, `{"tenant-2": 2, "tenant-3": 1}`, f.operate("GET /trial").body)
		}, patience, 5*time.Millisecond)
	})
}
