package blame

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
)

// Unsendable reports whether a round trip failed because the request is one that
// net/http will not send. Those errors have no types, so it looks at the request.
func Unsendable(r *http.Request, err error) bool {
	if isNetwork(err) {
		return false
	}
	return HeadersTooLarge(err) || !validTarget(r) || !validFields(r.Header) || !validFields(r.Trailer) ||
		needsHTTP1(r.Header) || wrongLength(r)
}

// HeadersTooLarge reports whether a request's headers are more than an HTTP/2 host
// takes. Only the text tells, as net/http exports neither the error nor the limit.
func HeadersTooLarge(err error) bool {
	return strings.Contains(err.Error(), "request header list larger")
}

// IsTimeout reports whether an error, which may be nil, is that of a deadline.
func IsTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

func isNetwork(err error) bool {
	_, onSocket := errors.AsType[net.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return onSocket || untrusted || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func validTarget(r *http.Request) bool {
	host, err := httpguts.PunycodeHostPort(cmp.Or(r.Host, r.URL.Host))
	isToken := httpguts.ValidHeaderFieldName
	return err == nil && httpguts.ValidHostHeader(host) && r.URL.Host != "" &&
		(r.URL.Scheme == "http" || r.URL.Scheme == "https") &&
		isToken(cmp.Or(r.Method, http.MethodGet)) &&
		!strings.ContainsFunc(r.URL.RequestURI(), unicode.IsControl)
}

func validFields(h http.Header) bool {
	invalid := func(value string) bool { return !httpguts.ValidHeaderFieldValue(value) }
	for name, values := range h {
		if !httpguts.ValidHeaderFieldName(name) || slices.ContainsFunc(values, invalid) {
			return false
		}
	}
	return true
}

// needsHTTP1 reports whether a request has a header about its connection, which
// HTTP/2 forbids (RFC 9113, 8.2.2). For a WebSocket, net/http picks HTTP/1.1 itself.
func needsHTTP1(h http.Header) bool {
	if strings.EqualFold(h.Get("Upgrade"), "websocket") && httpguts.HeaderValuesContainsToken(h["Connection"], "upgrade") {
		return false
	}
	beyond := func(name string, harmless ...string) bool {
		return len(h[name]) > 1 || h.Get(name) != "" && !slices.Contains(harmless, strings.ToLower(h.Get(name)))
	}
	return beyond("Upgrade") || beyond("Connection", "close", "keep-alive") || beyond("Transfer-Encoding", "chunked")
}

// wrongLength measures a body that is in memory. An [Upload] measures any other.
func wrongLength(r *http.Request) bool {
	switch {
	case r.ContentLength <= 0:
		return false
	case r.Body == nil || r.Body == http.NoBody:
		return true
	case r.GetBody == nil:
		return false
	}
	body, err := r.GetBody()
	if err != nil {
		return true
	}
	defer body.Close()
	length, err := io.Copy(io.Discard, io.LimitReader(body, r.ContentLength+1))
	return err != nil || length != r.ContentLength
}
