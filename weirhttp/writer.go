package weirhttp

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/weir-go/weir"
)

// writer learns a response's status, and whether it is a stream. It passes on
// the optional interfaces, which report http.ErrNotSupported where the writer
// beneath lacks them.
type writer struct {
	http.ResponseWriter
	ctx    weir.ServerContext
	status int
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *writer) sent(status int) {
	if w.status == 0 && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		w.status = status
	}
}

func (w *writer) WriteHeader(status int) {
	w.sent(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(p []byte) (int, error) {
	w.sent(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	w.sent(http.StatusOK)
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps sendfile working.
func (w *writer) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 {
		w.sent(http.StatusOK)
	}
	return n, err
}

func (w *writer) Flush() { _ = w.FlushError() } // Flusher has no way to report it

func (w *writer) FlushError() error {
	w.sent(http.StatusOK)
	if isEventStream(w.Header()) {
		weir.EntryFrom(&w.ctx).LongLived()
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func isEventStream(h http.Header) bool {
	return strings.HasPrefix(h.Get("Content-Type"), "text/event-stream")
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.sent(http.StatusSwitchingProtocols)
		weir.EntryFrom(&w.ctx).LongLived()
	}
	return conn, buffered, err
}

// CloseNotify is deprecated in net/http, but gin's streaming panics without it.
func (w *writer) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}
