package keytable

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTextOfAKeyNeverChanges(t *testing.T) {
	f := FormOf("ip", "account")
	assert.Equal(t, `2001:db8::/64,a\,b\\c`, f.Key("[2001:DB8::1]:443", `a,b\c`))
	assert.Equal(t, `a,b\c`, Join(`a,b\c`))
}

func FuzzSplitUndoesJoin(f *testing.F) {
	f.Add("a", "", "b")
	f.Add(`\`, `,`, `\,\\,`)
	form := FormOf("a", "b", "c")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		values, ok := form.Split(Join(a, b, c))
		require.True(t, ok)
		require.Equal(t, []string{a, b, c}, values)
		if values, ok := form.Split(a); ok {
			require.Equal(t, a, Join(values...))
		}
	})
}
