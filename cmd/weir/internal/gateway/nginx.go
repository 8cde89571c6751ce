package gateway

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

// nginx's auth_request understands a refusal only as a 403, and drops its body and headers.
// So the whole response travels in one header, and nginx brings that back to refusalPath to
// have it sent. Weir keeps nothing in between, so any instance can do that.
const (
	xWeirRefusal = "X-Weir-Refusal"
	refusalPath  = "/_weir/refusal"
	// xWeirStatus is the refusal's real status, for nginx's log.
	xWeirStatus = "X-Weir-Status"
)

// nginxWriter holds a response back, until send.
type nginxWriter struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (w *nginxWriter) WriteHeader(status int)         { w.status = status }
func (w *nginxWriter) Write(body []byte) (int, error) { return w.body.Write(body) }

// send writes no body, which nginx would not read, and so would close the connection.
func (w *nginxWriter) send() {
	if w.status == http.StatusOK {
		return
	}
	h := w.Header()
	h.Del("Content-Length")
	var whole bytes.Buffer
	fmt.Fprintf(&whole, "HTTP/1.1 %d \r\nContent-Length: %d\r\n", w.status, w.body.Len())
	_ = h.Write(&whole) // a buffer cannot fail
	whole.WriteString("\r\n")
	whole.Write(w.body.Bytes())
	h.Set(xWeirRefusal, base64.StdEncoding.EncodeToString(whole.Bytes()))
	h.Set(xWeirStatus, strconv.Itoa(w.status))
	w.ResponseWriter.WriteHeader(http.StatusForbidden)
}

// replayRefusal sends the response that nginx has brought back. Without one, the 403 was
// nginx's own. It never answers 2xx, so no request can pass by coming here.
func replayRefusal(w http.ResponseWriter, r *http.Request) {
	whole := base64.NewDecoder(base64.StdEncoding, strings.NewReader(r.Header.Get(xWeirRefusal)))
	refusal, err := http.ReadResponse(bufio.NewReader(whole), nil) //nolint:bodyclose // it is in memory
	if err != nil || refusal.StatusCode < http.StatusBadRequest {
		http.Error(w, http.StatusText(http.StatusForbidden), http.StatusForbidden)
		return
	}
	maps.Copy(w.Header(), refusal.Header)
	w.WriteHeader(refusal.StatusCode)
	_, _ = io.Copy(w, refusal.Body) // it fails when nginx has gone
}
