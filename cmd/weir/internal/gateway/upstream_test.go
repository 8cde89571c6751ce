package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cmd/weir/internal/gateway"
)

func answerAsAsked(w http.ResponseWriter, r *http.Request) {
	status, _ := strconv.Atoi(r.URL.Path[1:])
	w.WriteHeader(status)
}

func TestDefaultBreakerOpensOnADeadUpstream(t *testing.T) {
	r := start(t, setup{handler: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }}, daily("*", 100))
	for i := range 20 {
		require.Equal(t, 502, r.status(fmt.Sprint("GET /", i)))
	}
	assert.Equal(t, 503, r.status("GET /other"))
	assert.EqualValues(t, 21, r.reached.Load(), "one is the probe")

	entry, err := r.guard.Entry(t.Context(), "*")
	require.NoError(t, err)
	quota, _ := entry.Quota()
	assert.Equal(t, 79, quota.Remaining, "the refused request used no quota")
}

func TestDefaultBreakerLeavesABuggyRouteAlone(t *testing.T) {
	r := start(t, setup{handler: answerAsAsked})
	r.passes(40, same("GET /500"))
	assert.Equal(t, 200, r.status("GET /200"))
}

func TestRulesReplaceTheDefaultBreaker(t *testing.T) {
	for _, resource := range []string{gateway.Upstream, "/{any...}"} {
		r := start(t, setup{handler: answerAsAsked}, weir.Breaker(resource).ConsecutiveErrors(2).OpenFor(time.Hour))
		assert.Equal(t, 500, r.status("GET /500"))
		assert.Equal(t, 501, r.status("POST /501"))
		assert.Equal(t, 503, r.status("GET /200"), resource)
	}
}

func TestClientsCannotOpenABreaker(t *testing.T) {
	touchy := func(resource string) weir.Rule { return weir.Breaker(resource).ErrorCount(1).OpenFor(time.Hour) }
	r := start(t, setup{handler: func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }},
		touchy(gateway.Upstream), touchy("*"))
	_, from := r.open("POST /", "not a chunk\r\n", "Transfer-Encoding: chunked")
	status, _ := r.answer(from, "POST")
	assert.Equal(t, 400, status)
	assert.NotEqual(t, 200, r.status("GET /", "Connection: Upgrade", "Upgrade: é"))
	_, from = r.open("POST /", "0\r\n\r\n", "Transfer-Encoding: chunked", "Trailer: not a name")
	status, _ = r.answer(from, "POST")
	assert.Equal(t, 400, status)
	assert.Equal(t, 400, r.status("GET http://xn--é/"))
	conn, _ := r.open("POST /", "half", "Content-Length: 100")
	require.NoError(t, conn.(*net.TCPConn).CloseWrite())
	_, _ = io.Copy(io.Discard, conn)
	assert.Equal(t, 200, r.status("GET /"))
}

func TestSlowUpstreamIsATimeout(t *testing.T) {
	r := start(t, setup{
		Config:  gateway.Config{Timeout: 20 * time.Millisecond},
		handler: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	})
	assert.Equal(t, 504, r.status("GET /"))
}

func TestATimeoutRuleCountsAgainstBreakers(t *testing.T) {
	for _, resource := range []string{gateway.Upstream, "*"} {
		r := start(t, setup{handler: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
			weir.Timeout("*", 20*time.Millisecond), weir.Breaker(resource).ErrorCount(1).OpenFor(time.Hour))
		assert.Equal(t, 504, r.status("GET /"))
		assert.Equal(t, 503, r.status("GET /"), resource)
	}
}

// echoSocket upgrades, as a WebSocket server does, and sends back what it gets.
func echoSocket(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	_, _ = io.Copy(conn, buffered.Reader)
}

func (r *rig) socket() (net.Conn, *bufio.Reader) {
	r.Helper()
	conn, from := r.open("GET /socket", "", "Connection: Upgrade", "Upgrade: websocket")
	status, _ := r.answer(from, "GET")
	require.Equal(r, 101, status)
	return conn, from
}

func (r *rig) awaitDraining() {
	r.Helper()
	r.stop()
	require.Eventually(r, func() bool {
		conn, err := net.Dial("tcp", r.addr)
		if err == nil {
			conn.Close()
		}
		return err != nil
	}, time.Minute, time.Millisecond)
}

func TestStreamPassesAndDrains(t *testing.T) {
	more := make(chan struct{})
	r := start(t, setup{drain: time.Minute, handler: func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-more
		fmt.Fprintln(w, "last")
	}}, weir.Adaptive("*"))
	_, from := r.open("GET /", "")
	response, err := http.ReadResponse(from, nil)
	require.NoError(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	require.True(t, lines.Scan(), "the first line comes before the response ends")

	r.awaitDraining()
	close(more)
	require.True(t, lines.Scan())
	assert.Equal(t, "last", lines.Text())
}

func TestWebSocketHoldsItsSlotAndDrains(t *testing.T) {
	r := start(t, setup{drain: time.Minute, handler: echoSocket}, weir.Flow("/socket").Concurrency(1))
	conn, from := r.socket()
	assert.Equal(t, 429, r.status("GET /socket"))

	r.awaitDraining()
	assert.Never(t, func() bool {
		select {
		case <-r.stopped:
			return true
		default:
			return false
		}
	}, 100*time.Millisecond, 10*time.Millisecond)
	fmt.Fprintln(conn, "still here")
	line, err := from.ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "still here\n", line)
	conn.Close()
}

func TestDrainEndsOnTime(t *testing.T) {
	r := start(t, setup{drain: 10 * time.Millisecond, handler: echoSocket})
	_, from := r.socket()
	r.stop()
	_, err := from.ReadByte()
	assert.ErrorIs(t, err, io.EOF)
}

func TestNoUpgradeToHTTP2(t *testing.T) {
	r := start(t, setup{handler: func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header["Upgrade"]) }})
	for protocol, want := range map[string]string{"h2c": "[]", "websocket, H2C": "[]", "websocket": "[websocket]", "tcp": "[tcp]"} {
		_, got := r.ask("GET /", "Connection: Upgrade", "Upgrade: "+protocol)
		assert.Equal(t, want, got, protocol)
	}
}

func TestALookalikeOfAJudgedHeaderIsDropped(t *testing.T) {
	r := start(t, setup{handler: func(w http.ResponseWriter, r *http.Request) {
		for name, values := range r.Header {
			if values[0] == "sent" {
				fmt.Fprint(w, name)
			}
		}
	}}, weir.Access("*", "header:x-api-key").Deny("banned"), weir.Hotspot("*", "header:tenant_id").Concurrency(9))
	for name, want := range map[string]string{
		"X-Api-Key": "X-Api-Key", "X_Api_Key": "", "x-api_key": "", "X.Api.Key": "", "tenant_id": "Tenant_id", "Tenant-Id": "",
		"X_Forwarded_For": "", "X_Real_IP": "", "other_name": "Other_name",
	} {
		_, got := r.ask("GET /", name+": sent")
		assert.Equal(t, want, got, name)
	}
}

func TestQuotaHeadersOutlastAnEarlyHint(t *testing.T) {
	r := start(t, setup{Config: gateway.Config{QuotaHeaders: true}, handler: func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("RateLimit", `"theirs";r=1`)
	}}, weir.Flow("*").Concurrency(5).Named("ours"))
	response, err := http.Get("http://" + r.addr)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, []string{`"ours";r=4, "theirs";r=1`}, response.Header.Values("RateLimit"))
}

func TestTheQueryPassesAsItCameUnlessItHidesAParam(t *testing.T) {
	r := start(t, setup{}, weir.Access("*", "query:key").Deny("bad"))
	for sent, want := range map[string]string{
		"z=1&a=b;c&p=100%&&": "z=1&a=b;c&p=100%&&", "z=1&key=a%20b": "z=1&key=a%20b",
		"z=1&a=1;key=bad&b": "z=1&b", "z&k%65y=bad;": "z", "z&key=bad%": "z",
	} {
		_, got := r.ask("GET /?" + sent)
		assert.Equal(t, "/?"+want, got)
	}
}
