// Package blame tells the faults of an HTTP request from those of the host that
// it was sent to. A service often sends on what its own clients gave it, so a
// breaker that counted such a fault could be opened by any of them.
package blame

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
)

// Call is the guarded call that a request belongs to: a weir.Entry.
type Call interface {
	Pause()
	Resume()
}

// Upload follows the body of an outbound request. It is safe for concurrent use,
// and a nil one stands for a body that cannot break.
type Upload struct {
	body   io.ReadCloser
	call   Call
	ctx    context.Context
	length int64 // as declared; 0 or less if it was not

	mu                     sync.Mutex
	read                   int64
	began, waiting, closed bool
	ended                  bool
	err                    error
}

// Watch returns the request to send in place of r, and its upload, which pauses the
// call while it waits for the body. A body in memory or in a file is left as it is,
// since net/http has faster ways to send those.
func Watch[C Call](r *http.Request, call C) (*http.Request, *Upload) {
	if r.Body == nil || r.Body == http.NoBody || r.GetBody != nil || isWholeFile(r) {
		return r, nil
	}
	u := &Upload{body: r.Body, call: call, ctx: r.Context(), length: r.ContentLength}
	r = r.WithContext(u.ctx)
	r.Body = u
	return r, u
}

// isWholeFile reports whether the body is a regular file of the declared length.
func isWholeFile(r *http.Request) bool {
	file, ok := r.Body.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular() && info.Size() == r.ContentLength
}

func (u *Upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	u.began, u.waiting = true, u.ctx.Err() == nil
	u.mu.Unlock()

	u.call.Pause()
	n, err := u.body.Read(p)
	u.call.Resume()

	u.mu.Lock()
	defer u.mu.Unlock()
	u.read += int64(n)
	u.waiting = u.waiting && u.ctx.Err() != nil
	u.ended = errors.Is(err, io.EOF)
	switch {
	case u.closed || errors.Is(err, http.ErrBodyReadAfterClose): // no fault of the body
	case err != nil && !u.ended:
		u.err = err
	case u.length > 0 && (u.read > u.length || u.ended && u.read < u.length):
		u.err = fmt.Errorf("the body is not the %d bytes that were declared", u.length)
	}
	return n, err
}

// Close fails a Read that is under way.
func (u *Upload) Close() error {
	u.mu.Lock()
	u.closed = true
	u.mu.Unlock()
	return u.body.Close()
}

// Err returns why the body broke, or nil.
func (u *Upload) Err() error {
	if u == nil {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.err
}

// Stalled reports whether the request's context ended while the transport was
// waiting for more of the body.
func (u *Upload) Stalled() bool {
	if u == nil {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.waiting && u.ctx.Err() != nil
}

// Partway reports whether the body was begun and not finished.
func (u *Upload) Partway() bool {
	if u == nil {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.began && !u.ended
}
