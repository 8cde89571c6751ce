// Package clientaddr finds the address of the client behind proxies and behind
// the gateways between IPv4 and IPv6. The HTTP and gRPC adapters and the gateway
// share it.
package clientaddr

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir-go/weir/internal/httplist"
	"github.com/weir-go/weir/rule"
)

// The headers in which proxies name a client, as net/http spells them.
const (
	XForwardedFor = "X-Forwarded-For"
	XRealIP       = "X-Real-Ip"
	Forwarded     = "Forwarded" // RFC 7239
)

// The params in which adapters pass what they find. Only access rules read the
// second, which lists addresses with spaces between them.
const (
	Param           = "ip"
	UnverifiedParam = "ip:unverified"
)

// maxHops bounds the addresses that are read from one header.
const maxHops = 32

// Header returns the lines of a request's header.
type Header func(name string) []string

// Proxies says who may name a client, and how. The zero value trusts no one. It
// is safe for concurrent use.
type Proxies struct {
	Ranges []netip.Prefix
	// Header is the one that the proxies write. Empty is [XForwardedFor].
	Header string
}

// Trusts reports whether a connection's peer is one of the proxies. Once there are
// any, so is a peer that has no address, as on a Unix socket.
func (p *Proxies) Trusts(peer string) bool {
	if len(p.Ranges) == 0 {
		return false
	}
	addr, isIP := rule.ParseIP(peer)
	return !isIP || p.contains(addr)
}

func (p *Proxies) contains(addr netip.Addr) bool {
	return slices.ContainsFunc(p.Ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
}

// Client returns the nearest address that is not one of the proxies. Whatever
// stands before it in the header is that client's own claim. A hop that cannot be
// read gives the zero Addr: the proxy's would pass an allow list that holds the proxy.
func (p *Proxies) Client(peer string, header Header) netip.Addr {
	client, _ := rule.ParseIP(peer)
	if !p.Trusts(peer) {
		return client
	}
	name := cmp.Or(p.Header, XForwardedFor)
	for client = range hops(name, header(name)) {
		if !p.contains(client) {
			break
		}
	}
	return client
}

// Unverified lists the addresses for which the [Proxies.Client] says that it is a
// proxy, as [UnverifiedParam] has them. Nothing vouches for them, so they may bar a request and never admit one.
// Otherwise a balancer that no one listed, and whose own address is on an allow
// list, would let everyone in. A hop that cannot be read is "unknown".
//
// It returns none once the proxies have traced a request to a public address: what
// a client's own proxy says of the network behind it is not ours to judge.
func (p *Proxies) Unverified(peer string, header Header) string {
	names := []string{XForwardedFor, Forwarded, XRealIP, p.Header}
	if p.Header == "" {
		names = names[:len(names)-1]
	}
	if !slices.ContainsFunc(names, func(name string) bool { return len(header(name)) > 0 }) {
		return ""
	}
	client := p.Client(peer, header)
	if p.Trusts(peer) && isPublic(client) && !p.contains(client) {
		return ""
	}
	var claims []string
	for _, name := range names {
		for hop := range hops(name, header(name)) {
			if !hop.IsValid() {
				claims = append(claims, "unknown")
			} else if hop != client && !p.contains(hop) {
				claims = append(claims, hop.String())
			}
		}
	}
	return strings.Join(claims, " ")
}

// Sampler picks the requests whose forwarded addresses are read only for the warning of
// an untrusted proxy: the first ones, and then a few. The zero value is ready, and it is
// safe for concurrent use.
type Sampler struct{ picked atomic.Int32 }

// Picks reports whether to read those of one more request.
func (s *Sampler) Picks() bool {
	const first, oneIn = 1000, 64
	if s.picked.Load() < first {
		s.picked.Add(1)
		return true
	}
	return rand.Uint32()%oneIn == 0
}

func isPublic(addr netip.Addr) bool {
	shared := netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10) // RFC 6598, which clusters use for pods
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !shared.Contains(addr)
}

// hops yields a header's addresses from its end, where the nearest proxy wrote. One
// that cannot be read is the zero Addr, and so are all those past maxHops together.
func hops(name string, lines []string) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		count := 0
		for _, line := range slices.Backward(lines) {
			for hop := range httplist.Backward(line, ',') {
				count++
				if count > maxHops {
					yield(netip.Addr{})
					return
				}
				if name == Forwarded {
					hop = forwardedFor(hop)
				}
				addr, _ := rule.ParseIP(hop)
				if !yield(addr) {
					return
				}
			}
		}
	}
}

// forwardedFor returns the "for" of one element of a Forwarded header, or "" unless
// it has exactly one.
func forwardedFor(element string) string {
	node, found := "", false
	for pair := range httplist.Backward(element, ';') {
		key, value, _ := strings.Cut(pair, "=")
		if !strings.EqualFold(key, "for") {
			continue
		}
		if found {
			return ""
		}
		node, found = strings.Trim(value, `"`), true
	}
	// A port may be obfuscated, as in "192.0.2.1:_a" (RFC 7239, 6.3).
	node, _, _ = strings.Cut(node, ":_")
	return node
}
