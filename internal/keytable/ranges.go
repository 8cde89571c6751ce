package keytable

import (
	"net/netip"
	"strings"

	"github.com/weir-go/weir/internal/iprange"
	"github.com/weir-go/weir/rule"
)

// Ranges finds the limits that a rule gives to ranges of addresses. It is immutable, and
// its zero value has none.
type Ranges[V any] struct {
	form             Form
	overrides, plans iprange.Table[V]
}

// RangesOf gives each range among a rule's Overrides and Limits what the functions
// return for its text.
func RangesOf[V any](r Rule, override, plan func(text string) V) Ranges[V] {
	table := func(limits map[string]int, evenAddresses bool, valueOf func(string) V) iprange.Table[V] {
		ranges := map[netip.Prefix]V{}
		for text := range limits {
			if !evenAddresses && !strings.Contains(text, "/") {
				continue
			}
			if prefix, ok := iprange.Parse(text); ok {
				ranges[prefix] = valueOf(text)
			}
		}
		return iprange.NewTable(ranges)
	}
	return Ranges[V]{r.Form(), table(r.Overrides, false, override), table(r.Limits, r.LimitBy == AddressParam, plan)}
}

// Any reports whether the rule has a range.
func (r *Ranges[V]) Any() bool { return r.overrides.Len()+r.plans.Len() > 0 }

// Override finds the narrowest range that holds a key, given as any of its addresses or
// as its own text. All the addresses of one key get the same answer.
func (r *Ranges[V]) Override(value string) (limit V, found bool) {
	if r.overrides.Len() == 0 || !r.form.isAddress() || strings.IndexByte(value, ':') < 0 {
		return r.overrides.Find(value)
	}
	network, _, _ := strings.Cut(value, "/")
	addr, ok := rule.ParseIP(network)
	if !ok {
		return limit, false
	}
	return r.overrides.FindAddr(r.form.Owner(addr).Addr())
}

// Plan finds the narrowest range that holds the value of the rule's LimitBy.
func (r *Ranges[V]) Plan(value string) (limit V, found bool) { return r.plans.Find(value) }
