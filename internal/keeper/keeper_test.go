package keeper

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/redistest"
)

func TestRulesOutliveTheStoresData(t *testing.T) {
	ctx, inner := t.Context(), &struct{ cluster.Store }{memstore.New()}
	kept := Keep(Keep(inner))
	current := func() string {
		r, err := kept.Rules(ctx, 0)
		require.NoError(t, err)
		return string(r.Data)
	}

	_, err := kept.PutRules(ctx, cluster.Edit{Data: []byte("just saved")})
	require.NoError(t, err)
	inner.Store = memstore.New()
	_, err = kept.PutRules(ctx, cluster.Edit{Data: []byte("taken for the first rules")})
	assert.ErrorIs(t, err, cluster.ErrConflict)
	assert.Equal(t, "just saved", current())

	base, err := inner.RulesVersion(ctx)
	require.NoError(t, err)
	_, err = inner.PutRules(ctx, cluster.Edit{Base: base, Data: []byte("saved elsewhere")})
	require.NoError(t, err)
	current()
	inner.Store = memstore.New()
	assert.Equal(t, "saved elsewhere", current())
}

func TestRulesOutliveRedis(t *testing.T) {
	ctx, server := t.Context(), redistest.Start(t)
	plain := redisstore.New(server.Client(), "test")
	keepers := []cluster.Store{Keep(redisstore.New(server.Client(), "test")), Keep(redisstore.New(server.Client(), "test"))}
	_, err := keepers[0].PutRules(ctx, cluster.Edit{Data: []byte("the rules")})
	require.NoError(t, err)
	_, err = keepers[1].RulesVersion(ctx)
	require.NoError(t, err)

	for _, empty := range []func(){
		server.Restart,
		func() { require.NoError(t, server.Client().FlushAll(ctx).Err()) },
	} {
		empty()
		var wg sync.WaitGroup
		for _, kept := range keepers {
			wg.Go(func() {
				// The first try may meet a connection to the server that has gone.
				assert.Eventually(t, func() bool {
					_, err := kept.PutRules(ctx, cluster.Edit{Data: []byte("taken for the first rules")})
					return errors.Is(err, cluster.ErrConflict)
				}, time.Minute, 10*time.Millisecond)
			})
		}
		wg.Wait()
		current, err := plain.Rules(ctx, 0)
		require.NoError(t, err)
		assert.Equal(t, "the rules", string(current.Data))
		assert.EqualValues(t, 1, current.Version.Number, "only one keeper restores them")
		assert.Contains(t, current.Note, "which the store lost")
	}
}
