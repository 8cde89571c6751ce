// Command weir checks and converts rules files, and runs Weir's gateway, control
// server and demo. Run "weir help" for its commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	_ "time/tzdata" // calendar quotas must load in an image that has no zone files
)

// commands is in the order of the help.
func commands() []command {
	return []command{
		demoCommand(),
		serverCommand(),
		ctlCommand(),
		gatewayCommand(),
		forwardAuthCommand(),
		envoyCommand(),
		checkCommand(),
		importCommand(),
		schemaCommand(),
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	args := os.Args[1:]
	if filepath.Base(os.Args[0]) == "ratelimit" { // as the manifests for Envoy's service run it
		args = append([]string{"envoy"}, args...)
	}
	os.Exit(run(ctx, console{os.Stdin, os.Stdout, os.Stderr}, args))
}
