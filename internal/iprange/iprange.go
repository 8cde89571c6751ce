// Package iprange reads the addresses and CIDR ranges in rules, and finds the
// narrowest one that holds an address.
package iprange

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sort"
	"strings"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/rule"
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

// Table does a longest prefix match, in time that grows with the logarithm of its
// ranges. It is immutable, and its zero value is empty.
type Table[V any] struct {
	rows []row[V] // by first address, and then from wide to narrow
}

type row[V any] struct {
	prefix netip.Prefix
	within int // the narrowest row that holds this one, or -1
	value  V
}

// NewTable takes ranges from [Parse].
func NewTable[V any](ranges map[netip.Prefix]V) Table[V] {
	sorted := slices.SortedFunc(maps.Keys(ranges), func(a, b netip.Prefix) int {
		return cmp.Or(a.Addr().Compare(b.Addr()), a.Bits()-b.Bits())
	})
	t := Table[V]{make([]row[V], 0, len(sorted))}
	for i, prefix := range sorted {
		t.rows = append(t.rows, row[V]{prefix, t.enclosing(i-1, prefix.Addr()), ranges[prefix]})
	}
	return t
}

// enclosing returns the first row that holds an address, from row i outwards, or -1.
func (t *Table[V]) enclosing(i int, addr netip.Addr) int {
	for i >= 0 && !t.rows[i].prefix.Contains(addr) {
		i = t.rows[i].within
	}
	return i
}

// Len counts the ranges.
func (t *Table[V]) Len() int { return len(t.rows) }

// Find returns the value of the narrowest range that holds a param's value. A client
// that came through NAT64 is also looked up by its IPv4 address.
func (t *Table[V]) Find(param string) (value V, found bool) {
	if len(t.rows) == 0 {
		return value, false
	}
	addr, ok := rule.ParseIP(param)
	if !ok {
		return value, false
	}
	return t.FindAddr(addr)
}

// FindAddr is Find for an address that has been read.
func (t *Table[V]) FindAddr(addr netip.Addr) (value V, found bool) {
	i := -1
	if addr.Is6() {
		if v4, translated := clientaddr.Translated(addr); translated {
			i = t.search(v4)
		}
	}
	if i < 0 {
		i = t.search(addr)
	}
	if i < 0 {
		return value, false
	}
	return t.rows[i].value, true
}

func (t *Table[V]) search(addr netip.Addr) int {
	after := sort.Search(len(t.rows), func(i int) bool { return addr.Less(t.rows[i].prefix.Addr()) })
	return t.enclosing(after-1, addr)
}
