package pattern

// Globs is some patterns of plain text, in which "*" matches any run of characters.
// It is immutable. Make one with [NewGlobs].
type Globs struct{ trie trie }

// NewGlobs takes time and memory that are linear in the patterns' text.
func NewGlobs(patterns []string) *Globs {
	g := new(Globs)
	for i, text := range patterns {
		g.trie.add(globTokens(text), i)
	}
	return g
}

// Match reports whether any of the patterns matches the whole text.
func (g *Globs) Match(text string) bool {
	var buf [usualMatches]*trie
	for _, node := range g.trie.find(buf[:0], text) {
		if len(node.values) > 0 {
			return true
		}
	}
	return false
}
