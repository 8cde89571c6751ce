// Command envoy compares `weir envoy` with envoyproxy/ratelimit: their answers, their
// cost, and what they do without Redis. Each is a process with a Redis of its own,
// and both get the same variables and files. The client uses Envoy's generated types.
// All traffic stays on loopback.
package main

import (
	"errors"
	"flag"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/bench/internal/weircmd"
)

// contender is the command line of one of the two services.
type contender struct {
	name    string
	command []string
}

type options struct {
	original, weir   string
	only             string
	requests, rounds int
	seed             uint64
	span             time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.original, "original", "", "the program of envoyproxy/ratelimit")
	flag.StringVar(&o.weir, "weir", "", "a weir program, in place of one that is built now")
	flag.StringVar(&o.only, "only", "", "a regexp that picks from answers, speed and outage")
	flag.IntVar(&o.requests, "requests", 100_000, "random requests whose answers are compared")
	flag.Uint64Var(&o.seed, "seed", 1, "of the random configs and requests")
	flag.IntVar(&o.rounds, "rounds", 7, "turns for each service, for speed")
	flag.DurationVar(&o.span, "span", time.Second, "length of a turn")
	flag.Parse()
	if o.original == "" {
		log.Fatal("want -original: run make bench-envoy")
	}
	measure.Check(run(o, regexp.MustCompile(o.only)))
}

func run(o options, only *regexp.Regexp) (err error) {
	if o.weir == "" {
		dir := measure.Must(os.MkdirTemp("", "weir-bench"))
		defer os.RemoveAll(dir)
		o.weir = filepath.Join(dir, "weir")
		if err := weircmd.Build(o.weir); err != nil {
			return err
		}
	}
	original, weir := contender{"original", []string{o.original}}, contender{"weir", []string{o.weir, "envoy"}}
	if only.MatchString("answers") {
		err = compareAnswers(original, weir, o)
	}
	if only.MatchString("speed") {
		err = errors.Join(err, compareSpeed(original, weir, o))
	}
	if only.MatchString("outage") {
		err = errors.Join(err, compareOutages(original, weir))
	}
	return err
}
