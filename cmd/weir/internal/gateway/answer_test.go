package gateway_test

import (
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cmd/weir/internal/gateway"
)

var failedLogins = weir.Hotspot("/login/*", "ip").Named("failures").SlidingLog(2, time.Hour).CountStatuses(401)

func TestOnlyFailedAndAbandonedLoginsCount(t *testing.T) {
	arrived := make(chan struct{})
	r := start(t, setup{handler: func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/login/wrong":
			w.WriteHeader(http.StatusUnauthorized)
		case "/login/drop":
			panic(http.ErrAbortHandler)
		case "/login/slow":
			close(arrived)
			<-req.Context().Done()
		}
	}}, failedLogins)
	status := func(path string) int {
		_, reader := r.open("POST /login/"+path, "")
		resp, err := http.ReadResponse(reader, nil)
		require.NoError(t, err)
		defer resp.Body.Close()
		return resp.StatusCode
	}
	assert.Equal(t, []int{200, 502, 400, 200, 401, 200}, []int{status("right"), status("drop"), status("..%2Fx"), status("right"), status("wrong"), status("right")})

	conn, _ := r.open("POST /login/slow", "")
	<-arrived
	conn.Close()
	require.Eventually(t, func() bool { return r.guard.Snapshot().Resource("/login/*").InFlight == 0 }, time.Minute, time.Millisecond)
	assert.Equal(t, http.StatusTooManyRequests, status("right"))
	assert.Empty(t, r.guard.Snapshot().Warnings)
}

func TestForwardAuthCannotCountStatuses(t *testing.T) {
	_, err := weir.New(weir.WithValidator(gateway.WithoutCallEnds), weir.WithRules(failedLogins))
	assert.ErrorContains(t, err, "count_statuses is set, which needs to see a call end")
}

func TestTheUpstreamsBreakersAnswerAsTheRulesSay(t *testing.T) {
	byDefault := weir.RefuseWith(weir.Response{Body: `{"status": ${status}}`})
	for want, rules := range map[string][]weir.Rule{
		`{"status": 503}`: {byDefault},
		`{"status": 521}`: {byDefault, weir.Breaker(gateway.Upstream).ConsecutiveErrors(1).RefuseWith(weir.Response{Status: 521})},
	} {
		r := start(t, setup{handler: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }}, rules...)
		var body []byte
		for range 25 {
			_, reader := r.open("GET /", "")
			resp, err := http.ReadResponse(reader, nil)
			require.NoError(t, err)
			body, err = io.ReadAll(resp.Body)
			require.NoError(t, errors.Join(err, resp.Body.Close()))
		}
		assert.Equal(t, want, string(body))
	}
}

func TestScriptsCanReadTheGatewaysOwnErrors(t *testing.T) {
	const app = "https://app.example.com"
	rules := []weir.Rule{weir.Timeout("/slow", time.Millisecond), weir.RefuseWith(weir.Response{
		Status: http.StatusTeapot, Body: "Slow down", AllowOrigins: []string{app},
		Headers: map[string]string{"access-control-allow-credentials": "true", "X-Limit": "${limit}"},
	})}
	serving := start(t, setup{handler: func(_ http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/slow" {
			<-req.Context().Done()
		}
		panic(http.ErrAbortHandler)
	}}, rules...)
	starting := start(t, setup{Config: gateway.Config{Ready: make(chan struct{})}}, rules...)
	for _, c := range []struct {
		*rig
		line   string
		status int
	}{{serving, "GET /drop", 502}, {serving, "GET /slow", 504}, {serving, "GET /x/..%2Fy", 400}, {serving, "GET a:b", 400}, {starting, "GET /", 503}} {
		for origin, allowed := range map[string]string{app: app, "https://other.example.com": ""} {
			_, reader := c.open(c.line, "", "Origin: "+origin)
			resp, err := http.ReadResponse(reader, nil)
			require.NoError(t, err)
			body, err := io.ReadAll(resp.Body)
			require.NoError(t, errors.Join(err, resp.Body.Close()))
			assert.Equal(t, c.status, resp.StatusCode, c.line)
			assert.Contains(t, string(body), http.StatusText(c.status), c.line)
			assert.Equal(t, allowed, resp.Header.Get("Access-Control-Allow-Origin"), c.line)
			assert.Equal(t, "true", resp.Header.Get("Access-Control-Allow-Credentials"), c.line)
			assert.Equal(t, []string{"Origin"}, resp.Header["Vary"], c.line)
			assert.NotContains(t, resp.Header, "X-Limit", c.line)
		}
	}
}
