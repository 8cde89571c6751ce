package weirhttp

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"reflect"
	"sync/atomic"
)

// requestBody stands between a request's body and its handler. It reads ahead while
// the request is queued, times the waits for the client, and notes how the reading
// ended. A nil one is that of a request with no body.
type requestBody struct {
	request *http.Request
	queued  queuedContext
	ahead   readAhead
	source  io.ReadCloser
	writer  *writer

	broken  atomic.Bool
	ended   atomic.Bool
	stopped atomic.Bool // the last Read looked like that of an exceeded MaxBytesReader
}

func watchBody(r *http.Request) *requestBody {
	if r.Body == nil || r.Body == http.NoBody || r.ContentLength == 0 {
		return nil
	}
	return &requestBody{request: r}
}

// whileQueued returns the context in which to ask the guard.
//
// An HTTP/1.1 server notices that a client has gone only once the body has been
// read, so a queued POST would run for no one. The guard asks for Done only when it
// has to wait, and that starts the reading.
func (b *requestBody) whileQueued(ctx context.Context) context.Context {
	// A client that expects a 100 has sent no body, and must not be asked for one yet.
	if b == nil || b.request.ProtoMajor != 1 || b.request.ContentLength > maxReadAhead || b.request.Header["Expect"] != nil {
		return ctx
	}
	b.queued = queuedContext{ctx, b}
	return &b.queued
}

type queuedContext struct {
	context.Context
	body *requestBody
}

func (c *queuedContext) Done() <-chan struct{} {
	c.body.ahead.start(c.body.request)
	return c.Context.Done()
}

// handOver returns the body for the handler to read.
func (b *requestBody) handOver(w *writer) io.ReadCloser {
	b.ahead.stop()
	b.source, b.writer = b.request.Body, w
	if isMaxBytesReader(b.source) {
		// ParseForm looks for this type, and without it takes no more than 10 MB.
		return http.MaxBytesReader(nil, b, math.MaxInt64)
	}
	return b
}

func isMaxBytesReader(body io.Reader) bool {
	return reflect.TypeOf(body) == reflect.TypeOf(http.MaxBytesReader(nil, nil, 0))
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.writer.awaitClient()
	n, err := b.ahead.read(p, b.source)
	b.writer.resume()
	if errors.Is(err, io.EOF) {
		b.ended.Store(true)
	} else if err != nil && !errors.Is(err, http.ErrBodyReadAfterClose) {
		b.broken.Store(true)
	}
	// A MaxBytesReader cuts its caller's buffer down to one byte more than it may
	// pass, and never reads again if that is filled.
	b.stopped.Store(n == len(p) && len(p) < cap(p))
	return n, err
}

func (b *requestBody) Close() error { return b.source.Close() }

// isBroken reports whether the client sent a body that cannot be read.
func (b *requestBody) isBroken() bool { return b != nil && b.broken.Load() }

// isTooLarge reports whether the handler seems to have met the limit of an
// [http.MaxBytesReader]. Taking another reader for one costs only the connection.
func (b *requestBody) isTooLarge(status int) bool {
	if b == nil {
		return false
	}
	wellReceived := b.ended.Load() && status < http.StatusBadRequest
	return b.stopped.Load() && !wellReceived || status == http.StatusRequestEntityTooLarge
}
