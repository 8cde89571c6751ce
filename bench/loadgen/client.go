package loadgen

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"time"
)

// maxConns bounds the requests in flight. More are lost without being sent.
const maxConns = 8000

// Client speaks just enough HTTP/1.1 for short answers of a stated length. It
// avoids net/http because it shares the machine with the server under test. It
// is safe for concurrent use.
type Client struct {
	Sender
	addr      string
	timeout   time.Duration
	keepAlive bool
	busy      chan struct{}

	mu   sync.Mutex
	idle []*conn // the newest is reused first, as http.Transport does
}

type conn struct {
	net.Conn
	r       *bufio.Reader
	request []byte
}

// NewClient returns a client that hangs up on a request after the timeout.
// Without keepAlive it opens a connection for each request.
func NewClient(addr string, timeout time.Duration, keepAlive bool) (*Client, error) {
	if parsed, err := netip.ParseAddrPort(addr); err != nil || !parsed.Addr().IsLoopback() {
		return nil, fmt.Errorf("address %q: want one on loopback, such as 127.0.0.1:8080", addr)
	}
	c := &Client{addr: addr, timeout: timeout, keepAlive: keepAlive, busy: make(chan struct{}, maxConns)}
	c.Sender = c.get
	reserveDescriptors()
	return c, nil
}

// reserveDescriptors grows the process's table of open files ahead of time. Linux
// stalls every dial for tens of milliseconds each time that the table doubles,
// which would show as the server's latency.
var reserveDescriptors = sync.OnceFunc(func() {
	for range maxConns {
		f, err := os.Open(os.DevNull)
		if err != nil {
			return
		}
		defer f.Close()
	}
})

// Close closes the idle connections.
func (c *Client) Close() {
	for cn := c.takeIdle(); cn != nil; cn = c.takeIdle() {
		cn.Close()
	}
}

func (c *Client) takeIdle() *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		return nil
	}
	cn := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return cn
}

// get returns the response's status, or 0 when none came in time.
func (c *Client) get(path string, critical bool) int {
	select {
	case c.busy <- struct{}{}:
		defer func() { <-c.busy }()
	default:
		return 0
	}
	deadline := time.Now().Add(c.timeout)
	cn := c.takeIdle()
	if cn == nil {
		nc, err := (&net.Dialer{Deadline: deadline, KeepAlive: -1}).Dial("tcp", c.addr)
		if err != nil {
			return 0
		}
		cn = &conn{Conn: nc, r: bufio.NewReaderSize(nc, 1024)}
	}
	cn.request = append(append(append(cn.request[:0], "GET "...), path...), " HTTP/1.1\r\nHost: localhost\r\n"...)
	if critical {
		cn.request = append(cn.request, "X-Priority: critical\r\n"...)
	}
	if !c.keepAlive {
		cn.request = append(cn.request, "Connection: close\r\n"...)
	}
	cn.request = append(cn.request, "\r\n"...)
	status, err := cn.roundTrip(deadline)
	if err != nil {
		cn.Close()
		return 0
	}
	if !c.keepAlive {
		cn.Close()
		return status
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, cn)
	return status
}

func (cn *conn) roundTrip(deadline time.Time) (status int, err error) {
	if err := cn.SetDeadline(deadline); err != nil {
		return 0, err
	}
	if _, err := cn.Write(cn.request); err != nil {
		return 0, err
	}
	length := -1
	for {
		line, err := cn.r.ReadSlice('\n')
		if err != nil {
			return 0, err
		}
		if line = bytes.TrimSpace(line); len(line) == 0 {
			break
		}
		if rest, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 ")); ok {
			status, err = strconv.Atoi(string(rest[:min(3, len(rest))]))
		} else if rest, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, err = strconv.Atoi(string(rest))
		}
		if err != nil {
			return 0, err
		}
	}
	if length < 0 {
		return 0, errors.New("the answer has no Content-Length")
	}
	_, err = cn.r.Discard(length)
	return status, err
}
