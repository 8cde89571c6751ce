package main

import (
	"context"
	"flag"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cmd/weir/internal/control"
	"github.com/weir-go/weir/cmd/weir/internal/gateway"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/rulefile"
)

// edgeFlags are those of the commands that hold HTTP requests to a guard's rules: the
// gateway and forward-auth.
type edgeFlags struct {
	rules, address    string
	certFile, keyFile string
	redisTimeout      time.Duration
	fleetSize         int
	redis             *redisFlags
	admin             *adminFlags
	cfg               gateway.Config
}

func addEdgeFlags(flags *flag.FlagSet, address string) *edgeFlags {
	g := &edgeFlags{redis: addRedisFlags(flags), admin: addAdminFlags(flags)}
	flags.StringVar(&g.rules, "rules", "", "the rules `FILE`; optional with --redis")
	flags.StringVar(&g.address, "listen", address, "`ADDRESS` to serve on; with no host it is every interface")
	flags.StringVar(&g.certFile, "tls-cert", "", "serve TLS with the PEM certificate in this `FILE`")
	flags.StringVar(&g.keyFile, "tls-key", "", "`FILE` with the certificate's PEM key")
	flags.DurationVar(&g.redisTimeout, "redis-timeout", cluster.DefaultTimeout, "`TIME` that a request waits for Redis before it counts as down")
	flags.IntVar(&g.fleetSize, "fleet-size", 1, "assume `N` instances until Redis has answered once")
	flags.BoolVar(&g.cfg.IgnoreCase, "ignore-case", false, "match rules against the path in lower case, for an upstream that ignores case")
	flags.Func("trusted-proxies", "take the client's ip from X-Forwarded-For when the peer is in these\ncomma-separated addresses or CIDR `RANGES`", g.trust)
	return g
}

func (g *edgeFlags) trust(list string) error {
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

// withGuard runs serve while cfg has a guard that follows the rules. The option may be nil.
func (g *edgeFlags) withGuard(con console, option weir.Option, serve func(site) error) error {
	store, release, err := g.redis.open()
	if err != nil {
		return err
	}
	defer release()
	switch {
	case g.rules == "" && store == nil:
		return usagef("want --rules with a file, or --redis for the fleet's rules")
	case g.fleetSize < 1:
		return usagef("--fleet-size is %d, want 1 or more", g.fleetSize)
	}
	g.cfg.Logger = con.logger()
	actions, closeActions, err := g.admin.guardOption(store != nil)
	if err != nil {
		return err
	}
	defer closeActions()
	opts := []weir.Option{weir.WithLogger(g.cfg.Logger), actions, option}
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
	site, err := openSite(g.address, g.certFile, g.keyFile)
	if err != nil {
		return err
	}
	defer site.Close()
	return serve(site)
}

// watch follows the rules file, and warns of each version's rules that will not
// do what they say. The fleet's rules get no warning: most are for other services.
func (g *edgeFlags) watch() (*rulefile.Watcher, error) {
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

// announce starts the admin address, and prints a banner that ends with it.
func (g *edgeFlags) announce(ctx context.Context, con console, title, banner string) (stopAdmin func(), err error) {
	lines, stopAdmin, err := g.admin.start(ctx, control.AdminConfig{Guard: g.cfg.Guard, Title: title, Ready: g.cfg.Ready}, g.cfg.Logger)
	if err == nil {
		fmt.Fprint(con.out, banner+lines)
	}
	return stopAdmin, err
}

// follow applies the fleet's rules. With no rules file there are no others, so
// nothing is admitted until they are in force.
func (g *edgeFlags) follow(store cluster.Store) *fleetrules.Follower {
	follower, err := fleetrules.Follow(g.cfg.Guard, store)
	logger := g.cfg.Logger.With("namespace", g.redis.namespace)
	switch hasFile := g.rules != ""; {
	case err != nil && hasFile:
		logger.Warn("serving with the file's rules alone until the fleet's can be read", "error", err)
	case err != nil:
		logger.Error("answering 503 until the fleet has rules and they can be read", "error", err)
		g.cfg.Ready = follower.Ready()
	case !hasFile && follower.Applied().Version == (cluster.Version{}):
		logger.Warn("the fleet has no rules yet, so every request passes: save some, or check --namespace")
	}
	return follower
}
