package weirhttp

import (
	"net/http"
	"net/netip"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/rule"
)

// ClientIP returns a request's param "ip", or the zero Addr if it has none.
//
// Behind [Middleware] it needs no options. Before it, as in a function given to
// [WithRefusal] or [WithParam], pass the same [WithTrustedProxies] and
// [WithForwardedHeader]. With neither a middleware nor options it returns the peer's
// address.
func ClientIP(r *http.Request, opts ...Option) netip.Addr {
	c := new(config)
	if s := servedFrom(r.Context()); s != nil && len(opts) == 0 {
		c = s.config
	}
	for _, opt := range opts {
		opt(c)
	}
	read := c.params[clientaddr.Param]
	if read == nil {
		read = c.clientIP
	}
	addr, _ := rule.ParseIP(read(r))
	return addr
}

// clientIP returns the param "ip", or "" if the request has no address.
func (c *config) clientIP(r *http.Request) string {
	if len(c.proxies.Ranges) == 0 {
		// The server writes an IPv4 peer in its canonical form. IPv6 has a colon sooner.
		host, _, hasPort := strings.Cut(r.RemoteAddr, ":")
		if hasPort && len(host) >= len("0.0.0.0") && host[0] <= '9' {
			return host
		}
	}
	addr := c.proxies.Client(r.RemoteAddr, linesOf(r.Header))
	if !addr.IsValid() {
		return ""
	}
	return addr.String()
}

// unverifiedIPs returns the addresses that an untrusted peer forwards, for access rules.
func (c *config) unverifiedIPs(r *http.Request) string {
	if c.params[clientaddr.Param] != nil || r.RemoteAddr == "" {
		return ""
	}
	claims := c.proxies.Unverified(r.RemoteAddr, linesOf(r.Header))
	if claims != "" {
		c.guard.Warn(weir.Warning{
			Code:    "untrusted-proxy",
			Problem: "a peer that is not a trusted proxy forwarded a client's address, so all the clients behind it share the peer's ip",
			Fix:     "if that peer is your own proxy, name it in weirhttp.WithTrustedProxies, or in --trusted-proxies for weir gateway",
		})
	}
	return claims
}

// linesOf is Header.Values for names that are known to be canonical.
func linesOf(h http.Header) clientaddr.Header {
	return func(name string) []string { return h[name] }
}
