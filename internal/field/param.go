package field

import (
	"fmt"
	"strings"
	"unicode"
)

// Param is [Faults.Text] for the name of a param. It also refuses one that is
// meant for a part of an HTTP request, and that no request can have.
func (f *Faults) Param(field, v string) {
	f.Text(field, v)
	from, key, found := strings.Cut(v, ":")
	part, name := strings.ToLower(strings.TrimSpace(from)), strings.TrimSpace(key)
	var invalid func(rune) bool
	switch part {
	case "header":
		name, invalid = strings.TrimPrefix(name, ":"), notInToken // gRPC has ":authority"
	case "cookie":
		invalid = notInToken
	case "path":
		invalid = unicode.IsSpace
	case "query":
		invalid = unicode.IsControl
	}
	switch {
	case !found || invalid == nil:
	case name == "" || strings.ContainsFunc(name, invalid):
		f.Add(field, fmt.Sprintf("is %.40q, want one valid name after %s: no request could match it", v, part))
	case len(from) != len(part) || key != strings.TrimSpace(key):
		f.Add(field, fmt.Sprintf("is %.40q, want %.40q, with no space: no request could match it", v, part+":"+strings.TrimSpace(key)))
	}
}

// notInToken follows RFC 9110, section 5.6.2.
func notInToken(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}
