package main

import (
	"cmp"
	"flag"
	"os"
	"strings"

	"github.com/weir-go/weir/cmd/weir/internal/control"
)

// tokenFlags are the bearer tokens of a command that serves a dashboard.
type tokenFlags struct {
	control.Tokens
	file string
}

func addTokenFlags(flags *flag.FlagSet) *tokenFlags {
	t := new(tokenFlags)
	flags.StringVar(&t.Admin, "token", "", "the admin's `TOKEN`; set WEIR_TOKEN to keep it off the command line")
	flags.StringVar(&t.Viewer, "viewer-token", "", "the `TOKEN` that reads the dashboard and /metrics, or set WEIR_VIEWER_TOKEN")
	flags.StringVar(&t.file, "tokens", "", "`FILE` of named tokens, with a line such as \"ann admin TOKEN\" for each")
	return t
}

// read returns the tokens that were given, and those with the missing ones filled in.
func (t *tokenFlags) read() (given, all control.Tokens, err error) {
	given = control.Tokens{
		Admin:    flagOrVariable(t.Admin, "WEIR_TOKEN"),
		Instance: flagOrVariable(t.Instance, "WEIR_INSTANCE_TOKEN"),
		Viewer:   flagOrVariable(t.Viewer, "WEIR_VIEWER_TOKEN"),
	}
	if t.file != "" {
		text, err := os.ReadFile(t.file)
		if err != nil {
			return given, all, err
		}
		given.Named, err = control.ParseTokens(string(text))
		if err != nil {
			return given, all, usagef("%s: %w", t.file, err)
		}
	}
	all, err = given.Complete()
	if err != nil {
		return given, all, usageError{err}
	}
	return given, all, nil
}

// flagOrVariable trims the value, as a secret that came from a file ends in a newline.
func flagOrVariable(value, variable string) string {
	return strings.TrimSpace(cmp.Or(value, os.Getenv(variable)))
}
