package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/httpstore"
	"github.com/weir-go/weir/cmd/weir/internal/dirstore"
)

const namedTokens = "# the team\nann admin anns-token\nwall viewer walls-token\n"

// operator runs weir ctl against one server.
type operator struct {
	*testing.T
	url, token string
}

func (o operator) run(line ...string) (status int, out, errOut string) {
	o.Helper()
	return runToEnd(o.T, "", append([]string{"ctl", "--server", o.url, "--token", o.token}, line...)...)
}

func (o operator) do(line ...string) string {
	o.Helper()
	status, out, errOut := o.run(line...)
	require.Equal(o, exitOK, status, errOut)
	return out
}

func (o operator) fails(want int, text string, line ...string) {
	o.Helper()
	status, _, errOut := o.run(line...)
	assert.Equal(o, want, status, line)
	assert.Contains(o, errOut, text)
}

// sees runs a command until its output matches.
func (o operator) sees(pattern string, line ...string) (match []string) {
	o.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		_, out, errOut := o.run(line...)
		match = regexp.MustCompile(pattern).FindStringSubmatch(out)
		if match != nil {
			return match
		}
		require.True(o, time.Now().Before(deadline), "%v never printed %s:\n%s%s", line, pattern, out, errOut)
	}
}

// service is a guard with rules in its code.
type service struct {
	*weir.Guard
	t *testing.T
}

func startService(t *testing.T, store cluster.Store, id string, rules ...weir.Rule) service {
	guard, err := weir.New(weir.WithStore(store, cluster.WithID(id), cluster.WithTimeout(10*time.Second)), weir.WithRules(rules...))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, guard.Close()) })
	require.Eventually(t, func() bool {
		statuses, _ := guard.Actions().Messages(t.Context(), "status") // it tries again
		for _, m := range statuses {
			if m.From == id {
				return true
			}
		}
		return false
	}, time.Minute, 10*time.Millisecond)
	return service{guard, t}
}

func (s service) passes(n int, resource, key string) (passed int) {
	for range n {
		entry, err := s.Entry(s.t.Context(), resource, weir.Param("header:Key", key))
		entry.Exit(nil)
		if !errors.Is(err, weir.ErrBlocked) {
			passed++
		}
	}
	return passed
}

func shopRules() []weir.Rule {
	return []weir.Rule{weir.Hotspot("api", "header:Key").SlidingLog(3, time.Hour).Named("quota"), weir.Breaker("payments").ErrorCount(1)}
}

func TestCtlInAnIncident(t *testing.T) {
	server := startServer(t, "--data", t.TempDir(), "--tokens", fileWith(t, namedTokens), "--instance-token", "instances")
	store, err := httpstore.New([]string{server.url}, "instances")
	require.NoError(t, err)
	web := startService(t, store, "web", shopRules()...)
	ann, wall := operator{t, server.url, "anns-token"}, operator{t, server.url, "walls-token"}

	web.passes(5, "api", "SECRET=1")
	assert.Regexp(t, `(?s)quota +•••\w+ +api +web +3 +3 +1h +0 .*Refused 2 times`, ann.do("usage", "quota", "header:Key=SECRET=1"))
	var usage struct {
		Findings []struct{ Usage []struct{ Used int } }
	}
	require.NoError(t, json.Unmarshal([]byte(ann.do("lookup", "header:Key=SECRET=1", "--json")), &usage))
	assert.Equal(t, 3, usage.Findings[0].Usage[0].Used)
	ann.do("reset", "quota", "header:Key=SECRET=1", "--note", "ticket 7")
	ann.do("limit", "quota", "4", "header:Key=SECRET=1", "--for", "1d")
	assert.Equal(t, 4, web.passes(5, "api", "SECRET=1"))

	web.passes(30, "api", "SECRET-scraper")
	id := wall.sees(`(?m)^•••\w+ +[1-9]\d +\d+ +quota +(\w{64})$`, "keys")[1]
	blocked := regexp.MustCompile(`undo (\w+)`).FindStringSubmatch(ann.do("block", "quota", "--key", id))[1]
	ann.do("breaker", "payments", "open", "--for", "1h")
	assert.Zero(t, web.passes(1, "payments", ""))
	assert.Regexp(t, `(?s)Force the breaker on payments open +(1h|59m\d+s) +ann.*`+blocked, wall.do("actions"))
	wall.sees(`(?s)3 actions in force.*Breaker forced-open: payments.*RESOURCE`, "top", "--once")
	ann.do("breaker", "payments", "auto")
	ann.do("undo", blocked)
	assert.Equal(t, 1, web.passes(1, "payments", ""))
	history := wall.do("history")
	assert.Regexp(t, `ann  Reset header:Key=•••\w+ under quota: ticket 7\n    ~ used: 3 -> 0`, history)
	assert.NotContains(t, history+server.logged(), "SECRET")

	for _, line := range []string{"usage quota header:Key=a", "reset quota header:Key=a", "block quota header:Key=a", "shadow quota", "breaker payments open", "undo a", "rules get"} {
		wall.fails(exitFailure, "check WEIR_TOKEN", strings.Fields(line)...)
	}
	ann.fails(exitFailure, `did you mean "quota"`, "usage", "qouta", "header:Key=a")
	ann.fails(exitUsage, `did you mean "closed"`, "breaker", "payments", "close")
	ann.fails(exitUsage, `did you mean "reset"`, "rest", "quota")
	ann.fails(exitUsage, "takes no --for", "reset", "quota", "header:Key=a", "--for", "1h")
	ann.fails(exitUsage, "param 1 is not PARAM=VALUE", "reset", "quota", "SECRET")
	assert.Equal(t, history, wall.do("history"))
}

func TestCtlRulesInAPipeline(t *testing.T) {
	server := startServer(t, "--data", t.TempDir(), "--tokens", fileWith(t, namedTokens))
	t.Setenv("WEIR_SERVER", server.url)
	t.Setenv("WEIR_TOKEN", "anns-token")
	ann := operator{T: t}
	first := fileWith(t, "access: [{name: bans, resource: a, param: 'header:Key', deny: [SECRET]}]")
	second := fileWith(t, "access: [{name: bans, resource: b, param: 'header:Key', deny: [OTHER-SECRET]}]")

	assert.Contains(t, ann.do("rules", "put", first), "version 1")
	assert.Contains(t, ann.do("rules", "put", first), "Changed 0 rules. The rules are at version 1")
	ann.do("rules", "diff", fileWith(t, ann.do("rules", "get")))
	status, out, _ := ann.run("rules", "diff", second)
	assert.Equal(t, exitFailure, status)
	assert.Regexp(t, `- deny: •••\w+\n +\+ deny: •••\w+\n +~ resource: a -> b`, out)
	ann.fails(exitTrouble, "line 1", "rules", "diff", fileWith(t, "flows: []"))
	ann.fails(exitFailure, "is empty", "rules", "put", "-")
	ann.fails(exitFailure, "at version 1, want 7", "rules", "put", second, "--base", "7")

	ann.do("rules", "put", second, "--base", "1", "--note", "from CI")
	assert.Regexp(t, `(?s)^[^\n]*ann  Version 2: from CI.*resource: a -> b`, ann.do("history"))
}

func TestActionsSurviveInTheServersDirectory(t *testing.T) {
	dir := t.TempDir()
	t.Run("before", func(t *testing.T) {
		server := startServer(t, "--data", dir)
		server.save(t, "breaker: [{resource: payments, error_count: 1}]")
		ann := operator{t, server.url, adminToken}
		ann.fails(exitFailure, `did you mean "payments"`, "breaker", "payment", "open")
		assert.Contains(t, ann.do("breaker", "payments", "open"), "Done on 0 instances")
	})
	store, err := dirstore.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	assert.Zero(t, startService(t, store, "web", shopRules()...).passes(1, "payments", ""))
}

func TestGatewaysAdminAddress(t *testing.T) {
	args := []string{"--admin", anyLocalPort, "--token", adminToken, "--log-refusals", "--data", t.TempDir(), "--rules", fileWith(t, `
hotspot: [{name: quota, resource: "/*", param: "query:key", limit: 2, per: 1h}]
breaker: [{resource: upstream, error_count: 5}]`)}
	t.Run("first run", func(t *testing.T) {
		gateway := startGateway(t, args...)
		admin, anyone := operator{t, gateway.admin, adminToken}, operator{T: t, url: gateway.admin}
		t.Setenv("WEIR_TOKEN", "")
		for _, want := range []int{http.StatusNotFound, http.StatusNotFound, http.StatusTooManyRequests} {
			assert.Equal(t, want, gateway.status("/a?key=SECRET"))
		}
		gateway.awaitLog(t, `refused .*rule=quota .*key=•••`)
		assert.Equal(t, http.StatusNotFound, gateway.status("/metrics"), "that is the upstream's")
		page := serving{url: gateway.admin}
		assert.Equal(t, http.StatusOK, page.status("/healthz"))
		assert.Equal(t, http.StatusOK, page.status("/"))
		_, metrics := page.send(http.MethodGet, "/metrics", "")
		assert.Contains(t, metrics, `result="refused",rule="quota"} 1`)

		assert.Contains(t, anyone.do("rules", "list"), "quota")
		anyone.fails(exitFailure, "read-only", "reset", "quota", "query:key=SECRET")
		admin.do("reset", "quota", "query:key=SECRET")
		assert.Equal(t, http.StatusNotFound, gateway.status("/a?key=SECRET"))
		admin.do("block", "quota", "query:key=SECRET")
		admin.do("limit", "quota", "1000000", "query:key=")
		admin.do("breaker", "upstream", "open")
		gateway.await(t, "/b", http.StatusServiceUnavailable)
	})
	gateway := startGateway(t, args...)
	assert.Equal(t, http.StatusForbidden, gateway.status("/a?key=SECRET"))
	assert.Equal(t, http.StatusServiceUnavailable, gateway.status("/b"))
	operator{t, gateway.admin, adminToken}.do("breaker", "upstream", "auto")
	gateway.await(t, "/b", http.StatusNotFound)
}
