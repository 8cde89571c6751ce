package weirhttp

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/blame"
)

// outcome says what a served request means for the health of its route, once the
// handler has returned or panicked. What a client can bring about is no failure, or
// any client could open a breaker for all.
func (w *writer) outcome(r *http.Request, returned bool) weir.Outcome {
	if returned && w.status == 0 {
		w.prepare(http.StatusOK) // which the server is about to send
	}
	failed := !returned || w.status >= http.StatusInternalServerError
	ctxErr := r.Context().Err()
	late := w.isLate(r, ctxErr)
	switch {
	case late && !w.waits.tookMostOfTheTime():
		return weir.Failure
	case w.waits != nil && errors.Is(w.ctx.Err(), context.DeadlineExceeded) && w.waits.tookMostOfTheTime():
		return weir.Ignored // the client was too slow for a timeout rule, or for its own deadline
	case !failed && w.status != 0:
		return weir.Success
	case late, errors.Is(ctxErr, context.Canceled), failed && w.body.isBroken():
		return weir.Ignored
	case failed:
		return weir.Failure
	}
	return weir.Success
}

// isLate reports whether the server's own time limit ran out, which leaves the client
// without the answer whatever the handler wrote. A stream is meant to last until then.
func (w *writer) isLate(r *http.Request, ctxErr error) bool {
	if w.waits == nil || w.streaming {
		return false
	}
	beneath := http.NewResponseController(w.ResponseWriter)
	if errors.Is(ctxErr, context.DeadlineExceeded) {
		// A handler may answer at its deadline on purpose, as to end a long poll. That
		// reaches the client unless something holds it back, as http.TimeoutHandler does.
		return w.status == 0 || beneath.Flush() != nil
	}
	// HTTP/2 cancels the context at the WriteTimeout, just as for a client that left,
	// and a handler may have moved the deadline. Only a write tells.
	timeout := writeTimeout(r.Context())
	suspect := timeout > 0 && (time.Since(w.waits.began) >= timeout || ctxErr != nil && r.ProtoMajor > 1)
	return suspect && blame.IsTimeout(beneath.Flush())
}

func writeTimeout(ctx context.Context) time.Duration {
	if server, ok := ctx.Value(http.ServerContextKey).(*http.Server); ok {
		return server.WriteTimeout
	}
	return 0
}

// stopwatch adds up the time that a handler spends waiting for its client to send or
// to receive. It is safe for concurrent use, and a nil one measures nothing.
type stopwatch struct {
	began time.Time

	mu      sync.Mutex
	running int
	total   time.Duration // less the time since began, for each wait that is running
}

// newStopwatch returns nil for a request that has no time limit.
func newStopwatch(ctx context.Context) *stopwatch {
	if _, timed := ctx.Deadline(); !timed && writeTimeout(ctx) == 0 {
		return nil
	}
	return &stopwatch{began: time.Now()}
}

func (s *stopwatch) start() { s.add(+1) }
func (s *stopwatch) stop()  { s.add(-1) }

func (s *stopwatch) add(waits int) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running += waits
	s.total -= time.Duration(waits) * time.Since(s.began)
}

func (s *stopwatch) tookMostOfTheTime() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	elapsed := time.Since(s.began)
	return s.total+time.Duration(s.running)*elapsed > elapsed/2
}
