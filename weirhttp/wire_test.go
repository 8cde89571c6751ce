package weirhttp_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/weirhttp"
)

// memoryServer is a real server that works on the fake clock.
type memoryServer struct {
	*testing.T
	listener *bufconn.Listener
}

func serveInMemory(t *testing.T, server *http.Server) memoryServer {
	s := memoryServer{t, bufconn.Listen(1 << 16)}
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(s.listener) }()
	t.Cleanup(func() {
		server.Close()
		time.Sleep(time.Hour) // for handlers that are still asleep
	})
	return s
}

func (s memoryServer) client(http2 bool) *http.Client {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return s.listener.DialContext(ctx) },
		Protocols:   new(http.Protocols),
	}
	transport.Protocols.SetUnencryptedHTTP2(http2)
	return &http.Client{Transport: transport}
}

func (s memoryServer) send(text string) net.Conn {
	s.Helper()
	conn, err := s.listener.Dial()
	require.NoError(s, err)
	s.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, text)
	require.NoError(s, err)
	return conn
}

func TestTimeLimitsOfTheServer(t *testing.T) {
	const limit = time.Second
	overrun := func(w http.ResponseWriter, r *http.Request) { time.Sleep(2 * limit); hello(w, r) }
	giveUp := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	download := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 16<<20)) }
	timeoutHandler := func(h http.Handler) *http.Server { return &http.Server{Handler: http.TimeoutHandler(h, limit, "")} }
	writeTimeout := func(h http.Handler) *http.Server { return &http.Server{Handler: h, WriteTimeout: limit} }
	deadline := func(h http.Handler) *http.Server {
		return &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), limit)
			defer cancel()
			h.ServeHTTP(w, r.WithContext(ctx))
		})}
	}
	for name, c := range map[string]struct {
		server        func(http.Handler) *http.Server
		handler       http.HandlerFunc
		leave, upload bool
		want          weir.Outcome
	}{
		"TimeoutHandler, in time":        {server: timeoutHandler, handler: hello, want: weir.Success},
		"TimeoutHandler, overrun":        {server: timeoutHandler, handler: overrun, want: weir.Failure},
		"TimeoutHandler, given up":       {server: timeoutHandler, handler: giveUp, want: weir.Failure},
		"TimeoutHandler, client leaves":  {server: timeoutHandler, handler: giveUp, leave: true, want: weir.Ignored},
		"TimeoutHandler, stalled upload": {server: timeoutHandler, upload: true, want: weir.Ignored, handler: func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) }},
		"WriteTimeout, in time":          {server: writeTimeout, handler: hello, want: weir.Success},
		"WriteTimeout, overrun":          {server: writeTimeout, handler: overrun, want: weir.Failure},
		"WriteTimeout, client leaves":    {server: writeTimeout, handler: giveUp, leave: true, want: weir.Ignored},
		"WriteTimeout, unread download":  {server: writeTimeout, handler: download, want: weir.Success},
		"WriteTimeout, moved": {server: writeTimeout, want: weir.Success, handler: func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
			overrun(w, r)
		}},
		"deadline, given up": {server: deadline, handler: giveUp, want: weir.Failure},
		"deadline, long poll": {server: deadline, want: weir.Success, handler: func(w http.ResponseWriter, r *http.Request) {
			giveUp(w, r)
			w.WriteHeader(http.StatusNoContent)
		}},
	} {
		for _, http2 := range []bool{false, true} {
			if c.upload && !http2 {
				continue // the server would wait for a lock, which stops the fake clock
			}
			if name == "WriteTimeout, overrun" && !http2 {
				continue // a connection in memory ignores its deadline while it has room
			}
			t.Run(fmt.Sprint(name, ", HTTP/2 ", http2), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					guard := serverGuard(t)
					s := serveInMemory(t, c.server(weirhttp.Middleware(guard)(muxOf(c.handler, "/"))))
					ctx, leave := context.WithCancel(t.Context())
					defer leave()
					if c.leave {
						time.AfterFunc(limit/2, leave)
					}
					var body io.Reader
					if c.upload {
						body, _ = io.Pipe()
					}
					r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://a.test/", body)
					if resp, err := s.client(http2).Do(r); err == nil {
						defer resp.Body.Close()
					}
					time.Sleep(time.Minute)
					assert.Equal(t, endedOnce(c.want), endings(guard, "/"))
				})
			})
		}
	}
}

func TestWriteTimeoutOfAHandlerThatWatchesItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := serverGuard(t)
		guarded := weirhttp.Middleware(guard)(muxOf(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), "/"))
		s := serveInMemory(t, &http.Server{WriteTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second / 2)
			guarded.ServeHTTP(w, r)
		})})
		require.Error(t, fetch(t.Context(), s.client(true), "http://a.test/"))
		synctest.Wait()
		assert.Equal(t, endedOnce(weir.Failure), endings(guard, "/"))
	})
}

func TestWriteTimeoutOnHTTP1(t *testing.T) {
	guard := serverGuard(t)
	server := httptest.NewUnstartedServer(weirhttp.Middleware(guard)(muxOf(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(10 * time.Millisecond)
		hello(w, r)
	}), "/")))
	server.Config.WriteTimeout = time.Millisecond
	server.Start()
	require.Error(t, fetch(t.Context(), server.Client(), server.URL))
	server.Close()
	assert.Equal(t, endedOnce(weir.Failure), endings(guard, "/"))
}

func TestABrokenUploadIsNoFailureOfTheRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := serverGuard(t)
		s := serveInMemory(t, &http.Server{Handler: weirhttp.Middleware(guard)(muxOf(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.ReadAll(r.Body); err != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}), "/"))})
		s.send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nnot a chunk\r\n")
		synctest.Wait()
		assert.Equal(t, endedOnce(weir.Ignored), endings(guard, "/"))
	})
}

func TestAQueuedPost(t *testing.T) {
	long := strings.Repeat("0123456789", 10_000)
	for name, c := range map[string]struct {
		request, later string
		leave          bool
		want           []string
	}{
		"client leaves":          {request: "Content-Length: 4\r\n\r\nbody", leave: true},
		"chunked, client leaves": {request: "Transfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n", leave: true},
		"client stays":           {request: "Content-Length: 4\r\n\r\nbody", want: []string{"body"}},
		"the rest comes later":   {request: "Content-Length: 4\r\n\r\nbo", later: "dy", want: []string{"body"}},
		"more than is read ahead": {
			request: fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(long), long), want: []string{long},
		},
	} {
		for kind, rule := range map[string]weir.Rule{
			"rate":  weir.Flow("*").TokenBucket(1, 5*time.Second).MaxWait(time.Minute),
			"slots": weir.Flow("*").Concurrency(1).MaxWait(time.Minute),
		} {
			t.Run(name+", "+kind, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					bodies := make(chan string, 1)
					s := serveInMemory(t, &http.Server{Handler: weirhttp.Middleware(serverGuard(t, rule))(muxOf(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
						if r.Method == http.MethodGet {
							time.Sleep(5 * time.Second)
							return
						}
						body, _ := io.ReadAll(r.Body)
						bodies <- string(body)
					}), "/"))})
					s.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n")
					synctest.Wait()
					conn := s.send("POST / HTTP/1.1\r\nHost: a\r\n" + c.request)
					time.Sleep(time.Second)
					if c.leave {
						conn.Close()
					}
					time.Sleep(time.Minute)
					_, _ = io.WriteString(conn, c.later)
					synctest.Wait()
					var got []string
					if len(bodies) > 0 {
						got = append(got, <-bodies)
					}
					assert.Equal(t, c.want, got)
				})
			})
		}
	}
}

func TestMaxBytesReaderClosesTheConnectionAsWithoutWeir(t *testing.T) {
	readAll := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1024)); err != nil && status != 0 {
				w.WriteHeader(status)
			}
		}
	}
	for name, handler := range map[string]http.Handler{
		"413": readAll(413), "400": readAll(400), "200": readAll(200), "no status": readAll(0),
		"MaxBytesHandler": http.MaxBytesHandler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _ = r.ParseForm() }), 1024),
		"unread":          hello,
		"partly read": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = r.Body.Read(make([]byte, 512))
			w.WriteHeader(http.StatusBadRequest)
		}),
	} {
		for _, size := range []int{1000, 1024, 1026, 5000} {
			synctest.Test(t, func(t *testing.T) {
				closes := func(h http.Handler) bool {
					resp, err := serveInMemory(t, &http.Server{Handler: h}).client(false).
						Post("http://a.test", "application/x-www-form-urlencoded", strings.NewReader(strings.Repeat("a", size)))
					require.NoError(t, err)
					defer resp.Body.Close()
					return resp.Close
				}
				guarded := weirhttp.Middleware(serverGuard(t))
				assert.Equal(t, closes(handler), closes(guarded(handler)), "%s, %d bytes", name, size)
				assert.Equal(t, closes(handler), closes(guarded(guarded(handler))), "%s, %d bytes, twice", name, size)
			})
		}
	}
}

func TestAnOuterMaxBytesHandlerStillLiftsTheLimitOnForms(t *testing.T) {
	h := http.MaxBytesHandler(weirhttp.Middleware(serverGuard(t))(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.NoError(t, r.ParseForm())
	})), 20<<20)
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("a", 11<<20)))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	serve(h, r)
}

func TestTwoPassesSendTheQuotasOfBoth(t *testing.T) {
	for name, between := range map[string]func(http.Handler) http.Handler{
		"directly":                func(h http.Handler) http.Handler { return h },
		"across a TimeoutHandler": func(h http.Handler) http.Handler { return http.TimeoutHandler(h, time.Minute, "") },
	} {
		synctest.Test(t, func(t *testing.T) {
			outer := weirhttp.Middleware(serverGuard(t, weir.Flow("*").Concurrency(5).Named("a, b;c")), weirhttp.WithQuotaHeaders())
			inner := weirhttp.Middleware(serverGuard(t, weir.Flow("*").SlidingLog(1, time.Minute).Named("plan")), weirhttp.WithQuotaHeaders())
			h := outer(between(inner(hello)))
			for _, status := range []int{200, 429} {
				resp := serve(h, httptest.NewRequest(http.MethodGet, "/", nil)).Result()
				assert.Equal(t, status, resp.StatusCode, name)
				assert.Equal(t, []string{`"a, b;c";r=4, "plan";r=0;t=60`}, resp.Header.Values("RateLimit"), name)
				assert.Equal(t, []string{`"a, b;c";q=5;qu="concurrent-requests", "plan";q=1;w=60`}, resp.Header.Values("RateLimit-Policy"), name)
			}
		})
	}
}

func TestAHandlerCanUpdateItsQuotaHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := serverGuard(t, weir.Flow("*").SlidingLog(10, time.Minute).Named("tokens"))
		h := weirhttp.Middleware(guard, weirhttp.WithQuotaHeaders())(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			entry := weir.EntryFrom(r.Context())
			entry.Settle(4)
			weirhttp.SetQuotaHeaders(w.Header(), entry.AppendQuotas(nil)...)
		}))
		assert.Equal(t, []string{`"tokens";r=6;t=60`}, serve(h, httptest.NewRequest(http.MethodGet, "/", nil)).Header().Values("RateLimit"))
	})
}

func TestTIsTheTimeUntilMoreQuota(t *testing.T) {
	const day = 24 * time.Hour
	for want, rule := range map[string]weir.Rule{
		`"bucket";r=0;t=87`:     weir.Flow("*").TokenBucket(1000, day).Named("bucket"),
		`"keyed";r=0;t=87`:      weir.Hotspot("*", "ip").TokenBucket(1000, day).Named("keyed"),
		`"cluster";r=0;t=87`:    weir.Flow("*").TokenBucket(1000, day).Cluster(cluster.Exact).Named("cluster"),
		`"log";r=0;t=86395`:     weir.Flow("*").SlidingLog(1001, day).Named("log"),
		`"fixed";r=99;t=86395`:  weir.Flow("*").FixedWindow(1100, day).Named("fixed"),
		`"sliding";r=0;t=86395`: weir.Flow("*").SlidingWindow(1001, day).Named("sliding"),
	} {
		synctest.Test(t, func(t *testing.T) {
			guard, err := weir.New(weir.WithRules(rule), weir.WithStore(memstore.New()))
			require.NoError(t, err)
			defer guard.Close()
			h := weirhttp.Middleware(guard, weirhttp.WithQuotaHeaders())(muxOf(hello, "/"))
			if !strings.HasSuffix(want, "t=87") {
				statuses(h, "/")
				time.Sleep(5 * time.Second)
			}
			statuses(h, slices.Repeat([]string{"/"}, 999)...)
			assert.Equal(t, want, serve(h, httptest.NewRequest(http.MethodGet, "/", nil)).Header().Get("RateLimit"))
		})
	}
}

func TestASlowClientIsNoSlowCall(t *testing.T) {
	const upload, download = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nbo", "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	read := func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) }
	for name, c := range map[string]struct {
		request string
		handler http.HandlerFunc
		slow    bool
	}{
		"upload":   {upload, read, false},
		"download": {download, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<20)) }, false},
		"copy": {download, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.CopyN(w, bytes.NewReader(make([]byte, 1<<20)), 1<<20)
		}, false},
		"a hang after the upload": {upload, func(w http.ResponseWriter, r *http.Request) { read(w, r); time.Sleep(time.Minute) }, true},
		"a source that hangs": {download, func(w http.ResponseWriter, _ *http.Request) {
			source, end := io.Pipe()
			time.AfterFunc(time.Minute, func() { end.Close() })
			_, _ = io.Copy(w, source)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mux := muxOf(c.handler, "/")
				h := weirhttp.Middleware(serverGuard(t, weir.Breaker("/").SlowRatio(0.01, time.Second).MinCalls(1).OpenFor(time.Hour)))(mux)
				conn := serveInMemory(t, &http.Server{Handler: h}).send(c.request)
				time.Sleep(5 * time.Second)
				_, _ = io.WriteString(conn, "dy")
				go func() { _, _ = io.Copy(io.Discard, conn) }()
				time.Sleep(2 * time.Second)
				assert.Equal(t, c.slow, statuses(h, "/")[0] == http.StatusServiceUnavailable)
			})
		})
	}
}

func TestASlowCallerIsNoSlowHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := clientGuard(t, weir.Breaker("*").SlowRatio(0.01, time.Second).MinCalls(1))
		client := serveInMemory(t, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			hello(w, r)
			if r.URL.Path == "/slow" {
				w.(http.Flusher).Flush()
				time.Sleep(2 * time.Second)
			}
		})}).client(false)
		client.Transport = weirhttp.Transport(guard, client.Transport)
		upload, end := io.Pipe()
		time.AfterFunc(5*time.Second, func() { end.Close() })
		resp, err := client.Post("http://a.test", "text/plain", upload)
		require.NoError(t, err)
		time.Sleep(5 * time.Second)
		require.NoError(t, fetch(t.Context(), client, "http://a.test"))
		resp.Body.Close()

		require.NoError(t, fetch(t.Context(), client, "http://a.test/slow"))
		assert.ErrorIs(t, fetch(t.Context(), client, "http://a.test"), weir.ErrBlocked)
	})
}
