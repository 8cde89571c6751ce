package weir_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/testkit/fleettest"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

const allowedFailures = 6

// failureLimits returns rules on "user" that do not recover during a test. A leaky bucket is
// not among them, as it admits a costly call on its first token.
func failureLimits(resource string) map[string]weir.HotspotBuilder {
	b := weir.Hotspot(resource, "user").Named(resource).CountStatuses(401, 403)
	return map[string]weir.HotspotBuilder{
		"token bucket": b.TokenBucket(allowedFailures, 3000*day),
		"fixed window": b.FixedWindow(allowedFailures, 3000*day), "sliding window": b.SlidingWindow(allowedFailures, 3000*day),
		"sliding log": b.SlidingLog(allowedFailures, 3000*day),
	}
}

// openCall is a call in flight, as the model knows it.
type openCall struct {
	weir.Entry
	hangUp        context.CancelFunc
	user          string
	cost, settled int
}

// checkStatusModel holds a fleet to this: a key has used the costs of its calls in flight,
// and of those that got a listed status or none. A call is admitted if its cost fits.
func checkStatusModel(t *testing.T, guards []*weir.Guard, resource string, seed uint64) {
	rng, used := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
	var open []openCall
	for step := range 120 {
		g := guards[rng.IntN(len(guards))]
		if len(open) == 0 || rng.IntN(2) == 0 {
			c := openCall{user: fmt.Sprint(seed, "-", step/40, "-", rng.IntN(2)), cost: 1 + rng.IntN(2)}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			entry, err := g.Entry(ctx, resource, user(c.user), weir.Cost(c.cost))
			require.Equal(t, used[c.user]+c.cost <= allowedFailures, err == nil, "seed %d, step %d: %v", seed, step, err)
			if err == nil {
				c.Entry, c.hangUp, c.settled = entry, cancel, rng.IntN(c.cost+1)
				open, used[c.user] = append(open, c), used[c.user]+c.cost
			}
			continue
		}
		i := rng.IntN(len(open))
		c := open[i]
		open = slices.Delete(open, i, i+1)
		used[c.user] += c.end(rng) - c.cost
		quota, err := g.Usage(t.Context(), resource, "", user(c.user))
		require.NoError(t, err)
		require.Equal(t, used[c.user], quota.Used, "seed %d, step %d", seed, step)
	}
}

// end ends the call in one of many ways, and returns what should stay charged.
func (c openCall) end(rng *rand.Rand) int {
	defer c.End(weir.Success)
	status := []int{200, 200, 302, 500, 401, 403, weir.NoAnswer}[rng.IntN(7)]
	kept, stays := c.cost, status == 401 || status == 403 || status == weir.NoAnswer
	switch rng.IntN(4) {
	case 0:
		c.Settle(c.settled)
		kept = c.settled
	case 1:
		defer c.Settle(c.settled)
		kept = c.settled
	}
	switch rng.IntN(10) {
	case 0:
		return kept
	case 1:
		c.hangUp()
		stays = true
	}
	c.Answered(status)
	c.Answered(200) // only the first counts
	if !stays {
		return 0
	}
	return kept
}

func TestCountStatusesAgreesWithAModel(t *testing.T) {
	for name, r := range failureLimits("login") {
		t.Run(name, func(t *testing.T) {
			guarded(t, func(t *testing.T, s subject) {
				for seed := range uint64(20) {
					checkStatusModel(t, []*weir.Guard{s.Guard}, "login", seed)
				}
			}, r)
		})
	}
}

func TestCountStatusesAgreesWithAModelOnRedis(t *testing.T) {
	client := redistest.Start(t).Client()
	for name, r := range failureLimits("login") {
		t.Run(name, func(t *testing.T) {
			guards := fleettest.Guards(t, 2, redisstore.New(client, "statuses"), []weir.Rule{r.Cluster(cluster.Exact)}, cluster.WithTimeout(10*time.Second))
			for seed := range uint64(2) {
				checkStatusModel(t, guards, "login", seed)
			}
		})
	}
}

// answer makes a call that gets a status, and reports whether it was admitted.
func (s subject) answer(status int, opts ...weir.CallOption) bool {
	entry, err := s.Entry(context.Background(), "login", opts...)
	entry.Answered(status)
	entry.Exit(nil)
	return err == nil
}

func TestAStatusRefundsOnlyTheRulesThatCountStatuses(t *testing.T) {
	limit := weir.Flow("login").SlidingLog(10, time.Hour)
	guarded(t, func(t *testing.T, s subject) {
		for _, status := range []int{200, 401, 200, 401, 200} {
			require.True(t, s.answer(status, weir.Cost(2)))
		}
		for name, want := range map[string]int{"all": 10, "failures": 4, "successes": 3} {
			quota, err := s.Usage(t.Context(), name, "")
			require.NoError(t, err)
			assert.Equal(t, want, quota.Used, name)
		}
		assert.Equal(t, weir.Decisions{Passed: 5, Shadowed: 1, Refunded: 2}, s.Snapshot().Rule("trial").Decisions)
		assert.EqualValues(t, 3, s.Snapshot().Rule("failures").Refunded)
		assert.Empty(t, s.Snapshot().Warnings)
	}, limit.Named("all"), limit.Named("failures").CountStatuses(401), limit.Named("successes").PerCall().CountStatuses(200),
		limit.PerCall().Named("trial").CountStatuses(401).Shadow().SlidingLog(2, time.Hour))
}

func TestACallWithNoStatusStaysChargedAndIsReported(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		_, err := weir.Do(t.Context(), s.Guard, "login", func(context.Context) (int, error) { return 0, nil })
		require.NoError(t, err)
		assert.False(t, s.answer(200))
		warnings := s.Snapshot().Warnings
		require.Len(t, warnings, 1)
		assert.Equal(t, []string{"no-status", "failures"}, []string{warnings[0].Code, warnings[0].Rule})
	}, weir.Flow("login").Named("failures").SlidingLog(1, time.Hour).CountStatuses(401))
}

func TestARefundWakesACallThatWaits(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		first := s.hold("login")
		waiter := s.waiter(t.Context(), "login")
		first.Answered(200)
		synctest.Wait()
		assert.Len(t, waiter, 1)
	}, weir.Flow("login").SlidingLog(1, time.Minute).MaxWait(time.Minute).CountStatuses(401))
}

func TestCountStatusesIsRefusedWhereItCannotWork(t *testing.T) {
	rate := weir.Flow("r").TokenBucket(1, time.Second)
	for want, r := range map[string]weir.Rule{
		"is empty": rate.CountStatuses(), "has 16, want an HTTP status": rate.CountStatuses(16), "has 401 twice": rate.CountStatuses(401).CountStatuses(401),
		"only with a rate": weir.Hotspot("r", "ip").Concurrency(1).CountStatuses(401),
	} {
		_, err := weir.Collect(r)
		assert.ErrorContains(t, err, want)
	}
	spec := flow.Spec{Limit: 1, Per: time.Second, CountStatuses: []int{401}}
	_, err := weir.NewLimiter(rate.CountStatuses(401))
	assert.ErrorContains(t, err, "never learns a call's status")
	_, err = flow.NewLimiter(spec)
	assert.ErrorContains(t, err, "never learns a call's status")
	_, err = hotspot.NewLimiter(hotspot.Rule{Spec: spec})
	assert.ErrorContains(t, err, "never learns a call's status")
}

func TestBurstsOfGoodLoginsBanNoOneOnRedis(t *testing.T) {
	r := failureLimits("login")["sliding log"].BanFor(time.Hour).Cluster(cluster.Exact)
	guards := fleettest.Guards(t, 2, redisstore.New(redistest.Start(t).Client(), "statuses"), []weir.Rule{r}, cluster.WithTimeout(10*time.Second))
	for round := range 30 {
		var logins sync.WaitGroup
		for i := range 5 * allowedFailures {
			logins.Go(func() { subject{guards[i%2], t}.answer(200, user("ann")) })
		}
		logins.Wait()
		for _, g := range guards {
			require.True(t, subject{g, t}.answer(200, user("ann")), "round %d", round)
		}
	}
}
