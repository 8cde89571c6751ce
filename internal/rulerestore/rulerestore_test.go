package rulerestore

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
	"github.com/weir-go/weir/internal/testkit/redistest"
)

func TestRulesOutliveTheStoresData(t *testing.T) {
	ctx, inner := t.Context(), &struct{ cluster.Store }{memstore.New()}
	kept := Wrap(Wrap(inner))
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
	servers := []cluster.Store{Wrap(redisstore.New(server.Client(), "test")), Wrap(redisstore.New(server.Client(), "test"))}
	_, err := servers[0].PutRules(ctx, cluster.Edit{Data: []byte("the rules")})
	require.NoError(t, err)
	_, err = servers[1].RulesVersion(ctx)
	require.NoError(t, err)

	for _, empty := range []func(){
		server.Restart,
		func() { require.NoError(t, server.Client().FlushAll(ctx).Err()) },
	} {
		empty()
		var wg sync.WaitGroup
		for _, kept := range servers {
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
		assert.EqualValues(t, 1, current.Version.Number, "only one server restores them")
		assert.Contains(t, current.Note, "which the store lost")
	}
}

// Two servers last saw different revisions, and the one that is behind looks first.
func TestLatestEditWinsOnRedis(t *testing.T) {
	ctx, server := t.Context(), redistest.Start(t)
	plain := redisstore.New(server.Client(), "test")
	behind, ahead := Wrap(plain), Wrap(plain)
	var version cluster.Version
	for i, editor := range []cluster.Store{plain, behind, ahead} {
		var err error
		version, err = editor.PutRules(ctx, cluster.Edit{Base: version, Data: []byte{byte(i)}})
		require.NoError(t, err)
		if i == 0 {
			require.NoError(t, server.Client().Save(ctx).Err())
		}
	}
	latest, err := plain.Rules(ctx, 0)
	require.NoError(t, err)
	server.Restart()
	server.Await("PONG", "ping")
	for _, kept := range []cluster.Store{behind, ahead, behind} {
		// The first try may meet a connection to the server that has gone.
		require.Eventually(t, func() bool {
			_, err := kept.RulesVersion(ctx)
			return err == nil
		}, time.Minute, 10*time.Millisecond)
	}
	current, err := plain.Rules(ctx, 0)
	require.NoError(t, err)
	assert.Equal(t, latest.Data, current.Data)
	assert.Equal(t, latest.Saved, current.Saved)
	assert.EqualValues(t, 3, current.Version.Number)
}
