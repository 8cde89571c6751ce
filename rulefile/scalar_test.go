package rulefile

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/rule"
)

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"1d", "1.5d12h", "0", "106751d23h", "1d-1h", "1h1d", "500ms"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, ok := rule.ParseDuration(text)
		if !ok {
			return
		}
		require.NotContains(t, "0123456789", text[len(text)-1:], "a number needs its unit")
		if strings.Contains(text, "d") {
			require.GreaterOrEqual(t, d, time.Duration(0), "overflow")
		} else {
			want, err := time.ParseDuration(text)
			require.NoError(t, err)
			require.Equal(t, want, d)
		}
		if d >= 0 {
			again, ok := rule.ParseDuration(rule.FormatDuration(d))
			require.True(t, ok)
			require.Equal(t, d, again)
		}
	})
}
