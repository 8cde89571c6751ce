// Command caller compares what Weir and its peers send to a dependency that fails or
// is slow. The dependency is a function, so that a network adds no noise, and every
// case runs at once in real time, since the peers read the system's clock.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/weir-go/weir/bench/internal/measure"
)

// A row is one dependency, behind each contender in turn.
type row struct {
	name, target string
	contenders   []contender
	run          func(contender, load) string
}

func main() {
	only := flag.String("only", "", "run the rows whose name matches this regexp")
	var l load
	flag.Float64Var(&l.rate, "rate", 600, "calls a second")
	flag.DurationVar(&l.fault, "fault", 30*time.Second, "length of the fault")
	flag.Parse()
	chosen := measure.Must(regexp.Compile(*only))

	var lines []*string
	var running sync.WaitGroup
	for _, r := range rows() {
		if !chosen.MatchString(r.name) {
			continue
		}
		lines = append(lines, new(fmt.Sprintf("%s\t\ttarget: %s", r.name, r.target)))
		for _, c := range r.contenders {
			line := new(string)
			lines = append(lines, line)
			running.Go(func() { *line = fmt.Sprintf("\t%s\t%s", c.name, r.run(c, l)) })
		}
	}
	running.Wait()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, line := range lines {
		fmt.Fprintln(table, *line)
	}
	measure.Check(table.Flush())
	if chosen.MatchString("cost") {
		compareCost()
	}
}
