package fleetrules_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/fleetrules"
)

// The bubble fails the test if the follower's goroutine is left.
func TestFollowerEndsWithItsGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, err := weir.New()
		require.NoError(t, err)
		_, err = fleetrules.Follow(guard, memstore.New())
		require.NoError(t, err)
		require.NoError(t, guard.Close())
	})
}
