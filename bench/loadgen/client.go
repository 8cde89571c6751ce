package loadgen

import (
	"bufio"
	"bytes"
	"cmp"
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
	r    *bufio.Reader
	head []byte
}

// NewClient returns a client that hangs up on a request after the timeout.
// Without keepAlive it opens a connection for each request.
func NewClient(addr string, timeout time.Duration, keepAlive bool) (*Client, error) {
	if parsed, err := netip.ParseAddrPort(addr); err != nil || !parsed.Addr().IsLoopback() {
		return nil, fmt.Errorf("address %q: want one on loopback, such as 127.0.0.1:8080", addr)
	}
	c := &Client{addr: addr, timeout: timeout, keepAlive: keepAlive, busy: make(chan struct{}, maxConns)}
	c.Sender = c.send
	ReserveDescriptors()
	return c, nil
}

// ReserveDescriptors grows the process's table of open files ahead of time. Linux
// stalls every dial and accept for tens of milliseconds each time that the table doubles,
// which would show as the server's latency.
func ReserveDescriptors() { reserveOnce() }

var reserveOnce = sync.OnceFunc(func() {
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

// send returns the response's status, or 0 when none came in time.
func (c *Client) send(r Request) int {
	select {
	case c.busy <- struct{}{}:
		defer func() { <-c.busy }()
	default:
		return 0
	}
	deadline := time.Now().Add(cmp.Or(r.Timeout, c.timeout))
	cn := c.takeIdle()
	if cn == nil {
		nc, err := (&net.Dialer{Deadline: deadline, KeepAlive: -1}).Dial("tcp", c.addr)
		if err != nil {
			return 0
		}
		cn = &conn{Conn: nc, r: bufio.NewReaderSize(nc, 1024)}
	}
	// A refused upload leaves its connection unusable.
	keepAlive := c.keepAlive && r.Upload == 0
	cn.head = appendHead(cn.head[:0], r, keepAlive)
	status, err := cn.roundTrip(r.Upload, deadline)
	if err != nil {
		cn.Close()
		return 0
	}
	if !keepAlive {
		cn.Close()
		return status
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, cn)
	return status
}

// An upload is sent in pieces, evenly spread over its time.
const uploadPieces, pieceSize = 16, 4 << 10

var piece [pieceSize]byte

func appendHead(head []byte, r Request, keepAlive bool) []byte {
	line := func(parts ...string) {
		for _, part := range parts {
			head = append(head, part...)
		}
		head = append(head, "\r\n"...)
	}
	if r.Upload > 0 {
		line("POST ", r.Path, " HTTP/1.1")
		line("Content-Length: ", strconv.Itoa(uploadPieces*pieceSize))
	} else {
		line("GET ", r.Path, " HTTP/1.1")
	}
	line("Host: localhost")
	if r.Priority != "" {
		line("X-Priority: ", r.Priority)
	}
	if r.Key != "" {
		line("X-Api-Key: ", r.Key)
	}
	if !keepAlive {
		line("Connection: close")
	}
	line()
	return head
}

func (cn *conn) roundTrip(upload time.Duration, deadline time.Time) (status int, err error) {
	if err := cn.SetDeadline(deadline); err != nil {
		return 0, err
	}
	if _, err := cn.Write(cn.head); err != nil {
		return 0, err
	}
	for i := 0; upload > 0 && i < uploadPieces && err == nil; i++ {
		time.Sleep(upload / uploadPieces)
		// A server that refuses may hang up, and its answer is still there to read.
		_, err = cn.Write(piece[:])
	}
	return cn.readAnswer()
}

func (cn *conn) readAnswer() (status int, err error) {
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
