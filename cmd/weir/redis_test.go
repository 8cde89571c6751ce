package main

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/testkit/redistest"
)

const denyAdmin = "access: [{resource: /admin, param: ip, allow: [10.0.0.0/8]}]"

// save tries until the server has reached its store.
func (s serving) save(t *testing.T, rules string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		status, reply := s.send(http.MethodPut, "/rules", rules)
		assert.Equal(c, http.StatusOK, status, reply)
	}, time.Minute, 20*time.Millisecond)
}

// connects checks that rules saved on a server reach a gateway, through Redis.
func connects(t *testing.T, redisArgs ...string) (server, gateway serving) {
	t.Helper()
	server = startServer(t, redisArgs...)
	server.save(t, denyAdmin)
	gateway = startGateway(t, redisArgs...)
	gateway.await(t, "/admin", http.StatusForbidden)
	return server, gateway
}

func TestCommandsFollowASentinelFailover(t *testing.T) {
	group := redistest.StartGroup(t)
	gone := redistest.Start(t)
	gone.Kill()
	for _, s := range []*redistest.Server{group.Master, group.Replica} {
		require.NoError(t, s.Client().Do(t.Context(), "acl", "setuser", "weir", "on", ">master", "~*", "+@all").Err())
	}
	require.NoError(t, group.Sentinel.Client().Do(t.Context(), "acl", "setuser", "default", ">sentinel").Err())
	t.Setenv("WEIR_REDIS_SENTINEL_PASSWORD", "sentinel")
	server, gateway := connects(t, "--redis-sentinel", redistest.MasterName, "--redis", "redis://weir:master@"+gone.Addr+"/2?addr="+group.Sentinel.Addr)
	group.Master.Await("db2:", "info", "keyspace")

	group.Master.Kill()
	server.save(t, strings.Replace(denyAdmin, "/admin", "/new", 1))
	gateway.await(t, "/new", http.StatusForbidden)
}

func TestCommandsSpeakTLSToRedis(t *testing.T) {
	authority := redistest.NewAuthority(t)
	cert, key := authority.Issue("client")
	trust, identify := []string{"--redis-ca", authority.File}, []string{"--redis-cert", cert, "--redis-key", key}
	with := func(args ...string) []string { return append(append(args, trust...), identify...) }

	_, port := authority.StartTLS("127.0.0.1")
	url := "rediss://127.0.0.1:" + port
	connects(t, with("--redis", url)...)
	startServer(t, append(identify, "--redis", url)...).awaitLog(t, "store is down.*unknown authority")
	startServer(t, append(trust, "--redis", url)...).awaitLog(t, "store is down")
	_, other := authority.StartTLS("other.test")
	startServer(t, with("--redis", "rediss://127.0.0.1:"+other)...).awaitLog(t, "store is down.*certificate for 127.0.0.1")

	// The Sentinel names its master by an IP address.
	for _, masterHost := range []string{"localhost", "127.0.0.1"} {
		_, masterPort := authority.StartTLS(masterHost)
		sentinel, sentinelPort := authority.StartTLS("localhost", "--sentinel")
		require.NoError(t, sentinel.Client().Do(t.Context(), "sentinel", "monitor", "main", "127.0.0.1", masterPort, 1).Err())
		connects(t, with("--redis-sentinel", "main", "--redis", "rediss://localhost:"+sentinelPort)...)
	}
}

func TestRenewedCertificateIsUsed(t *testing.T) {
	authority := redistest.NewAuthority(t)
	cert, key := authority.Issue("old")
	newCert, newKey := authority.Issue("new")
	synctest.Test(t, func(t *testing.T) {
		pair, err := loadKeyPair(cert, key)
		require.NoError(t, err)
		for _, step := range []struct{ from, to, want string }{{newCert, cert, "old"}, {newKey, key, "new"}} {
			require.NoError(t, os.Rename(step.from, step.to))
			time.Sleep(rereadEvery)
			assert.Equal(t, step.want, pair.current().Leaf.Subject.CommonName)
		}
	})
}

func TestBadRedisFlags(t *testing.T) {
	t.Setenv("WEIR_REDIS_URL", "")
	for args, want := range map[string]string{
		"--redis-sentinel main": "there is none",
		"--redis-ca file":       "there is none",
		"--redis redis://127.0.0.1:1 --redis-sentinel main --redis-cluster":   "one at most",
		"--redis redis://127.0.0.1:1 --redis-ca file":                         "rediss://",
		"--redis rediss://127.0.0.1:1 --redis-cert file":                      "go together",
		"--redis rediss://127.0.0.1:1 --redis-ca redis_test.go":               "--redis-ca: redis_test.go has no PEM",
		"--redis rediss://127.0.0.1:1 --redis-cert none --redis-key none":     "--redis-cert: open none",
		"--redis redis://:secret@127.0.0.1:1?pool_size=1 --redis-sentinel a":  "no option but addr",
		"--redis redis://:secret@127.0.0.1:1?addr=nothing --redis-sentinel a": "want host:port",
		"--redis redis://:secret@127.0.0.1:port --redis-sentinel a":           "not a URL",
	} {
		status, _, errOut := runToEnd(t, "", strings.Fields("server --listen 127.0.0.1:0 "+args)...)
		assert.NotEqual(t, exitOK, status, args)
		assert.Contains(t, errOut, want, args)
		assert.NotContains(t, errOut, "secret", args)
	}
}

func TestOutagesAndFailedSavesAreLogged(t *testing.T) {
	redis := redistest.Start(t)
	server, gateway := connects(t, "--redis", "redis://"+redis.Addr)
	failToSave := func(cause string) {
		status, _ := server.send(http.MethodPut, "/rules", "flow: []")
		assert.Equal(t, http.StatusServiceUnavailable, status)
		server.awaitLog(t, "rules not saved.*"+cause)
	}
	require.NoError(t, redis.Client().ConfigSet(t.Context(), "maxmemory", "1").Err())
	failToSave("OOM")
	redis.Kill()
	server.awaitLog(t, "store is down")
	gateway.awaitLog(t, "store is down")
	failToSave("refused")
	redis.Restart()
	server.awaitLog(t, "store is back")
	gateway.awaitLog(t, "store is back")
}

func TestServerRestoresRulesAfterAnOldSnapshot(t *testing.T) {
	redis := redistest.Start(t)
	server := startServer(t, "--redis", "redis://"+redis.Addr)
	server.save(t, "flow: []")
	require.NoError(t, redis.Client().Save(t.Context()).Err())
	server.save(t, denyAdmin)
	redis.Restart()
	server.awaitLog(t, "rules restored")
	startGateway(t, "--redis", "redis://"+redis.Addr).await(t, "/admin", http.StatusForbidden)
}

func TestGatewayWaitsForItsOnlyRules(t *testing.T) {
	redis := redistest.Start(t)
	url := "redis://" + redis.Addr
	empty := startGateway(t, "--redis", url)
	empty.awaitLog(t, "has no rules")

	redis.Kill()
	gateway := startGateway(t, "--redis", url)
	assert.Equal(t, http.StatusServiceUnavailable, gateway.status("/admin"))
	withFile := startGateway(t, "--redis", url, "--rules", fileWith(t, denyAdmin))
	assert.Equal(t, http.StatusNotFound, withFile.status("/"))

	redis.Restart()
	gateway.awaitLog(t, "rules changed.* source=fleet version=0")
	assert.Equal(t, http.StatusServiceUnavailable, gateway.status("/admin"), "Redis has come back empty")
	startServer(t, "--redis", url).save(t, denyAdmin)
	gateway.await(t, "/admin", http.StatusForbidden)
	assert.Equal(t, http.StatusNotFound, gateway.status("/"))
}
