package gateway_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cmd/weir/internal/gateway"
	"github.com/weir-go/weir/internal/testkit/routetest"
)

// rig is a gateway and its upstream, both on loopback.
type rig struct {
	*testing.T
	guard    *weir.Guard
	upstream *httptest.Server
	addr     string
	reached  atomic.Int64
	stop     context.CancelFunc
	stopped  chan struct{}
}

type setup struct {
	gateway.Config
	handler http.HandlerFunc
	drain   time.Duration
}

func start(t *testing.T, s setup, rules ...weir.Rule) *rig {
	t.Helper()
	r := &rig{T: t, stopped: make(chan struct{})}
	r.upstream = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if r.reached.Add(1); s.handler != nil {
			s.handler(w, req)
		} else {
			fmt.Fprint(w, req.RequestURI)
		}
	}))
	t.Cleanup(r.upstream.Close)
	var err error
	r.guard, err = weir.New(weir.WithRules(rules...))
	require.NoError(t, err)
	s.Upstream, err = url.Parse(r.upstream.URL)
	require.NoError(t, err)
	s.Guard, s.Sources, s.Logger = r.guard, []string{weir.CodeSource}, slog.New(slog.DiscardHandler)
	g, err := gateway.New(s.Config)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	r.addr, r.stop = listener.Addr().String(), stop
	go func() {
		defer close(r.stopped)
		assert.NoError(t, g.Serve(ctx, listener, nil, s.drain))
	}()
	t.Cleanup(func() {
		<-r.stopped
		g.Close()
		assert.NoError(t, r.guard.Close())
	})
	return r
}

// open writes a request by hand, as a client library would tidy its path.
func (r *rig) open(line, body string, headers ...string) (net.Conn, *bufio.Reader) {
	r.Helper()
	conn, err := net.Dial("tcp", r.addr)
	require.NoError(r, err)
	r.Cleanup(func() { conn.Close() })
	require.NoError(r, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n%s", line, strings.Join(append(headers, "Host: shop.test"), "\r\n"), body)
	require.NoError(r, err)
	return conn, bufio.NewReader(conn)
}

func (r *rig) answer(from *bufio.Reader, method string) (int, string) {
	r.Helper()
	response, err := http.ReadResponse(from, &http.Request{Method: method})
	require.NoError(r, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(r, err)
	return response.StatusCode, string(body)
}

func (r *rig) ask(line string, headers ...string) (int, string) {
	r.Helper()
	conn, from := r.open(line, "", headers...)
	defer conn.Close()
	return r.answer(from, strings.Fields(line)[0])
}

func (r *rig) status(line string, headers ...string) int {
	r.Helper()
	status, _ := r.ask(line, headers...)
	return status
}

func (r *rig) passes(n int, line func(int) string, headers ...string) (passed int) {
	r.Helper()
	for i := range n {
		if r.status(line(i), headers...) == http.StatusOK {
			passed++
		}
	}
	return passed
}

func same(line string) func(int) string { return func(int) string { return line } }

func daily(resource string, limit int) weir.FlowBuilder {
	return weir.Flow(resource).SlidingLog(limit, 24*time.Hour)
}

func TestNoSpellingSlipsPastARule(t *testing.T) {
	spellings := []string{
		"/admin/users", "//admin/users", "/admin//users", "/./admin/users", "/x/../admin/users", "/../admin/users",
		"/%61dmin/users", "/x/%2e%2E/admin/users", "/x/.%2e/admin/users", "/admin%2Fusers", "/%2Fadmin/users",
		"/x/..%2Fadmin/users", "/x%2F..%2Fadmin%2Fusers", `/admin\users`, "/admin%5Cusers", `/x\..\admin\users`,
		"/%2561dmin/users", "/x/%252e%252e/admin/users", "/admin;a=1/users", "/x/..;/admin/users", "/admin/users;a",
		"/admin/users/", "/admin/users//", "/admin/users/.", "/admin/users?x=/../..", "http://other.test/admin/users",
	}
	for name, c := range map[string]struct {
		rule weir.Rule
		want int
	}{
		"access":    {weir.Access("/admin/*", "ip").Allow("10.0.0.0/8"), 403},
		"prefix":    {daily("/admin/*", 0), 429},
		"exact":     {daily("/admin/users", 0), 429},
		"method":    {daily("GET /admin/users", 0), 429},
		"template":  {daily("GET /admin/{page}", 0), 429},
		"exception": {daily("*", 0).Except("/x/*"), 429},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, setup{}, c.rule)
			for _, path := range spellings {
				for _, method := range []string{"GET ", "HEAD ", "get "} {
					assert.Equal(t, c.want, r.status(method+path), method+path)
				}
			}
			assert.Zero(t, r.reached.Load())
			assert.Equal(t, 200, r.status("GET /x/y"))
		})
	}
}

func TestAmbiguousPathsAreRefused(t *testing.T) {
	r := start(t, setup{}, daily("*", 0).Except("/public/*"))
	for _, path := range []string{"/public%2Fx", `/public\x`, "/public;a/x", "/admin/..%2Fpublic/x"} {
		assert.Equal(t, 429, r.status("GET "+path), "one reading of %s is not excepted", path)
	}
	for _, path := range []string{"/public/a/..%2Fx", "/public/a/..;/x", "/public/%00", "/public/%" + strings.Repeat("25", 40)} {
		assert.Equal(t, 400, r.status("GET "+path), path)
	}
	for _, line := range []string{"GET *", "CONNECT shop.test:443", "GET http:public/x"} {
		assert.Equal(t, 400, r.status(line), line)
	}
	assert.Zero(t, r.reached.Load())
}

func TestUpstreamGetsThePathThatWasJudged(t *testing.T) {
	r := start(t, setup{}, daily("/projects/*", 100))
	for sent, want := range map[string]string{
		"/a/../b//c/?q=%2F..": "/b//c/?q=%2F..", "//a/b": "/a/b", "/thumb/https://a.example/b": "", "/a/%2e%2e/b%20c": "/b%20c", "/..": "/", "http://shop.test": "/",
		"/projects/a%2Fb": "", "/go/https%3A%2F%2Fa.test": "", "/.well-known/x": "", "/a;v=1/b": "", "/100%25": "", "/a...b/": "",
	} {
		_, got := r.ask("GET " + sent)
		assert.Equal(t, cmp.Or(want, sent), got)
	}
}

func TestOtherPathsAndMethodsBringNoFreshLimit(t *testing.T) {
	for _, resource := range []string{"/api/*", "*", "/api/{id}", "/api/{rest...}", "*.json", "/*/*.json", "* /api/*"} {
		r := start(t, setup{}, daily(resource, 3))
		methods := []string{"GET", "POST", "M1", "x"}
		assert.Equal(t, 3, r.passes(12, func(i int) string { return fmt.Sprintf("%s /api/%d.json", methods[i%4], i) }), resource)
		assert.Len(t, r.guard.Snapshot().Resources, 1)
	}
}

func TestOverlappingRoutesAllHold(t *testing.T) {
	for _, other := range []string{"*", "/api/*", "*.json", "GET /api/*", "/api/{id}", "GET /{kind}/{id}"} {
		for _, tight := range []string{"/api/*.json", "GET /api/{name}", "GET *"} {
			r := start(t, setup{}, daily(other, 100), daily(tight, 2))
			assert.Equal(t, 2, r.passes(6, func(i int) string { return fmt.Sprintf("GET /api/%d.json", i) }), "%s under %s", tight, other)
		}
	}
}

func TestAnExactRouteIsHeldToTemplatesToo(t *testing.T) {
	for name, c := range map[string]struct {
		rule weir.Rule
		want int
	}{
		"limit":     {daily("/users/{id}", 2), 2},
		"access":    {weir.Access("GET /users/{id}", "path:id").Deny("me"), 0},
		"excepted":  {daily("/users/{id}", 2).Except("/users/me"), 6},
		"exception": {daily("*", 2).Except("/{kind}/{id}"), 6},
		"shared":    {daily("*", 4).Shared(), 4},
	} {
		r := start(t, setup{}, c.rule, daily("/users/me", 100), daily("/{kind}/me", 100))
		assert.Equal(t, c.want, r.passes(6, same("GET /users/me")), name)
	}
}

func TestAPathCannotPoseAsAnExceptedTemplate(t *testing.T) {
	r := start(t, setup{}, daily("*", 0).Except("/public/{file}"))
	assert.Equal(t, 429, r.status("GET /private%20%5B/public/%7Bfile%7D%5D"))
}

func TestParams(t *testing.T) {
	for param, request := range map[string][2]string{
		"header:X-Api-Key": {"GET /u/x", "x-api-key: KEY"}, "cookie:sid": {"GET /u/x", "Cookie: a=b; sid=KEY"},
		"query:key": {"GET /u/x?key=KEY", "A: b"}, "path:id": {"GET /u/KEY", "A: b"},
	} {
		r := start(t, setup{}, weir.Hotspot("/u/{id}", param).SlidingLog(2, time.Hour))
		for _, key := range []string{"a", "b"} {
			line, header := strings.ReplaceAll(request[0], "KEY", key), strings.ReplaceAll(request[1], "KEY", key)
			assert.Equal(t, 2, r.passes(4, same(line), header), param)
		}
	}
}

func TestIgnoreCase(t *testing.T) {
	r := start(t, setup{Config: gateway.Config{IgnoreCase: true}}, daily("/admin/*", 1))
	_, got := r.ask("GET /Admin/X")
	assert.Equal(t, "/Admin/X", got)
	assert.Equal(t, 429, r.status("GET /ADMIN/y"))
}

func TestRuleChangesApplyAndKeepUsage(t *testing.T) {
	r := start(t, setup{}, daily("/api/*", 2))
	assert.Equal(t, 200, r.status("GET /api/a"))
	require.NoError(t, r.guard.SetRules(daily("/api/*", 2), daily("/new", 0), daily("*", 100)))
	assert.Equal(t, 429, r.status("GET /new"))
	assert.Equal(t, 1, r.passes(3, same("GET /api/b")))
}

func TestOnlyTrustedProxiesNameTheClient(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, r.Header["X-Forwarded-For"], r.Header["X-Forwarded-Proto"], r.Header["X-Real-Ip"])
	}
	claims := []string{"X-Forwarded-For: 10.1.1.1", "X-Forwarded-Proto: https", "X-Real-IP: 10.1.1.1"}
	inside := weir.Access("/admin", "ip").Allow("10.0.0.0/8")

	r := start(t, setup{handler: echo}, inside)
	assert.Equal(t, 403, r.status("GET /admin", claims...))
	_, got := r.ask("GET /", claims...)
	assert.Equal(t, "shop.test[127.0.0.1] [http] []", got)

	trusting := gateway.Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, RewriteHost: true}
	r = start(t, setup{Config: trusting, handler: echo}, inside)
	_, got = r.ask("GET /admin", claims...)
	assert.Equal(t, r.upstream.Listener.Addr().String()+"[10.1.1.1, 127.0.0.1] [https] [10.1.1.1]", got)
	_, got = r.ask("GET /")
	assert.Contains(t, got, "[127.0.0.1]")
}

func TestAdvice(t *testing.T) {
	rules, err := weir.Collect(
		daily("/fine/{ID}", 1), weir.Breaker(gateway.Upstream).ErrorCount(1), daily("off", 1).Disabled(),
		daily("checkout", 1).Named("name"), weir.Access("/u/*", "path:id").Deny("a").Named("path"),
		weir.Access("*", "user").Deny("a").Named("param"))
	require.NoError(t, err)
	var names []string
	for _, w := range gateway.Advise(rules) {
		names = append(names, w.Rule)
	}
	assert.Equal(t, []string{"path", "param", "name"}, names)
}

func TestFinalSlashMeetsTheRulesOfBothReadings(t *testing.T) {
	for _, folder := range []string{"/admin/*", "GET /admin/*", "/admin/{$}", "/admin/{rest...}"} {
		for _, limits := range [][2]int{{2, 100}, {100, 2}} {
			for _, method := range []string{"GET", "HEAD"} {
				r := start(t, setup{}, daily(folder, limits[0]), daily("/admin", limits[1]))
				assert.Equal(t, 2, r.passes(4, same(method+" /admin/")), "%s under %s %v", method, folder, limits)
			}
		}
	}
}

func TestPaddingCannotHideAParam(t *testing.T) {
	r := start(t, setup{}, weir.Access("*", "query:k").Deny("bad"), weir.Access("*", "cookie:k").Deny("bad"))
	assert.Equal(t, 403, r.status("GET /?k=bad"+strings.Repeat("&", 9999)))
	assert.Equal(t, 400, r.status("GET /?k=bad"+strings.Repeat("&", 10_000)))
	padding := "Cookie: a=b" + strings.Repeat("; a=b", 2998)
	assert.Equal(t, 403, r.status("GET /", "Cookie: k=bad", padding))
	assert.Equal(t, 400, r.status("GET /", "Cookie: k=bad; a=b", padding))
	assert.Zero(t, r.reached.Load())
}

func TestAdviceOnRoutesThatNoRequestMatches(t *testing.T) {
	for want, resources := range [][]string{
		{"*", "*.json", "/a", "GET /a/*", "GET *", "P* /a", "* /a", "/100%", "/v1/a:cancel", "/.well-known/*", "GET  /a", "shop.test/*", "/my%20file"},
		{"api/*", "checkout", "/users/{id:[0-9]+}"},
	} {
		for _, resource := range resources {
			rules, err := weir.Collect(daily(resource, 1))
			require.NoError(t, err)
			assert.Len(t, gateway.Advise(rules), want, resource)
		}
	}
}

func TestAnEscapedSlashIsForwardedAndMeetsTheRulesOfBothReadings(t *testing.T) {
	for _, rule := range []weir.Rule{
		weir.Hotspot("/projects/{id}", "path:id").SlidingLog(100, time.Hour).Override("group/app", 1), daily("/projects/group/*", 1),
	} {
		r := start(t, setup{}, rule)
		_, got := r.ask("GET /projects/group%2Fapp")
		assert.Equal(t, "/projects/group%2Fapp", got)
		assert.Equal(t, 429, r.status("GET /projects/group%2fapp"))
	}
}

func TestANarrowerRuleBringsNoFreshAllowance(t *testing.T) {
	r := start(t, setup{}, daily("/api/*", 5))
	assert.Equal(t, 5, r.passes(6, same("GET /api/search")))
	require.NoError(t, r.guard.SetRules(daily("/api/*", 5), daily("/api/search", 1).Shadow()))
	assert.Zero(t, r.passes(6, same("GET /api/search")))
}

func TestRequestsMeetTheRulesOfTheModel(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer upstream.Close()
	target, err := url.Parse(upstream.URL)
	require.NoError(t, err)
	routetest.Run(t, routetest.Arrangement{Build: func(t *testing.T, guard *weir.Guard, _ []routetest.Route) http.Handler {
		g, err := gateway.New(gateway.Config{Guard: guard, Upstream: target, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		t.Cleanup(g.Close)
		return g
	}})
}
