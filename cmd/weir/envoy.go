package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cmd/weir/internal/envoy"
)

func envoyCommand() command {
	return command{
		name: "envoy", args: "[--config DIR] [flags]",
		summary: "Serve Envoy's rate-limit protocol, in place of envoyproxy/ratelimit",
		help: `
Answers Envoy's rate-limit filter over gRPC, from the config files of
envoyproxy/ratelimit, and applies changes to them as it runs. It reads that
service's environment variables, and a flag wins over them.

Without --config it is set up as that service is: the files are under RUNTIME_ROOT,
gRPC is on port 8081 and HTTP on 8080 of every interface, and the debug pages are
on 127.0.0.1:6070. With --config, gRPC is on 127.0.0.1:8081 and the others are off
unless they are given an address. Without Redis, limits hold for each instance.`,
		setup: func(flags *flag.FlagSet) action {
			e := &envoyFlags{redis: addRedisFlags(flags)}
			flags.StringVar(&e.config, "config", "", "`DIR` of config files, or one file")
			flags.StringVar(&e.address, "listen", "", "`ADDRESS` for gRPC; :8081 is every interface")
			flags.StringVar(&e.httpAddress, "http-listen", "", "`ADDRESS` for /json and /healthcheck")
			flags.StringVar(&e.debugAddress, "debug-listen", "", "`ADDRESS` for the dashboard at /weir/, /metrics, /rlconfig and profiles, with no sign-in")
			flags.DurationVar(&e.redisTimeout, "redis-timeout", envoy.DefaultStoreTimeout, "`TIME` that a request waits for Redis before it counts as down; keep it under Envoy's timeout")
			flags.IntVar(&e.fleetSize, "fleet-size", 1, "assume `N` instances until Redis has answered once")
			return e.run
		},
	}
}

type envoyFlags struct {
	config                             string
	address, httpAddress, debugAddress string
	redisTimeout                       time.Duration
	fleetSize                          int
	redis                              *redisFlags
}

// envoyPages is an HTTP port of the command.
type envoyPages struct {
	name, address string
	handler       func() http.Handler
}

func (e *envoyFlags) run(ctx context.Context, con console, _ []string) error {
	env := &environment{get: os.Getenv}
	env.refuseUnsupported()
	settings, grpcOptions := env.envoySettings(e.config), env.grpcOptions()
	settings.Logger = env.logger(con.err)
	env.configureRedis(e.redis)
	e.chooseAddresses(env)
	metricsAddress, metricsPath := env.prometheus()
	if err := errors.Join(env.faults...); err != nil {
		return err
	}
	store, release, err := e.redis.open()
	if err != nil {
		return err
	}
	defer release()
	if store == nil && e.config == "" {
		settings.Logger.Warn("REDIS_URL is not set, so each instance admits the whole of every limit")
	}
	settings.Store = store
	settings.StoreOptions = []cluster.Option{cluster.WithFleetSize(e.fleetSize), cluster.WithTimeout(e.redisTimeout)}
	service, err := envoy.New(settings)
	if err != nil {
		return err
	}
	defer service.Close()

	listener, err := e.listen(env.text("GRPC_UDS", ""))
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := envoy.NewServer(service, grpcOptions...)
	banner := fmt.Sprintf("Listening: %s\n", listener.Addr())
	serves := []func() error{func() error { return server.Serve(ctx, listener) }}
	for _, pages := range []envoyPages{
		{"HTTP", e.httpAddress, server.HTTP},
		{"Debug", e.debugAddress, func() http.Handler { return server.Debug(ctx) }},
		{"Metrics", metricsAddress, func() http.Handler { return onlyAt(metricsPath, server.Metrics()) }},
	} {
		if pages.address == "" {
			continue
		}
		if _, _, err := net.SplitHostPort(pages.address); err != nil {
			return usagef("the address for %s is %q, want host:port", pages.name, pages.address)
		}
		site, err := openSite(pages.address, "", "")
		if err != nil {
			return err
		}
		defer site.Close()
		banner += fmt.Sprintf("%-10s %s\n", pages.name+":", site.url())
		serves = append(serves, func() error { return site.serve(ctx, pages.handler(), settings.Logger) })
	}
	fmt.Fprint(con.out, banner)
	return runAll(serves, stop)
}

// chooseAddresses fills in those that have no flag.
func (e *envoyFlags) chooseAddresses(env *environment) {
	const loopback = "127.0.0.1"
	asOriginal, host := e.config == "", loopback
	if asOriginal {
		host = "0.0.0.0"
	}
	address := func(prefix, host, port string, on bool) string {
		if !on && env.get(prefix+"PORT") == "" {
			return ""
		}
		return net.JoinHostPort(env.text(prefix+"HOST", host), env.text(prefix+"PORT", port))
	}
	if env.get("GRPC_UDS") == "" {
		e.address = cmp.Or(e.address, address("GRPC_", host, "8081", true))
	}
	e.httpAddress = cmp.Or(e.httpAddress, address("", host, "8080", asOriginal))
	e.debugAddress = cmp.Or(e.debugAddress, address("DEBUG_", loopback, "6070", asOriginal))
}

func (e *envoyFlags) listen(socket string) (net.Listener, error) {
	if e.address == "" {
		return net.Listen("unix", socket)
	}
	site, err := openSite(e.address, "", "")
	return site.Listener, err
}

func onlyAt(path string, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path {
			http.NotFound(w, r)
			return
		}
		handler.ServeHTTP(w, r)
	})
}

// runAll calls stop when the first function returns, and waits for the rest.
func runAll(all []func() error, stop func()) error {
	results := make(chan error)
	for _, run := range all {
		go func() { results <- run() }()
	}
	var err error
	for range all {
		err = errors.Join(err, <-results)
		stop()
	}
	return err
}
