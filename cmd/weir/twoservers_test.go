package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// twoServers is two control servers and an instance, on one Redis.
type twoServers struct {
	*testing.T
	redis   *redistest.Server
	servers [2]serving
	web     service
}

func startTwoServers(t *testing.T) twoServers {
	f := twoServers{T: t, redis: redistest.Start(t)}
	for i := range f.servers {
		f.servers[i] = startServer(t, "--redis", "redis://"+f.redis.Addr, "--namespace", "shop")
		f.servers[i].await(t, "/healthz", http.StatusOK)
	}
	f.web = f.join("web")
	return f
}

func (f twoServers) join(id string) service {
	store := redisstore.New(f.redis.Client(), "shop")
	s := startService(f.T, store, id, shopRules()...)
	follower, _ := fleetrules.Follow(s.Guard, store) // it keeps trying
	f.Cleanup(func() { assert.NoError(f, follower.Close()) })
	return s
}

func (f twoServers) operator(server int) operator {
	return operator{f.T, f.servers[server].url, adminToken}
}

func (f twoServers) read(server int, path string, into any) {
	f.Helper()
	status, reply := f.servers[server].send(http.MethodGet, path, "")
	require.Equal(f, http.StatusOK, status, reply)
	require.NoError(f, json.Unmarshal([]byte(reply), into))
}

// race sends n requests at once, to each server in turn, and counts their statuses.
func (f twoServers) race(n int, method, path string, body func(i int) string) map[int]int {
	statuses := make([]int, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { statuses[i], _ = f.servers[i%2].send(method, path, body(i)) })
	}
	all.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	return counts
}

func (f twoServers) awaitFleetRules(n int) {
	f.Helper()
	require.Eventually(f, func() bool { return f.web.Source(fleetrules.Source).Rules().Len() == n }, time.Minute, 10*time.Millisecond)
}

func TestTwoServersLoseNoConcurrentEditAndRollBackOnce(t *testing.T) {
	const editors = 8
	f := startTwoServers(t)
	assert.Equal(t, map[int]int{http.StatusOK: editors}, f.race(editors, http.MethodPost, "/api/rule", func(i int) string {
		return fmt.Sprintf(`{"kind": "flow", "fields": {"name": "r%d", "resource": "r", "limit": 1, "per": "1s"}}`, i)
	}))
	f.awaitFleetRules(editors)

	var form struct{ Tag string }
	f.read(0, "/api/rule?name=r0", &form)
	assert.Equal(t, map[int]int{http.StatusOK: 1, http.StatusConflict: editors - 1}, f.race(editors, http.MethodPut, "/api/rule?name=r0", func(i int) string {
		return fmt.Sprintf(`{"kind": "flow", "tag": %q, "fields": {"name": "r0", "resource": "r", "limit": %d, "per": "1s"}}`, form.Tag, 2+i)
	}))

	var preview struct{ Base cluster.Version }
	f.read(1, "/api/rollback?number=2", &preview)
	assert.Equal(t, map[int]int{http.StatusOK: 1, http.StatusConflict: 1}, f.race(2, http.MethodPost, "/api/rollback", func(int) string {
		return fmt.Sprintf(`{"base": {"number": %d, "id": %q}, "number": 2}`, preview.Base.Number, preview.Base.ID)
	}))
	f.awaitFleetRules(2)

	assert.Equal(t, map[int]int{http.StatusOK: editors}, f.race(editors, http.MethodPost, "/api/action", func(i int) string {
		return fmt.Sprintf(`{"kind": "block", "rule": "quota", "params": {"header:Key": "key-%d"}}`, i)
	}))
	assert.Equal(t, editors, strings.Count(f.operator(1).do("actions"), "Block"))
	assert.Equal(t, f.operator(0).do("history"), f.operator(1).do("history"))
	require.Eventually(t, func() bool { return f.web.Snapshot().Actions.InForce == editors }, time.Minute, 10*time.Millisecond)
}

func TestTwoServersThroughAnOutageThatLosesEverything(t *testing.T) {
	f := startTwoServers(t)
	f.servers[0].save(t, denyAdmin)
	f.operator(1).do("block", "quota", "header:Key=SECRET")
	f.awaitFleetRules(1)
	for _, key := range f.redis.Client().Keys(t.Context(), "*").Val() {
		assert.NotContains(t, fmt.Sprint(f.redis.Client().HGetAll(t.Context(), key).Val()), "SECRET", key)
	}

	f.redis.Kill()
	f.operator(0).fails(exitFailure, "refused", "breaker", "payments", "open")
	f.operator(1).fails(exitTrouble, "refused", "rules", "diff", fileWith(t, "{}"))
	assert.Zero(t, f.web.passes(1, "api", "SECRET"))

	f.redis.Restart()
	for server := range f.servers {
		f.operator(server).sees("Block header:Key", "actions")
		f.operator(server).sees("/admin", "rules", "get")
	}
	newcomer := f.join("newcomer")
	assert.Zero(t, newcomer.passes(1, "api", "SECRET"))
	assert.Equal(t, 1, newcomer.passes(1, "payments", ""), "what failed in the outage was not done")
}

func TestServerReadsAndResetsTheFleetsCountsWithNoInstance(t *testing.T) {
	f := startTwoServers(t)
	f.servers[0].save(t, "hotspot: [{name: tries, resource: login, param: 'header:Key', limit: 2, per: 1d, cluster: exact}]")
	f.awaitFleetRules(1)
	assert.Equal(t, 2, f.web.passes(3, "login", "ann"))
	require.NoError(t, f.web.Close())

	f.operator(1).sees(`login +fleet +2 +2 +1d`, "usage", "tries", "header:Key=ann")
	f.operator(0).do("reset", "tries", "header:Key=ann")
	assert.Regexp(t, `login +fleet +0 +2 +1d`, f.operator(1).do("usage", "tries", "header:Key=ann"))
}
