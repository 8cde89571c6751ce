package fleettest

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
)

// Guards returns guards that share a store, and close with the test.
func Guards(tb testing.TB, n int, store cluster.Store, rules []weir.Rule, opts ...cluster.Option) []*weir.Guard {
	tb.Helper()
	guards := make([]*weir.Guard, n)
	for i := range guards {
		g, err := weir.New(weir.WithRules(rules...), weir.WithStore(store, opts...))
		require.NoError(tb, err)
		tb.Cleanup(func() { g.Close() })
		guards[i] = g
	}
	return guards
}

// Tally is what came of some load. It is plain data.
type Tally struct {
	// Passed is by guard.
	Passed  []int
	Refused int
	// Slowest is the longest that an Entry took.
	Slowest time.Duration
}

// Total sums Passed.
func (t Tally) Total() (n int) {
	for _, passed := range t.Passed {
		n += passed
	}
	return n
}

// Offer spreads so many calls a second evenly over the guards.
func Offer(guards []*weir.Guard, resource string, rate float64, length time.Duration, opts ...weir.CallOption) Tally {
	return OfferEach(guards, resource, func(int) float64 { return rate / float64(len(guards)) }, length, opts...)
}

// Skewed gives the first guard a part of a rate, and the others the rest evenly.
func Skewed(guards int, rate, onFirst float64) func(guard int) float64 {
	return func(guard int) float64 {
		if guard == 0 {
			return rate * onFirst
		}
		return rate * (1 - onFirst) / float64(guards-1)
	}
}

// OfferEach calls each guard at its own rate, at random instants. A caller that
// falls behind catches up, until the time is over.
func OfferEach(guards []*weir.Guard, resource string, rate func(guard int) float64, length time.Duration, opts ...weir.CallOption) Tally {
	var (
		mu    sync.Mutex
		wg    sync.WaitGroup
		tally = Tally{Passed: make([]int, len(guards))}
		began = time.Now()
	)
	for i, g := range guards {
		wg.Go(func() {
			var own Tally
			random, gap := rand.New(rand.NewPCG(uint64(began.UnixNano()), uint64(i))), float64(time.Second)/rate(i)
			for due := time.Duration(0); ; {
				due += time.Duration(random.ExpFloat64() * gap)
				time.Sleep(min(due, length) - time.Since(began))
				at := time.Since(began)
				if at >= length {
					break
				}
				entry, err := g.Entry(context.Background(), resource, opts...)
				own.Slowest = max(own.Slowest, time.Since(began)-at)
				entry.Exit(nil)
				if err == nil {
					tally.Passed[i]++
				} else {
					own.Refused++
				}
			}
			mu.Lock()
			defer mu.Unlock()
			tally.Refused, tally.Slowest = tally.Refused+own.Refused, max(tally.Slowest, own.Slowest)
		})
	}
	wg.Wait()
	return tally
}
