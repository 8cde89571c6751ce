package gateway

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"

	"github.com/weir-go/weir"
)

// bubble is a gateway and its upstream, connected in memory for the fake clock.
type bubble struct {
	*testing.T
	guard  *weir.Guard
	front  *bufconn.Listener
	client *http.Client
}

func dialer(l *bufconn.Listener) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, _ string) (net.Conn, error) { return l.DialContext(ctx) }
}

func inBubble(t *testing.T, handler http.HandlerFunc, rules ...weir.Rule) bubble {
	t.Helper()
	server := &http.Server{Handler: handler}
	b := inBubbleWith(t, "http", server.Serve, rules...)
	t.Cleanup(func() { server.Close() })
	return b
}

func inBubbleWith(t *testing.T, scheme string, serve func(net.Listener) error, rules ...weir.Rule) bubble {
	t.Helper()
	guard, err := weir.New(weir.WithRules(rules...))
	require.NoError(t, err)
	g, err := New(Config{
		Guard: guard, Sources: []string{weir.CodeSource}, Logger: slog.New(slog.DiscardHandler),
		Upstream: &url.URL{Scheme: scheme, Host: "upstream.test"}, Timeout: time.Minute,
	})
	require.NoError(t, err)
	front, back := bufconn.Listen(1<<16), bufconn.Listen(1<<16)
	g.upstream.transport.DialContext = dialer(back)
	go func() { _ = serve(back) }()
	go func() { assert.NoError(t, g.Serve(t.Context(), front, nil, 0)) }()
	t.Cleanup(func() {
		g.Close()
		guard.Close()
		time.Sleep(time.Hour) // for what is still asleep
	})
	return bubble{t, guard, front, &http.Client{Transport: &http.Transport{DialContext: dialer(front), DisableKeepAlives: true}}}
}

// get returns 0 if the client gives up first.
func (b bubble) get(path string, timeout time.Duration) int {
	ctx, cancel := context.WithTimeout(b.Context(), timeout)
	defer cancel()
	r, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://shop.test"+path, nil)
	response, err := b.client.Do(r)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

func (b bubble) send(text string) net.Conn {
	b.Helper()
	conn, err := b.front.Dial()
	require.NoError(b, err)
	b.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, text)
	require.NoError(b, err)
	return conn
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestOneRouteCannotOpenTheDefaultBreaker(t *testing.T) {
	for name, broken := range map[string]http.HandlerFunc{
		"answers 503":          func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"drops the connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"hangs":                hang,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := inBubble(t, func(w http.ResponseWriter, r *http.Request) {
					if strings.HasSuffix(r.URL.Path, "/report") {
						broken(w, r)
					}
				})
				for i := range 120 {
					go b.get(fmt.Sprintf("/%d/report", i), 15*time.Second)
					time.Sleep(300 * time.Millisecond)
				}
				assert.Equal(t, 200, b.get("/other", time.Second))
			})
		})
	}
}

func TestDefaultBreakerOpensWhenTheUpstreamHangs(t *testing.T) {
	for _, clientTimeout := range []time.Duration{time.Second, 15 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			var well atomic.Bool
			b := inBubble(t, func(w http.ResponseWriter, r *http.Request) {
				if !well.Load() || r.URL.Path == "/slow" {
					hang(w, r)
				}
			}, weir.Breaker(Upstream).ErrorCount(1).Shadow(), weir.Breaker(Upstream).ErrorCount(1).When("method", "POST"))
			for range minUnanswered {
				go b.get("/", clientTimeout)
			}
			time.Sleep(min(max(clientTimeout, 6*time.Second), time.Minute) + time.Millisecond)
			assert.Equal(t, 503, b.get("/", time.Second), clientTimeout)

			well.Store(true)
			time.Sleep(trialInterval)
			go b.get("/slow", time.Minute)
			synctest.Wait()
			assert.Equal(t, 200, b.get("/", time.Second), "a trial request that hangs does not keep it open")
		})
	}
}

func TestAnUpstreamThatIsOnlySlowKeepsItsTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := inBubble(t, func(http.ResponseWriter, *http.Request) { time.Sleep(20 * time.Second) })
		for range 100 {
			go func() { assert.Equal(t, 200, b.get("/", time.Minute)) }()
			time.Sleep(200 * time.Millisecond)
		}
		time.Sleep(time.Minute)
	})
}

func TestAStalledClientLosesItsSlot(t *testing.T) {
	for name, request := range map[string]string{
		"upload":         "POST /up HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\nhalf",
		"chunked upload": "POST /up HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
		"download":       "GET /down HTTP/1.1\r\nHost: a\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := inBubble(t, func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					if r.URL.Path == "/down" {
						// With no length the proxy flushes from a timer, whose wait for a lock stops the fake clock.
						w.Header().Set("Content-Length", fmt.Sprint(1<<20))
						_, _ = w.Write(make([]byte, 1<<20))
					}
				}, weir.Flow("*").Concurrency(1).Shared(), weir.Breaker("*").ErrorCount(1))
				conn := b.send(request)
				time.Sleep(59 * time.Second)
				assert.Equal(t, 429, b.get("/", time.Second))
				time.Sleep(2 * time.Second)
				assert.Equal(t, 200, b.get("/", time.Second))
				if name != "download" {
					answer, _ := io.ReadAll(conn)
					assert.Contains(t, string(answer), "408 Request Timeout")
				}
			})
		})
	}
}

func TestProgressKeepsARequestAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := inBubble(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.(http.Flusher).Flush()
			time.Sleep(10 * time.Minute)
			_, _ = w.Write(body)
		})
		conn := b.send("POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 4\r\n\r\n")
		for _, c := range "slow" {
			time.Sleep(50 * time.Second)
			fmt.Fprintf(conn, "%c", c)
		}
		answer, err := io.ReadAll(conn)
		require.NoError(t, err)
		assert.Contains(t, string(answer), "slow")
	})
}

func TestAQueuedPostWhoseClientLeftIsNotForwarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reached atomic.Int64
		b := inBubble(t, func(http.ResponseWriter, *http.Request) { reached.Add(1) },
			weir.Flow("*").TokenBucket(1, 5*time.Second).MaxWait(time.Minute).Shared())
		require.Equal(t, 200, b.get("/", time.Second))
		conn := b.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nbody")
		time.Sleep(time.Second)
		conn.Close()
		time.Sleep(time.Minute)
		assert.EqualValues(t, 1, reached.Load())
	})
}

func TestAStalledHTTP2ClientLosesItsSlot(t *testing.T) {
	for path, want := range map[string]int{"/up": http.StatusRequestTimeout, "/down": http.StatusOK} {
		synctest.Test(t, func(t *testing.T) {
			b := inBubble(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if r.URL.Path == "/down" {
					w.Header().Set("Content-Length", fmt.Sprint(8<<20))
					_, _ = w.Write(make([]byte, 8<<20))
				}
			}, weir.Flow("*").Concurrency(1).Shared())
			transport := &http.Transport{DialContext: dialer(b.front), Protocols: new(http.Protocols)}
			transport.Protocols.SetUnencryptedHTTP2(true)
			var body io.Reader
			if path == "/up" {
				body, _ = io.Pipe()
			}
			response, err := (&http.Client{Transport: transport}).Post("http://shop.test"+path, "text/plain", body)
			require.NoError(t, err)
			defer response.Body.Close()
			assert.Equal(t, want, response.StatusCode)
			time.Sleep(DefaultStallTimeout + time.Second)
			assert.Equal(t, 200, b.get("/", time.Second), path)
		})
	}
}
