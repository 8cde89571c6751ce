package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cmd/weir/internal/control"
	"github.com/weir-go/weir/cmd/weir/internal/dirstore"
	"github.com/weir-go/weir/dashboard"
)

const defaultDataDir = "weir-data"

func serverCommand() command {
	return command{
		name: "server", args: "[flags]",
		summary: "Run the control server: the fleet's dashboard, rules and limits",
		help: `
Serves the fleet's dashboard, its rules, /metrics and /healthz, and decides
cluster limits for instances that use package httpstore in place of Redis.

With --redis it keeps nothing itself, so several can run. Without, it keeps
limits in memory and saves each edit of the rules under --data.

There are three bearer tokens: the admin's, one for instances and one for
viewers. Only the first can change rules. Each that is not given is generated and
printed. The last two derive from the admin's, so giving that one fixes all three.
Give each person a token with --tokens, and the history says who changed what.`,
		setup: func(flags *flag.FlagSet) action {
			s := &serverFlags{redis: addRedisFlags(flags), tokens: addTokenFlags(flags)}
			flags.StringVar(&s.address, "listen", "127.0.0.1:7070", "`ADDRESS` to serve on; :7070 is every interface")
			flags.StringVar(&s.dataDir, "data", "", "`DIRECTORY` for the rules when there is no Redis (default "+defaultDataDir+")")
			flags.StringVar(&s.tokens.Instance, "instance-token", "", "the instances' `TOKEN`, or set WEIR_INSTANCE_TOKEN")
			flags.StringVar(&s.certFile, "tls-cert", "", "serve TLS with the PEM certificate in this `FILE`")
			flags.StringVar(&s.keyFile, "tls-key", "", "`FILE` with the certificate's PEM key")
			flags.Func("public-param", "show the values of the param `NAME`, such as header:X-Plan, in rules; repeat for more", func(name string) error {
				s.publicParams = append(s.publicParams, name)
				return nil
			})
			return s.run
		},
	}
}

type serverFlags struct {
	address, dataDir  string
	certFile, keyFile string
	tokens            *tokenFlags
	publicParams      []string
	redis             *redisFlags
}

func (s *serverFlags) run(ctx context.Context, con console, _ []string) error {
	given, tokens, err := s.tokens.read()
	if err != nil {
		return err
	}
	site, err := openSite(s.address, s.certFile, s.keyFile)
	if err != nil {
		return err
	}
	defer site.Close()
	store, where, release, err := s.openStore()
	if err != nil {
		return err
	}
	defer release()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	logger := con.logger()
	handler, err := control.New(ctx, control.Config{
		Store: store, Tokens: tokens, Logger: logger,
		Dashboard: []dashboard.Option{dashboard.WithTitle("fleet: " + s.redis.namespace), dashboard.WithPublicParams(s.publicParams...)},
	})
	if err != nil {
		return err
	}
	if !site.onLoopback() && site.tls == nil {
		logger.Warn("tokens cross the network unencrypted: give --tls-cert and --tls-key, or put a TLS proxy in front")
	}
	announce(con.out, site.url(), where, given, tokens)
	return site.serve(ctx, handler, logger)
}

func (s *serverFlags) openStore() (store cluster.Store, where string, release func(), err error) {
	store, release, err = s.redis.open()
	if err != nil {
		return nil, "", nil, err
	}
	if store != nil && s.dataDir != "" {
		release()
		return nil, "", nil, usagef("--data is for a server with no Redis, want one or the other")
	}
	if store != nil {
		return store, "Redis, namespace " + s.redis.namespace, release, nil
	}
	dir := cmp.Or(s.dataDir, defaultDataDir)
	files, err := dirstore.Open(dir)
	return files, "embedded, with rules in " + dir, func() { _ = files.Close() }, err
}

// announce prints no token that it was given.
func announce(w io.Writer, url, store string, given, tokens control.Tokens) {
	var text strings.Builder
	line := func(wanted bool, label, value string) {
		if wanted {
			fmt.Fprintf(&text, "%-16s%s\n", label+":", value)
		}
	}
	line(true, "Listening", url)
	line(true, "Store", store)
	line(given.Admin == "", "Admin token", tokens.Admin)
	line(given.Instance == "", "Instance token", tokens.Instance)
	line(given.Viewer == "", "Viewer token", tokens.Viewer)
	line(given.Admin == "", "Dashboard", url+"/#token="+tokens.Admin)
	line(given.Admin == "", "Note", "generated tokens last until the server stops; set WEIR_TOKEN to keep them")
	fmt.Fprint(w, text.String())
}
