package field

import (
	"fmt"
	"slices"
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

// IsToken reports whether a text can be the name of a header.
func IsToken(text string) bool { return text != "" && !strings.ContainsFunc(text, notInToken) }

// notInToken follows RFC 9110, section 5.6.2.
func notInToken(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// Params that Weir supplies, beside the client's address.
const (
	HostParam   = "host"
	MethodParam = "method"
	// ParentParam is the resource of the call in flight around a call.
	ParentParam = "parent"
)

// RequestParams lists, for a message, the params that an HTTP request has.
const RequestParams = "ip, host, method, header:NAME, query:NAME, cookie:NAME or path:NAME"

// IsPartOfRequest reports whether a param is something that each HTTP request has
// for itself. The client's address is not, as it holds for all calls on its behalf.
func IsPartOfRequest(param string) bool {
	part, _, found := strings.Cut(param, ":")
	switch strings.ToLower(part) {
	case "header", "query", "cookie", "path":
		return found
	}
	return param == HostParam || param == MethodParam
}

// IsHost reports whether a param is a request's host, which is in lower case and has no port.
func IsHost(param string) bool { return param == HostParam || strings.EqualFold(param, "header:host") }

// IsPathParam reports whether a param is a wildcard's, as "path:id" is.
func IsPathParam(param string) bool {
	part, _, found := strings.Cut(param, ":")
	return found && strings.EqualFold(part, "path")
}

// HasScheme reports whether a param's values are credentials of RFC 9110, section
// 11.4, whose scheme may be in any case.
func HasScheme(param string) bool {
	return strings.EqualFold(param, "header:Authorization") || strings.EqualFold(param, "header:Proxy-Authorization")
}

// Canonical returns the one spelling of a param's value: "Bearer tok" for "bearer  tok".
func Canonical(param, value string) string {
	if !HasScheme(param) {
		return value
	}
	end := strings.IndexAny(value, " \t")
	if end <= 0 {
		return value
	}
	initial, rest, credentials := value[:1], value[1:end], strings.TrimLeft(value[end:], " \t")
	upper, lower := strings.ToUpper(initial), strings.ToLower(rest)
	if upper == initial && lower == rest && value[end:len(value)-len(credentials)] == " " {
		return value
	}
	return upper + lower + " " + credentials
}

// CanonicalValues is [Canonical] for each of some values, which it leaves as they are.
func CanonicalValues(param string, values []string) []string {
	if !HasScheme(param) || !slices.ContainsFunc(values, func(v string) bool { return Canonical(param, v) != v }) {
		return values
	}
	canonical := make([]string, len(values))
	for i, v := range values {
		canonical[i] = Canonical(param, v)
	}
	return canonical
}
