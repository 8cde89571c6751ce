package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
	exitTrouble = 2
)

// command is one subcommand.
type command struct {
	name string
	// args follows the name in the usage line, such as "[flags] FILE".
	args    string
	summary string
	// help is the paragraphs above the flags.
	help string
	// maxArgs is how many arguments may follow, or -1 for any number.
	maxArgs int
	// setup declares the flags, and returns what runs once they are parsed.
	setup func(*flag.FlagSet) action
}

// action runs a command. Its context ends on SIGINT or SIGTERM.
type action func(ctx context.Context, con console, args []string) error

// console is the standard streams.
type console struct {
	in       io.Reader
	out, err io.Writer
}

func (c console) logger() *slog.Logger { return slog.New(slog.NewTextHandler(c.err, nil)) }

// read returns a file, or standard input for "-", up to one byte past a limit.
func (c console) read(path string, limit int64) ([]byte, error) {
	from := c.in
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	return io.ReadAll(io.LimitReader(from, limit+1))
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// troubleError fails a command whose status 1 is an answer, as that of diff is.
type troubleError struct{ error }

// errReported fails a command that has already said why.
var errReported = errors.New("reported")

// run returns the exit status.
func run(ctx context.Context, con console, args []string) int {
	if len(args) == 0 {
		printOverview(con.err)
		return exitUsage
	}
	name, args := args[0], args[1:]
	switch strings.TrimLeft(name, "-") {
	case "help", "h":
		if len(args) == 0 {
			printOverview(con.out)
			return exitOK
		}
		name, args = args[0], []string{"--help"}
	case "version":
		fmt.Fprintln(con.out, "weir", version())
		return exitOK
	}
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return c.name == name })
	if i < 0 {
		fmt.Fprintf(con.err, "weir: unknown command %q\nRun 'weir help' for the commands.\n", name)
		return exitUsage
	}
	err := all[i].run(ctx, con, args)
	if _, misused := errors.AsType[usageError](err); misused {
		fmt.Fprintf(con.err, "weir %s: %v\nRun 'weir %[1]s --help' for its usage.\n", name, err)
		return exitUsage
	}
	if err == nil {
		return exitOK
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintf(con.err, "weir %s: %v\n", name, err)
	}
	if errors.As(err, new(troubleError)) {
		return exitTrouble
	}
	return exitFailure
}

func (c command) run(ctx context.Context, con console, args []string) error {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	act := c.setup(flags)
	args, err := parseFlags(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		c.printHelp(con.out, flags)
		return nil
	case err != nil:
		return usageError{err}
	case c.maxArgs >= 0 && len(args) > c.maxArgs:
		return usagef("unexpected argument %q", args[c.maxArgs])
	}
	return act(ctx, con, args)
}

// parseFlags returns the arguments, and takes flags after them too.
func parseFlags(flags *flag.FlagSet, args []string) (rest []string, err error) {
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		taken := len(args) - flags.NArg()
		if flags.NArg() == 0 || taken > 0 && args[taken-1] == "--" {
			return append(rest, flags.Args()...), nil
		}
		rest, args = append(rest, flags.Arg(0)), flags.Args()[1:]
	}
}

func printOverview(w io.Writer) {
	fmt.Fprint(w, "Weir guards services with rate limits, circuit breakers and overload shedding.\n\nUsage: weir COMMAND [flags]\n\nCommands:\n")
	for _, c := range append(commands(), command{name: "version", summary: "Print the version"}) {
		fmt.Fprintf(w, "  %-13s %s\n", c.name, c.summary)
	}
	fmt.Fprint(w, "\nRun 'weir COMMAND --help' for a command's flags.\nThe exit status is 0 for success, 1 for failure and 2 for a wrong command line.\n")
}

func (c command) printHelp(w io.Writer, flags *flag.FlagSet) {
	fmt.Fprintf(w, "%s\n\n%s\n", strings.TrimSpace("Usage: weir "+c.name+" "+c.args), strings.TrimSpace(c.help))
	heading := "\nFlags:\n"
	flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "false", "0", "0s"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(w, "%s  --%s\n        %s\n", heading, strings.TrimSpace(f.Name+" "+value), strings.ReplaceAll(usage, "\n", "\n        "))
		heading = ""
	})
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
