package weirhttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

var failedLogins = weir.Flow("*").Named("failures").Shared().SlidingLog(3, time.Hour).CountStatuses(401)

func failures(t *testing.T, guard *weir.Guard) int {
	quota, err := guard.Usage(context.Background(), "failures", "")
	require.NoError(t, err)
	return quota.Used
}

// slowStatus answers with the status in its path, after a second.
var slowStatus = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	select {
	case <-time.After(time.Second):
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	case <-r.Context().Done():
	}
})

func TestGuessesSentAtOnceDoNotSlipThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := weirhttp.Middleware(serverGuard(t, failedLogins))(slowStatus)
		assert.Equal(t, []int{200, 500, 200, 200, 401}, statuses(h, "/200", "/500", "/200", "/200", "/401"))
		var wg sync.WaitGroup
		var mu sync.Mutex
		got := map[int]int{}
		for range 50 {
			wg.Go(func() {
				status := statuses(h, "/401")[0]
				mu.Lock()
				defer mu.Unlock()
				got[status]++
			})
		}
		wg.Wait()
		assert.Equal(t, map[int]int{401: 2, 429: 48}, got)
	})
}

func TestAClientThatLeavesPaysForItsGuess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := serverGuard(t, failedLogins)
		h := weirhttp.Middleware(guard)(slowStatus)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		serve(h, httptest.NewRequestWithContext(ctx, http.MethodGet, "/401", nil))
		assert.Equal(t, 1, failures(t, guard))

		ctx, cancel = weir.WithClientDeadline(t.Context(), time.Now().Add(time.Millisecond))
		defer cancel()
		serve(h, httptest.NewRequestWithContext(ctx, http.MethodGet, "/401", nil))
		assert.Equal(t, 2, failures(t, guard))
		assert.Empty(t, guard.Snapshot().Warnings)
	})
}

func TestEachWayOfAnsweringHasItsStatus(t *testing.T) {
	grpc := func(header, code string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/grpc+proto")
			w.WriteHeader(http.StatusOK)
			w.Header().Set(header, code)
		}
	}
	refusing := weirhttp.Middleware(serverGuard(t, weir.Flow("*").TokenBucket(0, time.Hour)))(hello)
	for name, c := range map[string]struct {
		handler        http.HandlerFunc
		used, warnings int
	}{
		"nothing": {handler: func(http.ResponseWriter, *http.Request) {}},
		"a body":  {handler: hello},
		"a copy": {handler: func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.Copy(w, io.LimitReader(strings.NewReader("x"), 1))
		}},
		"an empty copy and a 401": {used: 1, handler: func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.Copy(w, io.LimitReader(strings.NewReader(""), 1))
			w.WriteHeader(http.StatusUnauthorized)
		}},
		"a 103 and a 401": {used: 1, handler: func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusUnauthorized)
		}},
		"a panic":                 {used: 1, handler: func(http.ResponseWriter, *http.Request) { panic("down") }},
		"a refusal further in":    {handler: refusing.ServeHTTP},
		"a refusal that is held":  {handler: http.TimeoutHandler(refusing, time.Hour, "").ServeHTTP},
		"gRPC's OK":               {handler: grpc("Grpc-Status", "0")},
		"gRPC's Unauthenticated":  {used: 1, handler: grpc(http.TrailerPrefix+"Grpc-Status", "16")},
		"gRPC's DeadlineExceeded": {used: 1, handler: grpc("Grpc-Status", "4")},
		"a code out of sight":     {used: 1, warnings: 1, handler: grpc("Other", "0")},
	} {
		t.Run(name, func(t *testing.T) {
			guard := serverGuard(t, failedLogins)
			func() {
				defer func() { _ = recover() }()
				statuses(weirhttp.Middleware(guard)(c.handler), "/")
			}()
			assert.Equal(t, c.used, failures(t, guard))
			assert.Len(t, guard.Snapshot().Warnings, c.warnings)
		})
	}
}

func TestTheRefundComesBeforeTheAnswerAndShowsInItsHeaders(t *testing.T) {
	guard := serverGuard(t, failedLogins)
	h := weirhttp.Middleware(guard, weirhttp.WithQuotaHeaders())(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		assert.Equal(t, 1, failures(t, guard))
		w.WriteHeader(http.StatusOK)
		assert.Zero(t, failures(t, guard))
	}))
	assert.Contains(t, serve(h, httptest.NewRequest(http.MethodGet, "/", nil)).Header().Get("RateLimit"), `"failures";r=3`)
}

func TestQuotaHeadersOutlastACallThatEndsBeforeItsAnswer(t *testing.T) {
	h := weirhttp.Middleware(serverGuard(t, failedLogins), weirhttp.WithQuotaHeaders())(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		weir.EntryFrom(r.Context()).Exit(nil)
		w.WriteHeader(http.StatusOK)
	}))
	assert.Contains(t, serve(h, httptest.NewRequest(http.MethodGet, "/", nil)).Header().Get("RateLimit"), `"failures";r=`)
}

// statusInPath is a host that answers with the status in the path, or not at all.
type statusInPath struct{}

func (statusInPath) RoundTrip(r *http.Request) (*http.Response, error) {
	status, err := strconv.Atoi(r.URL.Path[1:])
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: status, Body: http.NoBody}, nil
}

func TestTransportCountsStatuses(t *testing.T) {
	guard := serverGuard(t, failedLogins)
	client := &http.Client{Transport: weirhttp.Transport(guard, statusInPath{})}
	var refused []bool
	for _, path := range []string{"200", "401", "500", "lost", "200", "401", "200"} {
		resp, err := client.Get("http://host.test/" + path)
		if err == nil {
			resp.Body.Close()
		}
		refused = append(refused, errors.Is(err, weir.ErrBlocked))
	}
	assert.Equal(t, []bool{false, false, false, false, false, false, true}, refused)
	assert.Empty(t, guard.Snapshot().Warnings)
}
