package fleetrules_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// instance follows a store, and records each limit that it has had.
type instance struct {
	guard    *weir.Guard
	follower *fleetrules.Follower
	err      error

	mu     sync.Mutex
	limits []int
}

func startInstance(t *testing.T, store cluster.RuleStore) *instance {
	guard, err := weir.New()
	require.NoError(t, err)
	t.Cleanup(func() { guard.Close() })
	in := &instance{guard: guard}
	guard.Subscribe(func(weir.Event) {
		limit, _ := inForce(guard)
		in.mu.Lock()
		defer in.mu.Unlock()
		in.limits = slices.Compact(append(in.limits, limit))
	}, weir.EventRules)
	in.follower, in.err = fleetrules.Follow(guard, store)
	return in
}

func (in *instance) await(t *testing.T, limit int, failure string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		gotLimit, gotFailure := inForce(in.guard)
		assert.Equal(c, limit, gotLimit)
		assert.Contains(c, gotFailure, failure)
		assert.Equal(c, failure == "", gotFailure == "", gotFailure)
	}, time.Minute, 10*time.Millisecond)
}

func TestFollowerStartsWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := redisstore.New(server.Client(), "test")
	put(t, store, limited(1))
	require.NoError(t, server.Client().Save(t.Context()).Err())
	server.Kill()
	in := startInstance(t, store)
	require.Error(t, in.err)
	server.Restart()
	in.await(t, 1, "")
	<-in.follower.Ready()
}

func TestFollowerOfADistantRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	put(t, redisstore.New(server.Client(), "test"), limited(1))
	far := redistest.StartProxy(t, server.Addr, 200*time.Millisecond)
	client := redis.NewClient(&redis.Options{Addr: far.Addr, ContextTimeoutEnabled: true})
	defer client.Close()
	startInstance(t, redisstore.New(client, "test")).await(t, 1, "")
}

func TestRulesNeverGoBackWithRedis(t *testing.T) {
	for name, snapshot := range map[string]bool{"old snapshot": true, "no data": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			store := redisstore.New(server.Client(), "test")
			put(t, store, limited(1))
			if snapshot {
				require.NoError(t, server.Client().Save(t.Context()).Err())
			}
			put(t, store, limited(2))
			fleet := []*instance{startInstance(t, store), startInstance(t, store)}
			for _, in := range fleet {
				in.await(t, 2, "")
			}

			server.Kill()
			fleet[0].await(t, 2, "fleet rules:")
			server.Restart()
			fleet[0].await(t, 2, "")
			fleet = append(fleet, startInstance(t, store))
			for _, in := range fleet {
				in.await(t, 2, "")
				in.mu.Lock()
				assert.NotContains(t, in.limits, 1)
				in.mu.Unlock()
			}
			restored, err := fleetrules.Read(t.Context(), store, fleetrules.Current)
			require.NoError(t, err)
			assert.Equal(t, "Restore revision 2, which the store lost", restored.Note)

			if snapshot {
				_, err = fleetrules.Rollback(t.Context(), store, restored.Version, 1)
				require.NoError(t, err)
			} else {
				put(t, store, limited(1))
			}
			for _, in := range fleet {
				in.await(t, 1, "")
			}
		})
	}
}
