package compat

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/rulefile"
)

const (
	stored = "testdata/stored/"
	day    = 24 * time.Hour
)

// everyField is what each stored rules file says.
func everyField(t *testing.T) weir.Rules {
	search := func(resource string) weir.HotspotBuilder {
		return weir.Hotspot(resource, "header:X-Api-Key").TokenBucket(5, time.Minute).Override("vip", 100).Override("007", 7).
			LimitBy("plan", map[string]int{"free": 2, "pro": 50}).MaxKeys(5000).SkipMissing()
	}
	rules, err := weir.Collect(
		weir.Flow("checkout").TokenBucket(1000, time.Second).Burst(20).MaxWait(0).WarmUp(10*time.Second).PerCall(),
		weir.Flow("mail").LeakyBucket(3, 36*time.Hour).MaxWait(90*time.Minute).Cluster(cluster.Split).OnStoreFailure(cluster.Admit),
		weir.Flow("search").FixedWindow(1_000_000, time.Hour).Cluster(cluster.Leased).OnStoreFailure(cluster.Share),
		weir.Flow("feed").SlidingWindow(0, 500*time.Millisecond).Named("no feed").Shadow(),
		weir.Flow("export/*").Except("export/small").SlidingLog(1000, day).Shared().Cluster(cluster.Exact).OnStoreFailure(cluster.Refuse),
		weir.Flow("reports").Concurrency(4).Disabled(),
		search("GET /search"),
		search("/v2/*").Except("/v2/health").Named("second version").Burst(9).MaxWait(2*time.Second).WarmUp(time.Minute).
			PerCall().Shared().Cluster(cluster.Exact).OnStoreFailure(cluster.Refuse).Shadow().Disabled(),
		weir.Breaker("payments").ErrorRatio(0.5).ErrorCount(100).ConsecutiveErrors(10).SlowRatio(0.8, 250*time.Millisecond).
			MinCalls(30).Window(time.Minute).OpenFor(2*time.Second).MaxOpenFor(90*time.Second).Probes(3).ProbeTimeout(4*time.Second),
		weir.Breaker("db/*").Except("db/cache").ErrorCount(1).Named("databases").Shadow().Disabled(),
		weir.Access("/admin/*", "ip").Allow("10.0.0.0/8", "2001:db8::/32").Deny("10.9.0.0/16"),
		weir.Access("*", "header:X-Api-Key").Except("/login").Deny("stolen", "no").Named("revoked").Shadow().Disabled(),
		weir.Adaptive("render").MaxCPU(0.9).TargetDelay(20*time.Millisecond),
		weir.Adaptive("*").Except("/healthz").Named("everything").Shadow().Disabled(),
	)
	require.NoError(t, err)
	return rules
}

// spelledOut names the default algorithm, as the builders do and a file need not.
func spelledOut(rules weir.Rules) weir.Rules {
	for i, r := range rules.Flow {
		rules.Flow[i].Algorithm = cmp.Or(r.Algorithm, flow.TokenBucket)
	}
	for i, r := range rules.Hotspot {
		rules.Hotspot[i].Algorithm = cmp.Or(r.Algorithm, flow.TokenBucket)
	}
	return rules
}

func TestStoredRulesFiles(t *testing.T) {
	for _, name := range []string{"varied.yaml", "rules.yaml", "rules.json", "server/rules-0000000001.yaml"} {
		rules, err := rulefile.Load(stored + name)
		require.NoError(t, err)
		assert.Equal(t, everyField(t), spelledOut(rules), name)
	}
}
