package weir_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

// Each limit allows 500 calls a second, and one waiter at a time would get 25.
func TestWaitersReachTheirLimitOnAFarStore(t *testing.T) {
	const callers, span, takes = 120, 2 * time.Second, 100 * time.Millisecond
	r := weir.Flow("r").MaxWait(time.Minute)
	for name, c := range map[string]struct {
		rules []weir.Rule
		least float64
	}{
		"paced":  {fleetRules(r.LeakyBucket(500, time.Second).Cluster(cluster.Exact)), 450},
		"bucket": {fleetRules(r.TokenBucket(500, time.Second).Burst(50).Cluster(cluster.Exact)), 450},
		"window": {fleetRules(r.FixedWindow(250, time.Second/2).Cluster(cluster.Exact)), 450},
		"leased": {fleetRules(r.TokenBucket(500, time.Second).Burst(50).Cluster(cluster.Leased)), 450},
		"split":  {fleetRules(r.LeakyBucket(500, time.Second).Cluster(cluster.Split)), 450},
		// A slot is also held while the store grants it and takes it back.
		"slots": {fleetRules(r.Concurrency(50).Cluster(cluster.Exact)), 200},
		"a local limit, and a quota in the store": {fleetRules(
			r.LeakyBucket(500, time.Second), weir.Flow("r").FixedWindow(1e6, day).Cluster(cluster.Exact)), 450},
	} {
		inFleet(t, name, 2, c.rules, func(t *testing.T, store *fleettest.Store, guards []*weir.Guard) {
			if len(c.rules) > 1 {
				guards = guards[:1]
			}
			store.Slow(40 * time.Millisecond)
			time.Sleep(10 * time.Second) // to measure the round trip
			ctx, stop := context.WithCancel(t.Context())
			var started [2]atomic.Int64
			var wg sync.WaitGroup
			for i := range callers {
				wg.Go(func() {
					for ctx.Err() == nil {
						entry, err := guards[i%len(guards)].Entry(ctx, "r")
						assert.NotErrorIs(t, err, weir.ErrBlocked)
						started[i%2].Add(1)
						time.Sleep(takes)
						entry.End(weir.Success)
					}
				})
			}
			time.Sleep(time.Second)
			started[0].Store(0)
			started[1].Store(0)
			time.Sleep(span)
			rate := float64(started[0].Load()+started[1].Load()) / span.Seconds()
			assert.GreaterOrEqual(t, rate, c.least)
			assert.LessOrEqual(t, rate, 550.0)
			if name != "leased" { // a lease favours the instance that has one
				assert.Greater(t, min(started[0].Load(), started[1].Load()), int64(50), "one instance starves the other")
			}
			stop()
			wg.Wait()
			synctest.Wait()
		})
	}
}

func TestWaiterIsRefusedAsUnavailableWhenTheStoreFailsUnderRefuse(t *testing.T) {
	r := weir.Flow("r").Concurrency(1).MaxWait(time.Hour).Cluster(cluster.Exact).OnStoreFailure(cluster.Refuse)
	inFleet(t, "slots", 1, fleetRules(r), func(t *testing.T, store *fleettest.Store, guards []*weir.Guard) {
		s := subject{guards[0], t}
		s.hold("r")
		began, waiters := time.Now(), []<-chan error{s.waiter(t.Context(), "r"), s.waiter(t.Context(), "r")}
		store.Fail(errDown)
		for _, done := range waiters {
			var refusal *weir.BlockError
			require.ErrorAs(t, <-done, &refusal)
			assert.Equal(t, weir.ClassUnavailable, refusal.Class())
		}
		assert.Less(t, time.Since(began), 2*time.Second)
	})
}
