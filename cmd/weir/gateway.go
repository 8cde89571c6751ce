package main

import (
	"context"
	"flag"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cmd/weir/internal/control"
	"github.com/weir-go/weir/cmd/weir/internal/gateway"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/rulefile"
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
			g := &gatewayFlags{redis: addRedisFlags(flags), admin: addAdminFlags(flags)}
			flags.StringVar(&g.upstream, "upstream", "", "`URL` of the service, such as http://127.0.0.1:3000; h2c:// is HTTP/2 without TLS")
			flags.StringVar(&g.rules, "rules", "", "the rules `FILE`; optional with --redis")
			flags.StringVar(&g.address, "listen", "127.0.0.1:8080", "`ADDRESS` to serve on; :8080 is every interface")
			flags.StringVar(&g.certFile, "tls-cert", "", "serve TLS with the PEM certificate in this `FILE`")
			flags.StringVar(&g.keyFile, "tls-key", "", "`FILE` with the certificate's PEM key")
			flags.Func("upstream-ca", "trust the PEM certificates in this `FILE` for an https upstream, in place of the system's", g.trustAuthority)
			flags.DurationVar(&g.drain, "drain", 25*time.Second, "`TIME` that requests get to finish after SIGTERM")
			flags.DurationVar(&g.cfg.Timeout, "upstream-timeout", time.Minute, "`TIME` to wait for a response's headers, or 0 for no limit")
			flags.DurationVar(&g.cfg.StallTimeout, "stall-timeout", gateway.DefaultStallTimeout, "cut off a client whose upload or download makes no progress for this `TIME`")
			flags.DurationVar(&g.redisTimeout, "redis-timeout", cluster.DefaultTimeout, "`TIME` that a request waits for Redis before it counts as down")
			flags.IntVar(&g.fleetSize, "fleet-size", 1, "assume `N` gateways until Redis has answered once")
			flags.BoolVar(&g.cfg.RewriteHost, "rewrite-host", false, "send the upstream's own name as Host, and not the client's")
			flags.BoolVar(&g.cfg.IgnoreCase, "ignore-case", false, "match rules against the path in lower case, for an upstream that ignores case")
			flags.BoolVar(&g.cfg.QuotaHeaders, "quota-headers", false, "put RateLimit headers on admitted responses too")
			flags.Func("trusted-proxies", "take the client's ip from X-Forwarded-For when the peer is in these\ncomma-separated addresses or CIDR `RANGES`", g.trust)
			return g.run
		},
	}
}

type gatewayFlags struct {
	upstream, rules, address string
	certFile, keyFile        string
	drain, redisTimeout      time.Duration
	fleetSize                int
	redis                    *redisFlags
	admin                    *adminFlags
	cfg                      gateway.Config
}

func (g *gatewayFlags) trust(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if addr, err := netip.ParseAddr(text); err == nil {
			text = fmt.Sprintf("%s/%d", addr.Unmap(), addr.Unmap().BitLen())
		}
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return fmt.Errorf("want an address or a range such as 10.0.0.0/8, not %q", text)
		}
		g.cfg.TrustedProxies = append(g.cfg.TrustedProxies, prefix)
	}
	return nil
}

func (g *gatewayFlags) trustAuthority(path string) (err error) {
	g.cfg.RootCAs, err = loadAuthority(path)
	return err
}

func (g *gatewayFlags) check(hasStore bool) error {
	u, err := url.Parse(g.upstream)
	g.cfg.Upstream = u
	switch {
	case err != nil || !slices.Contains([]string{"http", "https", gateway.SchemeH2C}, u.Scheme) || u.Hostname() == "":
		return usagef("want --upstream with a URL such as http://127.0.0.1:3000")
	case u.User != nil:
		return usagef("--upstream has a user name, want none: it would not be sent")
	case g.rules == "" && !hasStore:
		return usagef("want --rules with a file, or --redis for the fleet's rules")
	case g.drain < 0 || g.cfg.Timeout < 0:
		return usagef("--drain or --upstream-timeout is negative, want 0 or more")
	case g.cfg.StallTimeout <= 0:
		return usagef("--stall-timeout is %s, want more than 0", g.cfg.StallTimeout)
	case g.fleetSize < 1:
		return usagef("--fleet-size is %d, want 1 or more", g.fleetSize)
	}
	return nil
}

func (g *gatewayFlags) run(ctx context.Context, con console, _ []string) error {
	store, release, err := g.redis.open()
	if err != nil {
		return err
	}
	defer release()
	if err := g.check(store != nil); err != nil {
		return err
	}
	g.cfg.Logger = con.logger()
	actions, closeActions, err := g.admin.guardOption(store != nil)
	if err != nil {
		return err
	}
	defer closeActions()
	opts := []weir.Option{weir.WithLogger(g.cfg.Logger), actions}
	if store != nil {
		opts = append(opts, weir.WithStore(store, cluster.WithFleetSize(g.fleetSize), cluster.WithTimeout(g.redisTimeout)))
	}
	g.cfg.Guard, err = weir.New(opts...)
	if err != nil {
		return err
	}
	defer g.cfg.Guard.Close()
	if g.rules != "" {
		watcher, err := g.watch()
		if err != nil {
			return err
		}
		defer watcher.Close()
	}
	if store != nil {
		g.cfg.Sources = append(g.cfg.Sources, fleetrules.Source)
		defer g.follow(store).Close()
	}
	return g.serve(ctx, con)
}

// watch follows the rules file, and warns of each version's rules that will not
// do what they say. The fleet's rules get no warning: most are for other services.
func (g *gatewayFlags) watch() (*rulefile.Watcher, error) {
	source := rulefile.SourceName(g.rules)
	g.cfg.Sources = append(g.cfg.Sources, source)
	cfg := g.cfg
	cfg.Guard.Subscribe(func(e weir.Event) {
		if e.Source != source || e.Error != "" {
			return
		}
		for _, advice := range gateway.Advise(cfg.Guard.Source(source).Rules()) {
			cfg.Guard.Warn(advice)
		}
	}, weir.EventRules)
	return rulefile.Watch(cfg.Guard, g.rules)
}

func (g *gatewayFlags) serve(ctx context.Context, con console) error {
	site, err := openSite(g.address, g.certFile, g.keyFile)
	if err != nil {
		return err
	}
	defer site.Close()
	proxy, err := gateway.New(g.cfg)
	if err != nil {
		return err
	}
	defer proxy.Close()
	admin := control.AdminConfig{Guard: g.cfg.Guard, Title: "gateway to " + g.cfg.Upstream.Host, Ready: g.cfg.Ready}
	lines, stopAdmin, err := g.admin.start(ctx, admin, g.cfg.Logger)
	if err != nil {
		return err
	}
	defer stopAdmin()
	fmt.Fprintf(con.out, "Listening: %s\nUpstream:  %s\n%s", site.url(), g.cfg.Upstream, lines)
	return proxy.Serve(ctx, site.Listener, site.tls, g.drain)
}
