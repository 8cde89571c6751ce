package weirhttp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/blame"
	"github.com/weir-go/weir/internal/clientaddr"
)

// Transport guards each request that it sends through base, or through
// [http.DefaultTransport] if base is nil. It is safe for concurrent use.
//
// The resource is the URL's host in lower case, with its port unless that is the
// scheme's own: "api.example.com" or "localhost:8080". A refused request is not
// sent, and its error matches [weir.ErrBlocked]. A 5xx, a timeout and a broken
// response are failures, and a request that is itself invalid or broken is not. The
// guard's classifier sees a 5xx or a 429 as a [StatusError].
//
// A call lasts until its response's body is closed or read to the end, or
// its context ends. A [weir.Timeout] rule bounds all of that.
//
// Under a [weir.Retry] rule it repeats a failure or a 429, if the request is idempotent
// or was never sent. It obeys Retry-After, as [weir.Entry.PushBack] says.
//
// The options that apply are [WithResource], [WithPrefix], [WithParam],
// [WithPriority], [WithCost] and [WithPropagation].
func Transport(guard *weir.Guard, base http.RoundTripper, opts ...Option) http.RoundTripper {
	if base == nil {
		base = http.DefaultTransport
	}
	return &transport{base: base, config: newConfig(config{
		guard:    guard,
		resource: func(r *http.Request) string { return authority(r.URL) },
		// Request.Host is empty on a client, or a proxy's own name.
		params: map[string]func(*http.Request) string{"host": func(r *http.Request) string { return hostname(r.URL) }},
	}, opts)}
}

type transport struct {
	*config
	base http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	name := cmp.Or(t.resource(r), Unmatched)
	entry, err := t.enter(r, name)
	if err != nil {
		if r.Body != nil {
			r.Body.Close() // a RoundTripper must, even when it sends nothing
		}
		return nil, err
	}
	if entry.Retries() {
		return t.sendWithRetries(r, name, entry)
	}
	only := t.send(r, name, entry)
	return only.Value, only.Err
}

// send makes one attempt, which lasts as long as its response.
func (t *transport) send(r *http.Request, name string, entry weir.Entry) (a weir.Attempt[*http.Response]) {
	outcome := weir.Failure // if base panics
	defer func() { entry.End(outcome) }()
	if entry.Timed() {
		r = r.WithContext(entry.Bound(r.Context()))
	}
	if t.propagates {
		r = t.withPropagation(r)
	}
	call := outbound{entry: entry, guard: t.guard, resource: t.prefix + name, ctx: r.Context()}
	r, call.upload = blame.Watch(r, entry)
	a.Value, a.Err = t.base.RoundTrip(r) //nolint:bodyclose // the caller gets the response
	call.answer(a.Value)
	if a.Err != nil {
		outcome = call.unanswered(r, a.Err)
		a.Failed = outcome == weir.Failure
	} else if a.Value != nil {
		byStatus := call.answered(a.Value)
		call.advise(&a, byStatus)
		call.follow(r.Method, a.Value, byStatus)
		entry = weir.Entry{}
	}
	return a
}

func (t *transport) enter(r *http.Request, name string) (weir.Entry, error) {
	resource := t.resources.Get(name)
	var buf [4]weir.CallOption
	opts := append(buf[:0], weir.Outbound())
	for _, wanted := range resource.Params() {
		// A proxy's request has the peer's RemoteAddr, but the middleware knows the client.
		if wanted != clientaddr.Param || t.params[wanted] != nil || servedFrom(r.Context()) == nil {
			opts = append(opts, t.param(r, name, wanted))
		}
	}
	return resource.Entry(r.Context(), t.appendOptions(opts, r)...)
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] looks for.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

// outbound is one admitted request.
type outbound struct {
	entry    weir.Entry
	guard    *weir.Guard
	resource string
	ctx      context.Context
	upload   *blame.Upload
}

// unanswered returns what it means that a request got no response.
func (c outbound) unanswered(r *http.Request, err error) weir.Outcome {
	if c.upload.Stalled() || blame.Unsendable(r, err) {
		return weir.Ignored
	}
	return c.classify(err)
}

func (c outbound) classify(err error) weir.Outcome {
	// net/http reports a cancellation by its cause, which may be any error.
	if errors.Is(c.ctx.Err(), context.Canceled) || c.upload.Err() != nil {
		return weir.Ignored
	}
	return c.guard.Classify(c.resource, err)
}

// authority gives every spelling of a server one name.
func authority(u *url.URL) string {
	host, port := hostname(u), u.Port()
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if port == "" || port == "80" && u.Scheme == "http" || port == "443" && u.Scheme == "https" {
		return host
	}
	return host + ":" + port
}
