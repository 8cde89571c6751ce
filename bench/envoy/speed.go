package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/weir-go/weir/bench/internal/measure"
)

const (
	callers = 64
	users   = 10_000
	// speedDeadline is short enough that Weir keeps a timer for it, as it does for Envoy's.
	speedDeadline = 2 * time.Second
	speedConfig   = `
domain: shop
descriptors:
  - {key: user, rate_limit: {unit: minute, requests_per_unit: 1000000}}
  - {key: path, value: /api, rate_limit: {unit: second, requests_per_unit: 1000000}}
`
)

// runner is one service, and its figure from each turn.
type runner struct {
	contender
	env        []string
	instance   instance
	rates, cpu []float64
}

// compareSpeed gives the services short turns, so that a change in the machine's speed
// touches all alike.
func compareSpeed(original, weir contender, o options) error {
	pipelined := contender{"original, pipelined", original.command}
	runners := []*runner{{contender: original}, {contender: pipelined, env: []string{"REDIS_PIPELINE_WINDOW=150us"}}, {contender: weir}}
	for _, r := range runners {
		d, err := deploy(r.contender, 1, []string{speedConfig}, r.env...)
		if err != nil {
			return err
		}
		defer d.stop()
		r.instance = d.instances[0]
	}
	for round := range o.rounds + 1 {
		for i := range runners {
			r := runners[(round+i)%len(runners)]
			if err := r.turn(o.span); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
	}
	ours := runners[len(runners)-1]
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "service\tCPU µs/request\t÷ weir\trequests/s\tweir ÷ this")
	for _, r := range runners { // the first turn warms up
		fmt.Fprintf(table, "%s\t%.1f\t%.2f\t%.0f\t%.2f\n", r.name,
			measure.Median(r.cpu[1:]), medianRatio(r.cpu[1:], ours.cpu[1:]), measure.Median(r.rates[1:]), medianRatio(ours.rates[1:], r.rates[1:]))
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func medianRatio(a, b []float64) float64 {
	ratios := make([]float64, len(a))
	for i := range a {
		ratios[i] = a[i] / b[i]
	}
	return measure.Median(ratios)
}

func (r *runner) turn(span time.Duration) error {
	before, err := r.instance.process.Times()
	if err != nil {
		return err
	}
	var sent atomic.Int64
	var all sync.WaitGroup
	errs, began := make([]error, callers), time.Now()
	for i := range callers {
		all.Go(func() {
			for errs[i] == nil && time.Since(began) < span {
				errs[i] = r.ask(sent.Add(1))
			}
		})
	}
	all.Wait()
	elapsed := time.Since(began)
	after, err := r.instance.process.Times()
	if err != nil {
		return err
	}
	r.rates = append(r.rates, float64(sent.Load())/elapsed.Seconds())
	r.cpu = append(r.cpu, (after.User+after.System-before.User-before.System)*1e6/float64(sent.Load()))
	return errors.Join(errs...)
}

func (r *runner) ask(n int64) error {
	response, err := r.instance.ask(&rlsv3.RateLimitRequest{
		Domain: "shop", Descriptors: []*commonv3.RateLimitDescriptor{descriptor("user", strconv.FormatInt(n%users, 10)), descriptor("path", "/api")},
	}, speedDeadline)
	for _, status := range response.GetStatuses() {
		if status.GetCode() != rlsv3.RateLimitResponse_OK || status.GetCurrentLimit() == nil {
			return fmt.Errorf("got %v, want both descriptors within a limit", response)
		}
	}
	return err
}
