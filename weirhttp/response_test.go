package weirhttp_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

var apiErrors = weir.RefuseWith(weir.Response{
	Body:         `{"code": ${status}, "text": "${status_text}", "reason": "${reason}", "wait": ${retry_after}}`,
	Headers:      map[string]string{"x-ratelimit-reset": "${retry_at}", "X-Left": "${remaining} of ${limit}", "RateLimit-Policy": ""},
	AllowOrigins: []string{"https://app.example.com", "https://*.preview.example.com"},
})

func from(origin, target string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	r.Header.Set("Origin", origin)
	return r
}

func TestARefusalIsAnsweredAsTheRulesSay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := weirhttp.Middleware(serverGuard(t, apiErrors,
			weir.Flow("/a").Named("a").SlidingLog(1, time.Minute),
			weir.Flow("/b").TokenBucket(0, time.Hour).RefuseWith(weir.Response{Status: 402, Body: "Pay $${5} or $6", Headers: map[string]string{"X-LEFT": ""}}),
			weir.Access("/c", "ip").Allow("10.0.0.0/8"),
		))(hello)
		assert.Equal(t, http.Header{"Content-Type": {"text/plain; charset=utf-8"}}, serve(h, from("https://app.example.com", "/a")).Header())

		w := serve(h, from("https://app.example.com", "/a"))
		assert.Equal(t, http.StatusTooManyRequests, w.Code)
		assert.JSONEq(t, `{"code": 429, "text": "Too Many Requests", "reason": "flow", "wait": 60}`, w.Body.String())
		assert.Equal(t, http.Header{
			"Content-Type": {"application/json"},
			"Retry-After":  {"60"}, "Ratelimit": {`"a";r=0;t=60`},
			"X-Left": {"0 of 1"}, "X-Ratelimit-Reset": {strconv.FormatInt(time.Now().Unix()+60, 10)},
			"Vary": {"Origin"}, "Access-Control-Allow-Origin": {"https://app.example.com"},
			"Access-Control-Expose-Headers": {"Retry-After, RateLimit, RateLimit-Policy, X-Left, X-Ratelimit-Reset"},
		}, w.Header())

		w = serve(h, from("https://app.example.com", "/b"))
		assert.Equal(t, http.StatusPaymentRequired, w.Code)
		assert.Equal(t, "Pay ${5} or $6", w.Body.String())
		assert.Equal(t, "text/plain; charset=utf-8", w.Header().Get("Content-Type"))
		assert.Equal(t, "https://app.example.com", w.Header().Get("Access-Control-Allow-Origin"))
		assert.NotContains(t, w.Header(), "X-Left")

		assert.JSONEq(t, `{"code": 403, "text": "Forbidden", "reason": "access", "wait": 0}`, serve(h, from("", "/c")).Body.String())
	})
}

func TestOnlyAListedOriginMayReadARefusal(t *testing.T) {
	h := weirhttp.Middleware(serverGuard(t, apiErrors, weir.Flow("*").TokenBucket(0, time.Hour)))(hello)
	for origin, listed := range map[string]bool{
		"https://app.example.com": true, "https://a.b.preview.example.com": true,
		"": false, "null": false, "http://app.example.com": false, "https://app.example.com.other.test": false, "https://app.example.com:8443": false,
		"https://preview.example.com": false, "https://xpreview.example.com": false, "https://other.test/.preview.example.com": false,
	} {
		header := serve(h, from(origin, "/")).Header()
		assert.Equal(t, "Origin", header.Get("Vary"))
		if listed {
			assert.Equal(t, origin, header.Get("Access-Control-Allow-Origin"))
		} else {
			assert.NotContains(t, header, "Access-Control-Allow-Origin", origin)
		}
	}
}

func TestAResponseFollowsChangesAndCoversOtherSources(t *testing.T) {
	closed := weir.Flow("/a").TokenBucket(0, time.Hour)
	status := func(n int) weir.Rule { return weir.RefuseWith(weir.Response{Status: n}) }
	guard := serverGuard(t, closed)
	h := weirhttp.Middleware(guard)(hello)
	require.NoError(t, guard.Source("fleet").Set("", weir.Flow("/b").TokenBucket(0, time.Hour)))
	assert.Equal(t, []int{429, 429}, statuses(h, "/a", "/b"))
	require.NoError(t, guard.SetRules(closed, status(420)))
	assert.Equal(t, []int{420, 420}, statuses(h, "/a", "/b"))
	require.NoError(t, guard.Source("fleet").Set("", weir.Flow("/b").TokenBucket(0, time.Hour), status(503)))
	assert.Equal(t, []int{420, 503}, statuses(h, "/a", "/b"))
	require.NoError(t, guard.SetRules(closed.RefuseWith(weir.Response{Status: 402}).Shadow()))
	assert.Equal(t, []int{200, 503}, statuses(h, "/a", "/b"))
}

func TestTheProgramWritesARefusalThatHasNoBody(t *testing.T) {
	closed := func(path string, r weir.Response) weir.Rule {
		return weir.Flow(path).TokenBucket(0, time.Hour).RefuseWith(r)
	}
	guard := serverGuard(t, closed("/a", weir.Response{Status: 402, AllowOrigins: []string{"*"}}), closed("/b", weir.Response{Body: "rules"}))
	h := weirhttp.Middleware(guard, weirhttp.WithRefusal(func(w http.ResponseWriter, _ *http.Request, refusal *weir.BlockError) {
		http.Error(w, "program", weirhttp.Status(refusal))
	}))(hello)
	w := serve(h, from("https://any.test", "/a"))
	assert.Equal(t, []string{"402", "program\n", "*"}, []string{strconv.Itoa(w.Code), w.Body.String(), w.Header().Get("Access-Control-Allow-Origin")})
	assert.Equal(t, "rules", serve(h, from("", "/b")).Body.String())

	w = httptest.NewRecorder()
	_, err := guard.Entry(t.Context(), "/b")
	weirhttp.Refuse(w, from("", "/"), err)
	assert.Equal(t, "rules", w.Body.String())
}

func TestScriptsCanReadErrorsThatAreNoRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const app = "https://app.example.com"
		givesUp := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		guard := serverGuard(t, apiErrors, weir.Timeout("/a", time.Second))
		negative := weirhttp.WithCost(func(*http.Request) int { return -1 })
		for status, opts := range map[int][]weirhttp.Option{http.StatusServiceUnavailable: nil, http.StatusBadRequest: {negative}} {
			w := serve(weirhttp.Middleware(guard, opts...)(givesUp), from(app, "/a"))
			assert.Equal(t, status, w.Code)
			assert.Equal(t, http.StatusText(status)+"\n", w.Body.String())
			assert.Equal(t, app, w.Header().Get("Access-Control-Allow-Origin"))
			assert.NotContains(t, w.Header(), "X-Left")
		}
	})
}
