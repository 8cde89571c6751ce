package main

import (
	"context"
	"flag"
	"net/netip"
	"runtime"
	"slices"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cmd/weir/internal/gateway"
)

func forwardAuthCommand() command {
	return command{
		name: "forward-auth", args: "--rules FILE --proxy nginx|traefik|caddy [flags]",
		summary: "Decide requests for nginx, Traefik or Caddy",
		help: `
Answers nginx's auth_request, Traefik's forwardAuth and Caddy's forward_auth, from
the same rules as the gateway. The proxy describes each request in X-Forwarded-Method,
-Uri, -Host and -For. Only a trusted proxy may ask: by default, one on loopback.

For nginx every refusal is 403, and the manual's config restores the real response.
Rules that need to see a call end, such as breakers, concurrency limits and
count_statuses, are an error.
With --redis, instances share the limits of cluster rules, and also follow the
fleet's rules.`,
		setup: func(flags *flag.FlagSet) action {
			f := &forwardAuthFlags{edgeFlags: addEdgeFlags(flags, "127.0.0.1:7073")}
			flags.StringVar(&f.proxy, "proxy", "", "`NAME` of the proxy that asks: nginx, traefik or caddy")
			return f.run
		},
	}
}

type forwardAuthFlags struct {
	*edgeFlags
	proxy string
}

func (f *forwardAuthFlags) run(ctx context.Context, con console, _ []string) error {
	if !slices.Contains([]string{"nginx", "traefik", "caddy"}, f.proxy) {
		return usagef("--proxy is %q, want nginx, traefik or caddy", f.proxy)
	}
	if f.cfg.TrustedProxies == nil {
		f.cfg.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	}
	return f.withGuard(con, weir.WithValidator(gateway.WithoutCallEnds), func(site site) error {
		stopAdmin, err := f.announce(ctx, con, "forward-auth", "Listening: "+site.url()+"\n")
		if err != nil {
			return err
		}
		defer stopAdmin()
		defer runtime.KeepAlive(make([]byte, gateway.HeapFloor))
		return site.serve(ctx, gateway.ForwardAuth(f.cfg, f.proxy == "nginx"), f.cfg.Logger)
	})
}
