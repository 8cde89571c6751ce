package weirhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/weir-go/weir"
)

// Status returns the status for a refusal. Unless its rule sets one, that is 429 for a
// quota, 403 for a denial, and 503 when the service is unavailable, as under overload or
// an open breaker.
func Status(refusal *weir.BlockError) int {
	if with := refusal.Response(); with != nil && with.Status != 0 {
		return with.Status
	}
	switch refusal.Class() {
	case weir.ClassQuota:
		return http.StatusTooManyRequests
	case weir.ClassDenied:
		return http.StatusForbidden
	}
	return http.StatusServiceUnavailable
}

// Refuse answers with an error from a guard, as [Middleware] does by default.
// A handler can use it when a call of its own is refused. The request then
// counts as neither a success nor a failure.
func Refuse(w http.ResponseWriter, r *http.Request, err error) { refuse(w, r, err, writeRefusal) }

type refusalWriter = func(http.ResponseWriter, *http.Request, *weir.BlockError)

func refuse(w http.ResponseWriter, r *http.Request, err error, write refusalWriter) {
	refusal, ok := errors.AsType[*weir.BlockError](err)
	if ok || errors.Is(err, context.Canceled) {
		defer weir.EntryFrom(r.Context()).End(weir.Ignored) // once it has its status
	}
	if !ok {
		writeStatus(w, errorStatus(err))
		return
	}
	setRefusalHeaders(w.Header(), refusal)
	writeResponse(w, r, refusal, write)
	weir.EntryFrom(r.Context()).Answered(Status(refusal)) // other middleware may be holding it back
}

// errorStatus is for an error from a guard that is no refusal.
func errorStatus(err error) int {
	if errors.Is(err, weir.ErrNegativeCost) {
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

func setRefusalHeaders(h http.Header, refusal *weir.BlockError) {
	if !refusal.Never {
		h["Retry-After"] = []string{strconv.FormatInt(retrySeconds(refusal), 10)}
	}
	if quota, ok := refusal.Quota(); ok {
		if !refusal.Never {
			// The draft wants t and Retry-After to name one moment, and a costly
			// call needs more than the next refill.
			quota.Refill = max(time.Second, refusal.RetryAfter)
		}
		SetQuotaHeaders(h, quota)
	}
}

func retrySeconds(refusal *weir.BlockError) int64 { return max(1, seconds(refusal.RetryAfter)) }

func writeRefusal(w http.ResponseWriter, _ *http.Request, refusal *weir.BlockError) {
	if refusal.Reason != weir.ReasonOverload {
		writeStatus(w, Status(refusal))
		return
	}
	// An overloaded server writes little else, so it spares itself a body.
	delete(w.Header(), "Content-Length")
	w.WriteHeader(Status(refusal))
}

// writeStatus is http.Error for a fixed text, which needs no guard against sniffing.
func writeStatus(w http.ResponseWriter, status int) {
	h := w.Header()
	delete(h, "Content-Length")
	h["Content-Type"] = []string{"text/plain"}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, http.StatusText(status)) // it fails when the client has gone
	_, _ = io.WriteString(w, "\n")
}

// seconds rounds up, so that a client that waits as told is not early.
func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
