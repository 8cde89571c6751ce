package rulefile

import (
	"bytes"
	"encoding/json"
)

// writeBuffer divides the sizes at which buffered writers flush.
const writeBuffer = 4096

// cutShort says why valid YAML looks like the start of a longer file, or returns
// "". It takes the text in force, whether the same file was written over, and
// whether its writer stalled and then closed it with nothing more.
func cutShort(data, before []byte, inPlace, abandoned bool) string {
	if before == nil || json.Valid(data) || hasEndMarker(data) {
		return ""
	}
	if hasEndMarker(before) {
		return `it has lost its last line, "...": put that back`
	}
	shrank := inPlace && len(data) < len(before)
	midLine := !endsWithOneOf(data, "\r\n\x00") && endsWithOneOf(before, "\r\n") // UTF-16 ends in a 0
	switch {
	case midLine && (len(data)%writeBuffer == 0 || shrank && !endsWithOneOf(data, `]}"'`)):
		return "it ends in the middle of a line: if it is whole, end it with a line break"
	case shrank && abandoned:
		return "its writer stalled and then closed it: if it is whole, touch it"
	}
	return ""
}

func endsWithOneOf(data []byte, last string) bool {
	return bytes.ContainsAny(data[max(0, len(data)-1):], last)
}

// hasEndMarker looks for YAML's own end of a document, which comments may follow.
func hasEndMarker(data []byte) bool {
	at := bytes.LastIndex(data, []byte("\n..."))
	if at < 0 {
		return false
	}
	rest := data[at+len("\n..."):]
	return len(rest) == 0 || rest[0] <= ' '
}
