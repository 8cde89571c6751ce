package redistest

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	chunkSize = 32 << 10
	// chunksInFlight bounds what one direction of a connection holds back.
	chunksInFlight = 1024
)

// Proxy is a TCP proxy on loopback that makes a server far, stalls it, or stands
// for a name that moves to another server. It is safe for concurrent use. Make one
// with [NewProxy].
type Proxy struct {
	// Addr is where clients connect.
	Addr string

	listener     net.Listener
	closed       chan struct{}
	close        sync.Once
	target       atomic.Pointer[string]
	oneWay       atomic.Int64
	stalledUntil atomic.Pointer[time.Time]
}

// NewProxy starts a proxy to a server's address, with no delay.
func NewProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return nil, err
	}
	p := &Proxy{Addr: listener.Addr().String(), listener: listener, closed: make(chan struct{})}
	p.Redirect(target)
	p.Stall(0)
	go p.accept()
	return p, nil
}

// StartProxy starts a proxy with some round trip, which ends with the test.
func StartProxy(tb testing.TB, target string, roundTrip time.Duration) *Proxy {
	tb.Helper()
	p, err := NewProxy(target)
	require.NoError(tb, err)
	tb.Cleanup(p.Close)
	p.SetRoundTrip(roundTrip)
	return p
}

// SetRoundTrip delays each direction by half of d. A new connection takes one
// round trip more, as TCP's handshake does.
func (p *Proxy) SetRoundTrip(d time.Duration) { p.oneWay.Store(int64(d / 2)) }

// Stall holds back all bytes for d from now, and loses none. It returns at once.
func (p *Proxy) Stall(d time.Duration) { p.stalledUntil.Store(new(time.Now().Add(d))) }

// Redirect sends new connections to another address. Open ones stay where they are.
func (p *Proxy) Redirect(target string) { p.target.Store(&target) }

// Close ends the proxy and its connections. A second call does nothing.
func (p *Proxy) Close() {
	p.close.Do(func() {
		close(p.closed)
		p.listener.Close()
	})
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		go p.serve(client)
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	p.sleepUntil(time.Now().Add(2 * time.Duration(p.oneWay.Load())))
	server, err := net.Dial("tcp", *p.target.Load())
	if err != nil {
		return
	}
	defer server.Close()
	ended := make(chan struct{}, 2)
	go p.forward(server, client, ended)
	go p.forward(client, server, ended)
	select {
	case <-ended:
	case <-p.closed:
	}
}

type chunk struct {
	data []byte
	due  time.Time
}

// forward reads ahead of its writes, so that a delay does not limit throughput.
func (p *Proxy) forward(to, from net.Conn, ended chan<- struct{}) {
	chunks := make(chan chunk, chunksInFlight)
	go p.read(from, chunks)
	for c := range chunks {
		p.sleepUntil(c.due)
		p.sleepUntil(*p.stalledUntil.Load())
		_, _ = to.Write(c.data) // the other direction sees the connection end
	}
	ended <- struct{}{}
}

func (p *Proxy) read(from net.Conn, chunks chan<- chunk) {
	defer close(chunks)
	buffer := make([]byte, chunkSize)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(p.oneWay.Load()))}
	}
}

func (p *Proxy) sleepUntil(t time.Time) {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-p.closed:
		}
	}
}
