package iprange

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"net/netip"
	"slices"
	"sort"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/rule"
)

// Table does a longest prefix match, in time that grows with the logarithm of its
// ranges. It is immutable, and its zero value is empty.
type Table[V any] struct {
	v4, v6 rows
	values []V
}

// rows is ranges by their first address, and then from wide to narrow.
type rows []row

type row struct {
	first, mask number
	within      int32 // the narrowest row that holds this one, or -1
	value       int32
}

// number is an address with its first bit highest. With netip.Addr in its place, a
// look-up took twice the 30 ns that a condition may add to a call.
type number struct{ hi, lo uint64 }

const wordBits, v4Bits = 64, 32

func numberOf(addr netip.Addr) number {
	b := addr.As16()
	n := number{binary.BigEndian.Uint64(b[:]), binary.BigEndian.Uint64(b[8:])}
	if addr.Is4() {
		return number{hi: n.lo << v4Bits}
	}
	return n
}

// NewTable takes ranges from [Parse].
func NewTable[V any](ranges map[netip.Prefix]V) (t Table[V]) {
	const ones = ^uint64(0)
	for _, prefix := range slices.SortedFunc(maps.Keys(ranges), func(a, b netip.Prefix) int {
		return cmp.Or(a.Addr().Compare(b.Addr()), a.Bits()-b.Bits())
	}) {
		to, first := &t.v6, numberOf(prefix.Addr())
		if prefix.Addr().Is4() {
			to = &t.v4
		}
		mask := number{^(ones >> prefix.Bits()), ^(ones >> max(0, prefix.Bits()-wordBits))}
		*to = append(*to, row{first, mask, int32(to.enclosing(len(*to)-1, first)), int32(len(t.values))})
		t.values = append(t.values, ranges[prefix])
	}
	return t
}

// enclosing returns the first row that holds an address, from row i outwards, or -1.
func (r rows) enclosing(i int, n number) int {
	for i >= 0 && (n.hi&r[i].mask.hi != r[i].first.hi || n.lo&r[i].mask.lo != r[i].first.lo) {
		i = int(r[i].within)
	}
	return i
}

// search returns the place of the value of the narrowest range that holds an address, or -1.
func (r rows) search(n number) int {
	after := sort.Search(len(r), func(i int) bool { return n.hi < r[i].first.hi || n.hi == r[i].first.hi && n.lo < r[i].first.lo })
	if i := r.enclosing(after-1, n); i >= 0 {
		return int(r[i].value)
	}
	return -1
}

// Len counts the ranges.
func (t *Table[V]) Len() int { return len(t.values) }

// Find returns the value of the narrowest range that holds a param's value. A client
// that came through NAT64 is also looked up by its IPv4 address.
func (t *Table[V]) Find(param string) (value V, found bool) {
	if len(t.values) == 0 {
		return value, false
	}
	if n, ok := parsePlainIPv4(param); ok {
		return t.at(t.v4.search(n))
	}
	addr, ok := rule.ParseIP(param)
	if !ok {
		return value, false
	}
	return t.FindAddr(addr)
}

// FindAddr is Find for an address that has been read.
func (t *Table[V]) FindAddr(addr netip.Addr) (value V, found bool) {
	if addr.Is4() {
		return t.at(t.v4.search(numberOf(addr)))
	}
	if v4, translated := clientaddr.Translated(addr); translated {
		if i := t.v4.search(numberOf(v4)); i >= 0 {
			return t.at(i)
		}
	}
	return t.at(t.v6.search(numberOf(addr)))
}

func (t *Table[V]) at(i int) (value V, found bool) {
	if i < 0 {
		return value, false
	}
	return t.values[i], true
}

// parsePlainIPv4 reads the usual spelling of an IPv4 address, and no other.
func parsePlainIPv4(text string) (n number, ok bool) {
	const octets, base = 4, 10
	var address uint64
	for part := range octets {
		length, octet := 0, uint64(0)
		for ; length < len(text) && text[length]-'0' < base && octet <= math.MaxUint8; length++ {
			octet = octet*base + uint64(text[length]-'0')
		}
		if length == 0 || octet > math.MaxUint8 || length > 1 && text[0] == '0' {
			return n, false
		}
		address, text = address<<8|octet, text[length:]
		if part < octets-1 {
			if text == "" || text[0] != '.' {
				return n, false
			}
			text = text[1:]
		}
	}
	return number{hi: address << v4Bits}, text == ""
}
