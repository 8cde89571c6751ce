package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-go/weir/cmd/weir/internal/ctl"
	act "github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/words"
)

const (
	defaultServer  = "http://127.0.0.1:7070"
	defaultHistory = 20
)

func ctlCommand() command {
	var forms strings.Builder
	for _, v := range ctlVerbs() {
		fmt.Fprintf(&forms, "  %-35s %s\n", v.name+" "+v.args, v.summary)
	}
	return command{
		name: "ctl", args: "COMMAND [flags]", maxArgs: -1,
		summary: "Look up a key, act on the fleet, and change its rules",
		help: `
Talks to a weir server, or to a gateway's admin address.

` + forms.String() + `
An action returns once the instances have applied it, and warns of each that
could not. For a key that shows only as a mask, give --key with the ID that
"weir ctl keys" prints, in place of PARAM=VALUE.

"rules diff" exits as diff does: 0 for no difference, 1 for some, 2 for trouble.`,
		setup: func(flags *flag.FlagSet) action {
			c := &ctlFlags{flags: flags}
			flags.StringVar(&c.Server, "server", "", "the server's `URL`, or set WEIR_SERVER (default "+defaultServer+")")
			flags.StringVar(&c.Token, "token", "", "your `TOKEN`; set WEIR_TOKEN to keep it off the command line")
			flags.BoolVar(&c.JSON, "json", false, "print JSON in place of tables")
			flags.StringVar(&c.Note, "note", "", "`TEXT` that says why, for the history")
			flags.StringVar(&c.lasts, "for", "", "end the action after this `TIME`, such as 15m or 7d (default until it is undone)")
			flags.Func("key", "the key's `ID`, in place of PARAM=VALUE", func(id string) error { return c.subject.Key.UnmarshalText([]byte(id)) })
			flags.StringVar(&c.subject.Resource, "resource", "", "read or reset only this `RESOURCE` of a rule with a pattern")
			flags.Func("base", "rules put: fail unless the rules are still at this `VERSION`", func(text string) error {
				number, err := strconv.ParseInt(text, 10, 64)
				c.base = &number
				return err
			})
			flags.UintVar(&c.last, "last", defaultHistory, "history: print `N` entries")
			flags.BoolVar(&c.once, "once", false, "top: print one frame, and exit")
			return c.run
		},
	}
}

type ctlFlags struct {
	ctl.Client
	flags   *flag.FlagSet
	con     console
	subject act.Subject
	lasts   string
	base    *int64
	last    uint
	once    bool
}

// ctlVerb is one command of weir ctl.
type ctlVerb struct {
	name, args, summary string
	// least and most count its arguments. A most of -1 is any number.
	least, most int
	// flags lists those that it takes, beside the ones that all do.
	flags string
	run   func(c *ctlFlags, ctx context.Context, args []string) error
}

func (c *ctlFlags) run(ctx context.Context, con console, args []string) error {
	verb, args, err := findVerb(args)
	if err != nil {
		return err
	}
	if len(args) < verb.least || verb.most >= 0 && len(args) > verb.most {
		return usagef("want %s", strings.TrimSpace("weir ctl "+verb.name+" "+verb.args))
	}
	c.flags.Visit(func(f *flag.Flag) {
		if !slices.Contains(strings.Fields("server token json "+verb.flags), f.Name) {
			err = usagef("%s takes no --%s", verb.name, f.Name)
		}
	})
	if err != nil {
		return err
	}
	c.Server, c.Token = cmp.Or(flagOrVariable(c.Server, "WEIR_SERVER"), defaultServer), flagOrVariable(c.Token, "WEIR_TOKEN")
	if u, err := url.Parse(c.Server); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return usagef("WEIR_SERVER or --server is not a plain URL such as %s", defaultServer)
	}
	c.con, c.Out, c.Err = con, con.out, con.err
	return verb.run(c, ctx, args)
}

// findVerb takes a command's one or two words from the arguments.
func findVerb(args []string) (_ ctlVerb, rest []string, _ error) {
	if len(args) == 0 {
		return ctlVerb{}, nil, usagef("no command given")
	}
	var names []string
	for _, v := range ctlVerbs() {
		name := strings.Fields(v.name)
		if len(args) >= len(name) && slices.Equal(args[:len(name)], name) {
			return v, args[len(name):], nil
		}
		names = append(names, v.name)
	}
	wrong := args[0]
	if wrong == "rules" && len(args) > 1 {
		wrong += " " + args[1]
	}
	return ctlVerb{}, nil, usagef("unknown command %q%s", wrong, words.Suggest(wrong, names))
}
