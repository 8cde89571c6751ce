package weirhttp

import (
	"io"
	"net/http"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/response"
)

// writeResponse answers as the rules say. If they give no body, it leaves that to write.
func writeResponse(w http.ResponseWriter, r *http.Request, refusal *weir.BlockError, write refusalWriter) {
	with := refusal.Response()
	if with == nil {
		write(w, r, refusal)
		return
	}
	facts, h := factsOf(refusal), w.Header()
	response.SetHeaders(h, r, with, &facts)
	if with.Body == "" {
		write(w, r, refusal)
		return
	}
	delete(h, "Content-Length")
	w.WriteHeader(facts.Status)
	_, _ = io.WriteString(w, facts.Fill(with.Body)) // it fails when the client has gone
}

func factsOf(refusal *weir.BlockError) response.Facts {
	facts := response.Facts{Status: Status(refusal), Reason: refusal.Reason}
	if !refusal.Never {
		facts.RetryAfter = retrySeconds(refusal)
		facts.RetryAt = time.Now().Add(max(time.Second, refusal.RetryAfter) + time.Second - 1).Unix()
	}
	if quota, ok := refusal.Quota(); ok {
		facts.Limit, facts.Remaining = quota.Limit, quota.Remaining
	}
	return facts
}

// shareError lets the scripts that may read the guard's refusals read an error that is none.
func (c *config) shareError(w http.ResponseWriter, r *http.Request, status int) {
	response.ShareError(w.Header(), r, c.guard.Adopt(weir.BlockError{}).Response(), status)
}
