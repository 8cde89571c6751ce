package rulefile

import (
	"bytes"
	"fmt"
	"strings"
)

// The YAML library builds a whole tree before any of it can be judged, at about a
// microsecond a value. These bounds are held against the bare text first.
const (
	// maxValues is more than MaxSize holds of real rules, or of the longest list.
	maxValues = 1_250_000
	// The library compares each %TAG directive with all before it.
	maxDirectives = 100
)

// tooBulky says why a text is not worth parsing, or returns "".
func tooBulky(data []byte) string {
	switch {
	case outerItems(data) > MaxRules:
		return tooManyRules()
	case countValues(data) > maxValues:
		return fmt.Sprintf("the file has more than %d keys and values", maxValues)
	case bytes.Count(data, []byte("%TAG")) > maxDirectives:
		return fmt.Sprintf("the file has more than %d %%TAG directives, want none", maxDirectives)
	}
	return ""
}

func tooManyRules() string { return fmt.Sprintf("the file has more than %d rules", MaxRules) }

// countValues counts the marks that can start a value, in quotes and comments too.
func countValues(data []byte) (count int) {
	for i, c := range data {
		switch c {
		case ',', '[', '{', '?':
			count++
		case ':', '-':
			// Some of YAML's line breaks are not ASCII, and a quoted key needs no space.
			if i+1 < len(data) && (data[i+1] <= ' ' || data[i+1] > '~') || i > 0 && strings.IndexByte(`"']} `, data[i-1]) >= 0 {
				count++
			}
		}
	}
	return count
}

// outerItems counts the least indented list items, which are rules.
func outerItems(data []byte) (count int) {
	least := len(data)
	for line := range bytes.Lines(data) {
		item := bytes.TrimLeft(line, " ")
		if indent := len(line) - len(item); bytes.HasPrefix(item, []byte("- ")) && indent <= least {
			if indent < least {
				least, count = indent, 0
			}
			count++
		}
	}
	return count
}
