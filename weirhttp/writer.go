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
	written   uint16 // up to serverBuffer
	streaming bool

	countsStatuses bool
}

// begin readies the writer, and gives the handler's copy of the request its body.
func (w *writer) begin(beneath http.ResponseWriter, r *http.Request, body *requestBody) {
	w.ResponseWriter, w.body, w.waits = beneath, body, newStopwatch(r.Context())
	if body != nil {
		r.Body = body.handOver(w)
	}
}

// sendQuotas puts the call's quotas in the response's headers.
func (w *writer) sendQuotas(entry weir.Entry) {
	var buf [4]weir.Quota
	quotas := formatQuotas(entry.AppendQuotas(buf[:0]))
	if quotas == nil {
		// A call that has ended has none, so those from its admission stay.
		return
	}
	w.quotas.withdraw(w.Header())
	w.quotas = quotas
	w.quotas.set(w.Header())
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// sending runs before anything that may send the final status.
func (w *writer) sending(status int) {
	if w.status == 0 && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		w.status = int32(status)
		w.answer(status)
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

// serverBuffer is how much of a response net/http takes without waiting for the client.
const serverBuffer = 2048

func (w *writer) count(n int) { w.written = uint16(min(int(w.written)+n, serverBuffer)) }

// awaitClient begins a wait for the client to send or to receive, and resume ends it.
func (w *writer) awaitClient() {
	w.waits.start()
	weir.EntryFrom(&w.ctx).Pause()
}

func (w *writer) resume() {
	weir.EntryFrom(&w.ctx).Resume()
	w.waits.stop()
}

func (w *writer) Write(p []byte) (int, error) {
	w.sending(http.StatusOK)
	w.count(len(p))
	if w.written == serverBuffer {
		w.awaitClient()
		defer w.resume()
	}
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	w.sending(http.StatusOK)
	w.count(len(s))
	if w.written == serverBuffer {
		w.awaitClient()
		defer w.resume()
	}
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps sendfile working. The status stays open if there is nothing to copy.
func (w *writer) ReadFrom(r io.Reader) (int64, error) {
	if !isFile(r) {
		r = copySource{r, w}
	}
	if w.status == 0 {
		w.prepare(http.StatusOK)
	}
	w.awaitClient()
	defer w.resume()
	w.written = serverBuffer
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 && w.status == 0 {
		w.status = http.StatusOK
		w.answer(http.StatusOK)
	}
	return n, err
}

// copySource keeps the waits for a response's source apart from those for the client.
type copySource struct {
	source io.Reader
	writer *writer
}

func (s copySource) Read(p []byte) (int, error) {
	s.writer.resume()
	defer s.writer.awaitClient()
	return s.source.Read(p)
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
	w.awaitClient()
	defer w.resume()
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
