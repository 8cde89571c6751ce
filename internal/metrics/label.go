package metrics

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

const (
	maxLabel = 200
	marker   = "…"
)

// Label returns valid UTF-8 of at most maxLabel bytes. A name that had to
// change gets the marker and its hash, and so does one that holds the marker
// already, so that no two names share a value.
func Label(name string) string {
	if len(name) <= maxLabel && utf8.ValidString(name) && !strings.Contains(name, marker) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := marker + hex.EncodeToString(sum[:16])
	return strings.ToValidUTF8(name[:min(len(name), maxLabel-len(suffix))], "?") + suffix
}
