// Overload drives a net/http server past its capacity, behind Weir and behind
// its peers, and holds Weir's results against their targets.
//
//	go run ./overload -run '^3x/' -procs 2 -span 5s
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeromicro/go-zero/core/logx"
)

var (
	only   = flag.String("run", "", "run only the scenarios that match this regular expression")
	guards = flag.String("guards", strings.Join(guardNames, ","), "the guards to run")
	procs  = flag.String("procs", "1,2", "the server's GOMAXPROCS values")
	span   = flag.Duration("span", 20*time.Second, "how long each scenario is scored for")
	trace  = flag.Duration("trace", 0, "also print each run in slices of this length")
	curve  = flag.Bool("curve", false, "run the points of the plot in place of the table")
	draw   = flag.Bool("plot", false, "turn the output of -curve, on standard input, into an SVG")
	child  = flag.String("serve", "", "internal: be the server")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	// Importing go-zero starts a reporter that would write into the table.
	logx.Disable()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if *child != "" {
		return serve(*child)
	}
	if *draw {
		return plot(os.Stdout, os.Stdin)
	}
	// The generator's own collections would show as the server's latency.
	debug.SetGCPercent(800)
	// With more, its spinning threads would take CPU from the server.
	runtime.GOMAXPROCS(max(1, runtime.NumCPU()/4))
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	chosen := scenarios()
	if *curve {
		chosen = curves()
	}
	chosen = slices.DeleteFunc(chosen, func(s scenario) bool { return !pattern.MatchString(s.name) })
	if len(chosen) == 0 || *span <= 0 {
		return errors.New("nothing to run: check -run and -span")
	}
	names := strings.Split(*guards, ",")
	for _, name := range names {
		if !slices.Contains(guardNames, name) {
			return fmt.Errorf("guard %q: want one of %v", name, guardNames)
		}
	}
	fmt.Println("scenario           guard       procs capacity goodput   shed% p99(ms) critical% last-shed(s)  cpu target")
	missed := 0
	for field := range strings.SplitSeq(*procs, ",") {
		n, err := strconv.Atoi(field)
		if err != nil || n < 1 {
			return fmt.Errorf("procs %q: want a number above 0", field)
		}
		r := runner{procs: n, roundsPerMs: calibrate(), span: *span, trace: *trace, capacities: map[string]float64{}}
		for _, s := range chosen {
			for _, guard := range names {
				if guard != "weir" && !s.peers && len(names) > 1 {
					continue
				}
				res, err := r.score(s, guard)
				if err != nil {
					return fmt.Errorf("%s: %w", s.name, err)
				}
				verdict := ""
				if guard == "weir" && s.met != nil {
					if verdict = "met"; !s.met(res) {
						verdict = "MISSED"
						missed++
					}
				}
				fmt.Printf("%-18s %-11s %5d %8.0f %7.3f %7.2f %7.0f %9.2f %12.2f %4.2f %s\n", s.name, guard, n,
					res.Capacity, res.Goodput, 100*res.Shed, res.P99, 100*res.CriticalGood, res.LastShed, res.CPU, verdict)
			}
		}
	}
	if missed > 0 {
		return fmt.Errorf("%d targets missed", missed)
	}
	return nil
}
