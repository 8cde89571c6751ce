package weirhttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir"
)

const (
	// shouldRetryHeader, with the value "false", tells a client not to retry. Several
	// API vendors' clients obey it too.
	shouldRetryHeader = "X-Should-Retry"
	// maxKeptBody bounds what is kept of a failed response, in case it proves the last.
	maxKeptBody = 64 << 10
)

var errBodyCut = errors.New("weirhttp: the body of a failed attempt is kept only up to 64 KB")

type attempt = weir.Attempt[*http.Response]

func (t *transport) sendWithRetries(r *http.Request, name string, first weir.Entry) (*http.Response, error) {
	rewindable := r.Body == nil || r.Body == http.NoBody || r.GetBody != nil
	repeatable := rewindable && isIdempotent(r)
	sequential := !first.Hedges() || !repeatable || !mayOverlap(r)
	if !sequential {
		// A hedge may still be running when the caller takes its request back.
		r = r.Clone(r.Context())
	}
	last := weir.Attempts[*http.Response]{
		Enter: func(ctx context.Context) (weir.Entry, error) { return t.enter(r.WithContext(ctx), name) },
		Run: func(ctx context.Context, entry weir.Entry) attempt {
			var connection *connectionWatch // for a request that may be repeated only if it was never sent
			if rewindable && !repeatable {
				connection = new(connectionWatch)
				ctx = connection.watch(ctx)
			}
			next := r.WithContext(ctx)
			if entry != first && r.GetBody != nil {
				var err error
				next.Body, err = r.GetBody()
				if err != nil {
					entry.Answered(weir.NoAnswer)
					entry.End(weir.Ignored)
					return attempt{Err: err, Failed: true, Permanent: true}
				}
			}
			a := t.send(next, name, entry) //nolint:bodyclose // it is returned or discarded
			neverSent := connection != nil && connection.neverGot(a.Err)
			a.Permanent = a.Permanent || !repeatable && !neverSent
			return a
		},
		Free:       keepBody,
		Sequential: sequential,
	}.Do(r.Context(), first)
	return last.Value, last.Err
}

// isIdempotent follows RFC 9110, section 9.2.2, and net/http for the keys.
func isIdempotent(r *http.Request) bool {
	switch r.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	_, keyed := r.Header["Idempotency-Key"]
	_, keyedOldStyle := r.Header["X-Idempotency-Key"]
	return keyed || keyedOldStyle
}

// mayOverlap reports whether two of a request may run at once. A second DELETE, or a
// second POST with one idempotency key, gets a quick error that would win the race.
func mayOverlap(r *http.Request) bool {
	return r.Method != http.MethodPost && r.Method != http.MethodPatch && r.Method != http.MethodDelete && r.Header.Get("Upgrade") == ""
}

// connectionWatch tells whether a request ever had a connection to go out on.
type connectionWatch struct{ asked, got atomic.Bool }

func (c *connectionWatch) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { c.asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { c.got.Store(true) },
	})
}

// neverGot goes by the error too, as a RoundTripper need not trace.
func (c *connectionWatch) neverGot(err error) bool {
	op, isOp := errors.AsType[*net.OpError](err)
	return err != nil && !c.got.Load() && (c.asked.Load() || isOp && op.Op == "dial")
}

// keepBody ends a response's call and frees its connection, and leaves it readable.
func keepBody(resp *http.Response) {
	if resp == nil || resp.Body == nil {
		return
	}
	kept, err := io.ReadAll(io.LimitReader(resp.Body, maxKeptBody+1))
	_ = resp.Body.Close() // all that is wanted has been read
	if len(kept) > maxKeptBody {
		err = errBodyCut
	}
	resp.Body = io.NopCloser(io.MultiReader(bytes.NewReader(kept), endOfBody{err}))
}

type endOfBody struct{ err error }

func (e endOfBody) Read([]byte) (int, error) {
	if e.err == nil {
		return 0, io.EOF
	}
	return 0, e.err
}

// advise reads what a response says of trying again, and passes its pushback on.
func (c outbound) advise(a *attempt, outcome weir.Outcome) {
	resp, class := a.Value, weir.ClassUnavailable
	a.Failed = outcome == weir.Failure
	if resp.StatusCode == http.StatusTooManyRequests {
		a.OverQuota, class = true, weir.ClassQuota
	}
	if !a.Failed && !a.OverQuota {
		return
	}
	a.Permanent = strings.EqualFold(resp.Header.Get(shouldRetryHeader), "false") ||
		resp.StatusCode == http.StatusNotImplemented || resp.StatusCode == http.StatusHTTPVersionNotSupported
	a.RetryAfter = retryAfter(resp.Header)
	c.entry.PushBack(class, a.RetryAfter)
}

// retryAfter reads seconds or a date (RFC 9110, section 10.2.3). A date counts from the
// server's own, as its clock may differ from ours.
func retryAfter(h http.Header) time.Duration {
	const longest = 366 * 24 * time.Hour
	text := h.Get("Retry-After")
	seconds, _ := strconv.ParseFloat(text, 64) // 0 for other text, and +Inf for too many digits
	if seconds > 0 {
		return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
	}
	at, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, at.Sub(now))
}
