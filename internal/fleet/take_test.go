package fleet_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/testkit/fleettest"
	"github.com/weir-go/weir/weirhttp"
)

// plainStore has none of the optional features.
type plainStore struct {
	cluster.Store
	t *testing.T
}

func (s plainStore) Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	ops = slices.Clone(ops)
	for i := range ops {
		ops[i].Linked = false
		assert.NotEqual(s.t, driver.Restore, ops[i].Verb)
	}
	results, err := s.Store.Do(ctx, ops)
	for i := range results {
		results[i].History = driver.History{}
	}
	return results, err
}

func (s plainStore) Heartbeat(ctx context.Context, beat driver.Beat) (driver.Fleet, error) {
	beat.Group = ""
	return s.Store.Heartbeat(ctx, beat)
}

func TestOneRoundTripChargesAllOrNothing(t *testing.T) {
	f := weir.Flow("r").Cluster(cluster.Exact)
	rules, err := weir.Collect(
		f.TokenBucket(10, time.Hour), f.Concurrency(20), f.SlidingLog(30, time.Hour).Shadow(),
		weir.Hotspot("r", "user").FixedWindow(2, 24*time.Hour).Cluster(cluster.Exact),
		weir.Flow("r").FixedWindow(10, 2*time.Hour).Cluster(cluster.Leased))
	require.NoError(t, err)
	for name, wrap := range map[string]func(*testing.T, cluster.Store) cluster.Store{
		"linked": func(_ *testing.T, s cluster.Store) cluster.Store { return s },
		"plain":  func(t *testing.T, s cluster.Store) cluster.Store { return plainStore{s, t} },
	} {
		bubble(t, name, func(t *testing.T, store *fleettest.Store) {
			g, ann := joined(t, 1, wrap(t, store), rules)[0], weir.Param("user", "ann")
			store.Slow(10 * time.Millisecond)
			assert.Equal(t, 20*time.Millisecond, took(func() { assert.Equal(t, 2, enter(g, 2, ann)) }))
			store.Slow(0)
			for range 30 {
				time.Sleep(time.Second)
				var refusal *weir.BlockError
				_, err := g.Entry(t.Context(), "r", ann)
				require.ErrorAs(t, err, &refusal)
				assert.Equal(t, weir.ReasonHotspot, refusal.Reason)
			}
			passed := 0
			for _, user := range "bcdefg" {
				passed += enter(g, 2, weir.Param("user", string(user)))
			}
			assert.Equal(t, 8, passed, "her refused calls cost nothing")
		})
	}
}

func TestRefuseSaysThatTheStoreIsDown(t *testing.T) {
	for _, mode := range []cluster.Mode{cluster.Exact, cluster.Leased, cluster.Split} {
		bubble(t, string(mode), func(t *testing.T, store *fleettest.Store) {
			store.Fail(errDown)
			g := joined(t, 1, store, weir.Flow("*").TokenBucket(5, time.Hour).MaxWait(time.Minute).Cluster(mode).OnStoreFailure(cluster.Refuse))[0]
			reply := httptest.NewRecorder()
			assert.Zero(t, took(func() {
				weirhttp.Middleware(g)(http.NotFoundHandler()).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
			}))
			assert.Equal(t, http.StatusServiceUnavailable, reply.Code)
			assert.Equal(t, "1", reply.Header().Get("Retry-After"))
			assert.Empty(t, reply.Header().Get("RateLimit"))

			member, err := cluster.Join(store)
			require.NoError(t, err)
			defer member.Close()
			l, err := member.NewLimiter("mail", flow.Spec{Limit: 5, Per: time.Hour, Cluster: mode, OnStoreFailure: cluster.Refuse})
			require.NoError(t, err)
			err = l.Take(t.Context(), "", 1)
			assert.ErrorIs(t, err, cluster.ErrUnavailable)
			assert.ErrorAs(t, err, new(*flow.LimitError))
		})
	}
}
