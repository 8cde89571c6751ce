package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/httpstore"
)

func TestCtlOnAKeyOfSeveralParams(t *testing.T) {
	server := startServer(t, "--data", t.TempDir(), "--tokens", fileWith(t, namedTokens), "--instance-token", "instances")
	store, err := httpstore.New([]string{server.url}, "instances")
	require.NoError(t, err)
	pair := func(resource string) weir.HotspotBuilder {
		return weir.Hotspot(resource, "ip", "header:Key").IPv6Prefix(48).SlidingLog(3, time.Hour).Named(resource)
	}
	web, ann := startService(t, store, "web", pair("local"), pair("exact").Cluster(cluster.Exact)), operator{t, server.url, "anns-token"}
	for _, rule := range []string{"local", "exact"} {
		passes := func(ip, key string) (passed int) {
			for range 6 {
				entry, err := web.Entry(t.Context(), rule, weir.Param("ip", ip), weir.Param("header:Key", key))
				entry.Exit(nil)
				if err == nil {
					passed++
				}
			}
			return passed
		}
		const key = "header:Key=SECRET,1"
		assert.Equal(t, 3, passes("2001:db8:0:1::1", "SECRET,1"))
		assert.Regexp(t, `(?s)2001:db8::/48,•••\w+ .* 3 +3 +1h +0 .*Refused 3 times`, ann.do("usage", rule, key, "ip=2001:db8:0:2::2"))
		ann.fails(exitFailure, "needs ip=VALUE", "usage", rule, key)
		ann.do("reset", rule, "ip=2001:db8::/48", key)
		ann.do("limit", rule, "5", "ip=2001:db8::9", key)
		assert.Equal(t, []int{5, 3}, []int{passes("2001:db8::1", "SECRET,1"), passes("10.0.0.1", "SECRET,1")})

		id := ann.sees(`(?m)^10\.0\.0\.1,•••\w+ +\d+ +\d+ +`+rule+` +(\w{64})$`, "keys")[1]
		ann.do("reset", rule, "--key", id)
		ann.do("block", rule, "ip=10.0.0.2", key)
		assert.Equal(t, []int{3, 0, 3}, []int{passes("10.0.0.1", "SECRET,1"), passes("10.0.0.2", "SECRET,1"), passes("10.0.0.2", "other")})
	}
	assert.NotContains(t, ann.do("history")+ann.do("actions")+server.logged(), "SECRET")
}
