package gateway

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Past these, Go reads none of a request's query parameters or cookies, and no
// rule would see the values that the upstream does.
const (
	maxQueryParams = 10_000
	maxCookies     = 3000
)

// unfit says why a request cannot be judged or passed on, or returns "". One that
// the transport refused would count against the upstream.
func unfit(r *http.Request) string {
	cookies := 0
	for _, line := range r.Header["Cookie"] {
		cookies += 1 + strings.Count(line, ";")
	}
	switch {
	case r.Method == http.MethodConnect || r.URL.Opaque != "" || r.URL.Path != "" && r.URL.Path[0] != '/':
		return "the target is not a path"
	case 1+strings.Count(r.URL.RawQuery, "&") > maxQueryParams:
		return "too many query parameters"
	case !httpguts.ValidHostHeader(r.Host):
		return "the host is invalid"
	case cookies > maxCookies:
		return "too many cookies"
	}
	for name := range r.Trailer {
		if !httpguts.ValidHeaderFieldName(name) {
			return "a trailer's name is invalid"
		}
	}
	return ""
}
