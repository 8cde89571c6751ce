package pattern

import (
	"slices"
	"strings"
)

// token is one part of a pattern: literal text, or a wildcard.
type token struct {
	kind tokenKind
	text string // the literal, or the wildcard's name
}

type tokenKind uint8

const (
	literal tokenKind = iota
	star              // "*" or "{name...}": any text
	segment           // "{name}" between slashes: one segment
	partial           // "{name}" beside other text: a part of one segment
)

// trie is a radix tree with wildcard edges. A look-up costs what the text and its
// near misses cost, however many patterns there are. The zero value is empty.
type trie[T any] struct {
	label    string // the literal on the edge that leads here
	firsts   string // the first byte of each child's label
	children []*trie[T]
	star     *trie[T]
	segment  *trie[T]
	values   []T // of the patterns that end here
}

// add stores a value under a pattern. It reads a partial as a star, which matches more.
func (t *trie[T]) add(tokens []token, value T) {
	afterStar := false
	for _, tok := range tokens {
		switch {
		case tok.kind == literal:
			t = t.child(tok.text)
		case tok.kind == segment:
			t = grow(&t.segment)
		case !afterStar:
			t = grow(&t.star)
		}
		afterStar = tok.kind == star || tok.kind == partial
	}
	t.values = append(t.values, value)
}

func grow[T any](edge **trie[T]) *trie[T] {
	if *edge == nil {
		*edge = new(trie[T])
	}
	return *edge
}

// child returns the node that a literal leads to, made if need be.
func (t *trie[T]) child(text string) *trie[T] {
	for text != "" {
		i := strings.IndexByte(t.firsts, text[0])
		if i < 0 {
			next := &trie[T]{label: text}
			t.firsts, t.children = t.firsts+text[:1], append(t.children, next)
			return next
		}
		next, common := t.children[i], 0
		for common < min(len(text), len(next.label)) && text[common] == next.label[common] {
			common++
		}
		if common < len(next.label) {
			fork := &trie[T]{label: text[:common], firsts: next.label[common : common+1], children: []*trie[T]{next}}
			next.label = next.label[common:]
			t.children[i], next = fork, fork
		}
		t, text = next, text[common:]
	}
	return t
}

// find appends the nodes whose values match the text. The slice must hold no
// node of an earlier search.
func (t *trie[T]) find(found []*trie[T], text string) []*trie[T] {
	for t != nil {
		// A star that was reached before has had more text to work on, so it has
		// found all that it could find now. That rules out backtracking.
		if t.star != nil && !slices.Contains(found, t.star) {
			found = t.star.findAnywhere(append(found, t.star), text)
		}
		if text == "" {
			return append(found, t)
		}
		if t.segment != nil && text[0] != '/' {
			end := strings.IndexByte(text, '/')
			if end < 0 {
				end = len(text)
			}
			found = t.segment.find(found, text[end:])
		}
		t, text = t.follow(text)
	}
	return found
}

// findAnywhere goes on from a star, which may have matched any start of the text.
func (t *trie[T]) findAnywhere(found []*trie[T], text string) []*trie[T] {
	for i := 0; i < len(text) && t.firsts != ""; i++ {
		if len(t.firsts) == 1 {
			skip := strings.IndexByte(text[i:], t.firsts[0])
			if skip < 0 {
				break
			}
			i += skip
		}
		next, rest := t.follow(text[i:])
		found = next.find(found, rest)
	}
	return found
}

// follow takes the literal edge that starts the text. It returns nil if none does.
func (t *trie[T]) follow(text string) (*trie[T], string) {
	for i := range len(t.firsts) {
		if t.firsts[i] != text[0] {
			continue
		}
		if rest, ok := strings.CutPrefix(text, t.children[i].label); ok {
			return t.children[i], rest
		}
		break
	}
	return nil, ""
}
