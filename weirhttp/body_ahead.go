package weirhttp

import (
	"bytes"
	"io"
	"net/http"
	"sync"
)

const (
	// maxReadAhead bounds the memory that a queued request's body takes.
	maxReadAhead = 64 << 10
	readAheadBy  = 4 << 10
)

// readAhead reads the start of a body in the background. The zero value has read
// nothing. It is safe for concurrent use.
type readAhead struct {
	mu      sync.Mutex
	done    chan struct{} // nil until it starts
	stopped bool
	buffer  bytes.Buffer
	err     error
}

func (a *readAhead) start(r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.done == nil && !a.stopped {
		a.done = make(chan struct{})
		go a.fill(r.Body)
	}
}

func (a *readAhead) fill(body io.Reader) {
	defer close(a.done)
	chunk := make([]byte, readAheadBy)
	for more := true; more; {
		n, err := body.Read(chunk)
		a.mu.Lock()
		a.buffer.Write(chunk[:n])
		a.err = err
		more = err == nil && !a.stopped && a.buffer.Len() < maxReadAhead
		a.mu.Unlock()
	}
}

// stop lets the Read that is under way be the last.
func (a *readAhead) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
}

// read gives what was read ahead, and then the rest of the body. It follows stop.
func (a *readAhead) read(p []byte, body io.Reader) (int, error) {
	if a.done == nil {
		return body.Read(p)
	}
	a.mu.Lock()
	// The client may be waiting for an answer to what it has sent so far.
	n, _ := a.buffer.Read(p)
	a.mu.Unlock()
	if n > 0 || len(p) == 0 {
		return n, nil
	}
	<-a.done
	switch {
	case a.buffer.Len() > 0:
		return a.buffer.Read(p)
	case a.err != nil:
		return 0, a.err
	}
	return body.Read(p)
}
