package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cmd/weir/internal/control"
	"github.com/weir-go/weir/cmd/weir/internal/dirstore"
)

const (
	defaultAdmin = "127.0.0.1:7072"
	anyLocalPort = "127.0.0.1:0"
	noAdmin      = "off"
)

// adminFlags are those of a command that has a guard, and serves its dashboard on a
// second address.
type adminFlags struct {
	address, dataDir string
	logRefusals      bool
	tokens           *tokenFlags
}

func addAdminFlags(flags *flag.FlagSet) *adminFlags {
	a := &adminFlags{tokens: addTokenFlags(flags)}
	flags.StringVar(&a.address, "admin", "", "`ADDRESS` of the dashboard, /metrics and /healthz, or "+noAdmin+"\n(default "+defaultAdmin+", or a free port if that is taken)")
	flags.StringVar(&a.dataDir, "data", "", "without Redis, keep operators' actions over a restart in this `DIRECTORY`")
	flags.BoolVar(&a.logRefusals, "log-refusals", false, "log refused requests, at most 20 a second for each rule")
	return a
}

// guardOption returns what the guard needs, and what to call once it is closed.
func (a *adminFlags) guardOption(hasStore bool) (_ weir.Option, release func(), _ error) {
	if a.dataDir == "" {
		return nil, func() {}, nil
	}
	if hasStore {
		return nil, nil, usagef("--data is for a process with no Redis, want one or the other")
	}
	store, err := dirstore.Open(a.dataDir)
	return weir.WithActionStore(store), func() { _ = store.Close() }, err
}

// start serves until stop is called, so that the address outlasts a drain. It returns
// the lines that say where.
func (a *adminFlags) start(ctx context.Context, c control.AdminConfig, logger *slog.Logger) (lines string, stop func(), _ error) {
	if a.logRefusals {
		c.Guard.Subscribe(func(e weir.Event) {
			logger.Info("refused", "resource", e.Resource, "rule", e.Rule, "reason", e.Reason, "key", e.Key, "shadow", e.Shadow)
		}, weir.EventRefusal)
	}
	if a.address == noAdmin {
		return "", func() {}, nil
	}
	given, tokens, err := a.tokens.read()
	if err != nil {
		return "", nil, err
	}
	site, err := a.listen()
	if err != nil {
		return "", nil, err
	}
	c.Tokens, c.OnLoopback = tokens, site.onLoopback()
	if !c.OnLoopback {
		logger.Warn("the admin address has no TLS, so tokens cross the network unencrypted: keep it on a private network")
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	handler, stopped := control.NewAdmin(c), make(chan struct{})
	go func() {
		defer close(stopped)
		if err := site.serve(ctx, handler, logger); err != nil {
			logger.Error("the admin address failed", "error", err)
		}
	}()
	lines = fmt.Sprintf("Admin:     %s\n", site.url())
	if given.Admin == "" {
		lines += fmt.Sprintf("To act:    %s/#token=%s\n", site.url(), tokens.Admin)
	}
	return lines, func() { cancel(); <-stopped }, nil
}

func (a *adminFlags) listen() (site, error) {
	address := cmp.Or(a.address, defaultAdmin)
	if _, _, err := net.SplitHostPort(address); err != nil {
		return site{}, usagef("--admin is %q, want host:port, such as %s, or %s", address, defaultAdmin, noAdmin)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil && a.address == "" { // several gateways on one machine need no flag
		listener, err = net.Listen("tcp", anyLocalPort)
	}
	return site{Listener: listener}, err
}
