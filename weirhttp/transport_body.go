package weirhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/weir-go/weir"
)

// follow makes the call end with its response.
func (c outbound) follow(method string, resp *http.Response, outcome weir.Outcome) {
	// HTTP/2 has an empty body of its own.
	if resp.Body == nil || resp.Body == http.NoBody || resp.ProtoMajor >= 2 && (resp.ContentLength == 0 || method == http.MethodHead) {
		c.entry.End(outcome)
		return
	}
	if conn, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		c.entry.LongLived()
		resp.Body = &upgraded{conn, c.entry}
		return
	}
	if isEventStream(resp.Header) {
		c.entry.LongLived()
	}
	c.entry.Pause() // until the caller asks for more
	b := &body{ReadCloser: resp.Body, call: c, byStatus: outcome}
	// net/http frees the connection when the context ends, so a caller may never
	// come back to the body.
	b.unwatch = context.AfterFunc(c.ctx, b.expire)
	resp.Body = b
}

type body struct {
	io.ReadCloser
	call     outbound
	byStatus weir.Outcome
	unwatch  func() bool
	reading  atomic.Bool // the caller waits for the dependency, or has been let down by it
}

func (b *body) Read(p []byte) (int, error) {
	b.call.entry.Resume()
	b.reading.Store(true)
	n, err := b.ReadCloser.Read(p)
	b.reading.Store(err != nil)
	b.call.entry.Pause()
	if err != nil {
		b.unwatch()
		b.end(err)
	}
	return n, err
}

// Close ends the call first, because closing fails a Read that is under way.
func (b *body) Close() error {
	b.unwatch()
	b.call.entry.End(b.byStatus)
	return b.ReadCloser.Close()
}

// expire ends the call with its context. Time that ran out while the caller was busy
// elsewhere says nothing about the dependency.
func (b *body) expire() {
	err := b.call.ctx.Err()
	if errors.Is(err, context.DeadlineExceeded) && b.byStatus == weir.Success && !b.reading.Load() {
		b.call.entry.End(weir.Ignored)
		return
	}
	b.end(err)
}

// end goes by the status when the caller stopped reading of its own accord.
func (b *body) end(err error) {
	outcome := b.byStatus
	if err != io.EOF && b.call.classify(err) == weir.Failure { //nolint:errorlint // a Reader returns it bare
		outcome = weir.Failure
	}
	b.call.entry.End(outcome)
}

// upgraded is the connection after a 101, which outlives the request's context.
type upgraded struct {
	io.ReadWriteCloser
	entry weir.Entry
}

func (u *upgraded) Close() error {
	u.entry.End(weir.Success)
	return u.ReadWriteCloser.Close()
}

// CloseWrite lets httputil.ReverseProxy pass on a half-close.
func (u *upgraded) CloseWrite() error {
	if conn, ok := u.ReadWriteCloser.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return http.ErrNotSupported
}
