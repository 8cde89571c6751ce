// Package mask keeps the secrets among params' values out of logs, pages and labels.
package mask

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/abridge"
)

// Prefix starts every masked value.
const Prefix = "•••"

const hashBytes = 4

// Policy lists the params that are shown although they could be secrets. The zero
// value shows none. It is safe for concurrent use.
type Policy []string

// Show returns a param's value abridged to 96 bytes. One from a header, a cookie or
// a query becomes a short hash, which is the same in every process.
func (p Policy) Show(param, value string) string {
	value = abridge.Text(value)
	if value == "" || !p.Secret(param) {
		return value
	}
	sum := sha256.Sum256([]byte(value))
	return Prefix + hex.EncodeToString(sum[:hashBytes])
}

// Secret reports whether Show hides the param's values.
func (p Policy) Secret(param string) bool {
	from, _, _ := strings.Cut(strings.ToLower(param), ":")
	public := func(name string) bool { return strings.EqualFold(name, param) }
	return (from == "header" || from == "cookie" || from == "query") && !slices.ContainsFunc(p, public)
}
