package gateway

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/weir-go/weir"
)

const (
	// minUnanswered requests in a row make the upstream suspect.
	minUnanswered = 20
	// silenceTimeout is how long they, and then the probe, may go unanswered.
	silenceTimeout = 5 * time.Second
	// trialInterval is the time between the requests that pass while the breaker is open.
	trialInterval = 5 * time.Second
	// probePath is one that no route serves, so that no broken route can be in its way.
	probePath = "/.weir-probe"
)

// watchdog is the default breaker on the upstream. It opens only for an upstream
// that answers nothing.
//
// Traffic alone cannot tell that from one client that keeps calling one broken route,
// so it is an active health check. After minUnanswered requests in a row have failed,
// or have waited for silenceTimeout, it sends a probe of its own. It opens if the
// probe gets no answer either and at least one request has ended without one. Any
// answer closes it, whatever the status.
//
// It is safe for concurrent use, and has at most one probe in flight.
type watchdog struct {
	probe  func(context.Context) error
	logger *slog.Logger
	ctx    context.Context
	close  context.CancelFunc

	mu      sync.Mutex
	silence silence
	answers uint64 // tells a timer or a probe that its silence is over
	probing bool
}

// silence is what has happened since the upstream last answered.
type silence struct {
	sent, lost  int
	timer       *time.Timer
	probeFailed bool
	nextTrial   time.Time
}

func (s *silence) open() bool { return s.probeFailed && s.lost > 0 }

func newWatchdog(cfg Config, transport http.RoundTripper) *watchdog {
	ctx, cancel := context.WithCancel(context.Background())
	target := cfg.target().JoinPath(probePath).String()
	return &watchdog{logger: cfg.Logger, ctx: ctx, close: cancel, probe: func(ctx context.Context) error {
		r, err := http.NewRequestWithContext(ctx, http.MethodHead, target, nil)
		if err != nil {
			return err
		}
		response, err := transport.RoundTrip(r)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}}
}

// admit returns a refusal, or else notes that a request is sent.
func (w *watchdog) admit() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	s, answers := &w.silence, w.answers
	if s.open() {
		if wait := time.Until(s.nextTrial); wait > 0 {
			return &weir.BlockError{Reason: weir.ReasonBreaker, Resource: Upstream, Rule: Upstream, RetryAfter: wait}
		}
		// Both are tried: the request may be for a broken route, and some servers hang
		// up on a path that they do not know.
		s.nextTrial = time.Now().Add(trialInterval)
		go w.check(answers)
	}
	s.sent++
	if s.sent == minUnanswered {
		s.timer = time.AfterFunc(silenceTimeout, func() { w.check(answers) })
	}
	return nil
}

func (w *watchdog) answered() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.silence.open() {
		w.logger.Warn("breaker on the upstream is closed", "was", "open")
	}
	if w.silence.timer != nil {
		w.silence.timer.Stop()
	}
	w.silence = silence{}
	w.answers++
}

// lost notes a request that ended with no answer. If that calls for a probe, the
// client waits for it unless it has left, so that its next request meets the verdict.
func (w *watchdog) lost(client context.Context) {
	w.mu.Lock()
	w.record(func(s *silence) { s.lost++ })
	due, answers := w.silence.lost >= minUnanswered && !w.silence.probeFailed, w.answers
	w.mu.Unlock()
	switch {
	case !due:
	case client.Err() != nil:
		go w.check(answers)
	default:
		w.check(answers)
	}
}

// check probes the upstream, unless it has answered since the count was taken.
func (w *watchdog) check(answers uint64) {
	w.mu.Lock()
	needless := w.probing || w.answers != answers
	w.probing = w.probing || !needless
	w.mu.Unlock()
	if needless {
		return
	}
	ctx, cancel := context.WithTimeout(w.ctx, silenceTimeout)
	defer cancel()
	err := w.probe(ctx)
	if err == nil {
		w.answered()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.probing = false
	if w.answers == answers && w.ctx.Err() == nil {
		w.record(func(s *silence) { s.probeFailed = true })
	}
}

// record changes the silence, and acts if that opens the breaker. It needs w.mu.
func (w *watchdog) record(change func(*silence)) {
	wasOpen := w.silence.open()
	change(&w.silence)
	if w.silence.open() && !wasOpen {
		w.silence.nextTrial = time.Now().Add(trialInterval)
		w.logger.Warn("breaker on the upstream is open", "was", "closed", "unanswered", w.silence.sent)
	}
}
