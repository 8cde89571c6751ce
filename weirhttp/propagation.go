package weirhttp

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/rule"
)

// The headers of [WithPropagation].
const (
	// PriorityHeader holds "low", "normal", "high" or "critical".
	PriorityHeader = "Weir-Priority"
	// TimeoutHeader holds the milliseconds that the client will wait.
	TimeoutHeader = "Weir-Timeout-Ms"
)

// WithPropagation carries a call's priority and deadline from one service to the next.
// [Transport] sends them, and [Middleware] believes them, in place of [WithPriority]. So
// give it only to a server whose clients are all yours. A request that fails because the
// client's deadline passed never counts against a breaker.
func WithPropagation() Option { return func(c *config) { c.propagates = true } }

// withPropagation replaces any headers that a proxy's request brought along.
func (t *transport) withPropagation(r *http.Request) *http.Request {
	priority := weir.PriorityFrom(r.Context())
	if t.priority != nil {
		priority = t.priority(r)
	}
	r = r.Clone(r.Context())
	if r.Header == nil {
		r.Header = http.Header{}
	}
	r.Header.Set(PriorityHeader, priority.String())
	r.Header.Del(TimeoutHeader)
	if deadline, ok := r.Context().Deadline(); ok {
		r.Header.Set(TimeoutHeader, strconv.FormatInt(max(0, time.Until(deadline).Milliseconds())+1, 10))
	}
	return r
}

func propagatedPriority(r *http.Request) weir.CallOption {
	if priority, ok := rule.ParsePriority(r.Header.Get(PriorityHeader)); ok {
		return weir.AtPriority(priority)
	}
	return weir.CallOption{}
}

func propagatedDeadline(r *http.Request) (context.Context, context.CancelFunc) {
	ms, err := strconv.ParseUint(r.Header.Get(TimeoutHeader), 10, 32)
	if err != nil {
		return r.Context(), func() {}
	}
	return weir.WithClientDeadline(r.Context(), time.Now().Add(time.Duration(ms)*time.Millisecond))
}
