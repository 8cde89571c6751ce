package pattern

import (
	"slices"
	"strings"
)

// methods are the standard ones. A client can invent others without end.
var methods = [...]string{
	"GET", "HEAD", "POST", "PUT", "PATCH",
	"DELETE", "CONNECT", "OPTIONS", "TRACE",
}

// Methods returns the standard HTTP methods.
func Methods() []string { return slices.Clone(methods[:]) }

// IsStandardMethod reports whether a method is one of [Methods].
func IsStandardMethod(method string) bool { return slices.Contains(methods[:], method) }

// WithoutMethod returns "/x" for "GET /x", and "edge:/x" for "edge:GET /x". It
// returns any other name as it is.
func WithoutMethod(name string) string {
	head, path, _ := strings.Cut(name, " ")
	path = strings.TrimLeft(path, " \t") // ServeMux allows any run of blanks
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(head, "/") {
		return name
	}
	if isMethod(head) {
		return path
	}
	for _, method := range methods {
		if prefix, ok := strings.CutSuffix(head, method); ok {
			return prefix + path
		}
	}
	return name
}

// Spellings returns the names that a name stands for: itself, and if it is a path
// with no method, that path under each standard method.
func Spellings(name string) []string {
	names := []string{name}
	slash := strings.IndexByte(name, '/')
	if slash < 0 || strings.Contains(name[:slash], " ") || slash > 0 && isAlphanumeric(name[slash-1]) {
		return names
	}
	for _, method := range methods {
		names = append(names, name[:slash]+method+" "+name[slash:])
	}
	return names
}

// Spells reports whether a name is one of the [Spellings] of a pattern with no "*".
func Spells(pattern, name string) bool {
	if IsWild(pattern) {
		return false
	}
	if name == pattern {
		return true
	}
	head, _, _ := strings.Cut(name, " ")
	for _, method := range methods {
		if strings.HasSuffix(head, method) {
			return WithoutMethod(name) == pattern
		}
	}
	return false
}

func isMethod(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return (r < 'A' || r > 'Z') && r != '-' })
}

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
