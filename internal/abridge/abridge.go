// Package abridge bounds the users' text that statistics and events keep.
package abridge

import "strings"

// Length is the most bytes that are kept of a value.
const Length = 96

// Into copies a value to buf, and returns its length there. A long one keeps its
// end as well as its start, because tokens often differ only there.
func Into[Value string | []byte](buf *[Length]byte, value Value) int {
	const head, gap = 60, "…"
	if len(value) <= Length {
		return copy(buf[:], value)
	}
	n := copy(buf[:], value[:head])
	n += copy(buf[n:], gap)
	return n + copy(buf[n:], value[len(value)-(Length-n):])
}

// Text returns a value's abridged form as valid UTF-8. That form is its own.
func Text(value string) string {
	var buf [Length]byte
	return strings.ToValidUTF8(string(buf[:Into(&buf, value)]), "?")
}
