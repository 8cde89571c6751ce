package weirhttp

import (
	"net/http"
	"net/url"
	"sync"
)

// arrival is a request as it reached the middleware. The handler's copy shares its headers
// and its URL, and may edit them at any time, so those are kept apart. That is done for
// every request, as a call under it may be on any guard. It is safe for concurrent use.
type arrival struct {
	request                 *http.Request
	path, rawPath, rawQuery string
	lines                   []headerLine // cheaper than the map, which few requests need

	mu     sync.Mutex // also guards what passBack writes
	copied *http.Request
}

type headerLine struct{ name, value string }

func (a *arrival) keep(r *http.Request) {
	a.request, a.path, a.rawPath, a.rawQuery = r, r.URL.Path, r.URL.RawPath, r.URL.RawQuery
	lines := make([]headerLine, 0, len(r.Header))
	for name, values := range r.Header {
		for _, value := range values {
			lines = append(lines, headerLine{name, value})
		}
	}
	a.lines = lines
}

// get returns the request without its body. The caller must not change it.
func (a *arrival) get() *http.Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.copied == nil {
		r := *a.request
		r.URL = &url.URL{Path: a.path, RawPath: a.rawPath, RawQuery: a.rawQuery}
		r.Header, r.Body, r.Trailer = make(http.Header, len(a.lines)), http.NoBody, nil
		for _, line := range a.lines {
			r.Header[line.name] = append(r.Header[line.name], line.value)
		}
		a.copied = &r
	}
	return a.copied
}

// passBack gives the server's request what the handler has set on its own copy.
func (a *arrival) passBack(handlers *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if handlers.Pattern != a.request.Pattern {
		a.request.Pattern = handlers.Pattern // as the mux would, for logging and tracing further out
	}
	// The server removes the temporary files of its own request only.
	if handlers.MultipartForm != a.request.MultipartForm {
		a.request.MultipartForm = handlers.MultipartForm
	}
}
