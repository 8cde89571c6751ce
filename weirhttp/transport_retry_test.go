package weirhttp_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

// inProcess serves a client's requests with a handler, on the fake clock.
func inProcess(h http.Handler) upstream {
	return func(r *http.Request) (*http.Response, error) {
		inbound := httptest.NewRequest(r.Method, r.URL.String(), r.Body)
		inbound.Header = r.Header.Clone()
		return serve(h, inbound).Result(), r.Context().Err()
	}
}

// exchange makes one request, and returns its response's status and body.
func exchange(t *testing.T, transport http.RoundTripper, r *http.Request) (int, string) {
	t.Helper()
	resp, err := transport.RoundTrip(r)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(body)
}

func outgoing(ctx context.Context, method string, body io.Reader) *http.Request {
	r, _ := http.NewRequestWithContext(ctx, method, "http://api/", body) // the arguments are valid
	return r
}

func TestTransportRepeatsOnlyWhatIsSafe(t *testing.T) {
	refusedDial := &net.OpError{Op: "dial", Err: errors.New("refused")}
	for name, c := range map[string]struct {
		method, key string
		stream      bool
		status      int
		err         error
		attempts    int
	}{
		"GET":                    {method: "GET", status: 503, attempts: 3},
		"PUT":                    {method: "PUT", status: 500, attempts: 3},
		"429":                    {method: "GET", status: 429, attempts: 3},
		"404":                    {method: "GET", status: 404, attempts: 1},
		"501":                    {method: "GET", status: 501, attempts: 1},
		"POST":                   {method: "POST", status: 503, attempts: 1},
		"POST with a key":        {method: "POST", key: "k", status: 503, attempts: 3},
		"POST that broke off":    {method: "POST", err: io.ErrUnexpectedEOF, attempts: 1},
		"POST that was not sent": {method: "POST", err: refusedDial, attempts: 3},
		"PUT of a stream":        {method: "PUT", stream: true, status: 503, attempts: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var bodies []string
			guard := clientGuard(t, weir.Retry("api"), weir.Flow("api").Concurrency(1))
			transport := weirhttp.Transport(guard, upstream(func(r *http.Request) (*http.Response, error) {
				body, _ := io.ReadAll(r.Body)
				bodies = append(bodies, string(body))
				if c.err != nil {
					return nil, c.err
				}
				return answering(c.status, strings.NewReader("answer"))(r)
			}))
			r := outgoing(t.Context(), c.method, strings.NewReader("body"))
			if c.key != "" {
				r.Header.Set("Idempotency-Key", c.key)
			}
			if c.stream {
				r.GetBody = nil
			}
			if c.err != nil {
				_, err := transport.RoundTrip(r) //nolint:bodyclose // there is no response
				assert.ErrorIs(t, err, c.err, name)
			} else {
				status, body := exchange(t, transport, r)
				assert.Equal(t, []any{c.status, "answer"}, []any{status, body}, name)
			}
			assert.Equal(t, strings.Repeat("body", c.attempts), strings.Join(bodies, ""), name)
			assert.Zero(t, guard.Snapshot().Resource("api").InFlight, name)
		})
	}
}

func TestLastResponseStaysReadableWhenItsRetryIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := clientGuard(t, weir.Retry("api"), weir.Breaker("api").ConsecutiveErrors(1))
		status, body := exchange(t, weirhttp.Transport(guard, answering(503, strings.NewReader("sorry"))), outgoing(t.Context(), "GET", nil))
		assert.Equal(t, []any{503, "sorry"}, []any{status, body})
	})
}

func TestTransportObeysRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var arrivals []time.Duration
		began := time.Now()
		guard := clientGuard(t, weir.Retry("api").Backoff(0, 0), weir.Hotspot("api", "header:Account").TokenBucket(100, time.Second))
		transport := weirhttp.Transport(guard, inProcess(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Account") == "spent" {
				arrivals = append(arrivals, time.Since(began))
				skewed := time.Now().Add(time.Hour)
				w.Header().Set("Date", skewed.UTC().Format(http.TimeFormat))
				w.Header().Set("Retry-After", []string{"4", skewed.Add(6 * time.Second).UTC().Format(http.TimeFormat)}[len(arrivals)%2])
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})))
		as := func(account string) *http.Request {
			r := outgoing(t.Context(), "GET", nil)
			r.Header.Set("Account", account)
			return r
		}
		status, _ := exchange(t, transport, as("spent"))
		assert.Equal(t, 429, status)
		assert.Equal(t, []time.Duration{0, 6 * time.Second, 10 * time.Second}, arrivals)
		_, err := transport.RoundTrip(as("spent")) //nolint:bodyclose // there is no response
		assert.ErrorIs(t, err, weir.ErrBlocked)
		status, _ = exchange(t, transport, as("other"))
		assert.Equal(t, 200, status)
	})
}

// hop is a service that calls the next, and fails if that does.
func hop(t *testing.T, next http.Handler, rules ...weir.Rule) (http.Handler, *weir.Guard) {
	guard := clientGuard(t, rules...)
	client := &http.Client{Transport: weirhttp.Transport(guard, inProcess(next), weirhttp.WithPropagation())}
	return weirhttp.Middleware(guard, weirhttp.WithPropagation())(muxOf(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resp, err := client.Do(outgoing(r.Context(), "GET", nil))
		if err != nil {
			weirhttp.Refuse(w, r, err)
			return
		}
		defer resp.Body.Close()
		w.WriteHeader(resp.StatusCode)
	}), "/")), guard
}

func TestOnlyTheHopNextToAFailureRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reached := 0
		var front http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			reached++
			w.WriteHeader(http.StatusInternalServerError)
		})
		var guard *weir.Guard
		front, _ = hop(t, front, weir.Retry("*"), weir.Breaker("api").ConsecutiveErrors(3))
		for range 2 {
			front, guard = hop(t, front, weir.Retry("*"))
		}
		assert.Equal(t, []int{500, 503}, statuses(front, "/", "/"), "the second meets an open breaker")
		assert.Equal(t, 3, reached)
		assert.Zero(t, guard.Snapshot().Rule("retry:*").Retried)
	})
}

func TestPriorityAndDeadlineCrossOnlyBetweenPeersThatOptIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var priority weir.Priority
		var left time.Duration
		last := muxOf(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			priority, left = weir.PriorityFrom(r.Context()), 0
			if deadline, ok := r.Context().Deadline(); ok {
				left = time.Until(deadline)
			}
		}), "/")
		ctx, cancel := context.WithTimeout(weir.ContextWithParams(t.Context(), weir.AtPriority(weir.Critical)), 3*time.Second)
		defer cancel()
		through := func(opts ...weirhttp.Option) {
			middle, _ := hop(t, weirhttp.Middleware(clientGuard(t), opts...)(last))
			exchange(t, weirhttp.Transport(clientGuard(t), inProcess(middle), weirhttp.WithPropagation()), outgoing(ctx, "GET", nil))
		}
		through(weirhttp.WithPropagation())
		assert.Equal(t, weir.Critical, priority)
		assert.InDelta(t, 3*time.Second, left, float64(5*time.Millisecond))
		through()
		assert.Equal(t, weir.Normal, priority)
		assert.Zero(t, left)
	})
}

func TestAClientsDeadlineOpensNoBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) })
		front, _ := hop(t, slow, weir.Breaker("*").ConsecutiveErrors(1), weir.Timeout("*", time.Minute))
		hasty := httptest.NewRequest(http.MethodGet, "/", nil)
		hasty.Header.Set(weirhttp.TimeoutHeader, "5")
		assert.Equal(t, 503, serve(front, hasty).Code)
		assert.Equal(t, []int{200}, statuses(front, "/"))
	})
}

func TestTimeoutRuleEndsAHandlersContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		guard := clientGuard(t, weir.Timeout("/", time.Second), weir.Retry("*"))
		answer := serve(weirhttp.Middleware(guard)(muxOf(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			runs++
			<-r.Context().Done()
		}), "/")), httptest.NewRequest(http.MethodGet, "/", nil))
		assert.Equal(t, 1, runs)
		assert.Equal(t, http.StatusServiceUnavailable, answer.Code)
		assert.Equal(t, endedOnce(weir.Failure), endings(guard, "/"))
	})
}

func TestHedgedResponseCanBeReadAndTheLoserIsCancelled(t *testing.T) {
	cancelled := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat("x", 1<<18))
	}))
	defer server.Close()
	guard := clientGuard(t, weir.Retry("*").Hedge().Budget(1), weir.Timeout("*", time.Minute))
	var slowFirst atomic.Bool
	transport := weirhttp.Transport(guard, upstream(func(r *http.Request) (*http.Response, error) {
		if slowFirst.Swap(false) {
			<-r.Context().Done()
			close(cancelled)
		}
		return http.DefaultTransport.RoundTrip(r)
	}))
	get := func() {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		require.NoError(t, err)
		_, body := exchange(t, transport, r)
		require.Len(t, body, 1<<18)
	}
	for range 32 {
		get()
	}
	slowFirst.Store(true)
	get()
	<-cancelled
	assert.EqualValues(t, 1, guard.Snapshot().Rule("retry:*").Hedged)
}

func TestACallerWhoIsSlowToReadIsNoFailureOfTheDependency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := clientGuard(t, weir.Timeout("*", time.Second))
		transport := weirhttp.Transport(guard, inProcess(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "body") })))
		resp, err := transport.RoundTrip(outgoing(t.Context(), http.MethodGet, nil))
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, endedOnce(weir.Ignored), endings(guard, "api"))
	})
}

func TestACallThatGivesUpLeavesItsNeighborsRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, attempts := clientGuard(t, weir.Retry("*")), 0
		server := weir.Entry{}.ServerContext(t.Context(), nil)
		transport := weirhttp.Transport(guard, inProcess(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			attempts++
			time.Sleep(time.Second)
			w.WriteHeader(http.StatusServiceUnavailable)
		})))
		go func() {
			_, _ = weir.Do(&server, guard, "other", func(context.Context) (int, error) { return 0, errors.New("down") })
		}()
		exchange(t, transport, outgoing(&server, http.MethodGet, nil))
		assert.Equal(t, 3, attempts)
	})
}

func TestABodyThatHangsIsAFailureOfTheDependency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := clientGuard(t, weir.Timeout("*", time.Second))
		body, sender := io.Pipe()
		resp, err := weirhttp.Transport(guard, answering(http.StatusOK, body)).RoundTrip(outgoing(t.Context(), http.MethodGet, nil))
		require.NoError(t, err)
		defer resp.Body.Close()
		time.AfterFunc(2*time.Second, func() { _ = sender.Close() })
		_, _ = io.ReadAll(resp.Body)
		assert.Equal(t, endedOnce(weir.Failure), endings(guard, "api"))
	})
}
