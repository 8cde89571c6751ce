// Overload drives a server past its capacity, behind Weir and behind its peers,
// and prints each figure beside its target. It fails if Weir misses one.
//
//	go run ./overload -run '^routes/' -guards weir -procs 2 -span 5s
//
// A row (scenario.go, rows_*.go) is some streams of requests (workload.go), sent to
// a fresh server in a process of its own (serve.go, handlers.go), and the figures
// that score them (figure.go).
package main

import (
	"cmp"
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
	only     = flag.String("run", "", "run only the rows that match this regular expression")
	skip     = flag.String("skip", "^$", "leave out the rows that match this regular expression")
	guards   = flag.String("guards", "", "run these guards, such as weir,limit=20, in place of Weir and each row's peers")
	procs    = flag.String("procs", "1,2", "the server's GOMAXPROCS values")
	span     = flag.Duration("span", 20*time.Second, "how long each row is scored for, unless it has its own timeline")
	parallel = flag.Int("parallel", 1, "how many of the rows that need little CPU run at once")
	seed     = flag.Uint64("seed", 1, "the seed of the arrivals")
	trace    = flag.Duration("trace", 0, "also print each run in slices of this length")
	curve    = flag.Bool("curve", false, "run the points of the plot in place of the table")
	draw     = flag.Bool("plot", false, "turn the output of -curve, on standard input, into an SVG")
	serveArg = flag.String("serve", "", "internal: be the server")
)

// generatorGCPercent keeps the generator's own collections rare, as they would
// show as the server's latency.
const generatorGCPercent = 800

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
	if *serveArg != "" {
		return serve(*serveArg)
	}
	if *draw {
		return plot(os.Stdout, os.Stdin)
	}
	debug.SetGCPercent(generatorGCPercent)
	// With more, its spinning threads would take CPU from the server.
	runtime.GOMAXPROCS(max(1, runtime.NumCPU()/4))
	rows, err := chosenRows()
	if err != nil {
		return err
	}
	t := table{trace: *trace}
	for field := range strings.SplitSeq(*procs, ",") {
		n, err := strconv.Atoi(field)
		if err != nil || n < 1 {
			return fmt.Errorf("procs %q: want a number above 0", field)
		}
		r := &runner{procs: n, roundsPerMs: calibrate(), span: *span, seed: *seed, capacities: map[string]func() (float64, error){}}
		if err := t.fill(r, rows, *parallel); err != nil {
			return err
		}
	}
	if t.missed > 0 {
		return fmt.Errorf("%d rows missed a target", t.missed)
	}
	return nil
}

// chosenRows returns each scenario that the flags pick, under each of its guards.
func chosenRows() ([]row, error) {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return nil, err
	}
	unwanted, err := regexp.Compile(*skip)
	if err != nil {
		return nil, err
	}
	all := scenarios()
	if *curve {
		all = curves()
	}
	all = slices.DeleteFunc(all, func(s scenario) bool { return !wanted.MatchString(s.name) || unwanted.MatchString(s.name) })
	var rows []row
	for _, s := range all {
		names := append([]string{weirGuard}, s.peers...)
		if *guards != "" {
			names = strings.Split(*guards, ",")
		}
		for _, text := range names {
			guard, limit, err := parseGuard(text)
			if err != nil {
				return nil, err
			}
			if guard == handSet && s.server.Limit == 0 {
				continue
			}
			r := row{s, guard}
			r.server.Limit = cmp.Or(limit, s.server.Limit)
			rows = append(rows, r)
		}
	}
	if len(rows) == 0 || *span <= 0 || *parallel < 1 {
		return nil, errors.New("nothing to run: check -run, -skip, -guards, -span and -parallel")
	}
	return rows, nil
}
