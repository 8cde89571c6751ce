package weirhttp

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir-go/weir/rule"
)

// maxHops bounds the walk back through trusted proxies.
const maxHops = 32

func (c *config) clientIP(r *http.Request) string {
	if len(c.proxies) == 0 {
		// The server writes an IPv4 peer in its canonical form. IPv6 has a colon sooner.
		if peer, colon := r.RemoteAddr, strings.IndexByte(r.RemoteAddr, ':'); colon >= len("0.0.0.0") && peer[0] <= '9' {
			return peer[:colon]
		}
	}
	addr, isIP := rule.ParseIP(r.RemoteAddr)
	if len(c.proxies) > 0 && (!isIP || c.trusts(addr)) {
		addr = c.forwardedFor(r.Header[c.forwardedHeader], addr)
	}
	if !addr.IsValid() {
		return ""
	}
	return addr.String()
}

func (c *config) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(c.proxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// forwardedFor walks the header from its end, where the nearest proxy wrote.
// Whatever stands before the first untrusted address is the client's own claim.
// A hop that cannot be read gives no address: falling back to the proxy's would
// pass an allow list that holds the proxy.
func (c *config) forwardedFor(lines []string, peer netip.Addr) netip.Addr {
	hops := 0
	for _, line := range slices.Backward(lines) {
		for line != "" {
			comma := strings.LastIndexByte(line, ',')
			hop := strings.TrimSpace(line[comma+1:])
			line = line[:max(0, comma)]
			if hops++; hops > maxHops {
				return netip.Addr{}
			}
			if hop == "" {
				continue
			}
			if c.forwardedHeader == "Forwarded" {
				hop = forwardedNode(hop)
			}
			if peer, _ = rule.ParseIP(hop); !c.trusts(peer) {
				return peer
			}
		}
	}
	return peer
}

// forwardedNode returns the "for" of one element of an RFC 7239 header.
func forwardedNode(element string) string {
	for pair := range strings.SplitSeq(element, ";") {
		if key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(key, "for") {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}
