package main

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/retrypolicy"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/bench/internal/measure"
)

// compareCost times a first attempt that succeeds, under a retry policy and an
// adaptive breaker.
func compareCost() {
	const rounds, calls = 9, 200_000
	ctx := context.Background()
	guard := measure.Must(weir.New(weir.WithRules(weir.Retry("r"), weir.Breaker("r").Adaptive())))
	executor := failsafe.With[int](retrypolicy.NewWithDefaults[int](), adaptivethrottler.NewWithDefaults[int]())
	ours := func() { measure.Must(weir.Do(ctx, guard, "r", func(context.Context) (int, error) { return 1, nil })) }
	theirs := func() { measure.Must(executor.Get(func() (int, error) { return 1, nil })) }
	var times [2][]float64
	for range rounds {
		for i, op := range []func(){ours, theirs} {
			began := time.Now()
			for range calls {
				op()
			}
			times[i] = append(times[i], float64(time.Since(began))/calls)
		}
	}
	weirTime, peerTime := measure.Median(times[0]), measure.Median(times[1])
	fmt.Printf("\ncost of a first attempt that succeeds (target: 5x, and no allocation)\n")
	fmt.Printf("weir %.0f ns, %.0f allocations; failsafe-go %.0f ns, %.0f allocations; %.1fx\n",
		weirTime, testing.AllocsPerRun(calls, ours), peerTime, testing.AllocsPerRun(calls, theirs), peerTime/weirTime)
}
