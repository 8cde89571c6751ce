package weirhttp

import (
	"bufio"
	"io"
	"io/fs"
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
	ctx       weir.ServerContext
	body      *requestBody
	waits     *stopwatch
	quotas    *quotaFields
	status    int32
	streaming bool
}

// begin readies the writer, and gives the handler's copy of the request its body.
func (w *writer) begin(beneath http.ResponseWriter, r *http.Request, body *requestBody) {
	w.ResponseWriter, w.body, w.waits = beneath, body, newStopwatch(r.Context())
	if body != nil {
		r.Body = body.handOver(w.waits)
	}
}

// sendQuotas puts the call's quotas in the response's headers.
func (w *writer) sendQuotas(entry weir.Entry) {
	var buf [4]weir.Quota
	w.quotas = formatQuotas(entry.AppendQuotas(buf[:0]))
	w.quotas.set(w.Header())
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// sending runs before anything that may send the final status.
func (w *writer) sending(status int) {
	if w.status == 0 && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		w.status = int32(status)
		w.prepare(status)
	}
}

// prepare is the last chance to change the headers.
func (w *writer) prepare(status int) {
	if w.quotas != nil {
		w.quotas.restore(w.Header())
	}
	if (status >= http.StatusInternalServerError || status == http.StatusTooManyRequests) && weir.GaveUp(&w.ctx) {
		w.Header().Set(shouldRetryHeader, "false")
	}
	if w.body.isTooLarge(status) {
		w.closeConnection()
	}
}

// closeConnection does what an exceeded [http.MaxBytesReader] would have done, had it
// been given the server's own writer: it calls a method that no wrapper can pass on.
func (w *writer) closeConnection() {
	if outer, ok := w.ResponseWriter.(*writer); ok {
		outer.closeConnection()
		return
	}
	_, _ = io.Copy(io.Discard, http.MaxBytesReader(w.ResponseWriter, io.NopCloser(strings.NewReader("x")), 0))
}

func (w *writer) WriteHeader(status int) {
	w.sending(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(p []byte) (int, error) {
	w.sending(http.StatusOK)
	w.waits.start()
	defer w.waits.stop()
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	w.sending(http.StatusOK)
	w.waits.start()
	defer w.waits.stop()
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps sendfile working. The status stays open if there is nothing to copy.
func (w *writer) ReadFrom(r io.Reader) (int64, error) {
	if w.waits != nil && !isFile(r) {
		return io.Copy(struct{ io.Writer }{w}, r) // the wait for r is not one for the client
	}
	if w.status == 0 {
		w.prepare(http.StatusOK)
	}
	w.waits.start()
	defer w.waits.stop()
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 && w.status == 0 {
		w.status = http.StatusOK
	}
	return n, err
}

// isFile reports whether r is a file or a part of one, as sendfile needs.
func isFile(r io.Reader) bool {
	if part, ok := r.(*io.LimitedReader); ok {
		r = part.R
	}
	_, ok := r.(fs.File)
	return ok
}

func (w *writer) Flush() { _ = w.FlushError() } // Flusher has no way to report it

func (w *writer) FlushError() error {
	w.sending(http.StatusOK)
	if isEventStream(w.Header()) {
		w.stream()
	}
	w.waits.start()
	defer w.waits.stop()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *writer) stream() {
	w.streaming = true
	weir.EntryFrom(&w.ctx).LongLived()
}

func isEventStream(h http.Header) bool {
	return strings.HasPrefix(h.Get("Content-Type"), "text/event-stream")
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.sending(http.StatusSwitchingProtocols)
		w.stream()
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
