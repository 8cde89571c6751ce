package memstore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cluster/storetest"
	"github.com/weir-go/weir/flow"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) cluster.Store { return memstore.New() })
	storetest.RunAtomic(t, func(*testing.T) cluster.Store { return memstore.New() })
}

func TestFloodDoesNotFreeAnExhaustedKey(t *testing.T) {
	store := memstore.New(memstore.WithMaxKeys(1000))
	take := func(key string, cost int64) bool {
		limit := driver.LimitOf(flow.Spec{Limit: 5, Per: time.Hour})
		results, err := store.Do(t.Context(), []driver.Op{{Verb: driver.Take, Key: key, Limit: limit, Cost: cost}})
		require.NoError(t, err)
		return results[0].OK
	}
	require.True(t, take("exhausted", 5))
	for i := range 5000 {
		require.True(t, take(fmt.Sprint(i), 1))
	}
	assert.False(t, take("exhausted", 1))
}

func TestHistoryCarriesOn(t *testing.T) {
	saved := cluster.Revision{Version: cluster.Version{Number: 7, ID: "x"}, Data: []byte("rules")}
	store := memstore.New(memstore.WithHistory([]cluster.Revision{saved}))
	got, err := store.Rules(t.Context(), 0)
	require.NoError(t, err)
	assert.Equal(t, saved, got)
	next, err := store.PutRules(t.Context(), cluster.Edit{Base: saved.Version})
	require.NoError(t, err)
	assert.EqualValues(t, 8, next.Number)
}
