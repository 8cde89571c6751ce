package keytable

import (
	"strings"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/rule"
)

// AddressParam is the param whose values are read as addresses.
const AddressParam = "ip"

const maxGroupLength = len("ffff:ffff:ffff:ffff::/64") // of any but a translator's

// Group returns the key that a value counts against: the value itself, unless
// it is an address.
func Group(param, value string) string {
	if param == AddressParam {
		if group := appendGroup(nil, value); group != nil {
			return string(group)
		}
	}
	return value
}

// appendGroup appends the key of an address, or returns nil when the value is
// its own key. One IPv6 customer holds a whole /64, and a port is no identity.
func appendGroup(dst []byte, value string) []byte {
	if strings.IndexByte(value, ':') < 0 {
		return nil
	}
	addr, ok := rule.ParseIP(value)
	if !ok {
		return nil
	}
	owner := clientaddr.Owner(addr)
	if owner.IsSingleIP() {
		return owner.Addr().AppendTo(dst)
	}
	return owner.AppendTo(dst)
}
