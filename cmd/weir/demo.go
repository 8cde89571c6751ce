package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"

	"github.com/weir-go/weir/cmd/weir/internal/control"
	"github.com/weir-go/weir/cmd/weir/internal/demo"
)

func demoCommand() command {
	return command{
		name: "demo", args: "[flags]",
		summary: "Watch a guarded service under shifting traffic, in the dashboard",
		help: `
Runs a made-up shop on three instances in this process, sends it traffic, and
serves the dashboard. Every two minutes it goes through a flash sale, a scraper,
a payments outage, a stampede and password guessing. On the page, block the
scraper, look up a customer or edit the rules. It needs no token, and saves nothing.`,
		setup: func(flags *flag.FlagSet) action {
			address := flags.String("listen", "127.0.0.1:7071", "`ADDRESS` of the dashboard and the shop")
			return func(ctx context.Context, con console, _ []string) error { return runDemo(ctx, con, *address) }
		},
	}
}

func runDemo(ctx context.Context, con console, address string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	site, err := openSite(address, "", "")
	if err != nil {
		return err
	}
	defer site.Close()
	handler, err := demo.Start(ctx)
	if err != nil {
		return err
	}
	if site.onLoopback() {
		handler = localOnly(handler)
	}
	fmt.Fprintf(con.out, "Dashboard:  %s/\nTry this six times:  curl -i %[1]s/login\nAnd then:  weir ctl --server %[1]s lookup ip=127.0.0.1\nPress Ctrl-C to stop.\n", site.url())
	return site.serve(ctx, handler, con.logger())
}

func localOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !control.NamesThisMachine(r) {
			http.Error(w, "the demo answers only to localhost or an IP address", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
