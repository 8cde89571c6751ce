// Package pattern decides which rules a call meets. It is the one matcher behind
// the guard, the HTTP middleware, the router recipes and the gateway.
//
// A rule's pattern is read in two ways:
//
//   - As a name. "*" matches any text, and all else stands for itself. A route such
//     as "GET /x" also answers to "/x". See [Set.Match].
//   - As a [Template] of HTTP requests, "[METHOD ][HOST]/PATH", in which "{id}" is a
//     segment. See [Paths.Match].
//
// A request meets a rule if either matches, and no exception does. Servers differ
// on what an unusual path means, so a request has one or more readings, and meets
// the rules of each. Whether it meets a rule depends on that rule alone.
package pattern

import (
	"slices"
	"strings"
)

// Scope is what one rule covers.
type Scope struct {
	Resource string
	Except   []string
}

// Set finds the scopes that cover a call. It is immutable, and its memory and the
// time to build it are linear in the patterns' text. Make one with [NewSet].
type Set struct {
	patterns []entry // each text once
	resource []int   // for each scope, its pattern
	except   [][]int // for each scope, its exceptions' patterns
	names    trie
}

type entry struct {
	text   string
	scopes []int // that have it as their resource
}

// NewSet numbers the scopes from 0.
func NewSet(scopes []Scope) *Set {
	s := &Set{except: make([][]int, len(scopes))}
	ids := make(map[string]int, len(scopes))
	intern := func(text string) int {
		id, known := ids[text]
		if !known {
			id = len(s.patterns)
			ids[text], s.patterns = id, append(s.patterns, entry{text: text})
			s.names.add(globTokens(text), id)
		}
		return id
	}
	for i, scope := range scopes {
		id := intern(scope.Resource)
		s.resource, s.patterns[id].scopes = append(s.resource, id), append(s.patterns[id].scopes, i)
		for _, text := range scope.Except {
			s.except[i] = append(s.except[i], intern(text))
		}
	}
	return s
}

func globTokens(text string) []token {
	var tokens []token
	for i, part := range strings.Split(text, "*") {
		if i > 0 {
			tokens = append(tokens, token{kind: star})
		}
		if part != "" {
			tokens = append(tokens, token{text: part})
		}
	}
	return tokens
}

// Name is a resource's name, matched against one [Set]. The zero value is no name,
// and matches nothing.
type Name struct {
	text     string
	patterns []int
}

// usualMatches sizes the buffers that keep a match off the heap.
const usualMatches = 16

// Name matches a resource's name.
func (s *Set) Name(name string) Name {
	n := Name{text: name}
	spellings := []string{name}
	if bare := WithoutMethod(name); bare != name {
		spellings = append(spellings, bare)
	}
	var buf [usualMatches]*trie
	for _, spelling := range spellings {
		for _, node := range s.names.find(buf[:0], spelling) {
			n.patterns = append(n.patterns, node.values...)
		}
	}
	slices.Sort(n.patterns)
	n.patterns = slices.Compact(n.patterns)
	return n
}

// Match appends the scopes that cover a name, in ascending order, to an empty slice.
func (s *Set) Match(scopes []int, n Name) []int {
	for _, id := range n.patterns {
		for _, scope := range s.patterns[id].scopes {
			if !s.Excepts(scope, n) {
				scopes = append(scopes, scope)
			}
		}
	}
	slices.Sort(scopes)
	return scopes
}

// Excepts reports whether one of a scope's exceptions matches a name.
func (s *Set) Excepts(scope int, n Name) bool {
	return slices.ContainsFunc(s.except[scope], func(id int) bool { return slices.Contains(n.patterns, id) })
}

// IsWild reports whether a pattern can match many names.
func IsWild(pattern string) bool { return strings.Contains(pattern, "*") }
