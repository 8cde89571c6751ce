package clientaddr

import "net/netip"

// CustomerBits is the prefix that one IPv6 customer holds whole.
const CustomerBits = 64

// The IPv6 ranges whose addresses stand for IPv4 ones, as their leading bytes.
const (
	nat64      = "\x00\x64\xff\x9b\x00\x00\x00\x00\x00\x00\x00\x00" // 64:ff9b::/96, RFC 6052
	localNAT64 = "\x00\x64\xff\x9b\x00\x01"                         // 64:ff9b:1::/48, RFC 8215
	sixToFour  = "\x20\x02"                                         // 2002::/16, RFC 3056
	teredo     = "\x20\x01\x00\x00"                                 // 2001::/32, RFC 4380
)

func within(addr netip.Addr, prefix string) bool {
	b := addr.As16()
	return string(b[:len(prefix)]) == prefix
}

// Owner returns the addresses that count as one client with addr: an IPv4 address,
// also where an IPv6 one stands for it, or else an IPv6 network of so many bits.
func Owner(addr netip.Addr, ipv6Bits int) netip.Prefix {
	if v4, ok := embedded(addr); ok {
		addr = v4
	}
	// Under the local prefix, each network chooses where the IPv4 address goes.
	if addr.Is4() || within(addr, localNAT64) {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	return netip.PrefixFrom(addr, ipv6Bits).Masked()
}

// Translated returns the public IPv4 address of a client that came through NAT64.
// The well-known prefix must not carry a private one, which would be another
// network's in any case.
func Translated(addr netip.Addr) (netip.Addr, bool) {
	if !within(addr, nat64) {
		return netip.Addr{}, false
	}
	v4, _ := embedded(addr)
	return v4, isPublic(v4)
}

func embedded(addr netip.Addr) (netip.Addr, bool) {
	b := addr.As16()
	switch {
	case within(addr, nat64):
		return netip.AddrFrom4([4]byte(b[12:])), true
	case within(addr, sixToFour):
		return netip.AddrFrom4([4]byte(b[2:])), true
	case within(addr, teredo):
		return netip.AddrFrom4([4]byte{^b[12], ^b[13], ^b[14], ^b[15]}), true
	}
	return netip.Addr{}, false
}
