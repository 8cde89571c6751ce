package weirhttp

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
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
	for name, value := range with.Headers {
		if value == "" {
			delete(h, name)
		} else {
			h[name] = []string{facts.Fill(value)}
		}
	}
	allowOrigin(h, r, with)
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

// allowOrigin lets a script from a listed origin read the response, with all the headers
// that the refusal set. Those that the rules spell out win.
func allowOrigin(h http.Header, r *http.Request, with *weir.Response) {
	const allow, expose = "Access-Control-Allow-Origin", "Access-Control-Expose-Headers"
	if _, spelled := with.Headers[allow]; spelled || len(with.AllowOrigins) == 0 {
		return
	}
	h.Add("Vary", "Origin")
	origin := response.AllowedOrigin(with.AllowOrigins, r.Header.Get("Origin"))
	if origin == "" {
		return
	}
	h.Set(allow, origin)
	if _, spelled := with.Headers[expose]; spelled {
		return
	}
	names := []string{"Retry-After", "RateLimit", "RateLimit-Policy"}
	for _, name := range slices.Sorted(maps.Keys(with.Headers)) {
		if h[name] != nil && name != "Content-Type" && !strings.HasPrefix(name, "Access-Control-") {
			names = append(names, name)
		}
	}
	h.Add(expose, strings.Join(names, ", "))
}
