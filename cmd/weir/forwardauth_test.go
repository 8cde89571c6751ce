package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cmd/weir/internal/gateway"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/testkit/proxytest"
	"github.com/weir-go/weir/internal/testkit/redistest"
	"github.com/weir-go/weir/rulefile"
)

var forwardAuthRules = `
flow:
  - resource: /closed
    limit: 0
    per: 1h
    refusal:
      status: 402
      body: "` + strings.Repeat("${status_text}\\n", 540) + `"
      headers: {X-Plan: free}
      allow_origins: ["https://a.test", "https://b.test"]
hotspot:
  - {name: keys, resource: "/api/*", param: "header:X-Api-Key", algorithm: sliding-log, limit: 2, per: 1h}
  - {resource: "POST /login", param: ip, limit: 1, per: 1h}
  - {resource: /search, param: "query:q", limit: 1, per: 1h}
  - {resource: /notes, param: [ip, "header:X-Account"], limit: 1, per: 1h, when: {method: PUT}, unless: {"cookie:staff": "1"}}
access:
  - {resource: "/admin/*", param: ip, allow: [10.0.0.0/8]}
  - {resource: "*", param: host, deny: [closed.test]}
`

func startForwardAuth(t *testing.T, proxy string, args ...string) serving {
	t.Helper()
	return startCommand(t, append([]string{"forward-auth", "--rules", fileWith(t, forwardAuthRules), "--proxy", proxy, "--admin", "off"}, args...)...)
}

// exchange takes the request's headers as names and values.
func exchange(t *testing.T, method, url, body string, headers ...string) (int, http.Header, string) {
	t.Helper()
	r, err := http.NewRequest(method, url, strings.NewReader(body))
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(r)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, response.Header, string(text)
}

func startProxy(t *testing.T, name, language string, command func(dir, config string) (*exec.Cmd, error)) (url string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("WEIR_NO_SKIP") == "" {
		t.Skip(name + " is not on PATH: `make test` installs it")
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the caller's check
		fmt.Fprintf(w, "%s %s %s", r.Method, r.RequestURI, body)
	}))
	t.Cleanup(upstream.Close)
	a := proxytest.Addresses{Weir: strings.TrimPrefix(startForwardAuth(t, name).url, "http://"), Upstream: upstream.Listener.Addr().String()}
	var err error
	a.Listen, err = redistest.FreeAddr()
	require.NoError(t, err)
	config, err := proxytest.Config("../../docs/forward-auth.md", language, a)
	require.NoError(t, err)
	cmd, err := command(t.TempDir(), config)
	require.NoError(t, err)
	cmd.Stderr = t.Output()
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	proxy := serving{url: "http://" + a.Listen}
	proxy.await(t, "/", http.StatusOK)
	return proxy.url
}

func TestTheManualsNginxConfig(t *testing.T) {
	checkProxy(t, startProxy(t, "nginx", "nginx", proxytest.Nginx))
}

func TestTheManualsCaddyConfig(t *testing.T) {
	checkProxy(t, startProxy(t, "caddy", "caddyfile", proxytest.Caddy))
}

func checkProxy(t *testing.T, url string) {
	status := func(method, path string, headers ...string) int {
		status, _, _ := exchange(t, method, url+path, "", headers...)
		return status
	}
	assert.Equal(t, []int{200, 200, 200}, []int{
		status("GET", "/api/1", "X-Api-Key", "a"), status("GET", "/api/2", "X-Api-Key", "a"), status("GET", "/api/1", "X-Api-Key", "b"),
	})
	code, header, _ := exchange(t, "GET", url+"/api/3", "", "X-Api-Key", "a")
	assert.Equal(t, http.StatusTooManyRequests, code)
	assert.Regexp(t, `^3\d\d\d$`, header.Get("Retry-After"))
	assert.Contains(t, header.Get("RateLimit"), `"keys";r=0`)
	assert.Equal(t, `"keys";q=2;w=3600`, header.Get("RateLimit-Policy"))

	code, header, body := exchange(t, "POST", url+"/closed", "upload", "Origin", "https://b.test", "X-Weir-Refusal", "forged")
	assert.Equal(t, http.StatusPaymentRequired, code)
	assert.Equal(t, strings.Repeat("Payment Required\n", 540), body)
	assert.Equal(t, []string{"free", "https://b.test"}, []string{header.Get("X-Plan"), header.Get("Access-Control-Allow-Origin")})
	assert.Equal(t, http.StatusPaymentRequired, status("HEAD", "/closed"))

	_, _, echo := exchange(t, "POST", url+"/login?next=1", "password")
	assert.Equal(t, "POST /login?next=1 password", echo)
	assert.Equal(t, []int{429, 429, 200}, []int{
		status("POST", "/login", "X-Forwarded-For", "192.0.2.7"),
		status("POST", "/login", "X-Forwarded-Method", "GET", "X-Forwarded-Uri", "/"),
		status("GET", "/login"),
	})
	assert.Equal(t, []int{200, 429, 200}, []int{status("GET", "/search?q=a"), status("GET", "/search?q=a"), status("GET", "/search?q=b")})
	assert.Equal(t, []int{200, 429, 200, 200, 200, 429}, []int{
		status("PUT", "/notes", "X-Account", "a"), status("PUT", "/notes", "X-Account", "a"), status("PUT", "/notes", "X-Account", "b"),
		status("GET", "/notes", "X-Account", "a"), status("PUT", "/notes", "X-Account", "a", "Cookie", "staff=1"),
		status("PUT", "/notes", "X-Account", "a", "Cookie", "staff=1; staff=0", "X-Forwarded-Method", "GET"),
	})
	for _, path := range []string{"/admin/x", "/%61dmin/x", "/api/../admin/x", "//admin/x"} {
		assert.Equal(t, http.StatusForbidden, status("GET", path, "X-Forwarded-For", "10.0.0.1"), path)
	}
	assert.Equal(t, http.StatusForbidden, status("GET", "/", "Host", "closed.test", "X-Forwarded-Host", "open.test"))
}

func TestForwardAuthBelievesOnlyATrustedProxy(t *testing.T) {
	ask := func(s serving, uri, client string) int {
		status, _, _ := exchange(t, "GET", s.url, "", "X-Forwarded-Method", "GET", "X-Forwarded-Uri", uri, "X-Forwarded-For", client)
		return status
	}
	trusting := startForwardAuth(t, "traefik")
	assert.Equal(t, []int{200, 403, 400, 400, 400}, []int{
		ask(trusting, "/admin/x", "10.0.0.1"), ask(trusting, "/admin/x", "10.0.0.1, 192.0.2.1"),
		ask(trusting, "/admin#/..", "192.0.2.1"), ask(trusting, "/%zz", "192.0.2.1"), ask(trusting, "", "192.0.2.1"),
	})
	assert.Equal(t, http.StatusInternalServerError, trusting.status("/"))
	trusting.awaitLog(t, "X-Forwarded-Uri")

	wary := startForwardAuth(t, "traefik", "--trusted-proxies", "192.0.2.0/24")
	assert.Equal(t, http.StatusForbidden, ask(wary, "/admin/x", "10.0.0.1"))
	wary.awaitLog(t, "--trusted-proxies")
}

func TestForwardAuthRefusesRulesThatNeedACallsEnd(t *testing.T) {
	for _, rules := range []string{
		"breaker: [{resource: '/api/*', error_ratio: 0.5}]",
		"adaptive: [{resource: '*'}]",
		"flow: [{resource: /a, algorithm: concurrency, limit: 1}]",
		"hotspot: [{resource: /a, param: ip, algorithm: concurrency, limit: 1}]",
		"timeout: [{resource: /a, after: 1s}]",
		"retry: [{resource: /a}]",
	} {
		parsed, err := rulefile.Parse([]byte(rules))
		require.NoError(t, err)
		guard, err := weir.New(weir.WithValidator(gateway.WithoutCallEnds))
		require.NoError(t, err)
		require.ErrorContains(t, guard.Source(fleetrules.Source).Set("", parsed), "needs to see a call end", rules)
		require.NoError(t, guard.Source(fleetrules.Source).Set("", weir.Timeout("payments-db", time.Second)))
		require.NoError(t, guard.Close())
	}
	var log strings.Builder
	args := []string{"forward-auth", "--proxy", "nginx", "--rules", fileWith(t, "breaker: [{resource: db, error_ratio: 0.5}]\n"), "--listen", "127.0.0.1:0", "--admin", "off"}
	assert.Equal(t, exitFailure, run(t.Context(), console{err: &log}, args))
	assert.Contains(t, log.String(), "needs to see a call end")
}
