package keytable

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

// AddressParam is the param whose values are read as addresses.
const AddressParam = clientaddr.Param

// MaxParams bounds the params of one key.
const MaxParams = 4

// UsualLength is the room that spares most keys' texts an allocation.
const UsualLength = 128

const maxGroupLength = len("ffff:ffff:ffff:ffff:ffff:ffff:ffff:fffe/127")

// Form says how a rule makes a key of a call's params. A key of one param is its value,
// or for an address that of its owner. A key of several is those with commas between
// them, as [Join] writes it. That text goes into a store's keys, so it never changes.
//
// The zero value is that of a rule without keys. It is immutable.
type Form struct {
	Params   []string
	ipv6Bits int
	address  int // the place of "ip" among the Params, or -1
}

// FormOf returns the form of a key of these params, with IPv6 addresses grouped by /64.
func FormOf(params ...string) Form {
	return Form{params, clientaddr.CustomerBits, slices.Index(params, AddressParam)}
}

// Form returns the form of the rule's keys.
func (r Rule) Form() Form {
	if r.Param == "" {
		return FormOf()
	}
	f := FormOf(append([]string{r.Param}, r.MoreParams...)...)
	f.ipv6Bits = field.Or(r.IPv6Prefix, f.ipv6Bits)
	return f
}

// Name returns the params with commas between them.
func (f *Form) Name() string { return strings.Join(f.Params, ",") }

// Joins reports whether a key has several params.
func (f *Form) Joins() bool { return len(f.Params) > 1 }

// Equal reports whether both forms give each call the same key.
func (f *Form) Equal(other Form) bool {
	return slices.Equal(f.Params, other.Params) && f.ipv6Bits == other.ipv6Bits
}

func (f *Form) isAddress() bool { return f.address == 0 && len(f.Params) == 1 }

// Key returns the key of a call that has a value for each param.
func (f *Form) Key(values ...string) string {
	if f.Joins() {
		var buf [UsualLength]byte
		return string(f.appendJoined(buf[:0], values))
	}
	return f.Group(values[0])
}

// AppendKey appends the text that a call's key counts against. A Value of several params
// must come from [Form.Key].
func (f *Form) AppendKey(dst []byte, k *Key) []byte {
	if k.hasValues(f) {
		return f.appendJoined(dst, k.Values)
	}
	if f.isAddress() {
		if grouped := f.appendGroup(dst, k.Value); grouped != nil {
			return grouped
		}
	}
	return append(dst, k.Value...)
}

// Text returns the Value that a key stands for.
func (f *Form) Text(k *Key) string {
	if k.hasValues(f) {
		return f.Key(k.Values...)
	}
	return k.Value
}

// Group returns the key that a text counts against: the text itself, unless it is or
// holds an address.
func (f *Form) Group(text string) string {
	if f.isAddress() {
		if group := f.appendGroup(nil, text); group != nil {
			return string(group)
		}
	} else if f.Joins() && f.address >= 0 {
		if values, ok := f.Split(text); ok {
			return f.Key(values...)
		}
	}
	return text
}

// Canonical returns a key's text with each value spelled as adapters give it.
func (f *Form) Canonical(text string) string {
	if !slices.ContainsFunc(f.Params, field.HasScheme) {
		return text
	}
	values, ok := f.Split(text)
	if !ok {
		return text
	}
	for i, param := range f.Params {
		values[i] = field.Canonical(param, values[i])
	}
	return Join(values...)
}

// Group is [Form.Group] for one param.
func Group(param, value string) string {
	if param != AddressParam {
		return value
	}
	f := Form{Params: []string{param}, ipv6Bits: clientaddr.CustomerBits}
	return f.Group(value)
}

// appendGroup appends the key of an address, or returns nil when the value is
// its own key. One IPv6 customer holds a whole network, and a port is no identity.
func (f *Form) appendGroup(dst []byte, value string) []byte {
	if strings.IndexByte(value, ':') < 0 {
		return nil
	}
	addr, ok := rule.ParseIP(value)
	if !ok {
		return nil
	}
	owner := f.Owner(addr)
	if owner.IsSingleIP() {
		return owner.Addr().AppendTo(dst)
	}
	return owner.AppendTo(dst)
}

// Owner returns the addresses that share a key with this one.
func (f *Form) Owner(addr netip.Addr) netip.Prefix { return clientaddr.Owner(addr, f.ipv6Bits) }

// Join returns the text of a key. Among several values, a backslash goes before each
// comma and backslash, so that no two lists of one length have the same text.
func Join(values ...string) string {
	if len(values) == 1 {
		return values[0]
	}
	plain := Form{address: -1}
	return string(plain.appendJoined(nil, values))
}

func (f *Form) appendJoined(dst []byte, values []string) []byte {
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		if i == f.address {
			if grouped := f.appendGroup(dst, value); grouped != nil {
				dst = grouped
				continue
			}
		}
		dst = appendEscaped(dst, value)
	}
	return dst
}

func appendEscaped(dst []byte, value string) []byte {
	if strings.IndexByte(value, ',') < 0 && strings.IndexByte(value, '\\') < 0 {
		return append(dst, value...)
	}
	for _, c := range []byte(value) {
		if c == ',' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return dst
}

// Split undoes [Join]. It reports false unless the text has a value for each param.
func (f *Form) Split(text string) (values []string, ok bool) {
	if !f.Joins() {
		return []string{text}, true
	}
	return f.appendSplit(nil, text)
}

// appendSplit allocates only for a value that has an escape.
func (f *Form) appendSplit(values []string, text string) (_ []string, ok bool) {
	start := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case ',':
			values, start = append(values, unescape(text[start:i])), i+1
		case '\\':
			i++
			if i == len(text) || text[i] != ',' && text[i] != '\\' {
				return nil, false
			}
		}
	}
	return append(values, unescape(text[start:])), len(values)+1 == len(f.Params)
}

func unescape(value string) string {
	if strings.IndexByte(value, '\\') < 0 {
		return value
	}
	return strings.NewReplacer(`\,`, ",", `\\`, `\`).Replace(value)
}
