package rulerestore

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
)

func snapshot(t *testing.T, store cluster.RuleStore) []cluster.Revision {
	history, err := store.RulesHistory(t.Context())
	require.NoError(t, err)
	for i, r := range history {
		history[i], err = store.Rules(t.Context(), r.Version.Number)
		require.NoError(t, err)
	}
	return history
}

// Editors, snapshots and restarts come at random, and keepers look at random. No
// keeper may see an earlier edit after a later one, and once each has looked the
// store must hold the latest that any saw.
func TestLatestEditWins(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			ctx, random := t.Context(), rand.New(rand.NewPCG(seed, 0))
			store := &struct{ cluster.RuleStore }{memstore.New()}
			var (
				keepers [4]*Keeper
				saw     [len(keepers)]string
				saved   []cluster.Revision
			)
			for i := range keepers {
				keepers[i] = New(store, func(cluster.Version) {})
			}
			look := func(i int) {
				current, err := keepers[i].Rules(ctx, 0)
				if saw[i] != "" {
					require.NoError(t, err)
				}
				require.GreaterOrEqual(t, string(current.Data), saw[i], "seed %d", seed)
				saw[i] = string(current.Data)
			}
			for step := range 60 {
				time.Sleep(time.Millisecond)
				switch i := random.IntN(len(keepers)); random.IntN(6) {
				case 0:
					saved = snapshot(t, store)
				case 1:
					store.RuleStore = memstore.New(memstore.WithHistory(saved))
				case 2:
					base, _ := store.RulesVersion(ctx)
					_, err := store.PutRules(ctx, cluster.Edit{Base: base, Data: fmt.Appendf(nil, "edit %02d", step)})
					require.NoError(t, err)
				default:
					look(i)
				}
			}
			for i := range keepers {
				look(i)
			}
			current, _ := store.Rules(ctx, 0)
			assert.Equal(t, max(saw[0], saw[1], saw[2], saw[3]), string(current.Data), "seed %d", seed)
		})
	}
}

// backwards is a store whose clock runs backwards, and which does not hide it.
type backwards struct{ cluster.RuleStore }

func (s backwards) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	r, err := s.RuleStore.Rules(ctx, number)
	r.Saved = time.Unix(1000-r.Version.Number, 0)
	return r, err
}

func TestEditUnderAnEarlierClockIsKept(t *testing.T) {
	store := backwards{memstore.New()}
	keeper := New(store, func(cluster.Version) { t.Error("nothing was lost") })
	first, err := keeper.PutRules(t.Context(), cluster.Edit{})
	require.NoError(t, err)
	second, err := store.PutRules(t.Context(), cluster.Edit{Base: first})
	require.NoError(t, err)
	current, err := keeper.RulesVersion(t.Context())
	require.NoError(t, err)
	assert.Equal(t, second, current)
}
