package weirhttp

import (
	"fmt"
	"net/http"

	"github.com/weir-go/weir"
)

// StatusError is how a guard's classifier sees a 5xx or a 429 that [Transport] got.
// The caller gets the response itself, and never this error. It is plain data.
type StatusError struct {
	StatusCode int
	// Header is the response's. Treat it as read-only.
	Header http.Header
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("weirhttp: the host answered %d %s", e.StatusCode, http.StatusText(e.StatusCode))
}

// Outcome is what [weir.Classify] makes of the status. A 429 is a success: it is
// usually about one account, and shows that the host is well.
func (e *StatusError) Outcome() weir.Outcome {
	if e.StatusCode < http.StatusInternalServerError {
		return weir.Success
	}
	return weir.Failure
}

// answered returns what a response's status means.
func (c outbound) answered(resp *http.Response) weir.Outcome {
	if resp.StatusCode < http.StatusInternalServerError && resp.StatusCode != http.StatusTooManyRequests {
		return weir.Success
	}
	return c.classify(&StatusError{resp.StatusCode, resp.Header})
}
