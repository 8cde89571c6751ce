package weirgrpc

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/rule"
)

// WithTrustedProxies names your own proxies. For a call from one, a server's param
// "ip" is the last address in the metadata x-forwarded-for that is not one of them.
// A peer on a Unix socket then counts as one too.
func WithTrustedProxies(ranges ...netip.Prefix) Option {
	return func(i *interceptor) { i.proxies.Ranges = append(i.proxies.Ranges, ranges...) }
}

// addAddressParams gives a server the param "ip", unless an option has.
func (i *interceptor) addAddressParams() {
	if slices.ContainsFunc(i.params, func(p param) bool { return p.name == clientaddr.Param }) {
		return
	}
	peers := new(peerIPs)
	client := func(ctx context.Context, _ Call) string {
		if len(i.proxies.Ranges) == 0 {
			return peers.read(ctx)
		}
		if addr := i.proxies.Client(peers.read(ctx), incoming(ctx)); addr.IsValid() {
			return addr.String()
		}
		return ""
	}
	unverified := func(ctx context.Context, _ Call) string {
		claims := i.proxies.Unverified(peers.read(ctx), incoming(ctx))
		if claims != "" {
			i.guard.Warn(weir.Warning{
				Code:    "untrusted-proxy",
				Problem: "a gRPC peer that is not a trusted proxy forwarded a client's address, so all the clients behind it share the peer's ip",
				Fix:     "if that peer is your own proxy, name it in weirgrpc.WithTrustedProxies",
			})
		}
		return claims
	}
	i.params = append(i.params, param{clientaddr.Param, client, true}, param{clientaddr.UnverifiedParam, unverified, true})
}

func incoming(ctx context.Context) clientaddr.Header {
	return func(name string) []string { return metadata.ValueFromIncomingContext(ctx, name) }
}

// peerIPs keeps the text of recent peers' addresses. A connection makes many
// calls, and formatting its address for each is a sixth of their cost. It takes
// 128 KB, and about 100 bytes for each port seen. The zero value is ready.
type peerIPs struct {
	byPort [1 << 14]atomic.Pointer[peerIP]
}

type peerIP struct {
	addr *net.TCPAddr
	text string
}

func (c *peerIPs) read(ctx context.Context) string {
	p, ok := peer.FromContext(ctx)
	if !ok || p.Addr == nil {
		return ""
	}
	if tcp, ok := p.Addr.(*net.TCPAddr); ok {
		slot := &c.byPort[uint(tcp.Port)%uint(len(c.byPort))]
		known := slot.Load()
		if known == nil || known.addr != tcp {
			known = &peerIP{tcp, tcp.IP.String()}
			slot.Store(known)
		}
		return known.text
	}
	if addr, ok := rule.ParseIP(p.Addr.String()); ok {
		return addr.String()
	}
	return ""
}
