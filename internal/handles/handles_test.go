package handles_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/handles"
)

func TestNamesThatShareAPlaceKeepTheirOwnResources(t *testing.T) {
	guard, err := weir.New()
	require.NoError(t, err)
	defer guard.Close()
	cache := handles.New(guard, "out:")
	for i := range 2000 {
		name := strconv.Itoa(i % 1000)
		require.Equal(t, "out:"+name, cache.Get(name).Name())
	}
	require.Equal(t, "out:", cache.Get("").Name())
}
