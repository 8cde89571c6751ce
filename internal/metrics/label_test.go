package metrics

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func FuzzLabelValue(f *testing.F) {
	f.Add("GET /a", "a\xff")
	f.Add(strings.Repeat("é", maxLabel), marker)
	f.Fuzz(func(t *testing.T, a, b string) {
		label := Label(a)
		assert.True(t, utf8.ValidString(label))
		assert.LessOrEqual(t, len(label), maxLabel)
		assert.Equal(t, a == b, label == Label(b))
		assert.Equal(t, a == label, label == Label(label))
	})
}
