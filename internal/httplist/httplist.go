// Package httplist splits the lists in HTTP header values.
package httplist

import (
	"iter"
	"strings"
)

// Backward yields the items of a list from last to first, trimmed, and leaves out
// empty ones. A separator within a quoted string does not count (RFC 9110, 5.6).
//
// It reads from the end so that text which a client sent, such as an open quote,
// cannot change the meaning of what a proxy appended.
func Backward(list string, separator byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for list != "" {
			at := lastSeparator(list, separator)
			item := strings.TrimSpace(list[at+1:])
			if item != "" && !yield(item) {
				return
			}
			list = list[:max(0, at)]
		}
	}
}

func lastSeparator(list string, separator byte) int {
	quoted := false
	for i := len(list) - 1; i >= 0; i-- {
		switch {
		case list[i] == separator && !quoted:
			return i
		case quoted && strings.HasSuffix(list[:i], `\`): // escaped
		case list[i] == '"':
			quoted = !quoted
		}
	}
	return -1
}
