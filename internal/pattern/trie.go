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
type trie struct {
	label    string // the literal on the edge that leads here
	firsts   string // the first byte of each child's label
	children []*trie
	star     *trie
	segment  *trie
	values   []int // the numbers of the patterns that end here
}

// add stores a value under a pattern. It reads a partial as a star, which matches more.
func (t *trie) add(tokens []token, value int) (end *trie) {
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
	return t
}

func grow(edge **trie) *trie {
	if *edge == nil {
		*edge = new(trie)
	}
	return *edge
}

// child returns the node that a literal leads to, made if need be.
func (t *trie) child(text string) *trie {
	for text != "" {
		i := strings.IndexByte(t.firsts, text[0])
		if i < 0 {
			next := &trie{label: text}
			t.firsts, t.children = t.firsts+text[:1], append(t.children, next)
			return next
		}
		next, common := t.children[i], 0
		for common < min(len(text), len(next.label)) && text[common] == next.label[common] {
			common++
		}
		if common < len(next.label) {
			fork := &trie{label: text[:common], firsts: next.label[common : common+1], children: []*trie{next}}
			next.label = next.label[common:]
			t.children[i], next = fork, fork
		}
		t, text = next, text[common:]
	}
	return t
}

// find appends the nodes whose values match the text. The slice must hold no
// node of an earlier search.
func (t *trie) find(found []*trie, text string) []*trie {
	for t != nil {
		// A star that was reached before has had more text to work on, so it has
		// found all that it could find now. That rules out backtracking.
		if t.star != nil && !slices.Contains(found, t.star) {
			found = append(found, t.star)
			for rest := t.star.skip(text); rest != ""; rest = t.star.skip(rest[1:]) {
				if next, after := t.star.follow(rest); next != nil {
					found = next.find(found, after)
				}
			}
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

// skip returns the text from the first place where a literal edge may start.
func (t *trie) skip(text string) string {
	switch len(t.firsts) {
	case 0:
		return ""
	case 1:
		if at := strings.IndexByte(text, t.firsts[0]); at >= 0 {
			return text[at:]
		}
		return ""
	}
	return text
}

// follow takes the literal edge that starts the text. It returns nil if none does.
func (t *trie) follow(text string) (*trie, string) {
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
