// Package pattern matches resource names against the patterns of rules.
package pattern

import (
	"slices"
	"strings"
)

// Name is a resource name, ready for matching.
type Name struct {
	full  string
	route string // "/x" for "GET /x" and for "/x"; otherwise ""
	also  string // the templates that it lists, without the outer brackets
}

// ParseName splits off an HTTP method, if the name has one.
func ParseName(name string) Name {
	own, also := cutTemplates(name)
	n := parseRoute(own)
	n.also = also
	return n
}

// Request is [ParseName] for a request, whose path is only ever a path.
func Request(method, path string) Name { return parseRoute(method + " " + path) }

func parseRoute(name string) Name {
	if strings.HasPrefix(name, "/") {
		return Name{full: name, route: name}
	}
	if method, route, ok := strings.Cut(name, " "); ok && isMethod(method) {
		// ServeMux allows any run of blanks after the method.
		if route = strings.TrimLeft(route, " \t"); strings.HasPrefix(route, "/") {
			return Name{full: name, route: route}
		}
	}
	return Name{full: name}
}

// IsRoute reports whether the name is a path, with or without a method.
func (n Name) IsRoute() bool { return n.route != "" }

func isMethod(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return (r < 'A' || r > 'Z') && r != '-' })
}

// Pattern is a compiled pattern: its text, split at each "*". It is immutable.
type Pattern []string

// Compile never fails: every character but "*" stands for itself.
func Compile(text string) Pattern { return strings.Split(text, "*") }

// Match reports whether the name matches, without backtracking.
func (p Pattern) Match(n Name) bool {
	if n.also != "" && slices.Contains(n.templates(), strings.Join(p, "*")) {
		return true
	}
	s := n.full
	if strings.HasPrefix(p[0], "/") {
		s = n.route
	}
	if len(p) == 1 {
		return s == p[0]
	}
	s, ok := strings.CutPrefix(s, p[0])
	for i := 1; ok && i < len(p)-1; i++ {
		_, s, ok = strings.Cut(s, p[i])
	}
	return ok && strings.HasSuffix(s, p[len(p)-1])
}

// Names reports whether p spells out a name that it matches. A route does so
// only under the standard methods, since a client can invent others without end.
func (p Pattern) Names(n Name) bool {
	if len(p) > 1 {
		return false
	}
	if n.full == p[0] {
		return true
	}
	return slices.Contains(Methods(), strings.TrimSuffix(n.full, p[0]))
}

// Methods returns what stands before a route under each standard HTTP method.
func Methods() []string {
	return []string{"GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "CONNECT ", "OPTIONS ", "TRACE "}
}

// Index finds the patterns that match a name by their literal prefixes, without
// trying the rest. The zero value is empty. It is safe for concurrent reads.
type Index struct {
	patterns []Pattern
	exact    map[string][]int
	byPrefix map[string][]int
	lengths  []int // of the keys of byPrefix, ascending
}

// Add appends a pattern. Patterns are numbered from 0.
func (x *Index) Add(p Pattern) {
	if x.exact == nil {
		x.exact, x.byPrefix = map[string][]int{}, map[string][]int{}
	}
	into := x.exact
	if len(p) > 1 {
		into = x.byPrefix
		if i, found := slices.BinarySearch(x.lengths, len(p[0])); !found {
			x.lengths = slices.Insert(x.lengths, i, len(p[0]))
		}
	}
	into[p[0]] = append(into[p[0]], len(x.patterns))
	x.patterns = append(x.patterns, p)
}

// Match returns the numbers of the matching patterns, ascending, in buf if
// they fit.
func (x *Index) Match(buf []int, n Name) []int {
	found := x.scan(buf[:0], n, n.full, 0)
	if n.route != "" && n.route != n.full {
		found = x.scan(found, n, n.route, 1)
	}
	for _, template := range n.templates() {
		prefix, _, wild := strings.Cut(template, "*")
		candidates := x.exact[prefix]
		if wild {
			candidates = x.byPrefix[prefix]
		}
		for _, i := range candidates {
			if x.patterns[i].Match(n) && !slices.Contains(found, i) {
				found = append(found, i)
			}
		}
	}
	slices.Sort(found)
	return found
}

func (x *Index) scan(found []int, n Name, s string, shortest int) []int {
	found = append(found, x.exact[s]...)
	for _, length := range x.lengths {
		if length > len(s) {
			break
		}
		if length < shortest {
			continue
		}
		for _, i := range x.byPrefix[s[:length]] {
			if x.patterns[i].Match(n) {
				found = append(found, i)
			}
		}
	}
	return found
}
