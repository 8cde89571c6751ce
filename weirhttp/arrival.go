package weirhttp

import (
	"net/http"
	"net/url"
	"sync"
)

// arrival is a request as it reached the middleware. The handler's copy shares its headers
// and its URL, and may edit them at any time, so the URL and the headers that rules want
// are kept apart. It is safe for concurrent use.
type arrival struct {
	request                 *http.Request
	path, rawPath, rawQuery string
	names                   []string               // of the headers that are kept
	lines                   []headerLine           // cheaper than the map, which few requests need
	room                    [usualLines]headerLine // spares lines an allocation

	mu     sync.Mutex // also guards what passBack writes
	copied *http.Request
}

const usualLines = 2

type headerLine struct{ name, value string }

func (a *arrival) keep(r *http.Request, names []string) {
	a.request, a.path, a.rawPath, a.rawQuery = r, r.URL.Path, r.URL.RawPath, r.URL.RawQuery
	a.names, a.lines = names, a.room[:0]
	for _, name := range names {
		for _, value := range r.Header[name] {
			a.lines = append(a.lines, headerLine{name, value})
		}
	}
}

// get returns the request with the kept headers alone, and no body. The caller must not change it.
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

// withLiveHeaders is get with all the headers, as the handler has left them.
func (a *arrival) withLiveHeaders() *http.Request {
	r := *a.get()
	r.Header = a.request.Header
	return &r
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
