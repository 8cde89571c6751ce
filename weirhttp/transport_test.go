package weirhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

// upstream stands in for the network.
type upstream func(*http.Request) (*http.Response, error)

func (u upstream) RoundTrip(r *http.Request) (*http.Response, error) { return u(r) }

func answering(status int, body io.Reader) upstream {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Body: io.NopCloser(body)}, nil
	}
}

func clientGuard(t *testing.T, rules ...weir.Rule) *weir.Guard {
	t.Helper()
	guard, err := weir.New(weir.WithRules(rules...))
	require.NoError(t, err)
	t.Cleanup(func() { guard.Close() })
	return guard
}

// fetch reads and closes the response.
func fetch(ctx context.Context, client *http.Client, url string) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// endings counts the calls to a resource by outcome, and then those in flight.
func endings(guard *weir.Guard, resource string) [4]int {
	r := guard.Snapshot().Resource(resource)
	return [4]int{weir.Success: int(r.Succeeded), weir.Failure: int(r.Failed), weir.Ignored: int(r.Ignored), 3: r.InFlight}
}

func endedOnce(outcome weir.Outcome) (counts [4]int) {
	counts[outcome] = 1
	return counts
}

func TestTransportNamesHosts(t *testing.T) {
	for url, want := range map[string]string{
		"https://API.Example.test/a?b":    "api.example.test",
		"https://api.example.test.:443/":  "api.example.test",
		"http://user:secret@api.test:80/": "api.test",
		"http://api.test:443/":            "api.test:443",
		"http://[::1]/":                   "[::1]",
		"http://[::1]:8080/":              "[::1]:8080",
	} {
		guard := clientGuard(t)
		client := &http.Client{Transport: weirhttp.Transport(guard, answering(200, strings.NewReader("")))}
		require.NoError(t, fetch(t.Context(), client, url))
		assert.Equal(t, endedOnce(weir.Success), endings(guard, want), url)
	}
}

func TestTransportOutcomes(t *testing.T) {
	text := func() io.Reader { return strings.NewReader("text") }
	hang := func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, context.Cause(r.Context())
	}
	for name, c := range map[string]struct {
		base   upstream
		cancel bool
		want   weir.Outcome
	}{
		"200":         {base: answering(200, text()), want: weir.Success},
		"404":         {base: answering(404, text()), want: weir.Success},
		"429":         {base: answering(429, text()), want: weir.Success},
		"503":         {base: answering(503, text()), want: weir.Failure},
		"broken body": {base: answering(200, iotest.ErrReader(io.ErrUnexpectedEOF)), want: weir.Failure},
		"no route":    {base: func(*http.Request) (*http.Response, error) { return nil, errors.New("no route") }, want: weir.Failure},
		"timeout":     {base: hang, want: weir.Failure},
		"cancelled":   {base: hang, cancel: true, want: weir.Ignored},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := clientGuard(t)
				ctx, cancel := context.WithCancelCause(t.Context())
				defer cancel(nil)
				if c.cancel {
					time.AfterFunc(time.Millisecond, func() { cancel(errors.New("another replica answered")) })
				}
				_ = fetch(ctx, &http.Client{Transport: weirhttp.Transport(guard, c.base), Timeout: time.Second}, "http://api.test")
				assert.Equal(t, endedOnce(c.want), endings(guard, "api.test"))
			})
		})
	}
}

func TestTheClassifierSeesStatuses(t *testing.T) {
	for status, want := range map[int]weir.Outcome{404: weir.Success, 429: weir.Failure, 500: weir.Failure, 501: weir.Ignored} {
		guard, err := weir.New(weir.WithClassifier(func(_ string, err error) weir.Outcome {
			if s, ok := errors.AsType[*weirhttp.StatusError](err); ok && s.StatusCode == http.StatusNotImplemented {
				return weir.Ignored
			}
			return weir.Failure
		}))
		require.NoError(t, err)
		require.NoError(t, fetch(t.Context(), &http.Client{Transport: weirhttp.Transport(guard, answering(status, strings.NewReader("")))}, "http://api.test"))
		assert.Equal(t, endedOnce(want), endings(guard, "api.test"), status)
		guard.Close()
	}
}

func TestAFallbackCoversTheRefusalOfATransport(t *testing.T) {
	guard := clientGuard(t, weir.Breaker("api.test").ConsecutiveErrors(1))
	client := &http.Client{Transport: weirhttp.Transport(guard, upstream(func(*http.Request) (*http.Response, error) { return nil, io.EOF }))}
	price := weir.Wrap(guard, "price", func(ctx context.Context, url string) (int, error) { return 0, fetch(ctx, client, url) }).
		Fallback(func(context.Context, string, error) (int, error) { return 7, nil })
	_, err := price.Call(t.Context(), "http://api.test")
	require.ErrorIs(t, err, io.EOF)
	cached, err := price.Call(t.Context(), "http://api.test")
	require.NoError(t, err)
	assert.Equal(t, 7, cached)
	assert.Equal(t, [4]int{weir.Failure: 1, weir.Ignored: 1}, endings(guard, "price"))
}

func TestTransportHoldsTheCallForTheBody(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(body io.ReadCloser, cancel func())
		want weir.Outcome
	}{
		"closed twice": {func(b io.ReadCloser, _ func()) { b.Close(); b.Close() }, weir.Success},
		"read":         {func(b io.ReadCloser, _ func()) { _, _ = io.ReadAll(b) }, weir.Success},
		"cancelled":    {func(_ io.ReadCloser, cancel func()) { cancel() }, weir.Success},
		"left unread":  {func(io.ReadCloser, func()) { time.Sleep(time.Minute) }, weir.Ignored},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := clientGuard(t, weir.Flow("*").Concurrency(1))
				client := &http.Client{Transport: weirhttp.Transport(guard, answering(200, strings.NewReader("text")))}
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				resp, err := client.Transport.RoundTrip(httptest.NewRequestWithContext(ctx, "GET", "http://a.test", nil))
				require.NoError(t, err)
				defer resp.Body.Close()
				require.ErrorIs(t, fetch(ctx, client, "http://a.test"), weir.ErrBlocked)

				c.end(resp.Body, cancel)
				synctest.Wait()
				assert.Equal(t, endedOnce(c.want), endings(guard, "a.test"))
				assert.NoError(t, fetch(t.Context(), client, "http://a.test"))
			})
		})
	}
}

func TestTransportEndsTheCallOnPanic(t *testing.T) {
	guard := clientGuard(t)
	client := &http.Client{Transport: weirhttp.Transport(guard, upstream(func(*http.Request) (*http.Response, error) { panic("bug") }))}
	assert.PanicsWithValue(t, "bug", func() { _ = fetch(t.Context(), client, "http://api.test") })
	assert.Equal(t, endedOnce(weir.Failure), endings(guard, "api.test"))
}

func TestTransportClosesTheBodyOfARefusedRequest(t *testing.T) {
	client := &http.Client{Transport: weirhttp.Transport(clientGuard(t, weir.Flow("*").Concurrency(0)), upstream(nil))}
	reader, writer := io.Pipe()
	_, err := client.Post("http://api.test", "text/plain", reader) //nolint:bodyclose // there is no response
	require.ErrorIs(t, err, weir.ErrBlocked)
	_, err = writer.Write([]byte("x"))
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestTransportOptionsAndParams(t *testing.T) {
	guard := clientGuard(t,
		weir.Hotspot("out:search", "query:key").TokenBucket(4, time.Hour),
		weir.Access("out:*", "host").Deny("old.test"),
		weir.Access("/admin", "ip").Allow("10.0.0.0/8"), // for the server's own routes
	)
	client := &http.Client{Transport: weirhttp.Transport(guard, answering(200, strings.NewReader("")),
		weirhttp.WithPrefix("out:"),
		weirhttp.WithResource(func(*http.Request) string { return "search" }),
		weirhttp.WithCost(func(*http.Request) int { return 3 }),
	)}
	assert.NoError(t, fetch(t.Context(), client, "http://api.test/admin?key=a"))
	assert.ErrorIs(t, fetch(t.Context(), client, "http://api.test/?key=a"), weir.ErrBlocked)
	assert.NoError(t, fetch(t.Context(), client, "http://api.test/?key=b"))
	assert.ErrorIs(t, fetch(t.Context(), client, "http://OLD.test:81/?key=c"), weir.ErrBlocked)
}

func TestTransportOverARealConnection(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/empty":
			w.WriteHeader(http.StatusNoContent)
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: x\n\n")
		case "/upgrade":
			conn, buffered, err := http.NewResponseController(w).Hijack()
			if assert.NoError(t, err) {
				defer conn.Close()
				fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
				_, _ = io.Copy(conn, buffered.Reader)
			}
		}
	}))
	defer server.Close()
	guard := clientGuard(t)
	client := &http.Client{Transport: weirhttp.Transport(guard, nil, weirhttp.WithResource(func(r *http.Request) string { return r.URL.Path }))}
	defer client.CloseIdleConnections()

	empty, err := client.Get(server.URL + "/empty")
	require.NoError(t, err)
	defer empty.Body.Close()
	assert.Equal(t, endedOnce(weir.Success), endings(guard, "/empty"), "with no body there is nothing to wait for")

	require.NoError(t, fetch(t.Context(), client, server.URL+"/events"))
	assert.Zero(t, guard.Snapshot().Resource("/events").Latency.Count)

	resp, err := client.Get(server.URL + "/upgrade")
	require.NoError(t, err)
	fmt.Fprint(resp.Body.(io.Writer), "ping")
	require.NoError(t, resp.Body.(interface{ CloseWrite() error }).CloseWrite())
	echoed, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, "ping", string(echoed))
	assert.Equal(t, 1, guard.Snapshot().Resource("/upgrade").InFlight)
	require.NoError(t, resp.Body.Close())
	assert.Equal(t, endedOnce(weir.Success), endings(guard, "/upgrade"))
}

func TestTransportEndsAnHTTP2CallThatHasNoBody(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			fmt.Fprint(w, "text")
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		guard := clientGuard(t)
		r, err := http.NewRequestWithContext(t.Context(), method, server.URL, nil)
		require.NoError(t, err)
		resp, err := weirhttp.Transport(guard, server.Client().Transport).RoundTrip(r)
		require.NoError(t, err)
		assert.Equal(t, endedOnce(weir.Success), endings(guard, r.URL.Host), method)
		resp.Body.Close()
	}
}

// A service often passes on what its own clients send.
func TestTransportDoesNotBlameTheHostForABadRequest(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	server.EnableHTTP2, server.Config.MaxHeaderBytes = true, 4096
	server.StartTLS()
	defer server.Close()
	text := func() io.ReadCloser { return io.NopCloser(strings.NewReader("text")) }
	again := func() (io.ReadCloser, error) { return text(), nil } //nolint:unparam // it is a GetBody
	for name, spoil := range map[string]func(*http.Request){
		"header":       func(r *http.Request) { r.Header.Set("X-Name", "a\nb") },
		"size":         func(r *http.Request) { r.Header.Set("X-Name", strings.Repeat("a", 10_000)) },
		"upgrade":      func(r *http.Request) { r.Header.Set("Upgrade", "h2c") },
		"connection":   func(r *http.Request) { r.Header.Set("Connection", "TE") },
		"host":         func(r *http.Request) { r.Host = "a b" },
		"no host":      func(r *http.Request) { r.URL.Host = "" },
		"method":       func(r *http.Request) { r.Method = "A B" },
		"no body":      func(r *http.Request) { r.ContentLength = 5 },
		"long stream":  func(r *http.Request) { r.Body, r.ContentLength = text(), 2 },
		"short stream": func(r *http.Request) { r.Body, r.ContentLength = text(), 9 },
		"long text":    func(r *http.Request) { r.Body, r.GetBody, r.ContentLength = text(), again, 2 },
		"short text":   func(r *http.Request) { r.Body, r.GetBody, r.ContentLength = text(), again, 9 },
		"scheme":       func(r *http.Request) { r.URL.Scheme = "ftp" },
		"upload":       func(r *http.Request) { r.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF)) },
	} {
		guard := clientGuard(t)
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, nil)
		require.NoError(t, err)
		require.NoError(t, fetch(t.Context(), server.Client(), server.URL)) // which learns the server's limits
		spoil(r)
		named := weirhttp.WithResource(func(*http.Request) string { return "host" })
		resp, err := weirhttp.Transport(guard, server.Client().Transport, named).RoundTrip(r)
		if err == nil { // HTTP/2 leaves it to the server to notice a body that is short or missing
			resp.Body.Close()
			assert.Zero(t, endings(guard, "host")[weir.Failure], name)
			continue
		}
		assert.Equal(t, endedOnce(weir.Ignored), endings(guard, "host"), "%s: %v", name, err)
	}
}

func TestTransportBlamesATimeoutOnWhoeverStalled(t *testing.T) {
	for want, body := range map[weir.Outcome]func() io.Reader{
		weir.Failure: func() io.Reader { return iotest.OneByteReader(strings.NewReader("text")) },
		weir.Ignored: func() io.Reader {
			r, w := io.Pipe()
			time.AfterFunc(time.Minute, func() { w.Close() })
			return r
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			guard := clientGuard(t)
			client := serveInMemory(t, &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Minute) })}).client(false)
			client.Transport, client.Timeout = weirhttp.Transport(guard, client.Transport), time.Second
			_, err := client.Post("http://a.test", "text/plain", body()) //nolint:bodyclose // there is no response
			require.Error(t, err)
			assert.Equal(t, endedOnce(want), endings(guard, "a.test"))
		})
	}
}

func TestPrefixLetsARequestPassOneGuardTwice(t *testing.T) {
	guard := clientGuard(t,
		weir.Flow("edge:*").TokenBucket(3, time.Hour),
		weir.Hotspot("/*", "tenant").TokenBucket(2, time.Hour).Named("plan"),
		weir.Access("/*", "tenant").Allow("acme"),
	)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items", func(http.ResponseWriter, *http.Request) {})
	quotas := weirhttp.Middleware(guard)(mux)
	auth := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		quotas.ServeHTTP(w, r.WithContext(weir.ContextWithParams(r.Context(), weir.Param("tenant", "acme"))))
	})
	handler := weirhttp.Middleware(guard, weirhttp.WithPrefix("edge:"), weirhttp.WithMux(mux))(auth)
	var w *httptest.ResponseRecorder
	for _, want := range []int{200, 200, 429} {
		w = httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest("GET", "/items", nil))
		assert.Equal(t, want, w.Code)
	}
	assert.Equal(t, `"plan";r=0;t=`+w.Header().Get("Retry-After"), w.Header().Get("RateLimit"))
	assert.Equal(t, [4]int{weir.Success: 2, weir.Ignored: 1}, endings(guard, "edge:GET /items"))
}

func ExampleTransport() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()

	// Each host gets a breaker of its own.
	guard, err := weir.New(weir.WithRules(weir.Breaker("*").ConsecutiveErrors(2)))
	if err != nil {
		panic(err)
	}
	defer guard.Close()
	client := &http.Client{Transport: weirhttp.Transport(guard, nil)}

	for range 3 {
		resp, err := client.Get(server.URL)
		if err != nil {
			fmt.Println("blocked:", errors.Is(err, weir.ErrBlocked))
			continue
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	// Output:
	// 502 Bad Gateway
	// 502 Bad Gateway
	// blocked: true
}
