package main

import (
	"fmt"
	"os"
	"regexp"
	"text/tabwriter"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

// measureAccuracy runs eight instances from a cold start.
func measureAccuracy(addr string, chosen *regexp.Regexp) {
	const (
		instances = 8
		limit     = 5000
		length    = 10 * time.Second
	)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "leased, 5,000 a second\tadmitted/limit\trefused\tdecisions a round trip")
	f := weir.Flow("r").Cluster(cluster.Leased)
	for i, rule := range []weir.Rule{f.TokenBucket(limit, time.Second).Burst(limit / 10), f.FixedWindow(limit, time.Second)} {
		for _, load := range []struct{ demand, onFirst float64 }{{2, 1.0 / instances}, {2, 0.9}, {0.5, 1.0 / instances}} {
			name := fmt.Sprintf("%s, demand %vx, %.0f%% on one", []string{"bucket", "window"}[i], load.demand, 100*load.onFirst)
			if !chosen.MatchString(name) {
				continue
			}
			guards, clients := fleet(instances, addr, name, rule)
			// Ten whole windows, and not parts of eleven.
			time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
			tally := fleettest.OfferEach(guards, "r", fleettest.Skewed(instances, load.demand*limit, load.onFirst), length)
			var roundTrips uint64
			for _, g := range guards {
				roundTrips += g.Snapshot().Store.RoundTrips
			}
			disband(guards, clients)
			calls := float64(tally.Total() + tally.Refused)
			fmt.Fprintf(out, "%s\t%.3f\t%.3f%%\t%.0f\n", name, float64(tally.Total())/limit/length.Seconds(),
				100*float64(tally.Refused)/calls, calls/float64(roundTrips))
		}
	}
}
