// Command gateway compares the throughput of Weir's gateway, with rules on, to
// that of a bare httputil.ReverseProxy. With -nginx it compares nginx that asks
// `weir forward-auth` to nginx's own limit_req, and to the gateway. All traffic stays on loopback.
//
// Each proxy is a process of its own, and they take short turns under the same
// load, so that a change in the machine's speed touches all alike.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"text/tabwriter"
	"time"

	"github.com/weir-go/weir/bench/internal/measure"
)

func main() {
	rounds := flag.Int("rounds", 15, "turns for each proxy")
	span := flag.Duration("span", 700*time.Millisecond, "length of a turn")
	conns := flag.Int("conns", 32, "connections, each with one request at a time")
	size := flag.Int("size", 256, "bytes in a response")
	serve := flag.String("serve", "", "run this proxy in front of the URL that follows (used by the benchmark itself)")
	nginx := flag.Bool("nginx", false, "compare forward-auth, limit_req and the gateway")
	flag.Parse()

	var err error
	switch {
	case *serve != "":
		err = serveProxy(*serve, flag.Arg(0))
	case *nginx:
		err = compare([]string{nginxAlone, limitReq, keyedGateway, forwardAuth}, startBesideNginx, max(1, *rounds), *span, *conns, *size)
	default:
		err = compare([]string{bare, pooled, guarded}, startProxy, max(1, *rounds), *span, *conns, *size)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// starter runs a proxy in front of a URL.
type starter func(name, upstream string) (addr string, stop func(), err error)

// compare sets the last proxy beside each.
func compare(names []string, start starter, rounds int, span time.Duration, conns, size int) error {
	upstream, err := startUpstream(size)
	if err != nil {
		return err
	}
	defer upstream.Close()
	last := names[len(names)-1]
	addrs, rates := map[string]string{}, map[string][]float64{}
	for _, name := range names {
		addr, stop, err := start(name, "http://"+upstream.Addr().String())
		if err != nil {
			return err
		}
		defer stop()
		addrs[name] = addr
	}
	for round := range rounds + 1 {
		for i := range names {
			name := names[(round+i)%len(names)]
			rate, err := load(addrs[name], conns, span)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if round > 0 { // the first warms up
				rates[name] = append(rates[name], rate)
			}
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "proxy\trequests/s\t"+last+" ÷ this")
	for _, name := range names {
		ratios := make([]float64, rounds)
		for i := range ratios {
			ratios[i] = rates[last][i] / rates[name][i]
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.2f\n", name, measure.Median(rates[name]), measure.Median(ratios))
	}
	return table.Flush()
}
