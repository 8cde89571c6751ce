package main

import (
	"net/http"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
)

// limits are the numbers that the business picks.
type limits struct {
	perMinute              map[string]int // by plan
	llmRequests, llmTokens int            // a minute, for the whole fleet
}

func defaultLimits() limits {
	return limits{
		perMinute:   map[string]int{"free": 10, "pro": 600},
		llmRequests: 500,
		llmTokens:   30_000,
	}
}

// office is where many people share an address.
const office = "203.0.113.0/24"

// shedding is the only rule that a request meets before authentication.
func shedding() weir.AdaptiveBuilder { return weir.Adaptive("edge:*").Except("edge:GET /healthz") }

func (l limits) rules() []weir.Rule {
	perTenant := weir.Hotspot("/v1/*", "tenant").Shared().Cluster(cluster.Exact)
	llm := weir.Flow("llm").Cluster(cluster.Exact)
	return []weir.Rule{
		weir.RefuseWith(weir.Response{
			Body:         `{"error": "${status_text}", "retry_after": ${retry_after}}`,
			AllowOrigins: []string{"https://app.example.com"},
		}),

		perTenant.Named("per-minute").SlidingWindow(l.perMinute["free"], time.Minute).LimitBy("plan", l.perMinute),
		// Each tenant's own quota comes with its call.
		perTenant.Named("per-month").Calendar(freeQuota, weir.Month).LimitFrom("quota").RefuseWith(weir.Response{
			Status: http.StatusPaymentRequired,
			Body:   `{"error": "monthly quota used up", "limit": ${limit}, "resets_at": ${retry_at}}`,
		}),

		// By address and account, so that a stranger cannot lock an account's owner out.
		failedLogins("lockout", "ip", "account").SlidingLog(5, 15*time.Minute).BanFor(time.Hour),
		failedLogins("many-accounts", "ip").SlidingWindow(50, time.Hour).Override(office, 500),

		llm.Named("llm-requests").SlidingWindow(l.llmRequests, time.Minute).PerCall(),
		llm.Named("llm-tokens").SlidingWindow(l.llmTokens, time.Minute),

		weir.Breaker("payments").ConsecutiveErrors(5).OpenFor(30 * time.Second),

		// On trial: /trial on the admin address shows whom it would refuse.
		weir.Hotspot("GET /v1/export", "tenant").Named("exports").When("plan", "free").SlidingLog(3, time.Hour).Cluster(cluster.Exact).Shadow(),
	}
}

func failedLogins(name, param string, more ...string) weir.HotspotBuilder {
	return weir.Hotspot("POST /login", param, more...).Named(name).CountStatuses(http.StatusUnauthorized).Cluster(cluster.Exact)
}
