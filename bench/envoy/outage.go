package main

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/weir-go/weir/internal/testkit/redistest"
)

const (
	envoyTimeout = 20 * time.Millisecond
	// Two instances are offered four times the limit, at a steady pace.
	outageInstances = 2
	outageLimit     = 500
	offered         = 4 * outageLimit
	// Redis fails half way through a window.
	healthySpan = 2500 * time.Millisecond
	outageSpan  = 5500 * time.Millisecond
)

var outageConfig = fmt.Sprintf("{domain: shop, descriptors: [{key: path, rate_limit: {unit: second, requests_per_unit: %d}}]}", outageLimit)

// answer is what Envoy would make of one request. It admits one that is not decided in time.
type answer struct{ decided, admitted bool }

func compareOutages(contenders ...contender) error {
	faults := []struct {
		name   string
		strike func(*redistest.Process) error
	}{
		{"up", func(*redistest.Process) error { return nil }}, // shows what the machine itself makes late
		{"dead", func(p *redistest.Process) error { p.Kill(); return nil }},
		{"frozen", (*redistest.Process).Freeze},
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Redis\tservice\tdecided within 20 ms\tadmitted ÷ limit, least and most in a second")
	for _, fault := range faults {
		for _, c := range contenders {
			answers, err := offer(c, fault.strike)
			if err != nil {
				return err
			}
			during := answers[int(healthySpan.Seconds()*offered):]
			var held []float64
			for second := range slices.Chunk(answers[int(healthySpan.Seconds())*offered:], offered) {
				held = append(held, count(second, func(a answer) bool { return a.admitted })/outageLimit)
			}
			fmt.Fprintf(table, "%s\t%s\t%.2f%% of %d\t%.2f to %.2f\n", fault.name, c.name,
				100*count(during, func(a answer) bool { return a.decided })/float64(len(during)), len(during), slices.Min(held), slices.Max(held))
		}
	}
	return table.Flush()
}

func count(answers []answer, is func(answer) bool) (n float64) {
	for _, a := range answers {
		if is(a) {
			n++
		}
	}
	return n
}

// offer starts with a window, and does not slow down for late answers.
func offer(c contender, strike func(*redistest.Process) error) ([]answer, error) {
	d, err := deploy(c, outageInstances, []string{outageConfig})
	if err != nil {
		return nil, err
	}
	defer d.stop()
	request := &rlsv3.RateLimitRequest{Domain: "shop", Descriptors: []*commonv3.RateLimitDescriptor{descriptor("path", "/api")}}
	answers := make([]answer, int((healthySpan+outageSpan).Seconds()*offered))
	start := time.Now().Truncate(time.Second).Add(time.Second)
	var all sync.WaitGroup
	all.Go(func() {
		time.Sleep(time.Until(start.Add(healthySpan)))
		err = strike(d.redis)
	})
	for i := range answers {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / offered)))
		all.Go(func() {
			response, err := d.instances[i%outageInstances].ask(request, envoyTimeout)
			answers[i] = answer{err == nil, response.GetOverallCode() != rlsv3.RateLimitResponse_OVER_LIMIT}
		})
	}
	all.Wait()
	return answers, err
}
