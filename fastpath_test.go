package weir_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
)

// A cost sends a call down the slow path, even when it is the default.
func TestFastAndSlowPathsAgree(t *testing.T) {
	flows, hotspots := algorithmsOf(weir.Flow("r")), algorithmsOf(weir.Hotspot("r", "user"))
	algorithms := slices.Sorted(maps.Keys(flows))
	for seed := range uint64(150) {
		synctest.Test(t, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			rules := slices.DeleteFunc([]weir.Rule{
				flows[algorithms[rng.IntN(len(algorithms))]](6, time.Second, 0),
				hotspots[algorithms[rng.IntN(len(algorithms))]](3, time.Second, 0),
				weir.Breaker("r").ConsecutiveErrors(2).OpenFor(time.Second),
			}, func(weir.Rule) bool { return rng.IntN(4) == 0 })
			fast, slow := newSubject(t, weir.WithRules(rules...)), newSubject(t, weir.WithRules(rules...))
			var open [][2]weir.Entry
			for step := range 200 {
				time.Sleep(time.Duration(rng.IntN(150)) * time.Millisecond)
				opts := []weir.CallOption{user(strconv.Itoa(rng.IntN(3))), weir.AtPriority(weir.High)}[:rng.IntN(3)]
				a, errA := fast.Entry(t.Context(), "r", opts...)
				b, errB := slow.Entry(t.Context(), "r", append(opts, weir.Cost(1))...)
				require.Equal(t, fmt.Sprint(errB, b.AppendQuotas(nil)), fmt.Sprint(errA, a.AppendQuotas(nil)), "seed %d, step %d", seed, step)
				for open = append(open, [2]weir.Entry{a, b}); len(open) > rng.IntN(12); open = open[1:] {
					err := []error{nil, nil, errors.New("failed")}[rng.IntN(3)]
					open[0][0].Exit(&err)
					open[0][1].Exit(&err)
				}
			}
			want, got := slow.Snapshot().Resource("r"), fast.Snapshot().Resource("r")
			want.Latency, got.Latency = weir.Latency{}, weir.Latency{}
			require.Equal(t, want, got, "seed %d", seed)
		})
	}
}

func TestAllowOnTheFastPathLeavesAWaiterItsTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, err := weir.NewLimiter(weir.Hotspot("r", "user", "plan").TokenBucket(2, time.Second).When("plan", "free"))
		require.NoError(t, err)
		defer limiter.Close()
		user, plan := weir.Param("user", "ann"), weir.Param("plan", "free")
		require.True(t, limiter.Allow(user, plan))
		require.True(t, limiter.Allow(user, plan))
		require.False(t, limiter.Allow(user, plan))

		began, waited := time.Now(), make(chan error)
		go func() { waited <- limiter.Wait(t.Context(), user, plan, weir.Cost(2)) }()
		time.Sleep(600 * time.Millisecond)
		assert.False(t, limiter.Allow(user, plan), "one token is back, but the waiter needs it")
		assert.True(t, limiter.Allow(weir.Param("user", "bob"), plan))
		require.NoError(t, <-waited)
		require.NoError(t, limiter.Wait(t.Context(), user, plan))
		assert.Equal(t, 1500*time.Millisecond, time.Since(began))
	})
}
