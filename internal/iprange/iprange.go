// Package iprange reads the addresses and CIDR ranges in rules, and finds the
// narrowest one that holds an address.
package iprange

import (
	"net/netip"
	"strings"
)

// Parse reads an address or a range, and unmaps an IPv4-mapped one.
func Parse(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		addr = addr.WithZone("").Unmap()
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, false
	}
	const mappedBits = 96
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix.Masked(), true
}

// Resembles tells a range, even a mistyped "10.0.0/8", from a value such as "team/ops".
func Resembles(text string) bool {
	addr, _, hasBits := strings.Cut(strings.TrimSpace(text), "/")
	v4 := strings.Trim(addr, "0123456789.") == "" && strings.Contains(addr, ".")
	v6 := strings.Trim(addr, "0123456789abcdefABCDEF:.") == "" && strings.Count(addr, ":") > 1
	return hasBits && (v4 || v6)
}
