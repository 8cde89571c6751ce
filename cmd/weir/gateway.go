package main

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/weir-go/weir/cmd/weir/internal/gateway"
)

func gatewayCommand() command {
	return command{
		name: "gateway", args: "--upstream URL --rules FILE [flags]",
		summary: "Guard any HTTP service from in front of it",
		help: `
A reverse proxy that holds each request to the rules in a file, and applies
changes to the file as it runs. A rule's resource is a route, such as "/api/*" or
"POST /login". Its param is ip, host, header:NAME, query:NAME or cookie:NAME.

  hotspot:
    - {resource: "/api/*", param: ip, limit: 100, per: 1m}

A breaker stops requests while the upstream is down. With --redis, gateways share
the limits of cluster rules, and also follow the fleet's rules. On SIGTERM it
lets the requests in flight finish.

Its admin address has the dashboard, /metrics and /healthz. On loopback they can
be read without a token. Acting, there or with weir ctl, needs an admin's.`,
		setup: func(flags *flag.FlagSet) action {
			g := &gatewayFlags{edgeFlags: addEdgeFlags(flags, "127.0.0.1:8080")}
			flags.StringVar(&g.upstream, "upstream", "", "`URL` of the service, such as http://127.0.0.1:3000; h2c:// is HTTP/2 without TLS")
			flags.Func("upstream-ca", "trust the PEM certificates in this `FILE` for an https upstream, in place of the system's", g.trustAuthority)
			flags.DurationVar(&g.drain, "drain", 25*time.Second, "`TIME` that requests get to finish after SIGTERM")
			flags.DurationVar(&g.cfg.Timeout, "upstream-timeout", time.Minute, "`TIME` to wait for a response's headers, or 0 for no limit")
			flags.DurationVar(&g.cfg.StallTimeout, "stall-timeout", gateway.DefaultStallTimeout, "cut off a client whose upload or download makes no progress for this `TIME`")
			flags.BoolVar(&g.cfg.RewriteHost, "rewrite-host", false, "send the upstream's own name as Host, and not the client's")
			flags.BoolVar(&g.cfg.QuotaHeaders, "quota-headers", false, "put RateLimit headers on admitted responses too")
			return g.run
		},
	}
}

type gatewayFlags struct {
	*edgeFlags
	upstream string
	drain    time.Duration
}

func (g *gatewayFlags) trustAuthority(path string) (err error) {
	g.cfg.RootCAs, err = loadAuthority(path)
	return err
}

func (g *gatewayFlags) check() error {
	u, err := url.Parse(g.upstream)
	g.cfg.Upstream = u
	switch {
	case err != nil || !slices.Contains([]string{"http", "https", gateway.SchemeH2C}, u.Scheme) || u.Hostname() == "":
		return usagef("want --upstream with a URL such as http://127.0.0.1:3000")
	case u.User != nil:
		return usagef("--upstream has a user name, want none: it would not be sent")
	case g.drain < 0 || g.cfg.Timeout < 0:
		return usagef("--drain or --upstream-timeout is negative, want 0 or more")
	case g.cfg.StallTimeout <= 0:
		return usagef("--stall-timeout is %s, want more than 0", g.cfg.StallTimeout)
	}
	return nil
}

func (g *gatewayFlags) run(ctx context.Context, con console, _ []string) error {
	if err := g.check(); err != nil {
		return err
	}
	return g.withGuard(con, nil, func(site site) error {
		proxy, err := gateway.New(g.cfg)
		if err != nil {
			return err
		}
		defer proxy.Close()
		stopAdmin, err := g.announce(ctx, con, "gateway to "+g.cfg.Upstream.Host, fmt.Sprintf("Listening: %s\nUpstream:  %s\n", site.url(), g.cfg.Upstream))
		if err != nil {
			return err
		}
		defer stopAdmin()
		return proxy.Serve(ctx, site.Listener, site.tls, g.drain)
	})
}
