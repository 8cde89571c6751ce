package weirhttp

import (
	"net/http"
	"net/netip"
	"sync/atomic"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/handles"
	"github.com/weir-go/weir/internal/pattern"
)

// Option configures [Middleware] or [Transport]. The functions given to options
// run for each request, and must be safe for concurrent use.
type Option func(*config)

type config struct {
	guard                *weir.Guard
	resources            *handles.Cache[*weir.Resource]
	kept                 *atomic.Pointer[keptHeaders]
	templates            *handles.Cache[*pattern.Template]
	noRoutes, ignoreCase bool
	mux                  *http.ServeMux
	resource             func(*http.Request) string
	prefix               string
	params               map[string]func(*http.Request) string
	priority             func(*http.Request) weir.Priority
	cost                 func(*http.Request) int
	refuse               func(http.ResponseWriter, *http.Request, *weir.BlockError)
	quotaHeaders         bool
	propagates           bool
	proxies              clientaddr.Proxies
}

func newConfig(c config, opts []Option) *config {
	for _, opt := range opts {
		opt(&c)
	}
	c.resources = handles.New(c.guard.Resource, c.prefix)
	c.kept = new(atomic.Pointer[keptHeaders])
	c.kept.Store(new(keptHeaders))
	c.templates = handles.New(pattern.ParseRoute, "")
	return &c
}

// WithMux names the ServeMux that will serve the request, for a middleware that
// has other middleware between it and the mux. Rules hold without it, but the routes
// have no names: a rule with a "*" then has one limit for all of them, or a breaker
// for each path.
func WithMux(mux *http.ServeMux) Option { return func(c *config) { c.mux = mux } }

// WithoutRoutes says that no router stands behind the middleware, as before a reverse
// proxy. Rules then go by the request alone, and the guard does not warn of a hidden mux.
func WithoutRoutes() Option { return func(c *config) { c.noRoutes = true } }

// WithIgnoreCase matches the paths in rules in any case, for a server that does.
func WithIgnoreCase() Option { return func(c *config) { c.ignoreCase = true } }

// WithResource names each request's resource, for other routers. Return a route
// pattern, not a path, so that the names are few. An empty name is [Unmatched].
func WithResource(name func(*http.Request) string) Option {
	return func(c *config) { c.resource = name }
}

// WithPrefix puts a prefix, such as "edge:", before each resource's name. A
// request can then pass one guard twice, as before and after authentication, and
// meet each rule once: rules on routes leave prefixed names alone.
func WithPrefix(prefix string) Option { return func(c *config) { c.prefix = prefix } }

// WithParam reads a param of your own from the request, when a rule asks for it.
// For a rule that is not on a route, which any handler's call may meet, that is on
// every admitted request.
func WithParam(name string, value func(*http.Request) string) Option {
	return func(c *config) {
		if c.params == nil {
			c.params = map[string]func(*http.Request) string{}
		}
		c.params[name] = value
	}
}

// WithPriority gives each request's priority. Do not take it from anything that
// a client can set.
func WithPriority(priority func(*http.Request) weir.Priority) Option {
	return func(c *config) { c.priority = priority }
}

// WithCost gives each request's cost. A negative one is answered with 400.
func WithCost(cost func(*http.Request) int) Option { return func(c *config) { c.cost = cost } }

// WithRefusal replaces the status and body of a refusal. Retry-After and the
// RateLimit headers are already set when write runs, and [Status] has the usual
// status. It does not run for a refusal whose [weir.Response] has a body.
func WithRefusal(write func(http.ResponseWriter, *http.Request, *weir.BlockError)) Option {
	return func(c *config) { c.refuse = write }
}

// WithQuotaHeaders puts the RateLimit headers on admitted responses, and not
// only on refusals.
func WithQuotaHeaders() Option { return func(c *config) { c.quotaHeaders = true } }

// WithTrustedProxies names your own proxies. For a request from one, the param
// "ip" is the last address in X-Forwarded-For that is not one of them. A peer on
// a Unix socket then counts as one too.
func WithTrustedProxies(ranges ...netip.Prefix) Option {
	return func(c *config) { c.proxies.Ranges = append(c.proxies.Ranges, ranges...) }
}

// WithForwardedHeader names the header that the trusted proxies write, in place
// of X-Forwarded-For: Forwarded, or one that lists addresses, such as X-Real-IP.
// Only one is ever read, because a client can forge the others.
func WithForwardedHeader(name string) Option {
	return func(c *config) { c.proxies.Header = http.CanonicalHeaderKey(name) }
}
