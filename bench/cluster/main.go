// Cluster measures cluster rules: their speed beside redis_rate and
// ulule/limiter on one local Redis, how closely leases keep a limit, and what
// an outage does.
//
// Each round times every contender in turn, and the table shows medians. A
// refusal, an error or a decision made without Redis ends the run.
package main

import (
	"flag"
	"log"
	"os"
	"regexp"
	"runtime/pprof"
	"time"

	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

func main() {
	only := flag.String("only", "", "run the cases whose name matches this regexp")
	rounds := flag.Int("rounds", 5, "rounds to take the median of")
	span := flag.Duration("span", 300*time.Millisecond, "length of one round of one contender")
	accuracy := flag.Bool("accuracy", false, "measure what leases admit, in place of speed")
	faults := flag.Bool("faults", false, "measure what an outage does, in place of speed")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	flag.Parse()
	chosen, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	// From here a failure is a panic, so that Redis is stopped.
	dir := measure.Must(os.MkdirTemp("", "weir-bench"))
	defer os.RemoveAll(dir)
	server := measure.Must(redistest.Launch(dir))
	defer server.Kill()
	if *profile != "" {
		measure.Check(pprof.StartCPUProfile(measure.Must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	switch {
	case *accuracy:
		measureAccuracy(server.Addr, chosen)
	case *faults:
		measureFaults(server, chosen)
	default:
		measureSpeed(server.Addr, chosen, *rounds, *span)
	}
}
