package browsertest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// link stands between the page and its handler, and can spoil what crosses it.
type link struct {
	http.Handler
	// onWrite, if set, takes the next request that is not a GET.
	onWrite atomic.Pointer[http.HandlerFunc]
	// overview, if set, replaces some fields of each overview.
	overview atomic.Pointer[map[string]any]
	down     atomic.Bool
}

func (l *link) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if l.down.Load() {
		panic(http.ErrAbortHandler)
	}
	if r.Method != http.MethodGet {
		if take := l.onWrite.Swap(nil); take != nil {
			(*take)(w, r)
			return
		}
	}
	fields := l.overview.Load()
	if fields == nil || r.URL.Path != "/api/overview" {
		l.Handler.ServeHTTP(w, r)
		return
	}
	reply, all := httptest.NewRecorder(), map[string]any{}
	l.Handler.ServeHTTP(reply, r)
	_ = json.Unmarshal(reply.Body.Bytes(), &all) // the page reports an empty overview
	for name, value := range *fields {
		all[name] = value
	}
	_ = json.NewEncoder(w).Encode(all)
}

func (l *link) takeNextWrite(take http.HandlerFunc) { l.onWrite.Store(&take) }

// loseNextReply lets a write happen, and answers as a proxy that gave up on it.
func (l *link) loseNextReply() {
	l.takeNextWrite(func(w http.ResponseWriter, r *http.Request) {
		l.Handler.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "Gateway Timeout", http.StatusGatewayTimeout)
	})
}

// holdNextWrite keeps a write back until release is called.
func (l *link) holdNextWrite() (release func()) {
	released := make(chan struct{})
	l.takeNextWrite(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the context ends only once the body is read
		r.Body = io.NopCloser(bytes.NewReader(body))
		select {
		case <-released:
			l.Handler.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	return func() { close(released) }
}
