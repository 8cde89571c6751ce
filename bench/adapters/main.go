// Adapters measures what the HTTP middleware, the gRPC interceptor and a
// Prometheus scrape cost, and gRPC goodput under overload.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/pprof"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/bench/internal/measure"
)

func main() {
	only := flag.String("only", "", "run the parts that match this regexp: http, grpc, scrape, goodput")
	span := flag.Duration("span", 5*time.Second, "length of one goodput run")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	child := flag.String("serve", "", "be the goodput server, with the guard none or weir")
	flag.Parse()
	if *child != "" {
		serve(*child)
		return
	}
	if *profile != "" {
		measure.Check(pprof.StartCPUProfile(measure.Must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	chosen := measure.Must(regexp.Compile(*only))
	for _, part := range []struct {
		name string
		run  func()
	}{{"http", httpCost}, {"grpc", grpcCost}, {"scrape", scrapeCost}, {"goodput", func() { goodput(*span) }}} {
		if chosen.MatchString(part.name) {
			fmt.Printf("\n%s\n", part.name)
			part.run()
		}
	}
}

type ruleSet struct {
	name    string
	rules   []weir.Rule
	refuses bool
}

// fourRules returns rules that all do their work and refuse nothing.
func fourRules() ruleSet {
	return ruleSet{name: "four rules", rules: []weir.Rule{
		weir.Flow("*").TokenBucket(1e9, time.Second),
		weir.Breaker("*").ErrorRatio(0.5),
		weir.Hotspot("*", "ip").TokenBucket(1e6, time.Second),
		weir.Adaptive("*"),
	}}
}

func singleRules() []ruleSet {
	return []ruleSet{
		{"flow, admitted", []weir.Rule{weir.Flow("*").TokenBucket(1e9, time.Second)}, false},
		{"flow, refused", []weir.Rule{weir.Flow("*").TokenBucket(1, time.Hour)}, true},
		{"hotspot, admitted", []weir.Rule{weir.Hotspot("*", "ip").TokenBucket(1e6, time.Second)}, false},
		{"hotspot, refused", []weir.Rule{weir.Hotspot("*", "ip").TokenBucket(1, time.Hour)}, true},
	}
}
