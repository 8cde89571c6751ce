package gateway

import (
	"io"
	"net/http"
	"sync"
	"time"
)

// DefaultStallTimeout is the default of [Config.StallTimeout].
const DefaultStallTimeout = time.Minute

// cutOffStalls ends a request whose client stops sending its body or stops taking
// the response. It would otherwise keep its concurrency slots for good.
//
// Only the time spent waiting for the client counts, so a queue, a slow upstream
// and a quiet stream are left alone.
func cutOffStalls(next http.Handler, timeout time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &stallGuard{ResponseWriter: w, timeout: timeout, multiplexed: r.ProtoMajor > 1}
		if r.ContentLength != 0 {
			c.body, c.uploading = r.Body, true
			r = r.WithContext(r.Context())
			r.Body = stallBody{c}
			c.limitRead(!c.multiplexed) // the server itself reads what a refused request leaves
		}
		defer c.finish()
		next.ServeHTTP(c, r)
	})
}

// stallGuard moves a connection's deadlines ahead of each read and write. A deadline
// cannot be set only if the connection is gone, which the read or write then reports.
//
// On HTTP/1.1 a deadline matters only to a read or write that is under way. On HTTP/2
// it is a timer that ends the stream, and so must be lifted afterwards.
type stallGuard struct {
	http.ResponseWriter
	body        io.ReadCloser
	timeout     time.Duration
	multiplexed bool

	mu        sync.Mutex // the transport reads the body from its own goroutine, even after the handler
	uploading bool
}

func (c *stallGuard) deadline(limited bool) time.Time {
	if !limited {
		return time.Time{}
	}
	return time.Now().Add(c.timeout)
}

func (c *stallGuard) limitRead(limited bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.uploading {
		_ = http.NewResponseController(c.ResponseWriter).SetReadDeadline(c.deadline(limited))
	}
}

// endUpload leaves the read deadline to the server from now on.
func (c *stallGuard) endUpload() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.uploading = false
}

func (c *stallGuard) limitWrite(limited bool) {
	if !limited && !c.multiplexed {
		return
	}
	_ = http.NewResponseController(c.ResponseWriter).SetWriteDeadline(c.deadline(limited))
}

// finish leaves a limit on the server's last flush.
func (c *stallGuard) finish() {
	c.endUpload()
	c.limitWrite(true)
}

func (c *stallGuard) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *stallGuard) WriteHeader(status int) {
	if c.multiplexed && status >= http.StatusOK {
		// From here on it is a stream in both directions, as in gRPC, where a client may
		// have nothing to say.
		c.limitRead(false)
		c.endUpload()
	}
	c.ResponseWriter.WriteHeader(status)
}

func (c *stallGuard) Write(p []byte) (int, error) {
	c.limitWrite(true)
	defer c.limitWrite(false)
	return c.ResponseWriter.Write(p)
}

func (c *stallGuard) FlushError() error {
	c.limitWrite(true)
	defer c.limitWrite(false)
	return http.NewResponseController(c.ResponseWriter).Flush()
}

type stallBody struct{ *stallGuard }

func (b stallBody) Read(p []byte) (int, error) {
	b.limitRead(true)
	n, err := b.body.Read(p)
	if b.multiplexed {
		b.limitRead(false)
	}
	if err != nil {
		b.endUpload()
	}
	return n, err
}

func (b stallBody) Close() error { return b.body.Close() }
