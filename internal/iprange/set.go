package iprange

import (
	"net/netip"
	"slices"
)

// Set is a list of exact values, addresses and ranges. It is immutable, and its zero
// value is empty.
type Set struct {
	few    []string // in place of many, as a scan of so few beats a hash
	many   map[string]struct{}
	ranges Table[struct{}]
}

// NewSet reads each entry as an address or a range, or else as an exact value.
func NewSet(entries []string) Set {
	const few = 8
	var s Set
	var exact []string
	ranges := map[netip.Prefix]struct{}{}
	for _, entry := range entries {
		if prefix, ok := Parse(entry); ok {
			ranges[prefix] = struct{}{}
		} else {
			exact = append(exact, entry)
		}
	}
	s.ranges = NewTable(ranges)
	if len(exact) <= few {
		s.few = exact
		return s
	}
	s.many = make(map[string]struct{}, len(exact))
	for _, value := range exact {
		s.many[value] = struct{}{}
	}
	return s
}

// Has reports whether a value is an entry, or an address in one.
func (s *Set) Has(value string) bool {
	found := slices.Contains(s.few, value)
	if s.many != nil {
		_, found = s.many[value]
	}
	if !found && s.ranges.Len() > 0 {
		_, found = s.ranges.Find(value)
	}
	return found
}
