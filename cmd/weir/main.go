// Command weir checks and converts rules files, and runs Weir's gateway, control
// server and demo. Run "weir help" for its commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// commands is in the order of the help.
func commands() []command {
	return []command{
		demoCommand(),
		serverCommand(),
		ctlCommand(),
		gatewayCommand(),
		envoyCommand(),
		checkCommand(),
		importCommand(),
		schemaCommand(),
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, console{os.Stdin, os.Stdout, os.Stderr}, os.Args[1:]))
}
