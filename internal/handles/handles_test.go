package handles_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/handles"
)

func TestNamesThatShareAPlaceKeepTheirOwnResources(t *testing.T) {
	cache := handles.New(strings.ToUpper, "out:")
	for i := range 2000 {
		name := strconv.Itoa(i % 1000)
		require.Equal(t, "OUT:"+name, cache.Get(name))
	}
	require.Equal(t, "OUT:", cache.Get(""))
}
