package redisstore_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/testkit/fleettest"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// waitingFleet is two instances that never take a stall of the test for an outage.
func waitingFleet(t *testing.T, rules ...weir.Rule) []*weir.Guard {
	return fleettest.Guards(t, 2, redisstore.New(redistest.Start(t).Client(), "test"), rules, cluster.WithTimeout(time.Minute))
}

// giveUp has 20 calls wait for a moment, and leave.
func giveUp(t *testing.T, guards []*weir.Guard) {
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(100*time.Millisecond, cancel).Stop()
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			_, err := guards[i%2].Entry(ctx, "r")
			assert.NotErrorIs(t, err, weir.ErrBlocked)
		})
	}
	wg.Wait()
}

func used(t *testing.T, g *weir.Guard, rule string) int {
	quota, err := g.Usage(t.Context(), rule, "r")
	require.NoError(t, err)
	return quota.Used
}

func TestWaitersThatGiveUpStayChargedNothing(t *testing.T) {
	t.Parallel()
	guards := waitingFleet(t, weir.Flow("r").Named("rate").TokenBucket(1, time.Hour).MaxWait(100*time.Hour).Cluster(cluster.Exact))
	_, err := guards[0].Entry(t.Context(), "r")
	require.NoError(t, err)
	giveUp(t, guards)
	assert.Equal(t, 1, used(t, guards[1], "rate"))
}

func TestWaiterForASlotIsChargedItsRateWhenItStarts(t *testing.T) {
	t.Parallel()
	r := weir.Flow("r").MaxWait(time.Hour).Cluster(cluster.Exact)
	guards := waitingFleet(t, r.Named("rate").SlidingLog(100, time.Hour), r.Concurrency(1))
	held, err := guards[0].Entry(t.Context(), "r")
	require.NoError(t, err)
	started := make(chan error)
	go func() {
		_, err := guards[1].Entry(t.Context(), "r")
		started <- err
	}()
	giveUp(t, guards)
	require.Equal(t, 1, used(t, guards[0], "rate"))
	held.End(weir.Success)
	require.NoError(t, <-started)
	assert.Equal(t, 2, used(t, guards[0], "rate"))
}

func TestWaitersAreServedAfterOthersHaveHungUp(t *testing.T) {
	t.Parallel()
	guards := waitingFleet(t, weir.Flow("r").LeakyBucket(1, 2*time.Second).MaxWait(time.Hour).Cluster(cluster.Exact))
	_, err := guards[0].Entry(t.Context(), "r")
	require.NoError(t, err)
	giveUp(t, guards)
	// Had they kept their turns, the next would be 42 s away.
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	_, err = guards[1].Entry(ctx, "r")
	assert.NoError(t, err)
}
